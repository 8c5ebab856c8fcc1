"""What pyperfd costs where it has no peer to stand beside."""

import statistics
import time

from figures import Table, mebibytes, microseconds, milliseconds, number, percent
from harness import PidNamespace, has
from meters import Usage, bpf_map_bytes, bpf_statistics, peak_rss
from setting import Setting, Workload, scratch, start_workload
from tools import Pyperfd


def idle(setting: Setting) -> None:
    table = Table("The daemon with nothing to sample", "", "CPU µs a second", "wake-ups a second", "MiB")
    for title, settings in (("defaults", "{}"), ("99 Hz", '{"frequency": 99}')):
        with scratch(PidNamespace) as namespace, bpf_statistics():
            config = namespace.directory / "config.json"
            config.write_text(settings)
            daemon = namespace.start([setting.pyperfd, "daemon", "--config", config, "--state-dir", "state"])
            daemon.wait_for(lambda: Usage.of(daemon.proc).ticks, "sampling to begin")
            setting.sleep(0.5)
            before = Usage.of(daemon.proc)
            setting.sleep(10)
            usage = Usage.of(daemon.proc) - before
            memory = peak_rss(daemon.proc) + bpf_map_bytes(daemon.proc)
        cpu = (usage.own_cpu + usage.bpf_cpu) / usage.elapsed
        table.row(title, microseconds(cpu), number(usage.wakeups / usage.elapsed), mebibytes(memory))


def memory(setting: Setting) -> None:
    table = Table("Memory", "target", "MiB", "samples", "whole stacks %", "lost %")

    def report(title: str, tool: Pyperfd, pid: int = 0) -> None:
        setting.sleep(2.5)
        tool.finish()
        profile = tool.profile.where(lambda stack: pid in (0, stack.pid))
        whole = profile.share(lambda stack: has("<module>")(stack) and not stack.of_kind("marker"))
        lost = tool.profile.share(has("[lost]"))
        table.row(title, mebibytes(tool.memory), f"{profile.total:,}", percent(whole), percent(lost))

    with scratch() as launcher:
        workload = start_workload(launcher, setting.python, "numpy")
        report("one process with NumPy", Pyperfd(setting, launcher, 999, workload.pid))

    with scratch(PidNamespace) as namespace:
        namespace.run(["mount", "-t", "tmpfs", "none", "/usr/lib/debug"])
        workload = start_workload(namespace, setting.python, "numpy")
        report("the same without debug files", Pyperfd(setting, namespace, 999, workload.pid))

    with scratch(PidNamespace) as namespace:
        for parent in [
            Workload(namespace, setting.python, "many.py", "numpy_processes", 10) for _ in range(20)
        ]:
            parent.process.wait_for_line("ready")
            parent.process.release()
        report("200 processes with NumPy, `--all`", Pyperfd(setting, namespace, 999, "--all"))

    for size, library in (("small", "targets/libstacks.so"), ("300 MiB", "bench/liblarge.so")):
        with scratch() as launcher:
            bystander = start_workload(launcher, setting.python, "mixed")
            loader = Workload(launcher, setting.python, "library.py", setting.build / library)
            loader.process.wait_for_line("ready")
            tool = Pyperfd(setting, launcher, 9999, f"--pid={bystander.pid},{loader.pid}")
            loader.process.release()
            report(f"a process beside one that loads and runs a {size} library", tool, bystander.pid)


def latency(setting: Setting) -> None:
    """The target is always on its CPU, so the samples that are missing tell when sampling began."""
    starts, writes, exits = [], [], []
    with scratch() as launcher:
        workload = start_workload(launcher, setting.python, "numpy")
        for _ in range(5):
            tool = Pyperfd(setting, launcher, 999, workload.pid)
            setting.sleep(0.5)
            tool.finish()
            samples = tool.profile.count(lambda stack: stack.of_kind("python"))
            starts.append(tool.ended - tool.launched - samples / 999)
            writes.append(tool.finish_time or tool.exit_time)
            exits.append(tool.exit_time)
    table = Table("Starting and finishing", "", "median ms", "worst of 5")
    rows = {"start to first sample": starts, "Ctrl-C to file written": writes, "Ctrl-C to exit": exits}
    for title, times in rows.items():
        table.row(title, milliseconds(statistics.median(times)), milliseconds(max(times)))


def scale(setting: Setting) -> None:
    table = Table("Ten times as much", "target", "Hz", "CPU µs a sample", "of it in BPF", "lost %", "MiB")
    kinds = [
        ("processes", 200, 999),
        ("threads", 100, 999),
        ("stacks", 2000, 9999),
        ("code_objects", 2000, 9999),
    ]
    for kind, base, rate in kinds:
        for count in (base, 10 * base):
            with scratch() as launcher, bpf_statistics():
                workload = Workload(launcher, setting.python, "many.py", kind, count).started()
                tool = Pyperfd(setting, launcher, rate, workload.pid)
                warm = workload.rounds()[0] + 3 * count
                setting.sleep(0.5)
                workload.process.wait_for(lambda: workload.rounds()[0] > warm, "three turns of each")
                usage = tool.measure(1.5)
                tool.finish()
            samples = tool.achieved_rate() * usage.elapsed
            costs = [(usage.bpf_cpu + usage.own_cpu) / samples, usage.bpf_cpu / samples]
            title = f"{count:,} {kind.replace('_', ' ')}"
            lost = percent(tool.profile.share(has("[lost]")))
            table.row(title, f"{rate:,}", *map(microseconds, costs), lost, mebibytes(tool.memory))


def wall(setting: Setting) -> None:
    columns = ["target", "switches/s before", "switches/s", "% of one CPU", "of it in BPF", "MiB"]
    table = Table("`--mode wall` at 99 Hz", *columns)
    for title, kind, count in (
        ("two processes taking turns", "switches", 100000),
        ("1,000 idle threads", "idle_threads", 1000),
    ):
        with scratch() as launcher, bpf_statistics():
            workload = Workload(launcher, setting.python, "many.py", kind, count).started()
            before = workload.speed(setting.time_factor)
            tool = Pyperfd(setting, launcher, 99, workload.pid, "--mode=wall")
            setting.sleep(1.5)
            rounds, start = workload.rounds()[0], time.monotonic()
            usage = tool.measure(2)
            during = (workload.rounds()[0] - rounds) / (time.monotonic() - start)
            tool.finish()
        shares = [(usage.bpf_cpu + usage.own_cpu) / usage.elapsed, usage.bpf_cpu / usage.elapsed]
        table.row(title, f"{before:,.0f}", f"{during:,.0f}", *map(percent, shares), mebibytes(tool.memory))


def tasks(setting: Setting) -> None:
    """The wait lets the polls spend what they had saved."""
    columns = ["target", "% of one CPU", "of it in BPF", "lost %", "MiB", "`dump` ms"]
    table = Table("`--mode tasks` at 99 Hz", *columns)
    for title, python, kind, count in (
        ("100 idle threads, no tasks", setting.python, "idle_threads", 100),
        ("20 tasks", setting.python, "tasks", 20),
        ("10,000 tasks", setting.python, "tasks", 10000),
        ("10,000 tasks, CPython 3.15", setting.new_python, "tasks", 10000),
        ("10,000 greenlets", setting.python, "greenlets", 10000),
    ):
        with scratch() as launcher, bpf_statistics():
            workload = Workload(launcher, python, "many.py", kind, count).started()
            dumps = []
            for _ in range(3):
                start = time.monotonic()
                launcher.start([setting.pyperfd, "dump", "--pid", workload.pid]).favour(-20).wait()
                dumps.append(time.monotonic() - start)
            tool = Pyperfd(setting, launcher, 99, workload.pid, "--mode=tasks")
            setting.sleep(15)
            usage = tool.measure(5)
            tool.finish()
        shares = [(usage.bpf_cpu + usage.own_cpu) / usage.elapsed, usage.bpf_cpu / usage.elapsed]
        shares.append(tool.profile.count(has("[lost]")) / max(tool.profile.total, 1))
        table.row(title, *map(percent, shares), mebibytes(tool.memory), milliseconds(min(dumps)))
