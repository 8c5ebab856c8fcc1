"""Stacks are whole from the places that are hard to unwind from."""

import os
import sys

import pytest
from harness import TARGETS, calls, work

STEPS = ["step_outer", "step_sized", "step_inner", "step_leaf"]


@work()
def shapes(python, seconds_for):
    return [python, TARGETS / "native_shapes.py", seconds_for(1200, at_most=0.6)]


def is_whole(stack):
    return stack.functions[:1] == ["<module>"] and not stack.of_kind("marker")


@pytest.mark.portable
def test_every_sample_has_its_python_caller(shapes):
    shapes.expect(lambda stack: stack.python_functions[:1] == ["<module>"], 0.99)


@pytest.mark.portable
def test_leaves_prologues_and_epilogues_unwind(shapes, python):
    def has_every_caller(stack):
        steps = [function for function in stack.functions if function in STEPS]
        return steps == STEPS[: len(steps)] and calls("short_calls", "step_outer")(stack)

    # On 32-bit ARM, the helper's .debug_frame covers these functions.
    profile = shapes.under("short_calls")
    profile.expect(
        lambda stack: has_every_caller(stack) and (is_whole(stack) or not python.whole_native_stacks), 0.99
    )
    # An emulator takes interrupts only between basic blocks, yet must still land in the callees.
    profile.expect(lambda stack: stack.leaf.function in STEPS[1:], 0.3)


@pytest.mark.portable
def test_an_inlined_call_is_found_in_compressed_dwarf(shapes):
    """The guests bring other versions of libelf, which reach a section's contents in other ways."""
    shapes.under("inlined_call").expect(calls("call_inlined", "inlined_step", "spin_native"), 0.9)


@pytest.mark.portable
@pytest.mark.parametrize("caller", ["signal_handler", "signal_handler_on_other_stack"])
def test_a_signal_handler_stands_on_what_it_interrupted(shapes, python, caller):
    profile = shapes.under(caller)
    if python.whole_native_stacks:
        profile.expect(calls("<module>", caller, "interrupt_self", "on_signal", "spin_native"), 0.97)
        profile.expect(is_whole, 0.97)
    else:
        profile.expect(calls("<module>", caller, "spin_native"), 0.9)


def is_in_readv(stack):
    """From glibc 2.41, readv() jumps to an unexported function that all cancellable system calls share."""
    glibc = tuple(map(int, os.confstr("CS_GNU_LIBC_VERSION").split()[1].split(".")[:2]))
    if glibc >= (2, 41):
        return stack.leaf.file == "libc.so.6"
    # On 32-bit ARM a routine below it makes the system call.
    innermost = stack.of_kind("python", "native")[-2 if sys.maxsize < 2**32 else -1 :]
    return any("readv" in frame.name and frame.kind == "native" for frame in innermost)


@pytest.mark.portable
def test_kernel_mode_samples_have_named_kernel_frames_under_their_caller(shapes, python):
    profile = shapes.under("system_calls")
    profile.expect(lambda stack: any("readv" in frame.name for frame in stack.of_kind("kernel")), 0.7)

    def kernel_comes_last(stack):
        kinds = [frame.kind for frame in stack.frames]
        return set(kinds[kinds.index("kernel") :]) == {"kernel"}

    in_kernel = profile.where(lambda stack: stack.of_kind("kernel"))
    in_kernel.expect(kernel_comes_last, 1)
    in_kernel.expect(lambda stack: not any(f.name.startswith("0x") for f in stack.of_kind("kernel")), 0.99)
    in_kernel.expect(is_in_readv, 0.8)
    if python.whole_native_stacks:
        in_kernel.expect(is_whole, 0.99)
