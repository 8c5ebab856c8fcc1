"""workers.py SECONDS: threads that hold the GIL, release it, sleep, and never run Python, all at once."""

import os
import threading
import zlib

from support import burn, cpu_time, done, load_helper, ready, report, seconds_argument, thread_id

stacks = load_helper("stacks")
seconds = seconds_argument()
# These four letters take long to compress, and to little, so that hardly any time goes to copying.
data = os.urandom(1 << 16).translate(b"acgt" * 64)
compressor = zlib.compressobj()
go = threading.Event()
tids, times = {}, {}


def in_python():
    burn(seconds)


def in_zlib():
    end = cpu_time() + seconds
    while cpu_time() < end:
        compressor.compress(data)


def in_helper():
    stacks.spin_native(int(seconds * 1e6))


def run(work):
    tids[work.__name__] = thread_id()
    go.wait()
    start = cpu_time()
    work()
    times[work.__name__] = cpu_time() - start


def asleep(sleeping):
    tids["asleep"] = thread_id()
    sleeping.set()
    os.read(os.pipe()[0], 1)


sleeping = threading.Event()
threading.Thread(target=asleep, args=[sleeping], daemon=True).start()
sleeping.wait()
threads = [
    threading.Thread(target=run, args=[work], name="worker " + work.__name__)
    for work in (in_python, in_zlib, in_helper)
]
# One thread is older than the recording, and the others are younger.
threads[0].start()
ready()
for thread in threads[1:]:
    thread.start()
go.set()
stacks.run_native_thread(int(seconds * 1e6))
for thread in threads:
    thread.join()
done()
report(tids=tids, times=dict(times, native_thread=seconds))
