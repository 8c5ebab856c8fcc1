"""A Python stack 30 deep that passes through C four times, and computes at the bottom."""

import ctypes

from progress import repeat
from support import load_helper

stacks = load_helper("stacks")
callback = ctypes.CFUNCTYPE(None)


def compute() -> int:
    total = 0
    for number in range(3000):
        total += number * number
    return total


def descend(levels: int, crossing: int) -> None:
    if levels > 1:
        descend(levels - 1, crossing)
    elif crossing < len(CROSSINGS):
        stacks.cross_second(CROSSINGS[crossing])
    else:
        compute()


# <module>, repeat, a lambda and 2 levels; four times a lambda and 5 levels; compute.
CROSSINGS = [callback(lambda crossing=crossing: descend(5, crossing)) for crossing in (1, 2, 3, 4)]
repeat(lambda: descend(2, 0))
