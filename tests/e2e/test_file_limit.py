"""A low limit on open files costs what it must, and pyperfd names it with the remedy."""

import shutil

import pytest
from elf_files import build
from harness import FREQUENCY, Pyperfd, has
from libraries import record_targets, start_work

REMEDY = "ulimit -n"


def limited(pyperfd, limits):
    return Pyperfd(pyperfd.path, pyperfd.launcher, wrapper=["prlimit", f"--nofile={limits}"])


@pytest.fixture
def target(launcher, system_python, tmp_path):
    library = build(tmp_path / "original.so", "inlined.c")
    copies = [shutil.copy(library, tmp_path / f"copy{number}.so") for number in range(40)]
    return start_work(launcher, system_python, *copies, seconds=0.005)


def test_libraries_beyond_the_limit_are_explained(pyperfd, target):
    profile = record_targets(limited(pyperfd, 100), [target])
    assert profile.count(has("call_work", "[unwind failed]")) > 0
    assert profile.stderr.count("the limit on open files is 100") == 1 and REMEDY in profile.stderr


def test_a_low_soft_limit_costs_nothing(pyperfd, target):
    profile = record_targets(limited(pyperfd, "20:1024"), [target])
    assert len({stack.frame("hidden").file for stack in profile.under("hidden")}) > 35
    assert "open files" not in profile.stderr


@pytest.mark.parametrize("limit", [8, 16, 24, 32, 40])
def test_a_limit_too_low_to_start_is_named(pyperfd, limit):
    message = limited(pyperfd, limit).run("-F", FREQUENCY, "-o", "/dev/null", "--", "true", status=1).stderr
    assert f"limit on open files is {limit}" in message and REMEDY in message


def test_doctor_notes_a_low_limit(pyperfd):
    report = limited(pyperfd, 200).run("doctor").stdout
    assert "note  open files    the limit is 200" in report and REMEDY in report
