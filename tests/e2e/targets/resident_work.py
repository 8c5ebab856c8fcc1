"""resident_work.py LIBRARY: calls its work() for ever, and needs nothing more of its file system to do so."""

import ctypes
import sys

from support import ready


def call_work(work):
    while True:
        work(ctypes.c_long(1000000))


if __name__ == "__main__":
    library = ctypes.CDLL(sys.argv[1])
    mlock = ctypes.CDLL(None).mlock
    with open("/proc/self/maps") as maps:
        for line in maps:
            if line.endswith(sys.argv[1] + "\n") and " r" in line:
                start, end = (int(each, 16) for each in line.split()[0].split("-"))
                assert mlock(ctypes.c_size_t(start), ctypes.c_size_t(end - start)) == 0
    ready()
    call_work(library.work)
