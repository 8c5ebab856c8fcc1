"""exec_alone.py CPU ARGUMENT...: once released, becomes a new Python that nothing preempts on that CPU."""

import os
import sys

from support import ready

ready()
os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
os.sched_setaffinity(0, {int(sys.argv[1])})
os.sched_setscheduler(0, os.SCHED_FIFO, os.sched_param(99))
os.execv(sys.executable, [sys.executable] + sys.argv[2:])
