"""paged_out.py SECONDS: spins below a function whose code object it has sent to swap."""

import ctypes
import mmap
import struct

from support import done, load_helper, ready, report, seconds_argument

MADV_PAGEOUT = 21
PAGEMAP_SWAPPED = 1 << 62

libc = ctypes.CDLL(None)
stacks = load_helper("stacks")


def is_swapped(page):
    with open("/proc/self/pagemap", "rb", buffering=0) as pagemap:
        pagemap.seek(page * 8)
        return bool(struct.unpack("Q", pagemap.read(8))[0] & PAGEMAP_SWAPPED)


def inner(page):
    libc.madvise(ctypes.c_void_p(page * mmap.PAGESIZE), ctypes.c_size_t(mmap.PAGESIZE), MADV_PAGEOUT)
    swapped = is_swapped(page)
    ready()
    stacks.spin_native(int(seconds_argument() * 1e6))
    return swapped


def paged_out(page):
    return inner(page)


def outer():
    # The last copies share their page with nothing that the interpreter will touch.
    copies = [paged_out.__code__.replace() for _ in range(1000)]
    paged_out.__code__ = copies[-100]
    return paged_out(id(paged_out.__code__) // mmap.PAGESIZE)


report(swapped=outer())
done()
