"""Folders that take long to make, kept between runs and shared between checkouts."""

import fcntl
import shutil
import sys
from collections.abc import Callable
from pathlib import Path


def cached(folder: Path, recipe: object, make: Callable[[Path], None]) -> Path:
    """Calls make(folder) unless an earlier call with an equal recipe ran to its end."""
    stamp = folder / "recipe"
    folder.parent.mkdir(parents=True, exist_ok=True)
    with open(f"{folder}.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not stamp.exists() or stamp.read_text() != repr(recipe):
            print(f"making {folder}", file=sys.stderr, flush=True)
            if folder.exists():
                shutil.rmtree(folder)
            folder.mkdir()
            make(folder)
            stamp.write_text(repr(recipe))
    return folder
