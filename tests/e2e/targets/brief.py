"""An interpreter that works for 50 ms, and prints how much CPU time that and its whole life took."""

from support import burn, cpu_time


def work():
    return burn(0.05)


print(work(), cpu_time())
