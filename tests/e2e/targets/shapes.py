"""shapes.py SECONDS: a few functions whose frames are of every kind, in two processes."""

import os
import time
import zlib

from support import burn, cpu_time, done, ready, seconds_argument

seconds = seconds_argument()
data = os.urandom(1 << 18)


def repeat(work, seconds):
    end = cpu_time() + seconds
    while cpu_time() < end:
        work()


def in_python():
    burn(seconds)  # the first hot line
    burn(seconds / 2)  # the second hot line


def in_zlib():
    repeat(lambda: zlib.compress(data), seconds)


def in_kernel():
    with open("/dev/zero", "rb", buffering=0) as zeros:
        buffer = bytearray(1 << 22)
        repeat(lambda: zeros.readinto(buffer), seconds)


def asleep():
    time.sleep(seconds)


def in_child():
    burn(seconds)


ready()
if os.fork() == 0:
    in_child()
    os._exit(0)
os.wait()
in_python()
in_zlib()
in_kernel()
asleep()
done()
