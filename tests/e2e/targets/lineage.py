"""lineage.py SCENE [ARGUMENT]: processes that exec, fork, reuse a PID or lose their main thread."""

import os
import sys

from support import burn, ready, report

SECONDS = 0.15


def first():
    return burn(SECONDS)


def second():
    return burn(SECONDS)


def first_then_exec(interpreter):
    first()
    os.execv(interpreter, [interpreter, __file__, "second"])


def child(number):
    report(**{"child{}".format(number): os.getpid()})
    (first, second)[number]()


def pool(method):
    import multiprocessing

    burn(0.02)  # so that the children have something of their parent's to be confused with
    children = [multiprocessing.get_context(method).Process(target=child, args=(n,)) for n in range(2)]
    for each in children:
        each.start()
    for each in children:
        each.join()


def application(environ, start_response):
    first()
    start_response("200 OK", [])
    return [str(os.getpid()).encode()]


def spawn_as(pid, argv):
    """clone3() lets the root of a PID namespace choose its child's PID."""
    import ctypes
    import signal

    wanted = ctypes.c_int(pid)
    arguments = (ctypes.c_uint64 * 10)(0, 0, 0, 0, signal.SIGCHLD, 0, 0, 0, ctypes.addressof(wanted), 1)
    got = ctypes.PyDLL(None).syscall(435, arguments, ctypes.c_size_t(ctypes.sizeof(arguments)))
    if got == 0:
        os.execv(argv[0], argv)
    assert got == pid and os.waitpid(pid, 0)[1] == 0


def reuse(interpreter):
    for _ in range(2):
        spawn_as(3000, [sys.executable, __file__, "first"])
        spawn_as(3000, ["/bin/sh", "-c", "i=0; while [ $i -lt 50000 ]; do i=$((i + 1)); done"])
        spawn_as(3000, [interpreter, __file__, "second"])


def main_thread_exits():
    import ctypes
    import threading

    def worker():
        while "State:\tZ" not in open("/proc/self/status").read():
            os.sched_yield()
        ready()
        report(seconds=first() + second())
        os._exit(0)

    threading.Thread(target=worker).start()
    ctypes.CDLL(None).pthread_exit(None)


if __name__ == "__main__":
    globals()[sys.argv[1]](*sys.argv[2:])
