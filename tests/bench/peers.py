"""pyperfd beside the other profilers, on the mixed stack: CPU per sample, achieved rate and slowdown."""

import time

from figures import Table, microseconds, milliseconds, percent_interval
from meters import Usage, bpf_statistics
from setting import Setting, Workload, scratch, start_workload
from tools import TOOLS, CPythonSampler, Tool


def slowdowns(setting: Setting, kind: type[Tool], workload: Workload) -> list[float]:
    """Pairs alternate between on-off and off-on, so that a drift in the machine's speed cancels."""
    losses = []
    with scratch() as launcher:
        tool = kind(setting, launcher, 99, workload.pid)
        setting.sleep(tool.warm_up)
        with tool.switchable(workload.pid) as switch:
            for pair in range(setting.times(tool.pairs, at_least=6)):
                speeds = {}
                for on in (pair % 2 == 0, pair % 2 != 0):
                    switch(on)
                    time.sleep(tool.settle)
                    speeds[on] = workload.speed(tool.window)
                if speeds[False]:
                    losses.append(1 - speeds[True] / speeds[False])
    return losses


def record(setting: Setting, kind: type[Tool], workload: Workload, rate: int) -> tuple[Usage, float, float]:
    """Its usage once it is warm, the rate that it achieved, and its CPU time to finish."""
    with scratch() as launcher, bpf_statistics():
        tool = kind(setting, launcher, rate, workload.pid)
        setting.sleep(tool.warm_up)
        usage = tool.measure(3)
        tool.finish()
        return usage, tool.achieved_rate(), tool.finish_cpu


def run(setting: Setting) -> None:
    columns = ["µs a sample at 999 Hz, while sampling", "CPU ms to finish", "samples a second, of 9,999"]
    table = Table("Other profilers", "tool", *columns, "slowdown % at 99 Hz (95% interval)")
    for kind in map(TOOLS.__getitem__, setting.tools):
        with scratch() as launcher:
            python = (
                setting.conda._replace(path=setting.new_python) if kind is CPythonSampler else setting.conda
            )
            workload = start_workload(launcher, python, "mixed")
            usage, achieved, finish_cpu = record(setting, kind, workload, 999)
            highest = record(setting, kind, workload, 9999)[1]
            losses = slowdowns(setting, kind, workload)
        costs = microseconds(usage.share / achieved), milliseconds(finish_cpu)
        table.row(kind.name, *costs, f"{highest:,.0f}", percent_interval(losses))
