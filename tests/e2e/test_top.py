"""`pyperfd top`, in a real terminal."""

import os
import re
import select
import signal
from pathlib import Path
from typing import NamedTuple

import pytest
from harness import SPIN, TARGETS, wait_until
from viewers.terminal import Terminal

FUNCTION_ROW = re.compile(
    r"^ +([\d.]+) +([\d.]+) +([\d.]+) +[\d.]+s +[\d.]+s +(?:(\d+)  )?(\S+)", re.MULTILINE
)
PROCESS_ROW = re.compile(r"^ *(\d+) +([\d.]+) +([\d.]+)  (\S+)(?: \(.*\))?$", re.MULTILINE)
LINE_ROW = re.compile(r"^ +([\d.]+) +[\d.]+s  (\S+ \(\S+\)) +(\S.*)$", re.MULTILINE)
pytestmark = pytest.mark.sanitize


class Row(NamedTuple):
    own: float
    total: float
    gil: float
    pid: int
    name: str


def rows(screen):
    return [Row(*map(float, row[:3]), int(row[3] or 0), row[4]) for row in FUNCTION_ROW.findall(screen)]


def row(screen, name):
    return next((row for row in rows(screen) if row.name == name), None)


def samples(screen):
    match = re.search(r"samples (\d+) +lost \d+", screen)
    return int(match[1]) if match else 0


def press(terminal, key, condition):
    terminal.press(key)
    return terminal.wait_for(condition, f"the effect of {key}")


@pytest.fixture
def spinner(python, launcher):
    return launcher.start_working([python, SPIN, 1000])


@pytest.fixture
def terminal(pyperfd, launcher, spinner):
    terminal = Terminal(launcher, [pyperfd, "top", "--pid", spinner.pid, "-F", 999])
    terminal.wait_for(lambda screen: samples(screen) >= 100 and row(screen, "inner"), "samples")
    return terminal


def test_own_total_and_gil_shares_in_each_order(pyperfd, python, launcher):
    target = launcher.start_working([python, TARGETS / "workers.py", 1000])
    terminal = Terminal(launcher, [pyperfd, "top", "--pid", target.pid, "-F", 999], rows=200)
    names = ("in_python", "in_helper", "deflate")
    terminal.wait_for(lambda screen: samples(screen) >= 300 and all(row(screen, n) for n in names), "samples")
    screen = press(terminal, "Space", lambda screen: "paused" in screen)
    assert [each.own for each in rows(screen)] == sorted((each.own for each in rows(screen)), reverse=True)
    assert row(screen, "deflate").total > 0
    assert [int(process[0]) for process in PROCESS_ROW.findall(screen)] == [target.pid]

    screen = press(terminal, "n", lambda screen: row(screen, "in_helper") and not row(screen, "deflate"))
    assert sum(each.own for each in rows(screen)) == pytest.approx(100, abs=1)
    in_python, in_helper = row(screen, "in_python"), row(screen, "in_helper")
    assert in_python.own < 0.2 * in_python.total and in_python.gil > 0.7 * in_python.total
    assert in_helper.own == in_helper.total and in_helper.gil < 0.2 * in_helper.total
    workers = in_python.total + in_helper.total + row(screen, "in_zlib").total
    assert row(screen, "run").total == pytest.approx(workers, abs=3)

    for key, column in [("t", "total"), ("g", "gil"), ("o", "own")]:
        screen = press(terminal, key, lambda screen: f"{column.upper()}%v" in screen)
        shares = [getattr(each, column) for each in rows(screen)]
        assert shares == sorted(shares, reverse=True) and shares[0] > shares[-1]


def test_the_whole_host_by_process(pyperfd, python, namespace):
    first = namespace.start_working([python, SPIN, 1000])
    terminal = Terminal(namespace, [pyperfd, "top", "--all", "--frames", "python"])
    terminal.wait_for_text("inner (spin.py:")
    second = namespace.start_working([python, SPIN, 1000])
    pids = {first.pid, second.pid}
    terminal.wait_for(lambda screen: {int(each[0]) for each in PROCESS_ROW.findall(screen)} == pids, "both")
    screen = press(terminal, "s", lambda screen: "SERVICE" in screen)
    assert re.search(r"^ +100\.0 +[\d.]+ +[\d.]+  spin$", screen, re.MULTILINE) and not PROCESS_ROW.search(
        screen
    )
    press(terminal, "p", lambda screen: {each.pid for each in rows(screen) if each.name == "inner"} == pids)
    terminal.press("q")
    assert "2 processes" in terminal.wait_for_clean_exit()


def test_the_own_lines_come_first_and_can_have_the_whole_screen(terminal):
    screen = terminal.screen
    assert screen.endswith("  r reset  SP pause\n")
    assert screen.index("YOUR LINE") < screen.index("FUNCTION")
    lines = LINE_ROW.findall(press(terminal, "l", lambda screen: "FUNCTION" not in screen))
    assert lines[0][1].startswith("inner (spin.py:") and lines[0][2].startswith("Python")
    assert sum(float(line[0]) for line in lines) == pytest.approx(100, abs=2)
    press(terminal, "t", lambda screen: "TOTAL%v" in screen)


def test_waits_in_wall_mode(pyperfd, python, launcher):
    target = launcher.start_ready([python, TARGETS / "blocked.py"])
    terminal = Terminal(launcher, [pyperfd, "top", "--pid", target.pid, "--mode", "wall"])
    shares = ["[sleep] 20%", "[lock wait] 20%", "[network wait] 40%"]
    screen = terminal.wait_for(lambda screen: all(share in screen for share in shares), "the waits' shares")
    assert row(screen, "sleeping").own == pytest.approx(20, abs=1)


def test_it_survives_any_size(terminal):
    for columns, lines in [(50, 12), (1, 1), (200, 60), (3, 2), (80, 24)]:
        terminal.resize(columns, lines)
        if lines > 2:
            terminal.wait_for(
                lambda screen: screen.startswith("pyperfd top")
                and screen.splitlines()[lines - 1].startswith("q quit")
                and len(rows(screen)) >= 2,
                f"a screen of {columns} by {lines}",
            )
    terminal.press("q")
    terminal.wait_for_text("exit status 0")


def pyperfd_pid(terminal):
    shell = terminal.state("pane_pid")
    return int(Path(f"/proc/{shell}/task/{shell}/children").read_text())


@pytest.mark.parametrize("ending", ["q", "C-c", "SIGTERM", "the target exits"])
def test_it_leaves_the_terminal_clean_with_a_summary(terminal, spinner, ending):
    assert terminal.state("alternate_on") == "1"
    if ending == "SIGTERM":
        os.kill(pyperfd_pid(terminal), signal.SIGTERM)
    elif ending == "the target exits":
        spinner.kill()
    else:
        terminal.press(ending)
    assert "of CPU time in" in terminal.wait_for_clean_exit()


def test_a_command_keeps_off_the_screen_and_ends_with_it(pyperfd, python, launcher):
    # No function on the screen can have in its name what this prints. Reading top's keys would block it.
    script = launcher.directory / "noisy.py"
    script.write_text(
        "import os\ndef inner():\n    while True: pass\nprint('!?!', flush=True)\nos.read(0, 1)\ninner()\n"
    )
    terminal = Terminal(launcher, [pyperfd, "top", "-F", 999, "--", python, script])
    screen = terminal.wait_for(lambda screen: row(screen, "inner"), "samples")
    pid = PROCESS_ROW.search(screen)[1]
    terminal.press("q")
    assert "!?!" not in screen + terminal.wait_for_clean_exit()
    assert not Path("/proc", pid).exists()


def test_reset_and_the_time_since_the_start(terminal, spinner):
    press(terminal, "a", lambda screen: "CPU time, all " in screen and row(screen, "inner"))
    with spinner.paused():
        press(terminal, "r", lambda screen: "No samples yet." in screen)
    terminal.wait_for(lambda screen: row(screen, "inner"), "new samples")


def test_it_ends_when_the_terminal_is_closed(terminal):
    pidfd = os.pidfd_open(pyperfd_pid(terminal))
    terminal.server.kill()
    wait_until(lambda: select.select([pidfd], [], [], 0)[0], "top to end")
    os.close(pidfd)


def test_lost_samples_are_shown(pyperfd, python, launcher):
    target = launcher.start_ready([python, TARGETS / "deep.py", 0.7, 1000, 500])
    terminal = Terminal(launcher, [pyperfd, "top", "--pid", target.pid, "-F", 3999])
    terminal.wait_for_text("lost 0")
    pid = pyperfd_pid(terminal)
    os.kill(pid, signal.SIGSTOP)
    target.release()
    target.wait_for_line("done")
    os.kill(pid, signal.SIGCONT)
    terminal.wait_for(lambda screen: re.search(r"lost [1-9]", screen) and row(screen, "[lost]"), "losses")


def test_names_cannot_reach_the_terminal(pyperfd, python, launcher):
    target = launcher.start_working([python, TARGETS / "markup_names.py", 1000])
    terminal = Terminal(launcher, [pyperfd, "top", "--pid", target.pid, "--frames", "python"], columns=200)
    screen = terminal.wait_for_text("函数.py")
    assert r"  \x1b]2;owned\x07<b>" in screen and r"</script>\x1b]2;owned\x07" in screen
    terminal.press("q")
    terminal.wait_for_clean_exit()
    assert terminal.state("pane_title") != "owned"


def test_without_a_terminal_it_says_what_to_do(pyperfd, launcher):
    stderr = pyperfd.run("top", "--pid", launcher.start(["cat"]).pid, status=1).stderr
    assert "top needs a terminal" in stderr and "-f folded" in stderr
