"""Checks that a measured profiler did its whole job, since one that did less would look cheap."""

from harness import Profile, Stack


def is_whole(stack: Stack) -> bool:
    gaps = [frame for frame in stack.of_kind("marker") if not frame.name.startswith("[task ")]
    return "<module>" in stack.functions and not gaps


def check_whole(profile: Profile) -> None:
    profile.expect(is_whole, 0.95)
