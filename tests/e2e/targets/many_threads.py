"""many_threads.py COUNT: twice, that many threads start and then work in turn, each in its own function."""

import sys
import threading
import time

from support import burn, done, ready, report, thread_id

count = int(sys.argv[1])
jobs, idents = {}, set()


def take_turn(name, turn):
    scope = {"burn": burn}
    exec("def {}():\n    burn(0.002)".format(name), scope)
    turn.acquire()
    jobs[thread_id()] = name
    idents.add(threading.get_ident())
    scope[name]()


threading.stack_size(256 << 10)
ready()
for generation in range(2):
    turns = [threading.Semaphore(0) for _ in range(count)]
    threads = [
        threading.Thread(target=take_turn, args=["job_{}_{}".format(generation, number), turn])
        for number, turn in enumerate(turns)
    ]
    for thread in threads:
        thread.start()
    time.sleep(0.2)  # the states of younger threads are not remembered
    for thread, turn in zip(threads, turns):
        turn.release()
        thread.join()
report(jobs=jobs, idents=len(idents))
done()
