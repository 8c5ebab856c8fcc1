"""pyperfd beside the other profilers: CPU per sample, achieved rate, slowdown and memory."""

import time
from typing import NamedTuple

from figures import Table, mebibytes, median_interval, microseconds, milliseconds, percent
from meters import bpf_statistics
from setting import Setting, Workload, scratch, start_workload
from tools import TOOLS, CPythonSampler, Tool

TITLES = {
    "mixed": "A Python stack 30 deep that passes through C four times",
    "numpy": "A NumPy job",
    "gunicorn": "A gunicorn worker under load",
}


class Result(NamedTuple):
    cost: float  # CPU seconds a sample
    bpf_share: float  # of one CPU
    slowdown: float


def slowdown(tool: Tool, workload: Workload) -> tuple[float, float, float]:
    """Pairs alternate between on-off and off-on, so that a drift in the machine's speed cancels."""
    losses = []
    for pair in range(max(6, round(tool.pairs * tool.setting.time_factor))):
        speeds = {}
        for on in (pair % 2 == 0, pair % 2 != 0):
            tool.switch(on, workload.pid)
            time.sleep(tool.settle)
            speeds[on] = workload.speed(tool.window)
        if speeds[False]:
            losses.append(1 - speeds[True] / speeds[False])
    return median_interval(losses)


def measure(setting: Setting, kind: type[Tool], workload: Workload, rate: int, table: Table) -> Result:
    """Adds a row to the table. Switching would spoil the rate, so the tool runs twice."""
    with scratch() as launcher, bpf_statistics():
        tool = kind(setting, launcher, rate, workload.pid)
        setting.sleep(tool.warm_up)
        usage = tool.measure(tool.steady)
        tool.finish()
        achieved = tool.achieved_rate()
    with scratch() as launcher:
        switched = kind(setting, launcher, rate, workload.pid)
        setting.sleep(tool.warm_up / 2)
        loss = slowdown(switched, workload)

    samples = achieved * usage.elapsed
    cost = (usage.bpf_cpu + usage.own_cpu) / samples
    in_bpf = microseconds(usage.bpf_cpu / samples) if usage.bpf_cpu else ""
    costs = [microseconds(cost), in_bpf, milliseconds(tool.finish_cpu)]
    interval = "{} ({} to {})".format(*map(percent, loss))
    table.row(tool.name, f"{rate:,}", *costs, f"{achieved:,.0f}", interval, mebibytes(tool.memory))
    return Result(cost, usage.bpf_cpu / usage.elapsed, loss[0])


def compare(results: dict[tuple[str, int], Result]) -> None:
    if {("pyperfd", 999), ("py-spy", 999)} <= results.keys():
        ratio = results["py-spy", 999].cost / results["pyperfd", 999].cost
        print(f"\nAt 999 Hz a sample of pyperfd's costs 1/{ratio:.0f} of one of py-spy's.")
    if {("pyperfd", 9999), ("floor", 9999)} <= results.keys():
        pyperfd, floor = results["pyperfd", 9999], results["floor", 9999]
        explained = floor.slowdown + pyperfd.bpf_share - floor.bpf_share
        print(f"\nAt 9,999 Hz pyperfd slows the target by {percent(pyperfd.slowdown)}%.", end=" ")
        print(f"The floor and the time in BPF explain {percent(explained)}%.")


def run(setting: Setting) -> None:
    columns = ["tool", "Hz asked", "CPU µs a sample", "of it in BPF", "CPU ms to finish", "samples/s"]
    for name in setting.workloads:
        table = Table(TITLES[name], *columns, "slowdown % (95% interval)", "MiB")
        results = {}
        for key in setting.tools:
            kind = TOOLS[key]
            with scratch() as launcher:
                python = setting.new_python if kind is CPythonSampler else setting.python
                workload = start_workload(launcher, python, name)
                for rate in setting.rates:
                    results[key, rate] = measure(setting, kind, workload, rate, table)
        compare(results)
