"""passing_thread.py LIBRARY: after a call of its work(), a thread with a name comes and goes."""

import ctypes
import sys
import threading

from resident_work import load_resident
from support import burn, cpu_time, done, ready

library = load_resident(sys.argv[1])
ready()
end = cpu_time() + 0.02
while cpu_time() < end:
    library.work(ctypes.c_long(1000000))
thread = threading.Thread(target=burn, args=[0.3], name="passing")
thread.start()
thread.join()
done()
