"""
Time in BPF, of two profilers that take turns on one target. The machine's speed drifts between runs by more
than they may differ. Medians count, since one delayed tick would outweigh all the others.
"""

import statistics
import time

from figures import Table, interval, median_interval, microseconds, number, percent
from meters import Usage, bpf_statistics
from setting import Setting, scratch, start_workload
from stacks import Stacks
from tools import EventTool, Floor, OtherPyperfd, Pyperfd, Switch


def take_turns(
    tools: list[EventTool], pid: int, turns: int, seconds: float
) -> list[list[tuple[Usage, float]]]:
    """For each tool and turn: its usage, and how many samples the target's CPU time was worth."""

    def running_seconds() -> float:
        with open(f"/proc/{pid}/schedstat") as file:
            return int(file.read().split()[0]) / 1e9

    def turn(tool: EventTool, switch: Switch) -> tuple[Usage, float]:
        before = tool.meter.read()
        switch(True)
        start = running_seconds()
        time.sleep(seconds)
        samples = max((running_seconds() - start) * tool.rate, 1)
        switch(False)
        return tool.meter.read() - before, samples

    results: list[list[tuple[Usage, float]]] = [[], []]
    with tools[0].switchable(pid) as first, tools[1].switchable(pid) as second:
        first(False)
        second(False)
        for count in range(tools[0].setting.times(turns, at_least=6)):
            for side in (count % 2, 1 - count % 2):
                results[side].append(turn(tools[side], (first, second)[side]))
    return results


def sample_costs(tools: list[EventTool], pid: int, turns: int, seconds: float) -> list[list[float]]:
    """The ticks of other processes cost next to nothing."""
    sides = take_turns(tools, pid, turns, seconds)
    return [[usage.tick_cpu / samples for usage, samples in side] for side in sides]


def base(setting: Setting) -> None:
    columns = ["workload", "the other build, µs", "this one", "ratio (95% interval)"]
    table = Table("A sample's time in BPF at 99 Hz", *columns)
    for name in ("deep", "mixed"):
        with scratch() as launcher, scratch() as other, bpf_statistics():
            pid = start_workload(launcher, setting.conda, name).pid
            old = OtherPyperfd(setting, other, 99, pid)
            new = Pyperfd(setting, launcher, 99, pid)
            time.sleep(1)
            sides = sample_costs([old, new], pid, 41, 0.3)
            for tool in (old, new):
                tool.finish()
                Stacks(tool.output).check_whole()
        ratios = median_interval([after / before for before, after in zip(*sides)])
        table.row(name, *(microseconds(statistics.median(side)) for side in sides), interval(number, ratios))


def unselected(setting: Setting) -> None:
    table = Table("A tick on a process that is not selected", "Hz", "pyperfd ns", "empty program ns", "ratio")
    for rate in (99, 999, 9999):
        with scratch() as launcher, bpf_statistics():
            start_workload(launcher, setting.system, "mixed")
            sleeper = launcher.start(["sleep", "600"]).pid
            tools = [Pyperfd(setting, launcher, rate, sleeper), Floor(setting, launcher, rate)]
            sides = take_turns(tools, sleeper, 41, max(10 / rate, 0.02))
        own, empty = (
            statistics.median(use.tick_cpu / max(use.ticks, 1) for use, _ in side) for side in sides
        )
        table.row(f"{rate:,}", number(own * 1e9), number(empty * 1e9), number(own / empty))


def chains(setting: Setting) -> None:
    columns = ["target", "µs in BPF without", "with", "more µs", "more %", "with an endpoint %"]
    table = Table("Tasks and endpoints at 999 Hz", *columns)
    for title, name in (
        ("no asyncio, no framework", "mixed"),
        ("FastAPI", "fastapi"),
        ("with a middleware", "layered"),
    ):
        with scratch() as launcher, scratch() as other, bpf_statistics():
            pid = start_workload(launcher, setting.system, name).pid
            plain = Pyperfd(setting, other, 999, pid, "--no-tasks", "--no-endpoints")
            usual = Pyperfd(setting, launcher, 999, pid)
            setting.sleep(1)
            sides = sample_costs([plain, usual], pid, 61, 0.05)
            usual.finish()
            labelled = usual.folded("--group-by=endpoint").share(lambda stack: ";endpoint=" in stack.text)
        without, more = statistics.median(sides[0]), statistics.median(b - a for a, b in zip(*sides))
        table.row(
            title,
            *map(microseconds, (without, without + more, more)),
            *map(percent, (more / without, labelled)),
        )
