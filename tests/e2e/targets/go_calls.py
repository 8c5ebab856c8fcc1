"""go_calls.py SECONDS LIBRARY: calls each function of native/go_work.go for that long."""

import ctypes
import sys

from support import cpu_time, done, ready, seconds_argument

library = ctypes.CDLL(sys.argv[2])


def stay_in_go():
    library.StayInGo(ctypes.c_long(2000000))


def return_to_c():
    library.ReturnToC(ctypes.c_long(2000000))


stay_in_go()
ready()
for call in stay_in_go, return_to_c:
    end = cpu_time() + seconds_argument()
    while cpu_time() < end:
        call()
done()
