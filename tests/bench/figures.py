"""Intervals, units and Markdown tables."""

import math
import statistics
from typing import Callable


def median_interval(values: list[float]) -> tuple[float, float, float]:
    """The median with its 95% confidence interval, from order statistics, which assume no distribution."""
    ordered, count = sorted(values), len(values)
    outside = 0
    while sum(math.comb(count, below) for below in range(outside + 2)) / 2**count <= 0.025:
        outside += 1
    return statistics.median(ordered), ordered[outside], ordered[-1 - outside]


def mean_interval(values: list[float]) -> tuple[float, float, float]:
    """The mean, in which rare large values count, with Student's 95% confidence interval, cut off at zero."""
    freedom = len(values) - 1
    quantile = {1: 12.71, 2: 4.30, 3: 3.18}.get(freedom, 1.96 + 2.37 / freedom + 3.5 / freedom**2)
    mean, error = statistics.mean(values), quantile * statistics.stdev(values) / math.sqrt(len(values))
    return mean, max(mean - error, 0), mean + error


def number(value: float) -> str:
    """To about three significant digits."""
    return f"{value:,.{0 if abs(value) >= 100 else 1 if abs(value) >= 10 else 2}f}"


def microseconds(seconds: float) -> str:
    return number(seconds * 1e6)


def milliseconds(seconds: float) -> str:
    return number(seconds * 1e3)


def mebibytes(size: float) -> str:
    return f"{size / 2**20:.1f}"


def percent(share: float) -> str:
    return number(share * 100)


def interval(unit: Callable[[float], str], values: tuple[float, float, float]) -> str:
    return "{} ({} to {})".format(*map(unit, values))


def percent_interval(shares: list[float]) -> str:
    return interval(percent, median_interval(shares))


class Table:
    """Prints each row as it is measured."""

    def __init__(self, title: str, *columns: str) -> None:
        print(f"\n### {title}\n")
        self.row(*columns)
        self.row("---", *["--:"] * (len(columns) - 1))

    def row(self, *cells: object) -> None:
        print("|", " | ".join(map(str, cells)), "|", flush=True)
