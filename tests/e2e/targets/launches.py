"""
launches.py COUNT COMMAND...: runs the command that many times, and reports the CPU time of those processes as
the kernel counted it, from fork to the end of exit.
"""

import os
import sys

from support import done, ready, report

ready()
seconds = 0
for _ in range(int(sys.argv[1])):
    _, status, usage = os.wait4(os.posix_spawn(sys.argv[2], sys.argv[2:], os.environ), 0)
    assert status == 0
    seconds += usage.ru_utime + usage.ru_stime
report(seconds=seconds)
done()
