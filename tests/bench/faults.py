"""
What --mode memory costs. Its tracepoints cannot be switched off, so each round has a new pyperfd, without
unwind rules. Times are CPU time, which includes that of the BPF programs.
"""

import contextlib
import statistics
from typing import Any, Iterator, NamedTuple

from figures import Table, microseconds, milliseconds, number, percent, percent_interval
from harness.profiler import PROFILER_NICE, TARGET_NICE
from setting import Setting, Workload, scratch
from tools import Pyperfd

ROUNDS = 14
TITLES = {"in order": "page faults in order", "at random": "page faults at random", "calls": "system calls"}


class Run(NamedTuple):
    seconds: float
    events: float  # page faults, or system calls


def start_twins(setting: Setting, launcher: Any, name: str) -> list[Any]:
    jobs = [Workload(launcher, setting.pandas_python, "faulting.py", name).process for _ in range(2)]
    for job in jobs:
        job.favour(TARGET_NICE).wait_for_line("ready")
    return jobs


def run_together(*jobs: Any) -> list[Run]:
    counts = [job.stdout.count("\n") for job in jobs]
    for job in jobs:
        job.release()
    for job, count in zip(jobs, counts):
        job.wait_for(lambda: job.stdout.count("\n") > count, "the job")
    return [Run(*map(float, job.stdout.splitlines()[-1].split())) for job in jobs]


@contextlib.contextmanager
def profiling(setting: Setting, launcher: Any, job: Any) -> Iterator[Any]:
    tool = Pyperfd(setting, launcher, 99, "--pid", job.pid, "--mode", "memory")
    tool.process.favour(PROFILER_NICE)
    yield tool.meter
    tool.process.stop()


def rounds(setting: Setting) -> range:
    return range(setting.times(ROUNDS, at_least=6))


def measure_events(setting: Setting, table: Table, name: str) -> float:
    """Returns what an event costs a process that is not profiled."""
    alone, profiled, beside = [], [], []
    with scratch() as launcher:
        job, other = start_twins(setting, launcher, name)
        for _ in rounds(setting):
            (first,), (other_first,) = run_together(job), run_together(other)
            with profiling(setting, launcher, job):
                (second,), (other_second,) = run_together(job), run_together(other)
            alone.append(first.seconds / first.events)
            profiled.append(second.seconds / first.seconds - 1)
            beside.append(other_second.seconds / other_first.seconds - 1)

    each = statistics.median(alone)
    table.row(TITLES[name], microseconds(each), percent_interval(profiled), percent_interval(beside))
    return each * statistics.median(beside)


def measure_pandas(setting: Setting, cost_to_any: float) -> None:
    """
    Its time varies from run to run by far more than the cost. So twins share a CPU at the same time, and
    take turns at being profiled. What a fault costs even the other is added to the difference.
    """
    runs: dict[str, list[tuple[float, float, float]]] = {"with a new pyperfd": [], "again, with the same": []}
    with scratch() as launcher:
        jobs = start_twins(setting, launcher, "pandas")
        for _ in rounds(setting):
            jobs.reverse()
            with profiling(setting, launcher, jobs[0]) as meter:
                for results in runs.values():
                    before = meter.read()
                    profiled, twin = run_together(*jobs)
                    own = (meter.read() - before).own_cpu
                    alone = twin.seconds - twin.events * cost_to_any
                    results.append((alone, profiled.seconds / alone - 1, own / alone))

    columns = "ms alone", "page faults", "slowdown %", "pyperfd's own CPU time, % of the job's"
    table = Table("`--mode memory`", "a pandas job", *columns)
    for title, results in runs.items():
        times, slowdowns, shares = ([result[column] for result in results] for column in range(3))
        figures = milliseconds(statistics.median(times)), number(twin.events), percent_interval(slowdowns)
        table.row(title, *figures, percent(statistics.median(shares)))


def run(setting: Setting) -> None:
    columns = "a loop of only", "µs each, alone", "slowdown %", "the same, of a process that is not profiled"
    table = Table("Page faults and system calls under `--mode memory`", *columns)
    costs = {name: measure_events(setting, table, name) for name in TITLES}
    measure_pandas(setting, costs["in order"])
