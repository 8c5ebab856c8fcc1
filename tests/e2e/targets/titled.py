"""titled.py [UID]: a master that forks two workers when it is released. Each takes a title, and any UID."""

import os
import sys

from setproctitle import setproctitle
from support import burn, done, ready, report

TITLES = ["mailer", "shop: worker [orders and refunds]"]


def work(title):
    if len(sys.argv) > 1:
        os.setuid(int(sys.argv[1]))
    else:
        setproctitle(title)
    burn(0.4)
    os._exit(0)


ready()
burn(0.05)
setproctitle("shop: master process")
workers = {os.fork() or work(title): title for title in TITLES}
burn(0.1)
for pid in workers:
    os.waitpid(pid, 0)
report(workers=workers)
done()
