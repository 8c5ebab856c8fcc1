"""library.py LIBRARY: once released, loads that library and spins in it."""

import ctypes
import sys

from support import ready

ready()
library = ctypes.CDLL(sys.argv[1])
while True:
    library.step_outer(100000)
