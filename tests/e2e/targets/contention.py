"""contention.py SECONDS gil|cpu|disk: waits for one resource, and reports the scheduler's own account."""

import mmap
import os
import sys
import threading
import time

from support import burn, cpu_time, done, load_helper, ready, report, seconds_argument

stacks = load_helper("stacks")
seconds = seconds_argument()
accounts, reads = [], []


def clocks():
    with open("/proc/thread-self/schedstat") as schedstat:
        return time.monotonic(), cpu_time(), int(schedstat.read().split()[1]) / 1e9


def account_of(work, *arguments):
    before = clocks()
    work(*arguments)
    return [after - start for after, start in zip(clocks(), before)]


def for_gil():
    # Otherwise the thread that is handed the GIL may preempt the one that gives it up, before that can wait.
    os.sched_setscheduler(0, os.SCHED_BATCH, os.sched_param(0))
    while time.monotonic() < end:
        burn(0.01)


def for_cpu():
    os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
    stacks.spin_native(int(seconds / 3 * 1e6))


def for_disk():
    file = os.open(sys.executable, os.O_RDONLY | os.O_DIRECT)
    buffers = [mmap.mmap(-1, 1 << 20)]
    while time.monotonic() < end:
        reads.append(account_of(os.preadv, file, buffers, 0))
        burn(0.002)  # few enough waits for each to be captured, so that chance plays no part


def contend():
    accounts.append(account_of(globals()["for_" + sys.argv[2]]))


def run():
    start_line.wait()
    contend()


threads = [threading.Thread(target=run) for _ in range(1 if sys.argv[2] == "disk" else 3)]
start_line = threading.Barrier(len(threads))
ready()
end = time.monotonic() + seconds
for thread in threads:
    thread.start()
for thread in threads:
    thread.join()
done()
wall, running, queued = map(sum, zip(*accounts))
# Outside the reads, what is missing from the wall time was taken by a hypervisor.
report(wall=wall, running=running, queued=queued, blocked=sum(read[0] - read[1] - read[2] for read in reads))
