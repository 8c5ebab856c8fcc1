"""Whole cost: BPF, every thread and helper, naming, storing and pushing. Alone, and beside py-spy's."""

import statistics
from typing import Any

from daemons import FREQUENCY, Daemon, host, sample_costs
from figures import Table, interval, mean_interval, microseconds, milliseconds, number
from setting import TITLES, Interpreter, Setting, Workload, side_by_side, start_workload
from stacks import Stacks
from tools import PySpy, Pyperfd

COLUMNS = [
    *("workload", "interpreter", "functions, Python + native", "depth"),
    *("daemon at 19 Hz, ms a second", "µs a sample", "ms to start and for the first interval"),
    *("30 s recording at 99 Hz, ms in all", "µs a sample"),
]


def measure(setting: Setting, name: str, interpreter: Interpreter) -> list[str]:
    with host(interpreter) as namespace:
        workload = start_workload(namespace, interpreter, name)
        daemon = Daemon(setting, namespace)
        first = daemon.first_interval()
        usages = daemon.intervals(setting.times(10, at_least=2))
        costs = sample_costs(usages, daemon.stop(interpreter.dwarf))

        recording = Pyperfd(
            setting, namespace, 99, workload.pid, f"--duration={setting.times(30, at_least=3)}"
        )
        recording.meter.read()
        recording.report()
        whole = recording.meter.read()
        stacks = Stacks(recording.output)
    stacks.check_whole()
    stacks.check_lines(interpreter.dwarf)
    return [
        *(TITLES[name], interpreter.title, "{} + {}".format(*stacks.functions()), f"{stacks.depth():.0f}"),
        interval(milliseconds, mean_interval([usage.share for usage in usages])),
        interval(microseconds, mean_interval(costs)),
        *(milliseconds(first.cpu), milliseconds(whole.cpu), microseconds(whole.cpu / stacks.total)),
    ]


def run(setting: Setting) -> None:
    table = Table("Whole cost, with 95% intervals", *COLUMNS)
    for name in setting.workloads:
        for row in side_by_side(measure, (setting, name, setting.conda), (setting, name, setting.stripped)):
            table.row(*row)


def debian(setting: Setting) -> None:
    table = Table("The same under the system's Python, without its debug files", *COLUMNS)
    bare = setting.system._replace(title="the system's", dwarf=False)
    for row in side_by_side(measure, (setting, "deep", bare), (setting, "gunicorn", bare)):
        table.row(*row)


def py_spy_cost(setting: Setting, namespace: Any, workload: Workload, rate: int, seconds: float) -> float:
    """Of a sample, without that of starting and finishing."""
    tool = PySpy(setting, namespace, rate, workload.pid)
    setting.sleep(tool.warm_up)
    usage = tool.measure(seconds)
    tool.finish()
    return usage.share / tool.achieved_rate()


def beside_py_spy(setting: Setting) -> None:
    """One after the other on one target, since py-spy stops it. py-spy runs both before and after."""
    columns = [
        "workload",
        "Hz",
        "the daemon, µs a sample",
        "of it in BPF",
        "py-spy, before and after",
        "ratio",
    ]
    table = Table("Beside `py-spy --native`, with 95% intervals", *columns)
    for name, rate in (("mixed", FREQUENCY), ("mixed", 999), ("numpy", 999), ("gunicorn", 999)):
        if name not in setting.workloads:
            continue
        intervals, seconds = (18, 10) if rate == FREQUENCY else (6, 5)
        with host(setting.conda) as namespace:
            workload = start_workload(namespace, setting.conda, name)
            theirs = [py_spy_cost(setting, namespace, workload, rate, seconds)]
            daemon = Daemon(setting, namespace, rate=rate)
            daemon.first_interval()
            usages = daemon.intervals(setting.times(intervals, at_least=2))
            costs = sample_costs(usages, daemon.stop(dwarf=True))
            theirs.append(py_spy_cost(setting, namespace, workload, rate, seconds))
        ours = mean_interval(costs)
        in_bpf = ours[0] * sum(usage.bpf_cpu for usage in usages) / sum(usage.cpu for usage in usages)
        table.row(
            *(TITLES[name], rate, interval(microseconds, ours), microseconds(in_bpf)),
            " and ".join(map(microseconds, theirs)),
            "1/" + number(statistics.mean(theirs) / ours[0]),
        )
