"""named_threads.py SECONDS: threads whose objects keep their attributes in each way that Python has."""

import threading

from support import burn, done, ready, report, seconds_argument, thread_id

names = {}
go, finish = threading.Event(), threading.Event()
finished = threading.Semaphore(0)


def work():
    go.wait()
    names[thread_id()] = threading.current_thread().name
    burn(seconds_argument())
    finished.release()
    finish.wait()


class Crowded(threading.Thread):
    """Has more attributes than instances can share keys for."""

    def __init__(self, **options):
        for number in range(300):
            setattr(self, "attribute_{}".format(number), number)
        super().__init__(**options)


class Slotted(threading.Thread):
    __slots__ = ["extra"]


threads = [
    threading.Thread(target=work, name="a name that is longer than the kernel allows"),
    threading.Thread(target=work, name="поток 線"),
    threading.Thread(target=work, name="with a dict"),
    threading.Thread(target=work, name="before"),
    Crowded(target=work, name="crowded"),
    Slotted(target=work, name="slotted"),
]
vars(threads[2])
for thread in threads:
    thread.start()
threads[3].name = "renamed"
ready()
go.set()
for thread in threads:
    finished.acquire()
done()
finish.set()
report(names=names)
