"""resting_threads.py COUNT: threads that work, rest until the next release, work a moment and exit."""

import os
import sys
import threading

from support import burn, done, ready, report, thread_id

names = {}
wake = threading.Event()
worked = threading.Semaphore(0)


def work():
    names[thread_id()] = threading.current_thread().name
    burn(0.01)
    worked.release()
    wake.wait()
    after_rest()


def after_rest():
    burn(0.002)


threads = [threading.Thread(target=work, name="rester {}".format(n)) for n in range(int(sys.argv[1]))]
ready()
for thread in threads:
    thread.start()
    worked.acquire()
os.write(1, b"resting\n")
os.read(0, 1)
wake.set()
for thread in threads:
    thread.join()
report(names=names)
done()
