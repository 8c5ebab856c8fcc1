"""greenlets.py SECONDS: greenlets take turns, while the frames that they began on are overwritten."""

from greenlet import getcurrent, greenlet
from support import burn, cpu_time, done, load_helper, ready, seconds_argument

stacks, main = load_helper("stacks", hold_gil=True), getcurrent()


def in_python():
    while True:
        burn(0.002)
        main.switch()


def in_c():
    while True:
        stacks.spin_native(2000)
        main.switch()


def at_depth(depth, function):
    """Each level is a call of the evaluation loop, and so takes some of the C stack."""
    return max([depth - 1], key=lambda depth: at_depth(depth, function) or 0) if depth else function()


workers = [greenlet(in_python), greenlet(in_c)]
for number, worker in enumerate(workers):
    at_depth(3 + 4 * number, worker.switch)

ready()
end, turn = cpu_time() + seconds_argument(), 0
while cpu_time() < end:
    turn += 1
    at_depth(turn % 11, workers[turn % 2].switch)
done()
