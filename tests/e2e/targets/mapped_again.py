"""mapped_again.py SECONDS page|all before|during: maps the interpreter's code again, below the real one."""

import ctypes
import mmap
import os
import sys

from support import burn, done, ready, report, seconds_argument

# Far below a position-independent program and its libraries.
HINT = 0x100000

libc = ctypes.CDLL(None)
libc.mmap.restype = ctypes.c_size_t
libc.mmap.argtypes = [ctypes.c_size_t] * 2 + [ctypes.c_int] * 3 + [ctypes.c_long]


def map_again():
    loop = ctypes.cast(ctypes.pythonapi._PyEval_EvalFrameDefault, ctypes.c_void_p).value
    with open("/proc/self/maps") as maps:
        for row in map(str.split, maps):
            start, end = (int(bound, 16) for bound in row[0].split("-"))
            if start <= loop < end:
                break
    size = mmap.PAGESIZE if sys.argv[2] == "page" else end - start
    protection = mmap.PROT_READ | mmap.PROT_EXEC
    copy = libc.mmap(HINT, size, protection, mmap.MAP_PRIVATE, os.open(row[5], os.O_RDONLY), int(row[2], 16))
    return copy < start


if sys.argv[3] == "before":
    is_below = map_again()
ready()
if sys.argv[3] == "during":
    is_below = map_again()
burn(seconds_argument())
done()
report(is_below=is_below)
