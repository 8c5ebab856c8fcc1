"""generated_shapes.py SECONDS LIBRARY: runs each routine of native/generator.c, below a callback from C."""

import ctypes
import sys

from support import burn, cpu_time, done, load_helper, ready, seconds_argument

ROUTINES = "small_frame large_frame unrolled realigned calling opaque".split()
stacks, generator = load_helper("stacks"), ctypes.CDLL(sys.argv[2])


def run():
    burn(0.02)
    end = cpu_time() + seconds_argument()
    while cpu_time() < end:
        routine(ctypes.c_long(2000000))


ready()
for name in ROUTINES:
    routine = generator["run_" + name]
    # The routine's name is among the Python frames, which are there whatever becomes of the native ones.
    run.__code__ = run.__code__.replace(co_name=name, co_qualname=name)
    stacks.cross_first(ctypes.CFUNCTYPE(None)(run))
done()
