"""The service manager's end of sd_notify(3), through which pyperfd says that it is sampling."""

import contextlib
import socket
import uuid


class Notifications:
    """A process that has `environment` sends its lines here."""

    def __init__(self):
        address = uuid.uuid4().hex
        self.environment = {"NOTIFY_SOCKET": "@" + address}
        self.socket = socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM | socket.SOCK_NONBLOCK)
        self.socket.bind("\0" + address)
        self.received = []

    def __iter__(self):
        with contextlib.suppress(BlockingIOError):
            while True:
                self.received += self.socket.recv(4096).decode().split("\n")
        return iter(self.received)

    def count(self, line):
        return list(self).count(line)

    def __del__(self):
        self.socket.close()
