"""What every part of the benchmark works with: the programs, the CPUs, and running workloads."""

import contextlib
import dataclasses
import mmap
import os
import socket
import struct
import tempfile
import time
from pathlib import Path
from typing import Any, Iterator

from harness import TARGETS, Launcher

WORKLOADS = Path(__file__).resolve().parent / "workloads"
# Targets have the last CPU to themselves. Profilers, load and the benchmark share the others.
*OTHER_CPUS, TARGET_CPU = sorted(os.sched_getaffinity(0))


@dataclasses.dataclass
class Setting:
    build: Path
    pyperfd: Path
    base: Path  # another build, to compare with
    interpreter: str  # conda-forge's, which has DWARF
    python: str  # the system's
    new_python: str  # CPython's sampler profiles only its own version
    pandas_python: str
    py_spy: str
    austin: str
    time_factor: float
    rates: list[int]
    workloads: list[str]
    tools: list[str]

    def sleep(self, seconds: float) -> None:
        time.sleep(seconds * self.time_factor)


@contextlib.contextmanager
def scratch(kind: Any = Launcher) -> Iterator[Any]:
    """A launcher with a directory of its own. Nothing of either is left afterwards."""
    with tempfile.TemporaryDirectory(prefix="pyperfd-bench-") as directory, kind(directory) as launcher:
        yield launcher


class Workload:
    """A script of workloads/ on the target CPU. `pid` is the process that does the work."""

    def __init__(self, launcher: Any, python: str, script: str, *arguments: object, **options: Any) -> None:
        with tempfile.NamedTemporaryFile(dir=launcher.directory, delete=False) as file:
            file.truncate(16)
            self.progress = mmap.mmap(file.fileno(), 16)
        self.process = launcher.start(
            [python, WORKLOADS / script, *arguments],
            env={"PROGRESS": file.name, "PYTHONPATH": str(TARGETS), "OPENBLAS_NUM_THREADS": "1"},
            preexec_fn=lambda: os.sched_setaffinity(0, [TARGET_CPU]),
            **options,
        )
        self.pid: int = self.process.pid

    def rounds(self) -> tuple[int, int]:
        """How many rounds are done, and when the last one ended."""
        count, nanoseconds = struct.unpack("qq", self.progress)
        return count, nanoseconds

    def started(self) -> "Workload":
        self.process.wait_for(lambda: self.rounds()[0], "the first round of work")
        return self

    def speed(self, seconds: float) -> float:
        """Rounds a second. The time runs from the end of one round to that of another, so none is split."""
        count, start = self.rounds()
        time.sleep(seconds)
        later_count, end = self.rounds()
        return (later_count - count) * 1e9 / (end - start) if end > start else 0


def start_service(launcher: Any, python: str, script: str, *arguments: str) -> Workload:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        # uvicorn sets this only on sockets of its own, and would otherwise wait for acknowledgements.
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        service = Workload(
            launcher, python, script, listener.fileno(), *arguments, pass_fds=[listener.fileno()]
        )
        launcher.start(
            ["wrk", "-t1", "-c4", "-d10m", f"http://127.0.0.1:{listener.getsockname()[1]}/items/7"]
        )
    service.started()
    service.pid = int(Path(f"/proc/{service.pid}/task/{service.pid}/children").read_text() or service.pid)
    return service


def start_workload(launcher: Any, python: str, name: str) -> Workload:
    if name == "gunicorn":
        return start_service(launcher, python, "service.py")
    if name in ("fastapi", "layered"):
        return start_service(launcher, python, "async_service.py", name)
    return Workload(
        launcher, python, {"mixed": "mixed.py", "numpy": "arrays.py", "deep": "deep.py"}[name]
    ).started()
