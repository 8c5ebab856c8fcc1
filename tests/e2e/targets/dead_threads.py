"""
dead_threads.py HOW: threads die inside `idle` and leave their states behind, by "forking" or by "exiting".
New threads get their pthread_self(), and run `work`.
"""

import ctypes
import os
import sys
import threading
import time
import warnings

from support import burn, done, ready, report, thread_id

idents = set()


def idle(event, then):
    idents.add(threading.get_ident())
    event.wait()
    then(None)


def work(pipe):
    burn(0.02)
    os.write(pipe, b"%d %d\n" % (thread_id(), threading.get_ident() in idents))


def run(function, *arguments):
    thread = threading.Thread(target=function, args=arguments, daemon=True)
    thread.start()
    return thread


def forking(pipe):
    for _ in range(8):
        run(idle, threading.Event(), print)
    for _ in range(20):
        if os.fork() == 0:
            run(work, pipe).join()
            os._exit(0)
        os.wait()


def exiting(pipe):
    """An older thread's first sample has a search pass the one that is about to exit."""
    for _ in range(3):
        go, leave = threading.Event(), threading.Event()
        older = run(idle, go, lambda _: burn(0.02))
        run(idle, leave, ctypes.CDLL(None).pthread_exit)
        time.sleep(0.2)
        go.set()
        older.join()
        time.sleep(0.02)
        leave.set()
        time.sleep(0.05)
        run(work, pipe).join()


warnings.simplefilter("ignore", DeprecationWarning)
source, sink = os.pipe()
ready()
globals()[sys.argv[1]](sink)
report(workers=dict(map(int, line.split()) for line in os.read(source, 4096).splitlines()))
done()
os._exit(0)
