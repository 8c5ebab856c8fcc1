"""markup_names.py SECONDS: names its process, a thread, a function and its file in markup and escapes."""

import threading

from support import cpu_time, ready, report, seconds_argument

PROCESS = "\033]2;owned\a<b>"
THREAD = "\033[2J\033[?25l\x9b31m"
FUNCTION = "</script><script>owned = 1</script>\033]2;owned\a"
FILE = "/<img src=x onerror='owned = 1'>\033[?1049h\r\n\u202e函数.py"


def work(started):
    started.set()
    end = cpu_time() + seconds_argument()
    while cpu_time() < end:
        for _ in range(5000):
            pass


work.__code__ = work.__code__.replace(co_name=FUNCTION, co_qualname=FUNCTION, co_filename=FILE)
with open("/proc/self/comm", "w") as comm:
    comm.write(PROCESS)

report(process=PROCESS, thread=THREAD, function=FUNCTION, file=FILE)
ready()
started = threading.Event()
thread = threading.Thread(target=work, args=[started], name=THREAD)
thread.start()
started.wait()
report(started=True)
thread.join()
