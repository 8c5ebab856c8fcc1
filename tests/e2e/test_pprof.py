"""What `go tool pprof` makes of our files."""

import json
import re

import pytest
from harness import has, line_of
from viewers.pprof import pprof, top
from viewers.recording import SHAPES, Recording, make_up


@pytest.fixture(scope="module")
def shapes(module_pyperfd, system_python):
    return Recording(module_pyperfd, system_python)


def test_totals_equal_the_folded_ones(launcher, shapes):
    functions, total = top(launcher, shapes.pprof)
    assert total == shapes.profile.total == shapes.stats["samples_taken"]
    for name in ("<module>", "in_python", "in_zlib", "in_kernel", "in_child"):
        assert functions[f"shapes.{name}"][1] == shapes.profile.count(has(name)) > 0
    assert functions["support.burn"][0] == shapes.profile.count(lambda stack: stack.functions[-1] == "burn")
    assert functions["deflate"][1] == shapes.profile.count(has("deflate")) > 0
    assert functions["vfs_read"][1] == shapes.profile.count(has("vfs_read")) > 0


def test_list_shows_the_right_lines(launcher, shapes):
    listing = pprof(launcher, shapes.pprof, "-sample_index=samples", "-list", r"^shapes\.in_python$")
    for text in ("# the first hot line", "# the second hot line"):
        line = line_of(SHAPES, text)
        count = shapes.profile.under("in_python").count(lambda stack: stack.frame("in_python").line == line)
        assert re.search(rf" {count} +{line}: +burn.*{text}\n", listing), listing


def test_labels_select_a_process(launcher, shapes):
    functions, _ = top(launcher, shapes.pprof, f"-tagfocus=pid={shapes.pid}")
    assert "shapes.in_python" in functions and "shapes.in_child" not in functions


@pytest.mark.sanitize
def test_a_recording_has_its_time_and_names_in_brackets(pyperfd, python, launcher, tmp_path):
    (tmp_path / "job.py").write_text("list(map(lambda n: sum(i for i in range(n)), [30000] * 100))")
    pyperfd.run("-F", 1000, "-o", "p.pb.gz", "--stats", "stats.json", "--", python, "job.py")
    taken = json.loads((tmp_path / "stats.json").read_text())["samples_taken"]
    for arguments in ([], ["-symbolize=force"]):
        functions, total = top(launcher, "p.pb.gz", *arguments)
        assert total == taken
        assert {"job.<module>", "job.<lambda>", "job.<lambda>.<locals>.<genexpr>"} <= set(functions)
    assert f"of {taken}ms total" in pprof(launcher, "p.pb.gz", "-top", "-unit=ms")


def test_waits_and_threads_are_labels(pyperfd, python, launcher):
    pyperfd.run("--mode", "wall", "--threads", "-o", "p.pb.gz", "--", python, SHAPES, 0.1)
    tags = pprof(launcher, "p.pb.gz", "-tags")
    assert all(re.search(rf"^ *{key}: Total", tags, re.MULTILINE) for key in ("wait", "gil", "thread", "pid"))
    sleeping = pprof(launcher, "p.pb.gz", "-top", "-tagfocus=wait=sleep")
    assert "Type: wall" in sleeping and "shapes.asleep" in sleeping and "in_zlib" not in sleeping


@pytest.mark.parametrize("seed", range(6))
def test_odd_profiles_keep_their_total(launcher, helpers, seed):
    path, nanoseconds = make_up(launcher, helpers, "pprof", "random", seed)
    assert f"of {nanoseconds}ns total" in pprof(launcher, path, "-top", "-unit=ns")
