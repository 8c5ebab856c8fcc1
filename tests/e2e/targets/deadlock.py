"""
deadlock.py spin|stick: two threads wait for each other's lock. Once released, the main thread holds the GIL
for ever: running, or stuck in C. The threads' tracebacks are reported first.
"""

import ctypes
import sys
import threading
import time
import traceback

from support import ready, report, thread_id

fork, knife = threading.Lock(), threading.Lock()
both_hold_one = threading.Barrier(2)
tids = {}


def dine(first, second):
    tids[threading.current_thread().name] = thread_id()
    with first:
        both_hold_one.wait()
        second.acquire()  # never returns


def stack_of(thread):
    return traceback.extract_stack(sys._current_frames()[thread.ident])


def is_stuck(thread):
    """Asleep while the GIL is free is not waiting for the GIL."""
    if "never returns" not in stack_of(thread)[-1].line:
        return False
    time.sleep(0.01)
    with open("/proc/self/task/{}/stat".format(tids[thread.name])) as stat:
        return stat.read().rsplit(") ", 1)[1][0] == "S"


def wake_up_too_late():
    while True:
        time.sleep(0.001)


def spin():
    while True:
        pass


def stick():
    threading.Thread(target=wake_up_too_late, name="latecomer", daemon=True).start()
    ctypes.PyDLL(None).pause()


diners = [
    threading.Thread(target=dine, args=[fork, knife], name="left", daemon=True),
    threading.Thread(target=dine, args=[knife, fork], name="right", daemon=True),
]
for diner in diners:
    diner.start()
while not all(map(is_stuck, diners)):
    time.sleep(0.001)
report(
    tids=tids, stacks={each.name: [[f.name, f.filename, f.lineno] for f in stack_of(each)] for each in diners}
)
ready()
globals()[sys.argv[1]]()
