"""deep.py SECONDS PYTHON_FRAMES NATIVE_FRAMES: spins under exactly that many frames of each kind."""

import sys

from support import done, load_helper, ready, report, seconds_argument

stacks = load_helper("stacks")
python_frames, native_frames = int(sys.argv[2]), int(sys.argv[3])
microseconds = int(seconds_argument() * 1e6)


def recurse(depth):
    if depth < python_frames:
        return recurse(depth + 1)
    return stacks.spin_at_depth(native_frames, microseconds)


sys.setrecursionlimit(python_frames + 100)
ready()
descents = recurse(2)  # <module> is the first
done()
report(descents=descents)
