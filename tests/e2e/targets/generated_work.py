"""generated_work.py SECONDS ROOT CODE: changes its root, then runs that hexadecimal code as a JIT would."""

import ctypes
import mmap
import os
import sys

from library_work import call_work
from support import done, ready, report

memory = mmap.mmap(-1, mmap.PAGESIZE, mmap.MAP_PRIVATE, mmap.PROT_READ | mmap.PROT_WRITE | mmap.PROT_EXEC)
memory.write(bytes.fromhex(sys.argv[3]))
address = ctypes.addressof(ctypes.c_char.from_buffer(memory))
report(address=address, pid=os.getpid())
os.chroot(sys.argv[2])
ready()
call_work(ctypes.CFUNCTYPE(None, ctypes.c_long)(address))
done()
