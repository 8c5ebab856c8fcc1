"""
trickle.py: uses about a tenth of a CPU until it is killed.
trickle.py noisy DEPTH SIZE: the same, under a stack of long random names, which make profiles large.
trickle.py threads: runs 2,000 short threads in turn, each with a name of its own.
trickle:application is a WSGI application that answers with its PID.
"""

import os
import sys
import threading
import time

from support import burn, ready


def application(environment, start_response):
    burn(0.02)
    start_response("200 OK", [])
    return [str(os.getpid()).encode()]


def run_threads(count):
    for number in range(count):
        thread = threading.Thread(target=burn, args=[0.0002], name="job-{}".format(number))
        thread.start()
        thread.join()


def trickle():
    while True:
        burn(0.003)
        time.sleep(0.027)


def under_random_names(function, depth, size):
    for _ in range(depth):
        names = {"callee": function}
        name = "f" + os.urandom(size // 2).hex()
        exec("def {}(): callee()".format(name), names)
        function = names[name]
    return function


if __name__ == "__main__":
    ready()
    if sys.argv[1:] == ["threads"]:
        run_threads(2000)
    elif sys.argv[1:2] == ["noisy"]:
        under_random_names(trickle, *map(int, sys.argv[2:]))()
    else:
        trickle()
