"""Reads what a profiler costs from the kernel, the same way for every profiler."""

import contextlib
import ctypes
import dataclasses
import os
import time
from pathlib import Path
from typing import Iterator

BPF_PROG_TYPE_PERF_EVENT = 7


@contextlib.contextmanager
def bpf_statistics() -> Iterator[None]:
    """The kernel times BPF programs while this descriptor is open, at a small cost to each run."""
    descriptor = ctypes.CDLL("libbpf.so.1").bpf_enable_stats(0)
    if descriptor < 0:
        raise OSError(-descriptor, "cannot turn on BPF statistics; the benchmark needs root")
    try:
        yield
    finally:
        os.close(descriptor)


def fields(path: Path) -> dict[str, str]:
    """Of a file of /proc. One that has just gone has none."""
    with contextlib.suppress(FileNotFoundError, ProcessLookupError):
        lines = [line.partition(":") for line in path.read_text().splitlines()]
        return {key: value.strip() for key, _, value in lines}
    return {}


def bpf_objects(proc: Path, kind: str) -> list[dict[str, str]]:
    """The fdinfo of each "prog" or "map" that a process holds, once."""
    infos = [fields(path) for path in (proc / "fdinfo").iterdir()]
    return list({info[kind + "_id"]: info for info in infos if kind + "_type" in info}.values())


def size_in(path: Path, key: str) -> int:
    return int(fields(path).get(key, "0 kB").split()[0]) * 1024


def text_of(path: Path) -> str:
    with contextlib.suppress(FileNotFoundError, ProcessLookupError):
        return path.read_text()
    return ""


def helpers_of(proc: Path) -> list[Path]:
    """The children of any of its threads. A profiler's target is never its child here."""
    threads = (proc / "task").iterdir()
    return [Path("/proc", pid) for thread in threads for pid in text_of(thread / "children").split()]


def peak_rss(proc: Path) -> int:
    """Or, if that is more, what the process holds now with what its helpers have of their own."""
    rollups = [helper / "smaps_rollup" for helper in helpers_of(proc)]
    helpers = sum(size_in(each, key) for each in rollups for key in ("Private_Dirty", "Private_Clean"))
    return max(size_in(proc / "status", "VmHWM"), size_in(proc / "status", "VmRSS") + helpers)


def reaped_cpu(proc: Path) -> float:
    user, system = (proc / "stat").read_text().rpartition(")")[2].split()[13:15]
    return (int(user) + int(system)) / os.sysconf("SC_CLK_TCK")


def bpf_map_bytes(proc: Path) -> int:
    return sum(int(info["memlock"]) for info in bpf_objects(proc, "map"))


@dataclasses.dataclass
class Usage:
    """Totals, or the difference of two. Times are in seconds."""

    elapsed: float
    own_cpu: float  # of the profiler's process and its helpers, in user and kernel mode
    wakeups: float
    bpf_cpu: float
    ticks: float  # runs of the perf_event program
    tick_cpu: float

    @classmethod
    def of(cls, proc: Path) -> "Usage":
        threads = [*(proc / "task").iterdir(), *helpers_of(proc)]
        running = sum(int(text_of(thread / "schedstat").partition(" ")[0] or 0) for thread in threads)
        programs = bpf_objects(proc, "prog")
        samplers = [info for info in programs if int(info["prog_type"]) == BPF_PROG_TYPE_PERF_EVENT]
        return cls(
            elapsed=time.monotonic(),
            own_cpu=running / 1e9 + reaped_cpu(proc),
            wakeups=sum(int(fields(each / "status").get("voluntary_ctxt_switches", 0)) for each in threads),
            bpf_cpu=sum(int(info["run_time_ns"]) for info in programs) / 1e9,
            ticks=sum(int(info["run_cnt"]) for info in samplers),
            tick_cpu=sum(int(info["run_time_ns"]) for info in samplers) / 1e9,
        )

    def __sub__(self, earlier: "Usage") -> "Usage":
        return Usage(*(a - b for a, b in zip(dataclasses.astuple(self), dataclasses.astuple(earlier))))
