"""
What the target's slowdown is made of. The machine's speed drifts between runs by more than the parts differ,
so no sampling, the floor and pyperfd take turns within one run.
"""

import itertools
import time

from figures import Table, number, percent, percent_interval
from meters import Usage, bpf_statistics
from setting import Setting, Workload, scratch, start_workload
from tools import EventTool, Floor, Pyperfd, Switch

# At a low rate the loss is small beside the noise.
ROUNDS = {99: 600}
USUAL_ROUNDS = 120


def take_turns(
    workload: Workload, tools: list[EventTool], rounds: int
) -> tuple[list[list[float]], list[Usage]]:
    """For each tool: the share of speed that it took in each round, and its usage while it was on."""
    losses: list[list[float]] = [[], []]
    time_on = [0.0, 0.0]
    with tools[0].switchable(workload.pid) as first, tools[1].switchable(workload.pid) as second:
        switches: list[Switch] = [first, second, lambda on: None]
        first(False)
        second(False)
        before = [Usage.of(tool.process.proc) for tool in tools]
        for order in itertools.islice(itertools.cycle(itertools.permutations(range(3))), rounds):
            speeds, times = {}, {}
            for turn in order:
                switches[turn](True)
                start = time.monotonic()
                time.sleep(EventTool.settle)
                speeds[turn] = workload.speed(EventTool.window)
                switches[turn](False)
                times[turn] = time.monotonic() - start
            for turn in range(2):
                time_on[turn] += times[turn]
                if speeds[2]:
                    losses[turn].append(1 - speeds[turn] / speeds[2])

    usages = [Usage.of(tool.process.proc) - earlier for tool, earlier in zip(tools, before)]
    for usage, seconds in zip(usages, time_on):
        usage.elapsed = seconds
    return losses, usages


def measure(setting: Setting, workload: Workload, rate: int) -> list[str]:
    with scratch() as launcher, bpf_statistics():
        pyperfd = Pyperfd(setting, launcher, rate, workload.pid)
        setting.sleep(pyperfd.warm_up)
        tools = [Floor(setting, launcher, rate), pyperfd]
        rounds = max(6, round(ROUNDS.get(rate, USUAL_ROUNDS) * setting.time_factor))
        (floor_losses, losses), (floor_usage, usage) = take_turns(workload, tools, rounds)

    in_bpf = usage.bpf_cpu / usage.elapsed - floor_usage.bpf_cpu / floor_usage.elapsed
    rest = [loss - floor_loss - in_bpf for loss, floor_loss in zip(losses, floor_losses)]
    parts = [percent_interval(floor_losses), percent(in_bpf), percent_interval(rest)]
    return [percent_interval(losses), *parts, number(usage.wakeups / usage.elapsed)]


def run(setting: Setting) -> None:
    columns = ["workload", "Hz", "slowdown %", "the floor", "time in BPF", "the rest", "wake-ups a second"]
    table = Table("What slows the target", *columns)
    for name in setting.workloads:
        with scratch() as launcher:
            workload = start_workload(launcher, setting.python, name)
            for rate in sorted({min(setting.rates), max(setting.rates)}):
                table.row(name, f"{rate:,}", *measure(setting, workload, rate))
