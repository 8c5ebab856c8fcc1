"""phases.py [SECONDS]: the main thread goes through phases, then one thread works; the others idle."""

import threading
import time
from concurrent.futures import ThreadPoolExecutor

import support


def first(seconds):
    support.burn(seconds)


def nap(seconds):
    time.sleep(seconds)  # the nap


def second(seconds):
    support.burn(seconds)


def beside(seconds):
    support.burn(seconds)


def wait_to_stop():
    stop.wait()


seconds = support.seconds_argument()
stop = threading.Event()
threading.Thread(target=wait_to_stop, name="watcher", daemon=True).start()
pool = ThreadPoolExecutor(3, "pool")
list(pool.map(time.sleep, [0.001] * 3))
support.ready()

phases = []
for phase in first, nap, second, first:
    began = time.time()
    phase(seconds)
    phases.append([phase.__name__, began, time.time()])
worker = threading.Thread(target=beside, args=[seconds], name="worker")
worker.start()
worker.join()
support.done()
support.report(phases=phases)
