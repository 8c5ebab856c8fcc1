"""
Once released, writes a title over its arguments and environment as setproctitle does, which not every
interpreter here has. It then prints "retitled", and uses a little CPU until it is killed.
With the argument "spawn", a multiprocessing worker does that, and its PID is reported.
"""

import ctypes
import multiprocessing
import os
import sys

from support import ready, report
from trickle import trickle


def set_title(title):
    with open("/proc/self/stat") as stat:
        fields = stat.read().rsplit(") ", 1)[1].split()
    arguments_start, environment_end = int(fields[45]), int(fields[48])
    ctypes.memset(arguments_start, 0, environment_end - arguments_start)
    ctypes.memmove(arguments_start, title, len(title))
    with open("/proc/self/comm", "wb") as name:
        name.write(title[:15])


def main():
    ready()
    set_title(os.environb[b"TITLE"])
    os.write(1, b"retitled\n")
    if sys.argv[1:] == ["spawn"]:
        worker = multiprocessing.get_context("spawn").Process(target=trickle)
        worker.start()
        report(worker=worker.pid)
        worker.join()
    trickle()


if __name__ == "__main__":
    main()
