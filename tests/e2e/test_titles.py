"""Processes that change their title or their user after they have started."""

import json

import pytest
from harness import TARGETS, has
from harness.service import Daemon

pytestmark = pytest.mark.sanitize
TITLED = TARGETS / "titled.py"
MASTER = "shop: master process"


def test_processes_are_called_what_ps_calls_them(pyperfd, system_python, launcher):
    master = launcher.start_ready([system_python, TITLED])
    recording = pyperfd.start_recording("--pid", master.pid, "-F", 499)
    master.release()
    master.wait_for_line("done")
    expected = {(master.pid, MASTER), *((int(pid), title) for pid, title in master.facts["workers"].items())}
    assert {(stack.pid, stack.process) for stack in recording.stop()} == expected

    (process,) = json.loads(pyperfd.run("dump", "--json", "--pid", master.pid).stdout)["processes"]
    assert process["name"] == MASTER


@pytest.mark.parametrize("dropped, workers_are_kept", [("0", True), ("65534", False)])
def test_a_forked_worker_gets_the_verdict_for_its_own_user(
    pyperfd, host, system_python, dropped, workers_are_kept
):
    master = host.start_ready([system_python, TITLED, 65534])
    daemon = Daemon(pyperfd.inside(host), rules=[{"match": {"uid": dropped}, "action": "drop"}]).start()
    master.release()
    master.wait_for_line("done")
    history = daemon.stop().history()

    assert (master.pid in history.pids) != workers_are_kept
    seconds = history.count(has("work", "burn")) / 499
    assert seconds > 0.6 if workers_are_kept else seconds < 0.2
