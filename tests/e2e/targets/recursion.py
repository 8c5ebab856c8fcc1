"""recursion.py SECONDS: spins under plain recursion, and under layers that each call the next through C."""

import ctypes

from support import burn, done, load_helper, ready, seconds_argument

stacks = load_helper("stacks")
callback = ctypes.CFUNCTYPE(None)


def recurse(depth):
    if depth > 1:
        recurse(depth - 1)
    else:
        burn(seconds_argument())


class Layer:
    """Called as a PyTorch module is."""

    def __init__(self, inner):
        self.inner = inner

    def __call__(self):
        stacks.cross_first(callback(self.inner))


def depth_100():
    recurse(100)


def depth_900():
    # Up to 3.10 this stack is larger than a copy of it, so the first sample in each page of code has a gap.
    for _ in range(6):
        recurse(900)


def layers_40():
    model = depth_1
    for _ in range(40):
        model = Layer(model)
    model()


def depth_1():
    recurse(1)


ready()
depth_100()
depth_900()
layers_40()
done()
