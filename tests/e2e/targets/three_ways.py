"""Spends time in Python, in native code and asleep, in two threads and two processes."""

import os
import threading
import time
import zlib

PASSWORD = "not for the page"
DATA = os.urandom(1 << 20)


def work():
    end, total = time.thread_time() + 0.1, 0
    while time.thread_time() < end:
        for number in range(100_000):  # the loop
            total += number * number
    end = time.thread_time() + 0.1
    while time.thread_time() < end:
        zlib.compress(DATA)  # compresses
    time.sleep(0.1)  # sleeps


def never_called():
    return "nor is this"


child = os.fork()
thread = threading.Thread(target=work, name="second")
thread.start()
thread.join()
if child:
    os.waitpid(child, 0)
