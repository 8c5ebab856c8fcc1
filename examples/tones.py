"""tones.py [SECONDS]: makes noisy tones, groups them by their spectra, and saves them.

Its time goes to plain Python, NumPy, BLAS, zlib and the kernel, and to Python functions that C calls back.
"""

import sys
import tempfile
import time
from collections import Counter
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

Matrix: TypeAlias = NDArray[np.float64]

RATE = 8000  # samples a second
LENGTH = 2048
PITCHES = [220.0, 330.0, 440.0, 660.0]


def synthesize(random: np.random.Generator, count: int) -> Matrix:
    phases = np.outer(random.choice(PITCHES, count), np.arange(LENGTH) * (2 * np.pi / RATE))
    noise = random.standard_normal(phases.shape)
    return np.sin(phases) + noise


def spectra_of(tones: Matrix) -> Matrix:
    return np.abs(np.fft.rfft(tones * np.hanning(LENGTH)))


def similarities(spectra: Matrix) -> Matrix:
    products = spectra @ spectra.T
    np.fill_diagonal(products, 0)
    return products


def group(tones: Matrix) -> Counter[float]:
    """Each tone takes the pitch of the one that is most like it."""
    spectra = spectra_of(tones)
    nearest = similarities(spectra).argmax(axis=1)
    return Counter((spectra[nearest].argmax(axis=1) * RATE / LENGTH).round(-1))


def soften(sample: float) -> float:
    return sample / (1 + abs(sample))


def limit(tones: Matrix) -> Matrix:
    """The mistake that a profile is there to find: NumPy calls Python once for every sample."""
    for_each_sample = np.frompyfunc(soften, 1, 1)
    return for_each_sample(tones).astype(np.float64)


def save(tones: Matrix) -> None:
    with tempfile.TemporaryFile() as file:
        np.savez_compressed(file, tones)


def main(seconds: float) -> None:
    random = np.random.default_rng(1)
    pitches: Counter[float] = Counter()
    end = time.process_time() + seconds
    while time.process_time() < end:
        tones = synthesize(random, 1000)
        pitches += group(tones)
        limited = limit(tones[:200])
        save(limited[:50])
    print(f"{pitches.total()} tones at", ", ".join(f"{pitch:.0f} Hz" for pitch in sorted(pitches)))


if __name__ == "__main__":
    main(float(sys.argv[1]) if len(sys.argv) > 1 else 3)
