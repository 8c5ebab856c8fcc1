"""pyperfd beside the other profilers: CPU per sample, achieved rate, slowdown and memory."""

import time

from figures import Table, mebibytes, microseconds, milliseconds, percent_interval
from meters import bpf_statistics
from setting import Setting, Workload, scratch, start_workload
from tools import TOOLS, CPythonSampler, Tool

TITLES = {
    "mixed": "A Python stack 30 deep that passes through C four times",
    "numpy": "A NumPy job",
    "gunicorn": "A gunicorn worker under load",
}


def slowdowns(tool: Tool, workload: Workload) -> list[float]:
    """Pairs alternate between on-off and off-on, so that a drift in the machine's speed cancels."""
    losses = []
    with tool.switchable(workload.pid) as switch:
        for pair in range(max(6, round(tool.pairs * tool.setting.time_factor))):
            speeds = {}
            for on in (pair % 2 == 0, pair % 2 != 0):
                switch(on)
                time.sleep(tool.settle)
                speeds[on] = workload.speed(tool.window)
            if speeds[False]:
                losses.append(1 - speeds[True] / speeds[False])
    return losses


def measure(setting: Setting, kind: type[Tool], workload: Workload, rate: int, table: Table) -> float:
    """Adds a row, and returns a sample's CPU time. Switching would spoil the rate, so the tool runs twice."""
    with scratch() as launcher, bpf_statistics():
        tool = kind(setting, launcher, rate, workload.pid)
        setting.sleep(tool.warm_up)
        usage = tool.measure(tool.steady)
        tool.finish()
        achieved = tool.achieved_rate()
    with scratch() as launcher:
        switched = kind(setting, launcher, rate, workload.pid)
        setting.sleep(tool.warm_up / 2)
        losses = slowdowns(switched, workload)

    samples = achieved * usage.elapsed
    cost = (usage.bpf_cpu + usage.own_cpu) / samples
    in_bpf = microseconds(usage.bpf_cpu / samples) if usage.bpf_cpu else ""
    costs = [microseconds(cost), in_bpf, milliseconds(tool.finish_cpu)]
    table.row(
        tool.name, f"{rate:,}", *costs, f"{achieved:,.0f}", percent_interval(losses), mebibytes(tool.memory)
    )
    return cost


def compare(costs: dict[tuple[str, int], float]) -> None:
    if {("pyperfd", 999), ("py-spy", 999)} <= costs.keys():
        ratio = costs["py-spy", 999] / costs["pyperfd", 999]
        print(f"\nAt 999 Hz a sample of pyperfd's costs 1/{ratio:.0f} of one of py-spy's.")


def run(setting: Setting) -> None:
    columns = ["tool", "Hz asked", "CPU µs a sample", "of it in BPF", "CPU ms to finish", "samples/s"]
    for name in setting.workloads:
        table = Table(TITLES[name], *columns, "slowdown % (95% interval)", "MiB")
        costs = {}
        for key in setting.tools:
            kind = TOOLS[key]
            with scratch() as launcher:
                python = setting.new_python if kind is CPythonSampler else setting.python
                workload = start_workload(launcher, python, name)
                for rate in setting.rates:
                    costs[key, rate] = measure(setting, kind, workload, rate, table)
        compare(costs)
