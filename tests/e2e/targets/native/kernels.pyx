# cython: language_level=3
"""Each kind of function, in one chain of calls from run_all() to spin_loop()."""

cdef extern from *:
    """
    #define keep_frame() __asm__ volatile("")
    """
    void keep_frame()


cdef void spin_loop(long rounds):
    for _ in range(rounds):
        keep_frame()


cdef class Solver:
    cdef void inner_step(self, long rounds):
        spin_loop(rounds)
        keep_frame()

    cpdef both_ways(self, rounds):
        self.inner_step(rounds)

    def __call__(self, rounds):
        self.both_ways(rounds)


class Plain:
    def call_solver(self, rounds):
        Solver()(rounds)


def produce(rounds):
    yield Plain().call_solver(rounds)


def run_all(rounds):
    list(produce(rounds))
