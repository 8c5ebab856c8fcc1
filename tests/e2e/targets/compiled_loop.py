"""compiled_loop.py SECONDS: calls a function that Numba has compiled."""

import numba
from support import cpu_time, done, ready, seconds_argument


@numba.njit
def kernel(rounds):
    total = 0.0
    for _ in range(rounds):
        total = total * 0.5 + 1.0
    return total


def outer(seconds):
    end = cpu_time() + seconds
    while cpu_time() < end:
        kernel(2000000)


kernel(1)
ready()
outer(seconds_argument())
done()
