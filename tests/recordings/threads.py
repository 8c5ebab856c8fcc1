"""Brings several threads to a stand, and prints what the interpreter itself says of them. See README.md."""

import threading  # early, so that a search of sys.modules for it is short
import _thread
import ctypes
import json
import operator
import os
import platform
import sys
import traceback
from functools import partial
from typing import Any, Callable, Dict, Iterator, List

ARCH_GET_FS = 0x1003
RTLD_DL_SYMENT = 1
FREE_THREADED = "t" in sys.abiflags

# Calls through this keep the GIL.
process = ctypes.pythonapi
call = operator.methodcaller("__call__")
arrived, never = threading.Lock(), threading.Lock()
threads: List[Dict[str, Any]] = []
Steps = Callable[[], List[Any]]


def stand_still(last_steps: Steps) -> None:
    """C calls the steps, so no bytecode runs between the one that signals and the one that blocks."""
    list(map(call, last_steps()))


def park() -> List[Any]:
    return [arrived.release, never.acquire]


def recurse(depth: int) -> None:
    if depth % 2:
        recurse(depth - 1)
    elif depth:
        recurse(depth - 1)
    else:
        stand_still(park)


def sort_key(item: int) -> int:
    stand_still(park)
    return item


def generate() -> Iterator[List[int]]:
    yield []
    yield sorted([1], key=sort_key)


def consume() -> None:
    items = generate()
    next(items)
    next(items)


async def inner_coroutine() -> None:
    stand_still(park)


async def outer_coroutine() -> None:
    await inner_coroutine()


def drive() -> None:
    outer_coroutine().send(None)


class Kettle:
    def __init__(self, last: bool) -> None:
        if last:
            self.boil()

    def boil(self) -> None:
        stand_still(park)


def construct() -> None:
    """Repeats until the call is specialized, which from 3.13 puts a frame of the interpreter's in between."""
    for count in range(100):
        Kettle(count == 99)


# Strings with characters of one, two and four bytes.
FOREIGN = """
def café():
    функция()

def функция():
    𠮷()

def 𠮷():
    stand_still(park)
"""
exec(compile(FOREIGN, "模块.py", "exec"))


def introduce(name: str) -> None:
    pointer = ctypes.c_uint64()
    process.arch_prctl(ARCH_GET_FS, ctypes.byref(pointer))
    threading.current_thread().name = name
    threads.append(
        {
            "name": threading.current_thread().name,
            "tid": int(os.path.basename(os.readlink("/proc/thread-self"))),
            "ident": hex(threading.get_ident()),
            "pointer": hex(pointer.value),
            "holds_gil": threading.current_thread() is threading.main_thread() and not FREE_THREADED,
        }
    )


def run_thread(name: str, function: Callable[[], None]) -> None:
    introduce(name)
    function()


def is_called_by_c(name: str) -> bool:
    """Says which frames start a call of the evaluation loop. Before 3.11 every frame does."""
    if name == "inner_coroutine":
        return sys.version_info < (3, 12)
    if name == "__init__":
        return sys.version_info < ((3, 14) if FREE_THREADED else (3, 13))
    return name in ("<module>", "run_thread", "generate", "sort_key", "outer_coroutine")


def stack_of(ident: int) -> List[List[Any]]:
    frames = [
        [getattr(code, "co_qualname", code.co_name), code.co_filename, line, is_called_by_c(code.co_name)]
        for frame, line in traceback.walk_stack(sys._current_frames()[ident])
        for code in [frame.f_code]
    ]
    # The thread that is asking will have returned that far.
    return frames[[frame[0] for frame in frames].index("stand_still") :]


def address_of(symbol: str) -> int:
    return ctypes.addressof(ctypes.c_char.in_dll(process, symbol)) if hasattr(process, symbol) else 0


def size_of(symbol: str) -> int:
    info, entry = (ctypes.c_void_p * 4)(), ctypes.POINTER(ctypes.c_uint64)()
    found = process.dladdr1(ctypes.c_void_p(address_of(symbol)), info, ctypes.byref(entry), RTLD_DL_SYMENT)
    return int(entry[2]) if found else 0  # st_size


def report() -> List[Any]:
    for thread in threads:
        thread["frames"] = stack_of(int(thread["ident"], 16))
    description = {
        "version": platform.python_version(),
        "free_threaded": FREE_THREADED,
        "runtime": hex(address_of("_PyRuntime")),
        "runtime_size": size_of("_PyRuntime"),
        "code_type": hex(address_of("PyCode_Type")),
        "current_thread": hex(address_of("_PyThreadState_Current")),
        "threads": threads,
    }
    line = json.dumps(description).encode() + b"\n"
    return [partial(process.write, 1, line, len(line)), process.pause]


def main() -> None:
    never.acquire()
    arrived.acquire()
    for name, function in [
        ("recursion", lambda: recurse(30)),
        ("generator", consume),
        ("coroutine", drive),
        ("méthode", construct),
        ("线程", globals()["café"]),
    ]:
        # Unlike threading.Thread, this leaves none of the standard library's code on the stack.
        _thread.start_new_thread(run_thread, (name, function))
        arrived.acquire()
    introduce("MainThread")
    stand_still(report)


main()
