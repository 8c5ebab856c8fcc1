"""What the end-to-end tests share. conftest.py has the fixtures, and targets/support.py the targets' side.

def test_outer_calls_inner(pyperfd, python):
    profile = pyperfd.record_command([python, SPIN, 0.5], "-F", 999)
    assert profile.under("outer").share(calls("outer", "inner")) > 0.95

def test_attach(pyperfd, python, launcher):
    target = launcher.start_ready([python, SPIN, 0.5])
    profile = pyperfd.record_target(target, "-F", 999)
"""

from .folded import Frame, Profile, Stack, calls, first_of, has, leaf_is
from .interpreter import Interpreter
from .namespace import PidNamespace
from .processes import TIMEOUT, Launcher, Process, run, wait_until
from .profiler import Pyperfd
from .sources import ROOT, SPIN, TARGETS, WAITS, line_of

__all__ = [
    "ROOT",
    "SPIN",
    "TARGETS",
    "TIMEOUT",
    "WAITS",
    "Frame",
    "Interpreter",
    "Launcher",
    "PidNamespace",
    "Process",
    "Profile",
    "Pyperfd",
    "Stack",
    "calls",
    "first_of",
    "has",
    "leaf_is",
    "line_of",
    "run",
    "wait_until",
]
