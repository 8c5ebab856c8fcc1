"""waits.py SECONDS UNIT: computes and waits in four ways by turns, each for a few UNITs of seconds."""

import os
import socket
import sys
import threading
import time

from support import cpu_time, done, ready, report, seconds_argument

unit = float(sys.argv[2])
held = threading.Lock()
held.acquire()
listener = socket.socket()
listener.bind(("127.0.0.1", 0))
listener.listen(1)
client = socket.create_connection(listener.getsockname())
server = listener.accept()[0]
times = {}

if os.fork() == 0:
    client.close()
    while server.recv(1):
        time.sleep(unit * 2)
        server.send(b"!")
    os._exit(0)


def computing():
    end = cpu_time() + unit
    while cpu_time() < end:
        sum(range(500))


def sleeping():
    time.sleep(unit * 4)


def locking():
    held.acquire(timeout=unit * 3)


def receiving():
    client.send(b"?")
    client.recv(1)


def main(seconds):
    end = time.monotonic() + seconds
    while time.monotonic() < end:
        for step in (computing, sleeping, locking, receiving):
            start = time.monotonic()
            step()
            times[step.__name__] = times.get(step.__name__, 0) + time.monotonic() - start


ready()
cpu_before = cpu_time()
main(seconds_argument())
cpu = cpu_time() - cpu_before
done()
report(times=times, cpu=cpu)
