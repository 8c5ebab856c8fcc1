"""
stalling_mount.py FOLDER MOUNT_POINT: serves FOLDER through FUSE. Each line of input stops the answers, or
lets them go on. A request is read before it is held back, and so no signal ends its wait. While FOLDER has
a file named "error" or "delay", each request fails with that errno or takes that many seconds.
"""

import os
import sys
import threading
import time
from pathlib import Path

from fusepy import FUSE, FuseOSError, Operations

answering = threading.Event()


def say(line):
    os.write(1, f"{line}\n".encode())


def follow_input():
    for _ in sys.stdin:
        if answering.is_set():
            answering.clear()
            say("stalled")
        else:
            answering.set()
    os._exit(0)  # which aborts the mount, also if the test was killed


def setting(name):
    file = Path(sys.argv[1], name)
    return file.read_text() if file.exists() else "0"


class Mirror(Operations):
    def __call__(self, operation, path, *arguments):
        if not answering.is_set():
            say("held back")
        answering.wait()
        time.sleep(float(setting("delay")))
        if error := int(setting("error")):
            raise FuseOSError(error)
        return super().__call__(operation, sys.argv[1] + path, *arguments)

    def init(self, path):
        threading.Thread(target=follow_input, daemon=True).start()
        say("ready")

    def getattr(self, path, handle=None):
        status = os.lstat(path)
        return {key: getattr(status, key) for key in ("st_mode", "st_nlink", "st_size", "st_mtime")}

    def read(self, path, size, offset, handle):
        with open(path, "rb") as file:
            return os.pread(file.fileno(), size, offset)


if __name__ == "__main__":
    answering.set()
    FUSE(Mirror(), sys.argv[2], foreground=True, ro=True, kernel_cache=True, attr_timeout=0, entry_timeout=0)
