"""What a recording tells its user: progress, and then the hottest functions."""

import os
import re

import pytest
from harness import ROOT, SPIN, TARGETS, Profile
from viewers.terminal import Terminal

pytestmark = pytest.mark.sanitize


def function_of(frame):
    return frame.name if frame.kind == "python" else frame.text


def test_on_a_terminal_it_shows_progress_and_ends_with_the_hottest_functions(pyperfd, python, launcher):
    target = launcher.start_working([python, SPIN, 1000])
    command = [pyperfd, "--pid", target.pid, "-F", 999, "-o", "profile.folded"]
    terminal = Terminal(launcher, command, columns=200)
    terminal.wait_for(lambda screen: re.search(r"Recording: .*, \d{3,} samples", screen), "progress")
    terminal.press("C-c")
    screen = terminal.wait_for_clean_exit()

    profile = Profile.read(terminal.directory / "profile.folded")
    assert "Recording" not in screen and "pyperfd: wrote profile.folded\n" in screen
    assert f", {profile.total} samples" in screen
    row = r"^ +([\d.]+)% +([\d.]+)%  (.*?)(?: \(\w+\.py:\d+\))??(?: under .*)?$"
    rows = re.findall(row, screen, re.MULTILINE)
    own = profile.counts_by(lambda stack: function_of(stack.frames[-1]))
    assert [own[name] for _, _, name in rows] == [count for _, count in own.most_common(10)]
    for own_share, total_share, name in rows:
        total = profile.count(lambda stack: name in map(function_of, stack.frames))
        assert float(own_share) == pytest.approx(100 * own[name] / profile.total, abs=0.051)
        assert float(total_share) == pytest.approx(100 * total / profile.total, abs=0.051)
    assert re.search(r"\(python[\d.]+\) under inner \(spin.py:\d+\)\n", screen)


def test_a_wait_without_python_frames_says_so(pyperfd):
    stderr = pyperfd.record("--mode", "off-cpu", "--", "sleep", 0.3).stderr
    assert "of off-CPU time" in stderr and "%  [sleep] outside Python\n" in stderr


def test_the_summary_passes_on_no_escape_sequence(pyperfd, python):
    stderr = pyperfd.record_command([python, TARGETS / "markup_names.py", 0.1], "-F", 999).stderr
    assert stderr.replace("\n", "").isprintable()
    assert r"</script>\x1b]2;owned\x07" in stderr


def test_the_demo_shows_the_hottest_functions_and_writes_a_flame_graph(pyperfd, launcher, tmp_path):
    build = os.path.dirname(pyperfd.path)
    command = ["make", "demo", f"BUILD={build}", f"DEMO={tmp_path}/demo.html", f"--old-file={pyperfd.path}"]
    process = launcher.run(command, cwd=ROOT, env={"MAKEFLAGS": ""})
    assert "tones at 220 Hz, 330 Hz, 440 Hz, 660 Hz" in process.stdout
    assert f"file://{tmp_path}/demo.html" in process.stdout
    assert len(re.findall(r"^ +[\d.]+% +[\d.]+%  ", process.stderr, re.MULTILINE)) == 10
    page = (tmp_path / "demo.html").read_text()
    assert all(text in page for text in ['"soften"', "_multiarray_umath", "libopenblas", '["kernel"'])
