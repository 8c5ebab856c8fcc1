"""What a week of five busy CPUs takes on the disk, and how soon the history answers."""

import collections
import os
import subprocess
import tempfile
import time
from pathlib import Path
from typing import Any, NamedTuple

from figures import Table, mebibytes, milliseconds, number, percent
from meters import peak_rss
from setting import Setting, Workload, scratch

HOUR, DAY = 3600, 86400
DEFAULT_SIZE = 512 << 20
SAMPLES = 5 * 19 * 10  # in an interval
# The week repeats these intervals under other names, since making each anew would take longer than the rest.
DISTINCT_INTERVALS = 1000
RUNS = 3


class Run(NamedTuple):
    seconds: float
    cpu_seconds: float
    peak_bytes: int
    output: str


def measure(*command: object) -> Run:
    start, peak = time.monotonic(), 0
    with tempfile.TemporaryFile("w+") as output, tempfile.TemporaryFile("w+") as errors:
        process = subprocess.Popen(list(map(str, command)), stdout=output, stderr=errors)
        while not (ended := os.wait4(process.pid, os.WNOHANG))[0]:
            peak = max(peak, peak_rss(Path("/proc", str(process.pid))))
            time.sleep(0.002 if time.monotonic() - start < 5 else 0.1)
        seconds, (_, process.returncode, usage) = time.monotonic() - start, ended
        output.seek(0)
        errors.seek(0)
        assert process.returncode == 0, errors.read()
        return Run(seconds, usage.ru_utime + usage.ru_stime, peak, output.read())


def record_stacks(setting: Setting, launcher: Any, path: Path) -> None:
    target = Workload(launcher, setting.python, "varied.py")
    measure(setting.pyperfd, "record", "--pid", target.pid, "--frequency=4999", "--duration=15s", "-o", path)
    target.process.kill()


def link_intervals(originals: list[Path], state: Path, start: int, end: int) -> None:
    (state / "profiles").mkdir(parents=True, exist_ok=True)
    for index, moment in enumerate(range(start, end, 10)):
        name = time.strftime("%Y%m%dT%H%M%S.000Z-10000ms.v1.pb.gz", time.gmtime(moment))
        os.link(originals[index % len(originals)], state / "profiles" / name)


def function_shares(setting: Setting, state: Path, *arguments: object) -> dict[str, float]:
    """The share of each frame, with what it calls."""
    command = setting.pyperfd, "history", "--state-dir", state, "--combine", "-f", "folded", "-o", "-"
    counts: collections.Counter[str] = collections.Counter()
    for line in measure(*command, *arguments).output.splitlines():
        stack, count = line.rsplit(" ", 1)
        counts.update(dict.fromkeys(["", *stack.split(";")], int(count)))
    return {frame: count / counts[""] for frame, count in counts.items()}


def print_errors(setting: Setting, state: Path, end: int) -> None:
    table = Table("Summaries beside their intervals", "time", "largest error in a frame's share, points")
    for title, hours in ("2 hours", 2), ("8 hours", 8):
        times = "--since", f"@{end - hours * HOUR}", "--until", f"@{end}"
        exact = function_shares(setting, state, *times, "--exact")
        summarised = function_shares(setting, state, *times)
        table.row(
            title, percent(max(abs(share - summarised.get(frame, 0)) for frame, share in exact.items()))
        )


def print_sizes(state: Path) -> None:
    table = Table("A week of five busy CPUs in 512M", "directory", "files", "KiB each", "MiB", "hours")
    for name, seconds in (
        ("profiles", 10),
        ("summaries-5m", 300),
        ("summaries-1h", HOUR),
        ("summaries-1d", DAY),
    ):
        sizes = [-(-path.stat().st_size // 4096) * 4096 for path in (state / name).iterdir()]
        each, hours = sum(sizes) / len(sizes) / 1024, len(sizes) * seconds / HOUR
        table.row(f"`{name}`", f"{len(sizes):,}", number(each), mebibytes(sum(sizes)), number(hours))


def print_queries(setting: Setting, state: Path, start: int, end: int) -> None:
    driver = setting.build / "targets/made_up_history"
    table = Table("Queries of that history", "query", "ms", "CPU ms", "MiB")

    def row(title: str, *command: object) -> str:
        best = min(measure(*command) for _ in range(RUNS))
        table.row(
            title, milliseconds(best.seconds), milliseconds(best.cpu_seconds), mebibytes(best.peak_bytes)
        )
        return best.output

    def history(title: str, since: int, until: int, *arguments: object) -> str:
        times = "--since", f"@{since}", "--until", f"@{until}"
        return row(title, setting.pyperfd, "history", "--state-dir", state, *times, *arguments)

    page = "-o", state / "page.html"
    history("`--list`, a day", end - DAY, end, "--list")
    listed = history("`--list`, the week", start, end, "--list")
    history("`--list --group-by endpoint`, the week", start, end, "--list", "--group-by", "endpoint")
    history("a flame graph of an hour", end - HOUR, end, *page)
    history("a flame graph of a day", end - DAY, end, *page)
    history("a flame graph of the week", start, end, *page)
    charted = row("`view`: the chart of the week", driver, "overview", state, 0, 0, 2000)
    row(
        "`view`: the chart of a minute, six days ago",
        driver,
        "overview",
        state,
        start + DAY,
        start + DAY + 60,
        2000,
    )
    row("`view`: the profile of a minute, an hour ago", driver, "profile", state, end - HOUR, end - HOUR + 60)

    stored = (end - start) // 10 * SAMPLES * (10**9 // 19)
    assert int(charted) == stored
    assert abs(sum(float(line.split()[0]) for line in listed.splitlines()[1:]) - stored / 1e9) < 0.1


def run(setting: Setting) -> None:
    driver = setting.build / "targets/made_up_history"
    # The last five minutes are nearly over, so they have the most intervals that can be without a summary.
    end = int(time.time()) // HOUR * HOUR - 6
    start = end - 7 * DAY + 2 * HOUR
    with scratch() as launcher:
        stacks, originals, state = (
            Path(launcher.directory, name) for name in ("stacks.pb.gz", "first", "state")
        )
        record_stacks(setting, launcher, stacks)
        originals.mkdir()
        measure(driver, "fill", originals, start, DISTINCT_INTERVALS, SAMPLES, stacks)
        intervals = sorted((originals / "profiles").iterdir())

        link_intervals(intervals, state, start, end - 290)
        compaction = measure(driver, "compact", state, DEFAULT_SIZE)
        link_intervals(intervals, state, end - 290, end)

        print_sizes(state)
        share = compaction.cpu_seconds / (end - start)
        print(f"\nWriting the summaries took {percent(share)}% of a CPU over the week,", end=" ")
        print(f"and at most {mebibytes(compaction.peak_bytes)} MiB.")
        print_queries(setting, state, start, end)
        print_errors(setting, state, end)
