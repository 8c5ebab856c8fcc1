"""`pyperfd daemon` as it is deployed: on every process of its PID namespace, storing and pushing."""

import contextlib
import gzip
import http.server
import os
import signal
import sys
import threading
import time
from pathlib import Path
from typing import Any, Iterator

from harness import PidNamespace
from meters import Meter, Usage, bpf_statistics
from setting import Interpreter, Setting, scratch
from stacks import Stacks

INTERVAL, FREQUENCY = 10, 19  # the defaults, in seconds and Hz


class Sink(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    server: Any

    def do_POST(self) -> None:
        self.server.uploads.append(self.rfile.read(int(self.headers["Content-Length"])))
        self.send_response(200)
        self.send_header("Content-Length", "0")
        self.end_headers()

    def log_message(self, *arguments: Any) -> None:
        pass


@contextlib.contextmanager
def host(interpreter: Interpreter) -> Iterator[Any]:
    """A PID namespace. It hides the system's debug files from an interpreter that is to have no DWARF."""
    with scratch(PidNamespace) as namespace, bpf_statistics():
        if not interpreter.dwarf and os.path.exists("/usr/lib/debug"):
            namespace.run(["mount", "-t", "tmpfs", "none", "/usr/lib/debug"])
        yield namespace


class Daemon:
    def __init__(self, setting: Setting, namespace: Any, *options: str, rate: int = FREQUENCY) -> None:
        assert isinstance(namespace, PidNamespace)
        self.rate = rate
        if rate != FREQUENCY:
            options += (f"--frequency={rate}",)
        self.uploads: list[bytes] = []
        sink: Any = http.server.ThreadingHTTPServer(("127.0.0.1", 0), Sink)
        sink.uploads = self.uploads
        threading.Thread(target=sink.serve_forever, daemon=True).start()
        namespace.afterwards.callback(sink.server_close)
        namespace.afterwards.callback(sink.shutdown)

        self.state: Path = namespace.directory / "state"
        (namespace.directory / "config.json").write_text("{}")
        places = ["--config=config.json", "--state-dir=state", f"--otlp=http://127.0.0.1:{sink.server_port}"]
        self.meter = Meter(namespace)
        self.process = self.meter.start([setting.pyperfd, "daemon", *places, *options], {"no_proxy": "*"})

    def stored(self) -> list[Path]:
        return sorted(self.state.glob("profiles/*.pb.gz"))

    def first_interval(self) -> Usage:
        """From its exec until a moment after it has stored and pushed."""
        self.process.wait_for(lambda: self.uploads and self.stored(), "the first interval")
        time.sleep(0.5)
        return self.meter.read()

    def intervals(self, count: int, seconds: float = INTERVAL) -> list[Usage]:
        """Stretches as long as an interval, so that each has the end of one, with no gap between them."""
        readings = [self.meter.read()]
        start = time.monotonic()
        for number in range(1, count + 1):
            time.sleep(max(start + number * seconds - time.monotonic(), 0))
            readings.append(self.meter.read())
        return [later - earlier for earlier, later in zip(readings, readings[1:])]

    def stop(self, dwarf: bool) -> Stacks:
        """Checks what it has stored and pushed, and returns the intervals between the first and the last."""
        self.process.stop(signal.SIGTERM)
        stored, pushed = self.stored(), sum(b".py" in gzip.decompress(body) for body in self.uploads)
        assert pushed >= len(stored) - 1 >= 2, f"{len(stored)} intervals stored, and {pushed} pushed"
        stacks = Stacks(*stored[1:-1])
        stacks.check_whole()
        stacks.check_lines(dwarf)
        if (achieved := stacks.total / stacks.seconds) < 0.85 * self.rate:
            print(
                f"(only {achieved:.0f} samples a second of {self.rate}: is the machine busy?)",
                file=sys.stderr,
            )
        return stacks


def sample_costs(usages: list[Usage], stacks: Stacks) -> list[float]:
    return [usage.share / (stacks.total / stacks.seconds) for usage in usages]
