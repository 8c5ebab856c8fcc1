"""A NumPy job that makes up signals, and then cleans, transforms, fits, groups and summarises them."""

import itertools
from typing import Any

import numpy
from progress import repeat

numbers = numpy.random.default_rng(1)
times = numpy.linspace(0, 1, 2048)


def make_signals() -> Any:
    pitches = numbers.integers(5, 200, size=(16, 1))
    signals = numpy.sin(2 * numpy.pi * pitches * times) + numbers.normal(0, 0.3, (16, len(times)))
    signals[numbers.random(signals.shape) < 0.01] = numpy.nan
    return signals


def clean(signals: Any) -> Any:
    filled = numpy.where(numpy.isnan(signals), numpy.nanmean(signals, axis=1, keepdims=True), signals)
    return numpy.clip(filled, *numpy.percentile(filled, [1, 99]))


def transform(signals: Any) -> Any:
    spectra = numpy.abs(numpy.fft.rfft(signals * numpy.hanning(len(times))))
    smooth = numpy.apply_along_axis(numpy.convolve, 1, numpy.log1p(spectra), numpy.ones(9) / 9, "same")
    return numpy.gradient(numpy.pad(smooth, 2, mode="reflect"), axis=1)


def fit(signals: Any) -> Any:
    trend = numpy.polynomial.Polynomial.fit(times, numpy.cumsum(signals[0]), 5)
    _, vectors = numpy.linalg.eigh(numpy.corrcoef(signals))
    return numpy.linalg.norm(vectors[:, -3:].T @ signals - trend(times), axis=0)


def group(signals: Any) -> Any:
    points = signals[:4].T
    distances = numpy.einsum("ijk,ijk->ij", *[points[:, None] - numbers.choice(points, 8)] * 2)
    labels, counts = numpy.unique(distances.argmin(axis=1), return_counts=True)
    return numpy.column_stack([labels, counts])[numpy.argsort(counts)]


def summarise(signals: Any) -> Any:
    counts, edges = numpy.histogram(signals, bins=32)
    levels = numpy.interp(numpy.sort(signals[0]), edges[1:], counts)
    return numpy.array2string(numpy.stack([numpy.median(signals, axis=1), signals.std(axis=1)])), levels


stages = itertools.cycle([transform, fit, group, summarise])
repeat(lambda: next(stages)(clean(make_signals())))
