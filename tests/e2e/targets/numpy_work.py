"""numpy_work.py SECONDS JOB...: runs each job for that long, in the main thread and then in another."""

import sys
import threading

import numpy
from support import cpu_time, done, ready, seconds_argument

seconds = seconds_argument()
values = numpy.arange(200000.0) * 7919 % 10007
matrix = values[:160000].reshape(400, 400)


def sort():
    numpy.sort(values)


def sine():
    numpy.sin(values)


def multiply():
    matrix.dot(matrix)


def allocate():
    numpy.ones(5000000).sum()


def run_jobs():
    for name in sys.argv[2:]:
        end = cpu_time() + seconds
        while cpu_time() < end:
            globals()[name]()


def in_thread():
    run_jobs()


ready()
run_jobs()
thread = threading.Thread(target=in_thread)
thread.start()
thread.join()
done()
