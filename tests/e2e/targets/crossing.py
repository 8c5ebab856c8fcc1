"""crossing.py SECONDS steady|busy: Python and C call each other, three times over."""

import ctypes
import sys

from support import cpu_time, done, load_helper, ready, seconds_argument

stacks = load_helper("stacks")
callback = ctypes.CFUNCTYPE(None)
# A steady target stays at the bottom. A busy one spends its time going in and out.
SPIN_MICROSECONDS = int(seconds_argument() * 1e6) if sys.argv[2] == "steady" else 0


def bottom():
    stacks.spin_native(SPIN_MICROSECONDS)


@callback
def third():
    bottom()


@callback
def second():
    stacks.cross_third(third)


def between():
    stacks.cross_second(second)


@callback
def first():
    between()


def main(seconds):
    end = cpu_time() + seconds
    while cpu_time() < end:
        stacks.cross_first(first)


ready()
main(seconds_argument())
done()
