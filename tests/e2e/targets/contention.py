"""contention.py SECONDS gil|cpu|disk: waits for one resource, and reports the scheduler's own account."""

import mmap
import os
import sys
import threading
import time

from support import burn, cpu_time, done, load_helper, ready, report, seconds_argument

stacks = load_helper("stacks")
seconds = seconds_argument()
accounts = []


def clocks():
    with open("/proc/thread-self/schedstat") as schedstat:
        return time.monotonic(), cpu_time(), int(schedstat.read().split()[1]) / 1e9


def for_gil():
    end = time.monotonic() + seconds
    while time.monotonic() < end:
        burn(0.01)


def for_cpu():
    os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
    stacks.spin_native(int(seconds / 3 * 1e6))


def for_disk():
    file = os.open(sys.executable, os.O_RDONLY | os.O_DIRECT)
    buffers = [mmap.mmap(-1, 1 << 20)]
    end = time.monotonic() + seconds
    while time.monotonic() < end:
        os.preadv(file, buffers, 0)


def contend():
    before = clocks()
    globals()["for_" + sys.argv[2]]()
    accounts.append([after - start for after, start in zip(clocks(), before)])


threads = [threading.Thread(target=contend) for _ in range(1 if sys.argv[2] == "disk" else 3)]
ready()
for thread in threads:
    thread.start()
for thread in threads:
    thread.join()
done()
wall, running, queued = map(sum, zip(*accounts))
report(running=running, queued=queued, blocked=wall - running - queued)
