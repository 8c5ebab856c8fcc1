"""resident_work.py LIBRARY: calls its work() for ever, and needs nothing more of its file system to do so."""

import ctypes
import sys

from support import ready


def call_work(work):
    while True:
        work(ctypes.c_long(1000000))


def load_resident(path):
    library = ctypes.CDLL(path)
    mlock = ctypes.CDLL(None).mlock
    with open("/proc/self/maps") as maps:
        for line in maps:
            if line.endswith(path + "\n") and " r" in line:
                start, end = (int(each, 16) for each in line.split()[0].split("-"))
                assert mlock(ctypes.c_size_t(start), ctypes.c_size_t(end - start)) == 0
    return library


if __name__ == "__main__":
    library = load_resident(sys.argv[1])
    ready()
    call_work(library.work)
