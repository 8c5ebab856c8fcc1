"""go_calls.py SECONDS LIBRARY: calls each function of native/go_work.go for that long."""

import ctypes
import sys
import time

from support import done, ready, seconds_argument

library = ctypes.CDLL(sys.argv[2])


def stay_in_go():
    library.StayInGo(ctypes.c_long(8000000))


def return_to_c():
    library.ReturnToC(ctypes.c_long(8000000))


def read_clock():
    library.ReadClock(ctypes.c_long(200000))


def hand_over():
    library.HandOver(ctypes.c_long(20000000))


stay_in_go()
ready()
for call in stay_in_go, return_to_c, read_clock, hand_over:
    end = time.process_time() + seconds_argument()
    while time.process_time() < end:
        call()
done()
