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


def peak_rss(proc: Path) -> int:
    """Or, if that is more, what the process holds now with what its children have of their own."""
    children = (proc / "task" / proc.name / "children").read_text().split()
    helpers = sum(size_in(Path("/proc", child, "smaps_rollup"), "Private_Dirty") for child in children)
    return max(size_in(proc / "status", "VmHWM"), size_in(proc / "status", "VmRSS") + helpers)


def bpf_map_bytes(proc: Path) -> int:
    return sum(int(info["memlock"]) for info in bpf_objects(proc, "map"))


@dataclasses.dataclass
class Usage:
    """Totals, or the difference of two. Times are in seconds."""

    elapsed: float
    own_cpu: float  # of the profiler's process, in user and kernel mode
    wakeups: float
    bpf_cpu: float
    ticks: float  # runs of the perf_event program
    tick_cpu: float

    @classmethod
    def of(cls, proc: Path) -> "Usage":
        threads = list((proc / "task").iterdir())
        programs = bpf_objects(proc, "prog")
        samplers = [info for info in programs if int(info["prog_type"]) == BPF_PROG_TYPE_PERF_EVENT]
        return cls(
            elapsed=time.monotonic(),
            own_cpu=sum(int((thread / "schedstat").read_text().split()[0]) for thread in threads) / 1e9,
            wakeups=sum(int(fields(thread / "status")["voluntary_ctxt_switches"]) for thread in threads),
            bpf_cpu=sum(int(info["run_time_ns"]) for info in programs) / 1e9,
            ticks=sum(int(info["run_cnt"]) for info in samplers),
            tick_cpu=sum(int(info["run_time_ns"]) for info in samplers) / 1e9,
        )

    def __sub__(self, earlier: "Usage") -> "Usage":
        return Usage(*(a - b for a, b in zip(dataclasses.astuple(self), dataclasses.astuple(earlier))))
