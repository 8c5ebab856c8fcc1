"""short_threads.py SECONDS: one thread after another, so that each takes over its predecessor's memory."""

import threading

from support import burn, done, load_helper, ready, report, seconds_argument, thread_id

THREADS = 40
stacks = load_helper("stacks")
seconds = seconds_argument() / THREADS
jobs, idents = {}, set()


def job(number):
    namespace = {"burn": burn}
    exec("def job_{}(seconds): burn(seconds)".format(number), namespace)
    return namespace["job_{}".format(number)]


def run(work):
    jobs[thread_id()] = work.__name__
    idents.add(threading.get_ident())
    work(seconds)


works = [job(number) for number in range(THREADS)]
ready()
for number, work in enumerate(works):
    thread = threading.Thread(target=run, args=[work], name=work.__name__)
    thread.start()
    thread.join()
    if number % 4 == 0:
        stacks.run_native_thread(int(seconds * 1e6))
done()
report(jobs=jobs, idents=len(idents))
