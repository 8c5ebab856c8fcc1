"""native_shapes.py SECONDS: spends that long in each kind of code that is hard to unwind from."""

import os

from support import cpu_time, done, load_helper, ready, seconds_argument

stacks = load_helper("stacks")
seconds = seconds_argument()
microseconds = int(seconds * 1e6)


def short_calls():
    stacks.step_outer(microseconds)


def inlined_call():
    stacks.call_inlined(microseconds // 2)


def signal_handler():
    stacks.interrupt_self(microseconds // 2, 0)


def signal_handler_on_other_stack():
    stacks.interrupt_self(microseconds // 2, 1)


def system_calls():
    zero = os.open("/dev/zero", os.O_RDONLY)
    buffers = [bytearray(1 << 20)]
    end = cpu_time() + seconds
    while cpu_time() < end:
        os.readv(zero, buffers)


# A first call looks the function up and binds it, which is time in none of the shapes.
stacks.step_outer(0)
stacks.call_inlined(0)
ready()
short_calls()
inlined_call()
signal_handler()
signal_handler_on_other_stack()
system_calls()
done()
