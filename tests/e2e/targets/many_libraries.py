"""many_libraries.py LARGE COUNT: works in libLLVM and in that many deleted libraries, then unloads those."""

import ctypes
import os
import shutil
import sys

import _ctypes
from support import cpu_time, done, load_helper, ready

ORIGINAL = load_helper("stacks")._name


def in_large(path):
    llvm = ctypes.CDLL(path)
    llvm.LLVMContextCreate.restype = ctypes.c_void_p
    end = cpu_time() + 0.3
    while cpu_time() < end:
        llvm.LLVMContextDispose(ctypes.c_void_p(llvm.LLVMContextCreate()))


def in_small(number):
    path = shutil.copy(ORIGINAL, os.path.abspath(f"small{number}.so"))
    library = ctypes.CDLL(path)
    os.unlink(path)
    library.spin_native(2000)
    return library


def unload(library):
    _ctypes.dlclose(library._handle)


if __name__ == "__main__":
    ready()
    in_large(sys.argv[1])
    libraries = [in_small(number) for number in range(int(sys.argv[2]))]
    done()
    for library in libraries:
        unload(library)
    os.read(0, 1)
