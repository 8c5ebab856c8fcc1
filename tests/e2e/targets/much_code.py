"""much_code.py COUNT: runs that many functions with line tables of 4,000 bytes, fifty at a time."""

import functools
import sys

from support import burn, done, ready


def relay(inner):
    inner()


ready()
for first in range(0, int(sys.argv[1]), 50):
    call = functools.partial(burn, 0.01)
    for number in range(first, first + 50):
        code = relay.__code__
        code = code.replace(
            co_qualname=f"relay_{number}", co_linetable=code.co_linetable.ljust(4000, b"\xf8")
        )
        call = functools.partial(type(relay)(code, {}), call)
    call()
done()
