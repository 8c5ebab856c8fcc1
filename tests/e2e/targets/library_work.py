"""library_work.py SECONDS ROOT LIBRARY...: changes its root, then spends that long in each work()."""

import ctypes
import os
import sys

from support import cpu_time, done, ready, seconds_argument


def call_work(work):
    end = cpu_time() + seconds_argument()
    while cpu_time() < end:
        work(ctypes.c_long(1000000))


if __name__ == "__main__":
    os.chroot(sys.argv[2])
    libraries = [ctypes.CDLL(path) for path in sys.argv[3:]]
    ready()
    for library in libraries:
        call_work(library.work)
    done()
