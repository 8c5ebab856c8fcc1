"""
`make soak`: the daemon under churn and faults for SOAK_SECONDS. It is killed early on; its second life is the
long one, and is measured after each round of faults.
"""

import contextlib
import gzip
import json
import os
import re
import shutil
import signal
import subprocess
import time
from pathlib import Path

import pytest
from backends import Answer, Daemon, StandIn
from harness import TARGETS, has, wait_until
from harness.service import MEMORY_BUDGET_KIB

pytestmark = pytest.mark.packed_debug_files

SECONDS = float(os.environ["SOAK_SECONDS"])
ROUNDS = 6 if SECONDS < 120 else 24
STEP = SECONDS / (ROUNDS + 1) / 5
BPFTOOL = shutil.which("bpftool") or "/usr/sbin/bpftool"


@pytest.fixture
def backend():
    """Answers with `status`, or for None says nothing until that changes."""
    with StandIn("pyroscope") as backend:
        backend.status = 200
        backend.fault = lambda _: Answer(wait_until(lambda: backend.status, "the backend to recover"))
        yield backend


def bpftool(*arguments):
    done = subprocess.run([BPFTOOL, "--json", *arguments], capture_output=True)
    return json.loads(done.stdout) if done.returncode == 0 else None


def bpf_objects(daemon):
    """Such as ("map", "17")."""
    text = subprocess.run(
        ["grep", "-rsh", "_id:", daemon.process.proc / "fdinfo"], capture_output=True
    ).stdout
    return set(re.findall(r"^(map|prog)_id:\s+(\d+)", text.decode(), re.M))


def measure(daemon):
    maps = [bpftool("map", "show", "id", id) for kind, id in bpf_objects(daemon) if kind == "map"]
    entries = sum(
        len(bpftool("map", "dump", "id", str(each["id"]))) for each in maps if "hash" in each["type"]
    )
    return {**daemon.usage, "bpf_entries": entries}


@contextlib.contextmanager
def full_disk(daemon, host):
    """Starts once the history has lost an interval, old or new, and ends once it has stored one again."""
    filler = daemon.state / "filler"

    def losses():
        return sum(daemon.metric(f"pyperfd_history_profiles_{how}_total") for how in ("lost", "evicted"))

    def fill():
        """Again and again, since the spool gives space back as it drains."""
        host.run(["sh", "-c", f"cat /dev/zero >>{filler}"], status=1)
        return losses() > before

    before = losses()
    daemon.process.wait_for(fill, "the disk to fill")
    yield
    host.run(["rm", filler])
    stored = "pyperfd_history_profiles_stored_total"
    daemon.wait_for_metric(stored, daemon.metric(stored) + 1)


def round_of_faults(daemon, host, backend, number):
    backend.status = 503 if number % 2 else None
    time.sleep(STEP)

    backend.status = 200
    with full_disk(daemon, host):
        time.sleep(STEP)

    daemon.configure(rules="wrong")
    daemon.reload()
    daemon.configure(rules=[{"labels": {"round": str(number)}}])
    daemon.reload()
    time.sleep(STEP)

    with daemon.process.paused():
        time.sleep(min(STEP, 5))
    time.sleep(2 * STEP - min(STEP, 5))


def overflow_the_ring(daemon, host, python):
    target = host.start_working([python, TARGETS / "deep.py", 1000, 1000, 500])

    def has_lost_samples():
        with daemon.process.paused():
            target.wait_for_cpu_time(1)
        return daemon.metric("pyperfd_samples_lost_total")

    daemon.process.wait_for(has_lost_samples, "the ring to overflow")
    target.kill()


def end(daemon, how):
    objects = bpf_objects(daemon)
    assert {kind for kind, _ in objects} == {"map", "prog"}
    how()
    wait_until(
        lambda: not any(bpftool(kind, "show", "id", id) for kind, id in objects), "BPF objects to unload"
    )


def test_soak(pyperfd, host, backend, system_python):
    settings = {"frequency": 499, "interval": "500ms", "threads": True, "spool_size": "4M"}
    daemon = Daemon(pyperfd.inside(host), pyroscope=backend.url, **settings)
    daemon.state.mkdir()
    host.run(["mount", "-t", "tmpfs", "-o", "size=96m,mode=700", "none", daemon.state])
    state = Path(f"/proc/{host.init.pid}/root{daemon.state}")
    churn = host.start_working(["nice", system_python, TARGETS / "churn.py"])

    # A new frequency means a new profiler, which would hide a leak in the life that is measured.
    daemon.start()
    daemon.configure(frequency=199)
    daemon.reload()
    round_of_faults(daemon, host, backend, 0)
    end(daemon, lambda: daemon.process.stop(signal.SIGKILL, status=-signal.SIGKILL))

    check_files(state)
    for directory in state / "profiles", *state.glob("summaries-*"):
        shutil.rmtree(directory)  # so that whatever a full disk deletes is of the second life
    second_life = time.time()
    daemon.start()
    overflow_the_ring(daemon, host, system_python)
    readings = []
    for number in range(1, ROUNDS + 1):
        round_of_faults(daemon, host, backend, number)
        readings.append(measure(daemon))
        print(f"{time.time() - second_life:6.0f} s", readings[-1], flush=True)

    assert churn.returncode is None, churn.stderr
    churn.kill()
    wait_until(lambda: not os.listdir(state / "spool"), "the backlog to drain")
    evicted = daemon.metric("pyperfd_history_samples_evicted_total")
    end(daemon, daemon.stop)

    check_level(readings)
    check_files(state)
    check_accounts(daemon, daemon.history("--since", f"@{second_life}", "--combine"), evicted)


def check_level(readings):
    """The last third may not rise above what came before, but for the work that is under way at a reading."""
    split = 2 * len(readings) // 3
    slack = {"memory_kib": 2048, "descriptors": 16, "mappings": 32, "bpf_entries": 256}
    for name in slack:
        before, after = (max(each[name] for each in part) for part in (readings[:split], readings[split:]))
        assert after <= 1.1 * before + slack[name], f"{name} rose from {before} to {after}"
    assert max(each["memory_kib"] for each in readings) < MEMORY_BUDGET_KIB


def check_files(state):
    for path in (state / "profiles").iterdir():
        assert path.name.endswith(".pb.gz") and gzip.decompress(path.read_bytes())


def check_accounts(daemon, history, evicted):
    stats = daemon.stats
    unstored = evicted + sum(map(int, re.findall(r"the history lacks (\d+) samples", daemon.process.stderr)))
    assert (
        stats["samples_taken"] == stats["samples_written"] + stats["samples_lost"] + stats["samples_filtered"]
    )
    assert stats["samples_taken"] - stats["samples_filtered"] == history.total + unstored
    assert stats["samples_lost"] > 0
    assert 0 <= stats["samples_lost"] - history.count(has("[lost]")) <= unstored
    assert all(history.count(has(step)) for step in ("processes", "code_objects"))
    assert len({stack.frame("spin_native").file for stack in history.under("spin_native")}) > ROUNDS
