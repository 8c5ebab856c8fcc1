"""The profilers under measurement: how each is started, switched off and on, ended and counted."""

import contextlib
import ctypes
import fcntl
import functools
import os
import re
import signal
import time
from pathlib import Path
from typing import Any, Callable, ContextManager, Iterator

from harness import Profile
from harness.notifications import Notifications
from meters import Meter, Usage, bpf_map_bytes, fields, peak_rss
from setting import Setting

PERF_EVENT_IOC_ENABLE = 0x2400
PERF_EVENT_IOC_DISABLE = 0x2401
SYS_PIDFD_GETFD = 438

Switch = Callable[[bool], None]


class Tool:
    """One run of a profiler, sampling by the time it has been constructed. `target` is a PID or options."""

    name: str
    # Seconds: of warming up, of one on or off window, and of the pause before it.
    warm_up, window, settle = 1.0, 0.05, 0.02
    pairs = 60

    def __init__(self, setting: Setting, launcher: Any, rate: int, *target: object) -> None:
        self.setting, self.launcher, self.rate = setting, launcher, rate
        self.output: Path = launcher.directory / "profile"
        self.notifications = Notifications()
        self.meter = Meter(launcher)
        self.process = self.meter.start(self.command(*target), self.notifications.environment)
        self.process.wait_for(self.has_begun, "sampling to begin")
        self.begun = time.monotonic()

    def command(self, *target: object) -> list[object]:
        raise NotImplementedError

    def has_begun(self) -> bool:
        raise NotImplementedError

    def switchable(self, pid: int) -> ContextManager[Switch]:
        """Gives a function that turns the sampling of that process on or off."""
        raise NotImplementedError

    def achieved_rate(self) -> float:
        """After finish()."""
        raise NotImplementedError

    def measure(self, seconds: float) -> Usage:
        before = self.meter.read()
        self.setting.sleep(seconds)
        return self.meter.read() - before

    def finish(self) -> None:
        """Presses Ctrl-C, and sets `memory`, `sampled` (seconds) and `finish_cpu`."""
        proc = self.process.proc
        maps, rss, before = bpf_map_bytes(proc), peak_rss(proc), self.meter.read()
        self.sampled = time.monotonic() - self.begun
        self.process.popen.send_signal(signal.SIGINT)
        while self.process.returncode is None:
            rss = max(rss, peak_rss(proc))
            time.sleep(0.002)
        self.report()
        self.finish_cpu = (self.meter.read() - before).cpu
        self.memory = rss + maps

    def report(self) -> None:
        """Whatever more it takes to get stacks with names."""


class EventTool(Tool):
    """Driven by perf events, which the benchmark borrows, so as to switch them with everything kept warm."""

    window, settle = 0.02, 0.001
    pairs = 900  # a small loss takes many to tell from the noise

    def has_begun(self) -> bool:
        return bool(self.event_descriptors() and self.process.status("State").startswith("S"))

    def event_descriptors(self) -> list[int]:
        paths = (self.process.proc / "fd").iterdir()
        return [int(path.name) for path in paths if os.path.realpath(path).endswith("[perf_event]")]

    @contextlib.contextmanager
    def switchable(self, pid: int) -> Iterator[Switch]:
        def switch(on: bool) -> None:
            for event in events:
                fcntl.ioctl(event, PERF_EVENT_IOC_ENABLE if on else PERF_EVENT_IOC_DISABLE)

        owner = os.pidfd_open(self.process.popen.pid)
        events = [ctypes.CDLL(None).syscall(SYS_PIDFD_GETFD, owner, fd, 0) for fd in self.event_descriptors()]
        try:
            yield switch
        finally:
            for descriptor in (owner, *events):
                os.close(descriptor)


class PollingTool(Tool):
    """Switched off with SIGSTOP. It may catch up when continued, which the pause before a window absorbs."""

    def switchable(self, pid: int) -> ContextManager[Switch]:
        return contextlib.nullcontext(lambda on: self.switch(on, pid))

    def switch(self, on: bool, pid: int) -> None:
        self.process.popen.send_signal(signal.SIGCONT)
        while not on:
            self.process.popen.send_signal(signal.SIGSTOP)
            self.process.wait_for(lambda: self.process.status("State").startswith("T"), "it to stop")
            if fields(Path(f"/proc/{pid}/status"))["TracerPid"] == "0":
                return
            self.process.popen.send_signal(signal.SIGCONT)  # it was holding the target stopped
            time.sleep(0.0003)

    def figure(self, pattern: str, text: str) -> float:
        match = re.search(pattern, text)
        if not match:
            raise RuntimeError(f"{self.name} did not report:\n{self.process.stdout}{self.process.stderr}")
        return float(match[1].replace(",", ""))


class Pyperfd(EventTool):
    name = "pyperfd"

    def command(self, *target: object) -> list[object]:
        options = ["--pid", *target] if isinstance(target[0], int) else list(target)
        self.output.unlink(missing_ok=True)
        return [self.setting.pyperfd, "-F", self.rate, "-f", "pprof", "-o", self.output, *options]

    def has_begun(self) -> bool:
        return "READY=1" in self.notifications

    def report(self) -> None:
        self.process.wait()

    @functools.cached_property
    def profile(self) -> Any:
        return self.folded()

    def folded(self, *options: str) -> Any:
        command = [self.setting.pyperfd, "report", "-f", "folded", "-o", "-", *options, self.output]
        return Profile.parse(self.launcher.run(command).stdout)

    def achieved_rate(self) -> float:
        return float(self.profile.count(lambda stack: stack.of_kind("python")) / self.sampled)


class OtherPyperfd(Pyperfd):
    def command(self, *target: object) -> list[object]:
        return [self.setting.base, *super().command(*target)[1:]]

    def has_begun(self) -> bool:
        """An early build does not say when it is ready."""
        return EventTool.has_begun(self)


class Floor(EventTool):
    name = "empty BPF program"
    warm_up = 0.1

    def command(self, *target: object) -> list[object]:
        return [self.setting.build / "bench" / "floor", self.rate]

    def measure(self, seconds: float) -> Usage:
        self.usage = super().measure(seconds)
        return self.usage

    def achieved_rate(self) -> float:
        return self.usage.ticks / self.usage.elapsed


class Perf(EventTool):
    name = "perf, DWARF"
    warm_up = 0.2

    def command(self, *target: object) -> list[object]:
        options = ["--event=cpu-clock", "--call-graph=dwarf", "--no-buildid", "--no-buildid-cache"]
        return [
            "perf",
            "record",
            *options,
            "--no-bpf-event",
            "-F",
            self.rate,
            "-o",
            self.output,
            "-p",
            *target,
        ]

    def has_begun(self) -> bool:
        return super().has_begun() and "poll" in (self.process.proc / "wchan").read_text()

    def report(self) -> None:
        command = ["perf", "script", "--no-inline", "-F", "pid,ip,sym", "-i", self.output]
        script = self.launcher.run(command, preexec_fn=self.meter.enter)
        self.samples: int = script.stdout.count("\n\n")
        self.output.unlink()

    def achieved_rate(self) -> float:
        return self.samples / self.sampled


class PySpy(PollingTool):
    name = "py-spy --native"

    def command(self, *target: object) -> list[object]:
        options = ["--native", "--format=raw", f"--rate={self.rate}", f"--output={self.output}"]
        return [self.setting.py_spy, "record", *options, "--pid", *target]

    def has_begun(self) -> bool:
        return "Sampling process" in self.process.stdout

    def achieved_rate(self) -> float:
        return self.figure(r"Samples: (\d+)", self.process.stdout) / self.sampled


class Austin(PollingTool):
    name = "Austin (Python only)"

    def command(self, *target: object) -> list[object]:
        return [self.setting.austin, f"--interval={10**6 // self.rate}", "-o", self.output, "--pid", *target]

    def has_begun(self) -> bool:
        return "version" in self.process.stderr

    def achieved_rate(self) -> float:
        text = self.output.read_text(errors="replace")
        return text.count("\nP") * 1e6 / self.figure(r"# duration: (\d+)", text)


class CPythonSampler(PollingTool):
    name = "CPython 3.15 sampler (Python only)"

    def command(self, *target: object) -> list[object]:
        options = ["--collapsed", "-r", self.rate, "-o", self.output]
        return [self.setting.new_python, "-m", "profiling.sampling", "attach", *options, *target]

    def has_begun(self) -> bool:
        """It says nothing, but it does not sleep before then, and at a high rate hardly after."""
        wchan = (self.process.proc / "wchan").read_text()
        return "nanosleep" in wchan or self.meter.read().own_cpu > 1

    def achieved_rate(self) -> float:
        return self.figure(r"Sample rate: ([\d.,]+)", self.process.stdout)


TOOLS: dict[str, type[Tool]] = {
    "pyperfd": Pyperfd,
    "floor": Floor,
    "py-spy": PySpy,
    "austin": Austin,
    "cpython": CPythonSampler,
    "perf": Perf,
}
