"""idle_threads.py COUNT: has that many threads that wait for ever."""

import sys
import threading

from support import ready


def idle(started):
    started.release()
    threading.Event().wait()


started = threading.Semaphore(0)
for _ in range(int(sys.argv[1])):
    threading.Thread(target=idle, args=[started], daemon=True).start()
    started.acquire()
ready()
