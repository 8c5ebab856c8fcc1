"""Profiles with round figures, which tests/drivers/described_page.c makes into pages."""

import json
import subprocess
from pathlib import PurePath

from harness import TIMEOUT

SECOND = 10**9
TONES = "/srv/app/tones.py"
NUMPY = "/usr/lib/python3/dist-packages/numpy"


def python(name, line, file=TONES, module=None):
    module = module or PurePath(file).stem
    return {"kind": 0, "name": name, "file": file, "module": module, "line": line}


def native(name, library):
    return {"kind": 1, "name": name, "module": library}


def kernel(name):
    return {"kind": 2, "name": name}


def marker(name):
    return {"kind": 3, "name": name}


def sample(stack, seconds, at=None, pid=100, process="shop", tid=None, thread="MainThread", **labels):
    """With `at`, it is on the timeline from that second on."""
    described = {"stack": stack, "value": round(seconds * SECOND), "pid": pid, "process": process}
    timed = {} if at is None else {"at": round(at * SECOND), "tid": tid or pid, "thread": thread}
    return {**described, **timed, "labels": labels}


def profile(samples, mode="wall", seconds=10, **more):
    return {"samples": samples, "mode": mode, "duration": seconds * SECOND, **more}


def write_page(helpers, path, described):
    with open(path, "wb") as page:
        text = json.dumps(described).encode()
        subprocess.run([helpers / "described_page"], input=text, stdout=page, check=True, timeout=TIMEOUT)
    return path


LIMIT = [python("main", 65), python("limit", 52), native("ufunc_loop", f"{NUMPY}/core/_multiarray_umath.so")]
SAVE = [
    python("main", 66),
    python("save", 57),
    python("savez", 10, f"{NUMPY}/lib/npyio.py", "numpy.lib.npyio"),
    python("write_array", 20, f"{NUMPY}/lib/format.py", "numpy.lib.format"),
    native("deflate", "/usr/lib/libz.so.1"),
    kernel("vfs_write"),
]
FETCH = [python("main", 67), marker("[task fetcher]"), python("fetch", 70), marker("[lock wait]")]
BLAS = [
    native("blas_thread_server", "/usr/lib/libopenblas.so.0"),
    native("dgemm", "/usr/lib/libopenblas.so.0"),
]
SEND = [python("send", 5, "/srv/app/mail.py", "mail")]

# 20 s in all: two workers of the shop, of which one has a native thread, and a mailer.
SHOP = profile(
    [
        sample([*LIMIT, python("soften", 46)], 4, at=0),
        sample([*LIMIT, python("soften", 460)], 1, at=4),
        sample(SAVE, 3, at=5),
        sample(FETCH, 2, at=8, wait="lock", endpoint="GET /rates"),
        sample(BLAS, 2, at=0, tid=101, thread="blas"),
        sample([*LIMIT, python("soften", 46)], 4, at=6, pid=200, endpoint="GET /tones"),
        sample(SEND, 4, at=2, pid=300, process="mailer"),
    ],
    sources=[
        {"file": TONES, "line": line, "text": text}
        for line, text in [
            (44, "def soften(x):"),
            (45, "    # <b>gently</b>"),
            (46, "    return x / (1 + abs(x))"),
            (57, "    np.savez(path, tones)"),
        ]
    ],
)
