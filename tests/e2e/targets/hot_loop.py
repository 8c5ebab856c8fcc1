"""hot_loop.py SECONDS: arithmetic that CPython's own compiler turns into machine code."""

import sys

from support import cpu_time, done, ready, report, seconds_argument


def inner():
    total = 0.0
    for number in range(200000):
        total = total * 0.5 + 1.0
    return total


def outer(seconds):
    end = cpu_time() + seconds
    while cpu_time() < end:
        inner()


ready()
outer(seconds_argument())
done()
report(compiled=sys._jit.is_enabled())
