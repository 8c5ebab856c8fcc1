"""Processes that exec, fork, reuse a PID or lose their main thread: no sample goes to the wrong one."""

import concurrent.futures
import re
import shutil
import signal

import pytest
from backends import opener
from harness import FREQUENCY, TARGETS, TIMEOUT, calls, has

LINEAGE = TARGETS / "lineage.py"
ENOUGH = 300  # samples, of the 450 that first() or second() is due


@pytest.fixture
def record_all(pyperfd, namespace, system_python, other_python):
    namespace.start_idle(system_python), namespace.start_idle(other_python)
    return lambda *arguments: pyperfd.inside(namespace).start_recording("--all", "-F", FREQUENCY, *arguments)


@pytest.fixture
def other_python(system_python, tmp_path):
    return shutil.copy(system_python, tmp_path / "other")


def names(profile):
    return {stack.process for stack in profile}


@pytest.mark.parametrize("target", ["all", "command"])
def test_each_exec_has_its_own_name_and_frames(
    target, pyperfd, namespace, record_all, system_python, other_python
):
    script = 'i=0; while [ $i -lt 100000 ]; do i=$((i + 1)); done; exec "$@"'
    command = ["/bin/sh", "-c", script, "sh", system_python, LINEAGE, "first_then_exec", other_python]
    if target == "all":
        recording = record_all()
        namespace.run(command)
        profile = recording.stop()
        assert "sh" not in names(profile)
    else:
        profile = pyperfd.inside(namespace).record_command(command, "-F", FREQUENCY)
        profile.where(lambda stack: stack.process == "sh").expect(lambda stack: not stack.python_functions, 1)

    assert len(profile.pids) == 1
    profile.under("first").expect(lambda stack: stack.process == "python3", 1, ENOUGH)
    profile.under("second").expect(lambda stack: stack.process == "other", 1, ENOUGH)
    assert not profile.under("second", "first_then_exec").total


@pytest.mark.parametrize("method", ["fork", "spawn", "forkserver"])
def test_multiprocessing_children_are_their_own(method, namespace, record_all, system_python):
    recording = record_all("--threads")
    facts = namespace.run([system_python, LINEAGE, "pool", method]).facts
    profile = recording.stop()

    for function, pid in ("first", facts["child0"]), ("second", facts["child1"]):
        profile.under(function).expect(lambda stack: stack.pid == stack.tid == pid, 1, ENOUGH)
        profile.under(function).expect(calls("_bootstrap", "run", "child", function), 0.99)


def test_preloaded_gunicorn_workers_are_their_own(namespace, record_all, system_python):
    options = ["--preload", "--workers", 2, "--max-requests", 1, "--bind", "127.0.0.1:0", "--chdir", TARGETS]
    server = namespace.start([system_python, "-m", "gunicorn", *options, "lineage:application"])
    server.wait_for(lambda: server.stderr.count("Booting worker") == 2, "the workers")
    url = re.search(r"Listening at: (\S+)", server.stderr)[1]

    recording = record_all("--threads")
    with concurrent.futures.ThreadPoolExecutor(2) as clients:
        workers = set(clients.map(lambda _: int(opener.open(url, timeout=TIMEOUT).read()), range(4)))
    profile = recording.stop().under("first")
    server.stop(signal.SIGQUIT)

    counts = profile.counts_by(lambda stack: (stack.pid, stack.tid))
    assert len(workers) == 4 and set(counts) == {(pid, pid) for pid in workers}
    assert min(counts.values()) > ENOUGH
    profile.expect(calls("spawn_worker", "handle_request", "application", "first"), 0.99)


def test_a_reused_pid_inherits_nothing(namespace, record_all, system_python, other_python):
    recording = record_all()
    namespace.run([system_python, LINEAGE, "reuse", other_python])
    profile = recording.stop().where(lambda stack: stack.pid == 3000)

    assert names(profile) == {"python3", "other"}
    profile.under("first").expect(lambda stack: stack.process == "python3", 1, 2 * ENOUGH)
    profile.under("second").expect(lambda stack: stack.process == "other", 1, 2 * ENOUGH)
    profile.expect(lambda stack: not any(frame.file == "dash" for frame in stack.frames), 1)


@pytest.mark.parametrize("moment", ["before", "after"])
def test_workers_outlive_the_main_thread(moment, namespace, record_all, system_python):
    recording = record_all() if moment == "after" else None
    target = namespace.start_ready([system_python, LINEAGE, "main_thread_exits"])
    recording = recording or record_all()
    target.release()
    target.wait()

    profile = recording.stop().where(lambda stack: stack.pid == target.pid)
    assert profile.count(has("worker", "burn")) > 0.8 * target.facts["seconds"] * FREQUENCY
