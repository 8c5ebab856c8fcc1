"""Interpreters besides Debian's own, and altered copies of that."""

import os
import re
import shutil
import struct
from pathlib import Path

from harness import run

# mk/cache.mk fills this.
CACHE = Path(os.environ.get("PYPERFD_TEST_CACHE", Path.home() / ".cache" / "pyperfd"))
MUSL_PYTHON = CACHE / "musl-python" / "bin" / "python"
DEBUG_PYTHON = "/usr/bin/python3.11d"
PYPY = "/usr/bin/pypy3"


def readelf(*arguments):
    return run("readelf", "--wide", *arguments)


def copy_with_version(python, path, hexversion):
    """A copy that claims to be another release. Nothing in CPython reads Py_Version, so it still runs."""
    shutil.copy(python, path)
    address = int(re.search(r": (\w+) .* Py_Version$", readelf("--dyn-syms", path), re.M)[1], 16)
    start, offset = re.search(r"\.rodata +PROGBITS +(\w+) (\w+)", readelf("--sections", path)).groups()
    with open(path, "r+b") as file:
        file.seek(address - int(start, 16) + int(offset, 16))
        file.write(struct.pack("I", hexversion))
    return path
