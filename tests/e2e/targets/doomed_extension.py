"""doomed_extension.py LIBRARY: loads a copy of libstacks.so, which the test then takes away."""

import ctypes
import sys

from support import done, ready


def caller(library):
    library.spin_native(200000)


loaded = ctypes.CDLL(sys.argv[1])
ready()
caller(loaded)
done()
