"""The daemon's peak memory, and how soon a recording starts."""

import array
import contextlib
import json
import mmap
import os
import signal
import time
from pathlib import Path

from daemons import Daemon, host
from figures import Table, interval, mebibytes, median_interval, milliseconds
from harness import TIMEOUT
from meters import Meter, bpf_objects, fields, size_in, text_of
from setting import TITLES, Interpreter, Setting, Workload, scratch, side_by_side, start_workload
from stacks import Stacks
from tools import Pyperfd

PF_FORKNOEXEC = 0x40
PAGE_PRESENT, PAGE_OF_FILE, PAGE_NUMBER = 1 << 63, 1 << 61, (1 << 55) - 1


def file_pages(proc: Path, start: int, end: int) -> list[int]:
    """The physical pages of a file that are mapped there."""
    with contextlib.suppress(FileNotFoundError, ProcessLookupError), open(proc / "pagemap", "rb", 0) as file:
        size, offset = (8 * (each // mmap.PAGESIZE) for each in (end - start, start))
        wanted = PAGE_PRESENT | PAGE_OF_FILE
        entries = array.array("Q", os.pread(file.fileno(), size, offset))
        return [entry & PAGE_NUMBER for entry in entries if entry & wanted == wanted]
    return []


class PeakMemory:
    """
    The resident pages of a profiler's processes, each counted once, with its BPF maps and programs and its
    perf buffers. Each poll reads and resets the kernel's high-water marks, so no peak falls between two,
    except a forked child's.
    """

    def __init__(self, meter: Meter) -> None:
        self.meter = meter
        self.total = self.of_kernel = 0  # at the peak
        self.kernel = self.repeated = 0
        self.counted_at: object = None

    def count_pages(self, procs: list[Path]) -> None:
        """Sets what the kernel holds, and what resident sizes repeat of that or of each other."""
        pages, in_kernel, buffers = [], 0, 0
        for proc in procs:
            for line in text_of(proc / "maps").splitlines():
                span, _, _, _, inode, *name = line.split(None, 5)
                start, end = (int(each, 16) for each in span.split("-"))
                if name in (["anon_inode:[perf_event]"], ["anon_inode:bpf-map"]):
                    in_kernel += len(file_pages(proc, start, end))
                    buffers += (end - start) * ("perf" in name[0])
                elif inode != "0":
                    pages += file_pages(proc, start, end)
        self.repeated = (len(pages) - len(set(pages)) + in_kernel) * mmap.PAGESIZE
        objects = [info for kind in ("map", "prog") for info in bpf_objects(self.meter.process.proc, kind)]
        self.kernel = buffers + sum(int(info.get("memlock", 0)) for info in objects)

    def poll(self) -> None:
        resident, mapped = 0, {}
        for proc in self.meter.processes():
            flags = text_of(proc / "stat").rpartition(")")[2].split()[6:7]
            if flags and int(flags[0]) & PF_FORKNOEXEC:
                # A forked child has only its private pages, and one of vfork() has none.
                rollup = proc / "smaps_rollup"
                forked = size_in(rollup, "Pss_Anon") < size_in(rollup, "Anonymous")
                resident += size_in(rollup, "Private_Dirty") * forked
            elif "VmHWM" in (status := fields(proc / "status")):
                with contextlib.suppress(FileNotFoundError, ProcessLookupError):
                    (proc / "clear_refs").write_text("5")
                resident += int(status["VmHWM"].split()[0]) * 1024
                mapped[proc] = status["RssFile"], status["RssShmem"]
        if (mapped, int(time.monotonic())) != self.counted_at:
            self.counted_at = mapped, int(time.monotonic())
            repeated = self.repeated
            self.count_pages(list(mapped))
            resident -= max(repeated - self.repeated, 0)  # what has just been unmapped was still in the marks
        if resident - self.repeated + self.kernel > self.total:
            self.total, self.of_kernel = resident - self.repeated + self.kernel, self.kernel


def peak(setting: Setting, name: str, interpreter: Interpreter) -> list[str]:
    """From its exec, through two intervals, to its exit."""
    with host(interpreter) as namespace:
        if name in TITLES:
            start_workload(namespace, interpreter, name)
        else:
            parents = [Workload(namespace, interpreter.path, "many.py", name, 50).process for _ in range(20)]
            for parent in parents:
                parent.wait_for_line("ready")
                parent.release()
        daemon = Daemon(setting, namespace, "--stats=stats.json")
        memory = PeakMemory(daemon.meter)
        stopping, end = False, time.monotonic() + TIMEOUT * max(setting.time_factor, 1)
        while daemon.process.returncode is None:
            assert time.monotonic() < end, "the daemon neither stores its intervals nor stops"
            memory.poll()
            time.sleep(0.002)
            if not stopping and len(daemon.uploads) >= setting.times(2, at_least=2):
                stopping = True
                daemon.process.popen.send_signal(signal.SIGTERM)
        daemon.process.wait()
        stacks = Stacks(*daemon.stored())
        seen = json.loads((namespace.directory / "stats.json").read_text())["processes_seen"]
    assert name in TITLES or seen >= 1000, f"it followed only {seen} processes"
    stacks.check_whole()
    stacks.check_lines(interpreter.dwarf)
    title = "one, " + TITLES[name] if name in TITLES else "1,000, with NumPy"
    return [title, interpreter.title, mebibytes(memory.total), mebibytes(memory.of_kernel)]


def memory(setting: Setting) -> None:
    table = Table("The daemon's peak memory", "targets", "interpreter", "MiB", "of it in the kernel")
    for name in ("numpy", "fastapi", "numpy_processes"):
        for row in side_by_side(peak, (setting, name, setting.conda), (setting, name, setting.system)):
            table.row(*row)


def latency(setting: Setting) -> None:
    """The target is always on its CPU, so the samples that are missing tell when sampling began."""
    starts, exits = [], []
    with scratch() as launcher:
        workload = start_workload(launcher, setting.conda, "numpy")
        for _ in range(11):
            tool = Pyperfd(setting, launcher, 999, workload.pid)
            time.sleep(0.3)
            ended = time.monotonic()
            tool.process.popen.send_signal(signal.SIGINT)
            os.waitid(os.P_PID, tool.process.popen.pid, os.WEXITED | os.WNOWAIT)
            exits.append(time.monotonic() - ended)
            tool.report()
            stacks = Stacks(tool.output)
            samples = stacks.total * stacks.mean(
                lambda stack: any(each.mapping == "[python]" for each in stack)
            )
            starts.append(ended - tool.meter.executed - samples / 999)
    table = Table("Starting and finishing a recording", "", "median ms (95% interval)")
    for title, times in (("exec to first sample", starts), ("Ctrl-C to exit", exits)):
        table.row(title, interval(milliseconds, median_interval(times)))
