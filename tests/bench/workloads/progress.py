"""Publishes how many rounds of work are done, and when the last one ended, in the file $PROGRESS."""

import mmap
import os
import time
from typing import Callable, NoReturn

with open(os.environ["PROGRESS"], "r+b") as file:
    words = memoryview(mmap.mmap(file.fileno(), 16)).cast("q")


def count_round() -> None:
    words[1] = time.monotonic_ns()
    words[0] += 1


def repeat(work: Callable[[], object]) -> NoReturn:
    while True:
        work()
        count_round()
