"""What pyperfd costs where it has no peer to stand beside."""

import time

from figures import Table, mebibytes, microseconds, milliseconds, percent
from harness import has
from meters import bpf_statistics
from setting import Setting, Workload, scratch, start_workload
from tools import Pyperfd


def library(setting: Setting) -> None:
    columns = ["the library", "MiB", "samples", "whole stacks %", "lost %"]
    table = Table("A process at 9,999 Hz, beside one that loads and runs a library", *columns)
    for size, path in (("small", "targets/libstacks.so"), ("300 MiB", "bench/liblarge.so")):
        with scratch() as launcher:
            bystander = start_workload(launcher, setting.system, "mixed")
            loader = Workload(launcher, setting.python, "library.py", setting.build / path)
            loader.process.wait_for_line("ready")
            tool = Pyperfd(setting, launcher, 9999, f"--pid={bystander.pid},{loader.pid}")
            loader.process.release()
            setting.sleep(2.5)
            tool.finish()
            profile = tool.profile.where(lambda stack: stack.pid == bystander.pid)
        whole = profile.share(lambda stack: has("<module>")(stack) and not stack.of_kind("marker"))
        lost = tool.profile.share(has("[lost]"))
        table.row(size, mebibytes(tool.memory), f"{profile.total:,}", percent(whole), percent(lost))


def scale(setting: Setting) -> None:
    table = Table("Ten times as much", "target", "Hz", "CPU µs a sample", "of it in BPF", "lost %", "MiB")
    kinds = [
        ("processes", 200, 999),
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
            costs = [usage.cpu / samples, usage.bpf_cpu / samples]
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
        shares = [usage.share, usage.bpf_cpu / usage.elapsed]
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
            lost = tool.profile.count(has("[lost]")) / max(tool.profile.total, 1)
        shares = [usage.share, usage.bpf_cpu / usage.elapsed, lost]
        table.row(title, *map(percent, shares), mebibytes(tool.memory), milliseconds(min(dumps)))
