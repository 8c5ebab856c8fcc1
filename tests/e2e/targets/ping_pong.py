"""
ping_pong.py SECONDS: two processes pass a byte back and forth as fast as one CPU can. Now and then the first
sleeps, or asks for an answer that takes long, through the very calls that are otherwise quick.
"""

import os
import time

from support import done, ready, report, seconds_argument

times = {"chat": 0, "nap": 0, "query": 0}


def ask(question):
    os.write(there[1], question)
    os.read(back[0], 1)


def exchange(question, count):
    for _ in range(count):
        ask(question)


def chat():
    exchange(b".", 5000)


def query():
    exchange(b"?", 1)


def nap():
    time.sleep(0.002)


def play(seconds):
    rounds, start = 0, time.monotonic()
    while time.monotonic() < start + seconds:
        rounds += 1
        for step in chat, query, nap:
            before = time.monotonic()
            step()
            times[step.__name__] += time.monotonic() - before
    return rounds


def answer():
    for question in iter(lambda: os.read(there[0], 1), b""):
        if question == b"?":
            time.sleep(0.01)
        os.write(back[1], b".")


there, back = os.pipe(), os.pipe()
os.sched_setaffinity(0, [max(os.sched_getaffinity(0))])
child = os.fork()
if not child:
    os.close(there[1])
    answer()
    os._exit(0)
ready()
rounds = play(seconds_argument())
report(times=times, switches_per_second=round(2 * 5000 * rounds / times["chat"]))
done()
