"""Measures what pyperfd costs, and prints the tables of docs/performance.md. Run it with `make bench`."""

import argparse
import os
import sys
import time
from pathlib import Path

import alone
import faults
import footprint
import growth
import headline
import heaps
import histories
import peers
import turns
from harness import run
from meters import fields
from setting import CPUS, TITLES, Interpreter, Setting, leave_to_targets
from tools import TOOLS

PARTS = {
    "headline": headline.run,
    "py-spy": headline.beside_py_spy,
    "base": turns.base,
    "threads": growth.threads,
    "execs": growth.execs,
    "memory": footprint.memory,
    "latency": footprint.latency,
    "peers": peers.run,
    "debian": headline.debian,
    "unselected": turns.unselected,
    "chains": turns.chains,
    "library": alone.library,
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
    for program in (
        "--interpreter",
        "--stripped-python",
        "--new-python",
        "--pandas-python",
        "--py-spy",
        "--austin",
    ):
        parser.add_argument(program, required=True)
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=list(PARTS))
    parser.add_argument("--workloads", nargs="+", choices=TITLES, default=list(TITLES))
    parser.add_argument("--tools", nargs="+", choices=TOOLS, default=list(TOOLS))
    parser.add_argument("--time-factor", type=float, default=1, help="measure this many times as long")
    options = vars(parser.parse_args())
    if os.geteuid() != 0 or len(CPUS) < 2:
        parser.error("the benchmark needs root and two CPUs")

    parts, helpers = options.pop("parts"), options["build"] / "targets"
    conda = Interpreter("with DWARF", options.pop("interpreter"), True, helpers)
    stripped = Interpreter(
        "without", options.pop("stripped_python"), False, options["build"] / "bench/stripped"
    )
    system = Interpreter("the system's, with debug files", sys.executable, True, helpers)
    setting = Setting(conda=conda, stripped=stripped, system=system, **options)
    os.environ["PYPERFD_TEST_HELPERS"] = str(helpers)
    leave_to_targets(CPUS[-1])

    cpu = {key.strip(): value for key, value in fields(Path("/proc/cpuinfo")).items()}.get("model name", "")
    print(f"{len(CPUS)} CPUs, {cpu} ({os.uname().machine}), Linux {os.uname().release},", end=" ")
    print(f"{run(conda.path, '--version').strip()} and the system's {sys.version.split()[0]},", end=" ")
    print(f"load average {os.getloadavg()[0]:.1f} at the start.")
    for part in parts:
        start = time.monotonic()
        PARTS[part](setting)
        print(f"\n({part} took {time.monotonic() - start:.0f} s)", file=sys.stderr)


if __name__ == "__main__":
    main()
