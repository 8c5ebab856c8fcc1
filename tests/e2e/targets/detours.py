"""detours.py SECONDS: spends that long in each place where a thread's Python frames are easy to lose."""

import os
import subprocess
import time

import _testcapi
import numpy
from support import cpu_time, done, ready, seconds_argument

seconds = seconds_argument()
SUBINTERPRETER = """
import time
def inside():
    end = time.process_time() + {}
    while time.process_time() < end: sum(range(20000))
inside()
"""


def repeat(action):
    end = cpu_time() + seconds
    while cpu_time() < end:
        action()


def spawning():
    repeat(lambda: subprocess.run(["/bin/true"]))


def reading_clocks():
    repeat(lambda: [time.monotonic() for _ in range(2000)])


def sorting_arrays():
    repeat(lambda: numpy.sort(numbers))


def in_subinterpreter():
    _testcapi.run_in_subinterp(SUBINTERPRETER.format(seconds))


def back_in_main():
    repeat(os.getpid)


numbers = numpy.sin(numpy.arange(300000))
ready()
spawning()
reading_clocks()
sorting_arrays()
in_subinterpreter()
back_in_main()
done()
