"""recursion.py plain|layers DEPTH: spins for ever under plain recursion, or under calls that go through C."""

import ctypes
import sys

from support import burn, load_helper, ready

stacks = load_helper("stacks")
callback = ctypes.CFUNCTYPE(None)


def spin():
    burn(float("inf"))


def plain(depth):
    if depth > 1:
        plain(depth - 1)
    else:
        spin()


class Layer:
    """Called as a PyTorch module is."""

    def __init__(self, inner):
        self.inner = inner

    def __call__(self):
        stacks.cross_first(callback(self.inner))


def layers(depth):
    model = spin
    for _ in range(depth):
        model = Layer(model)
    model()


ready()
globals()[sys.argv[1]](int(sys.argv[2]))
