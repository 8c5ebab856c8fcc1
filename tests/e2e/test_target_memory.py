"""Being profiled costs a target no memory."""

import re
from pathlib import Path

import pytest
from harness import TARGETS


def private_kib(pid):
    return int(re.search(r"Private_Dirty: +(\d+)", Path(f"/proc/{pid}/smaps_rollup").read_text())[1])


def is_asleep_in(pid, function):
    return function in Path(f"/proc/{pid}/wchan").read_text()


@pytest.mark.parametrize("words", ["dump", "--mode wall --threads -d 200ms -f folded -o -"])
def test_reading_a_forked_worker_leaves_its_pages_shared(pyperfd, launcher, system_python, words):
    master = launcher.start_ready([system_python, TARGETS / "forked_worker.py"])
    worker = master.wait_for(lambda: master.facts.get("worker"), "the worker's PID")
    master.wait_for(lambda: is_asleep_in(master.pid, "wait") and is_asleep_in(worker, "pipe"), "both to wait")

    before = private_kib(worker)
    output = pyperfd.run(*words.split(), "--pid", worker).stdout
    assert "inherited" in output and "ready" in output
    assert private_kib(worker) == before
