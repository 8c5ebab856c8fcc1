"""Where things are in the source tree."""

from pathlib import Path

ROOT = Path(__file__).resolve().parents[3]
TARGETS = ROOT / "tests" / "e2e" / "targets"


def line_of(path, text):
    """The number of the only line of a file that contains `text`."""
    lines = Path(path).read_text(encoding="utf-8").split("\n")
    (number,) = [number for number, line in enumerate(lines, 1) if text in line]
    return number
