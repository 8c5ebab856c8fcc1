"""ping_pong.py SECONDS: two processes pass a byte back and forth on a CPU that nothing else can take."""

import os
import time

from support import done, ready, report, seconds_argument


def play(source, sink):
    while time.monotonic() < end and os.read(source, 1):
        os.write(sink, b".")


there, back = os.pipe(), os.pipe()
os.sched_setaffinity(0, [max(os.sched_getaffinity(0))])
os.sched_setscheduler(0, os.SCHED_FIFO, os.sched_param(1))
ready()
start = time.monotonic()
end = start + seconds_argument()
if os.fork() == 0:
    play(there[0], back[1])
    os.write(back[1], b".")
    os._exit(0)
os.write(there[1], b".")
play(back[0], there[1])
os.write(there[1], b".")
os.wait()
report(elapsed=time.monotonic() - start)
done()
