"""thread_turnover.py STANDING SHORT: so many threads only wait, while others come and go in turn."""

import sys
import threading

from support import burn, done, ready, report, thread_id

standing, short = map(int, sys.argv[1:])
names = {}


def work():
    names[thread_id()] = threading.current_thread().name
    burn(0.01)


threading.stack_size(256 << 10)
never = threading.Event()
for _ in range(standing):
    threading.Thread(target=never.wait, daemon=True).start()
ready()
for number in range(short):
    thread = threading.Thread(target=work, name="short {}".format(number))
    thread.start()
    thread.join()
report(names=names)
done()
