"""What the daemon's cost grows with: threads, and programs that are not Python."""

import statistics
import time

from daemons import Daemon, host, sample_costs
from figures import Table, interval, median_interval, microseconds, milliseconds, number
from setting import Setting, Workload, side_by_side

# Each writes a byte for each exec, and ends by itself after ten minutes.
SHELL_LOOP = "while ((SECONDS < 600)); do {}; echo; done"
PYTHON_LOOP = (
    "import os, subprocess\nfor _ in range(12000): subprocess.run(['sleep', '0.049']); os.write(1, b'.')"
)


def thread_costs(setting: Setting, count: int, rate: int) -> list[float]:
    """Short intervals give enough values for a median, while most of 2,000 threads are still new at 99 Hz."""
    with host(setting.conda) as namespace:
        Workload(namespace, setting.conda.path, "many.py", "threads", count).started()
        daemon = Daemon(setting, namespace, "--interval=2s", rate=rate)
        daemon.first_interval()
        return sample_costs(daemon.intervals(4, seconds=2), daemon.stop(dwarf=True))


def threads(setting: Setting) -> None:
    """The two counts run at the same time, and swap CPUs in each round."""
    columns = ["Hz", "200 threads", "2,000 threads", "ratio"]
    table = Table("Threads that take turns: whole cost in µs a sample, with 95% intervals", *columns)
    for rate in (99, 999):
        costs: dict[int, list[float]] = {200: [], 2000: []}
        for turn in range(setting.times(3, at_least=2)):
            counts = sorted(costs, reverse=turn % 2 == 1)
            for count, more in zip(counts, side_by_side(thread_costs, *[(setting, n, rate) for n in counts])):
                costs[count] += more
        ratios = median_interval([many / few for few, many in zip(costs[200], costs[2000])])
        medians = [interval(microseconds, median_interval(each)) for each in costs.values()]
        table.row(rate, *medians, interval(number, ratios))


def execs(setting: Setting) -> None:
    """Each load begins before its stretch, so that work which the daemon puts off is counted too."""
    table = Table(
        "Execs of a program that is not Python", "", "a second", "CPU ms a second", "µs each, less idle"
    )
    with host(setting.conda) as namespace:
        daemon = Daemon(setting, namespace)

        def cpu_share(count: int) -> float:
            usages = daemon.intervals(setting.times(count, at_least=1))
            return statistics.mean(usage.share for usage in usages)

        time.sleep(2)
        idle = cpu_share(2)
        table.row("idle", 0, milliseconds(idle), "")
        for title, command, count, warm_up in (
            ("by a shell", ["bash", "-c", SHELL_LOOP.format("sleep 0.049")], 2, 2),
            ("by a shell, in a storm", ["bash", "-c", SHELL_LOOP.format("/bin/true")], 1, 2),
            ("by a profiled Python", [setting.conda.path, "-c", PYTHON_LOOP], 2, 22),
        ):
            load = namespace.start(command, preexec_fn=Workload.take_cpu)
            setting.sleep(warm_up)
            done, start = len(load.stdout), time.monotonic()
            share = cpu_share(count)
            rate = (len(load.stdout) - done) / (time.monotonic() - start)
            load.kill()
            table.row(title, number(rate), milliseconds(share), microseconds((share - idle) / rate))
        assert daemon.process.returncode is None, daemon.process.stderr
