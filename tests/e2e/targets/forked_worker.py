"""forked_worker.py: a master and a worker that share their modules, and both only wait."""

import os
import threading

from support import ready, report

threading.current_thread().name = "inherited"
worker = os.fork()
if worker:
    report(worker=worker)
    os.wait()
else:
    ready()
