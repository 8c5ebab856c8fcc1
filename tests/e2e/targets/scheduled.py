"""
scheduled.py SECONDS PERIOD...: for each period, four jobs take equal turns by the clock. The stack is one job
of each period, so a sample shows the phase of them all. It reports how often each job really ran.
"""

import sys
import time

from support import done, ready, report, seconds_argument

JOBS = 4
periods = [float(word) for word in sys.argv[2:]]
turns = [[0] * JOBS for _ in periods]


def make_job(level, number):
    source = "def job_{}_{}(now):\n    turns[{}][{}] += 1\n    descend({}, now)\n"
    exec(source.format(level, number, level, number, level + 1), globals())
    return globals()["job_{}_{}".format(level, number)]


def descend(level, now):
    if level < len(periods):
        jobs[level][int(now / periods[level] * JOBS) % JOBS](now)
    else:
        for _ in range(1000):
            pass


jobs = [[make_job(level, number) for number in range(JOBS)] for level in range(len(periods))]
ready()
end = time.process_time() + seconds_argument()
while time.process_time() < end:
    descend(0, time.monotonic())
report(turns=turns)
done()
