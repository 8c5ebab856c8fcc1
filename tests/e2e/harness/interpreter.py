"""A Python interpreter under test, as it describes itself."""

import functools
import json
import subprocess

from .processes import TIMEOUT

DESCRIBE = """
import json, os, struct, sys
print(json.dumps([sys.version_info[:3], "t" in sys.abiflags, struct.calcsize("P"), os.uname().machine]))
"""


class Interpreter:
    """Stands for its path in a command line."""

    def __init__(self, path):
        self.path = str(path)
        answer = subprocess.check_output([self.path, "-S", "-c", DESCRIBE], timeout=TIMEOUT)
        version, self.free_threaded, self.pointer_size, self.machine = json.loads(answer)
        self.version = tuple(version)

    def __fspath__(self):
        return self.path

    __str__ = __fspath__

    @property
    def name(self):
        """Such as "3.13t"."""
        return "{}.{}{}".format(*self.version[:2], "t" if self.free_threaded else "")

    @property
    def whole_native_stacks(self):
        """32-bit ARM code has little unwind data: only its leaf function is promised."""
        return self.pointer_size == 8

    @staticmethod
    @functools.lru_cache(maxsize=None)
    def at(path):
        return Interpreter(path)
