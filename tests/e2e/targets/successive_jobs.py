"""
successive_jobs.py HOW COUNT [PLACE]: runs job_000, job_001 and so on for 20 ms each. They differ only in
their names, and each is freed before the next is made.
"""

import ctypes
import gc
import sys

SOURCE = """
import time
def job_{0:03}():
    end = time.thread_time() + 0.02
    while time.thread_time() < end:
        for _ in range(2000):
            pass
job_{0:03}()
"""


def compiled(number):
    exec(SOURCE.format(number), {})
    gc.collect()


def in_subinterpreter(number):
    import _interpreters

    interpreter = _interpreters.create()
    _interpreters.exec(interpreter, SOURCE.format(number))
    _interpreters.destroy(interpreter)


def use_up_versions(place):
    """`place` is the counter's distance from the interpreter's state, or in 3.12 from _PyRuntime."""
    ctypes.pythonapi.PyInterpreterState_Get.restype = ctypes.c_void_p
    origin = ctypes.pythonapi.PyInterpreterState_Get()
    if sys.version_info < (3, 13):
        origin = ctypes.addressof(ctypes.c_char.in_dll(ctypes.pythonapi, "_PyRuntime"))
    counter = ctypes.c_uint32.from_address(origin + place)

    before = counter.value
    compile("pass", "", "exec")
    assert counter.value == before + 1, "that is not the counter"
    counter.value = 2**32 - 1


if len(sys.argv) > 3:
    use_up_versions(int(sys.argv[3]))
for job in range(int(sys.argv[2])):
    globals()[sys.argv[1]](job)
