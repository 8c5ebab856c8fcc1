"""Measures what pyperfd costs, and prints the tables of docs/performance.md. Run it with `make bench`."""

import argparse
import os
import sys
import time
from pathlib import Path

import alone
import heaps
import histories
import faults
import peers
import slowdown
import turns
from meters import fields
from setting import OTHER_CPUS, Setting
from tools import TOOLS

PARTS = {
    "base": turns.base,
    "peers": peers.run,
    "slowdown": slowdown.run,
    "unselected": turns.unselected,
    "chains": turns.chains,
    "idle": alone.idle,
    "memory": alone.memory,
    "latency": alone.latency,
    "scale": alone.scale,
    "wall": alone.wall,
    "tasks": alone.tasks,
    "faults": faults.run,
    "heap": heaps.run,
    "history": histories.run,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for path in ("--build", "--pyperfd", "--base"):
        parser.add_argument(path, type=lambda text: Path(text).absolute(), required=True)
    for program in ("--interpreter", "--new-python", "--pandas-python", "--py-spy", "--austin"):
        parser.add_argument(program, required=True)
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=list(PARTS))
    parser.add_argument("--workloads", nargs="+", choices=peers.TITLES, default=list(peers.TITLES))
    parser.add_argument("--tools", nargs="+", choices=TOOLS, default=list(TOOLS))
    parser.add_argument("--rates", nargs="+", type=int, default=[99, 999, 9999])
    parser.add_argument("--time-factor", type=float, default=1, help="measure this many times as long")
    options = vars(parser.parse_args())
    if os.geteuid() != 0 or not OTHER_CPUS:
        parser.error("the benchmark needs root and two CPUs")

    parts = options.pop("parts")
    setting = Setting(python=sys.executable, **options)
    os.environ["PYPERFD_TEST_HELPERS"] = str(setting.build / "targets")
    os.sched_setaffinity(0, OTHER_CPUS)

    cpu = {key.strip(): value for key, value in fields(Path("/proc/cpuinfo")).items()}.get("model name", "")
    print(f"{len(OTHER_CPUS) + 1} CPUs, {cpu} ({os.uname().machine}), Linux {os.uname().release},", end=" ")
    print(f"Python {sys.version.split()[0]}, load average {os.getloadavg()[0]:.1f} at the start.")
    start = time.monotonic()
    for part in parts:
        PARTS[part](setting)
    print(f"\nMeasured in {time.monotonic() - start:.0f} s.", file=sys.stderr)


if __name__ == "__main__":
    main()
