"""garbage.py SECONDS: allocates so that the collector runs, then computes so that it does not."""

import gc

from support import burn, cpu_time, done, ready, report, seconds_argument

seconds = seconds_argument()
collecting = 0


def on_collection(phase, _):
    global collecting
    collecting += cpu_time() if phase == "stop" else -cpu_time()


def allocate():
    end = cpu_time() + seconds
    while cpu_time() < end:
        list(map(list, [()] * 300000))  # sets off the collector


def compute():
    burn(seconds / 2)


gc.set_threshold(20000, 2, 2)
gc.callbacks.append(on_collection)
ready()
start = cpu_time()
allocate()
allocating = cpu_time() - start
gc.callbacks.clear()
compute()
done()
report(collecting=collecting, allocating=allocating)
