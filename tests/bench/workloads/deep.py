"""A Python stack of 100 distinct functions, which computes at the bottom."""

from typing import Any

from progress import repeat


def compute() -> int:
    total = 0
    for number in range(3000):
        total += number * number
    return total


# <module>, repeat, 97 levels and compute.
levels: dict[str, Any] = {"level_97": compute}
for level in range(97):
    exec(compile(f"def level_{level}():\n    return level_{level + 1}() + 1", __file__, "exec"), levels)
repeat(levels["level_0"])
