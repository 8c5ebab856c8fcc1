"""split.py SECONDS: divides its time unevenly between functions, and between the lines of one."""

import random
import resource
import time

from support import cpu_time, done, ready, report, seconds_argument

times = {}


def charge(name, start):
    now = cpu_time()
    times[name] = times.get(name, 0) + now - start
    return now


def heavy(work):
    start = cpu_time()
    sum(range(work * 3))  # the first hot line
    start = charge("the first hot line", start)
    sum(range(work * 2))  # the second hot line
    charge("the second hot line", start)


def medium(work):
    start = cpu_time()
    [number for number in range(work * 2) if number < 0]  # the third hot line
    charge("the third hot line", start)


def light(work):
    start = cpu_time()
    max(range(work))  # the fourth hot line
    charge("the fourth hot line", start)


def used():
    usage = resource.getrusage(resource.RUSAGE_SELF)
    return usage.ru_utime + usage.ru_stime


def work_per_second():
    start = cpu_time()
    sum(range(50000))
    return 50000 / (cpu_time() - start)


def main(seconds, speed):
    # A round takes about a tenth of the time, and rounds differ so that none keeps step with the timer.
    start = cpu_time()
    unit = speed * seconds / 100
    while cpu_time() < start + seconds:
        work = int(unit * random.uniform(0.7, 1.3))
        heavy(work)  # calls heavy
        medium(work)  # calls medium
        light(work)  # calls light
        time.sleep(0.01)


speed = work_per_second()
ready()
before = used()
main(seconds_argument(), speed)
after = used()
done()
report(times=times, rusage=after - before)
