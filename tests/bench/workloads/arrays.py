"""A NumPy job of sorting, ufuncs and small matrix products."""

import numpy
from progress import repeat

values = numpy.arange(2500.0) * 7919 % 10007
matrix = values.reshape(50, 50)


def step() -> None:
    numpy.sort(values)
    numpy.sin(values).sum()
    matrix.dot(matrix)


repeat(step)
