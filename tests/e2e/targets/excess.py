"""excess.py KIND SIZE: has that much of one thing that pyperfd has a limit for. It needs Python 3.11."""

import os
import random
import subprocess
import sys
import time
import types

from support import burn, done, ready, report


def link(following, *rest):
    following(*rest)


def renamed(name, file="link.py"):
    return types.FunctionType(link.__code__.replace(co_qualname=name, co_filename=file), {})


def bystander():
    if os.fork() == 0:
        burn(0.2)
        os._exit(0)
    os.wait()


def name(size):
    function = renamed("n" * size, "f" * size)
    ready()
    function(burn, 0.3)


def lines(count):
    """Spends its time on the first line of a long function, and on the last."""
    namespace = {"burn": burn}
    exec("def long(x):\n burn(0.2)\n" + " x+x+x+x\n" * count + " burn(0.2)", namespace)
    report(table_size=len(namespace["long"].__code__.co_linetable))
    ready()
    namespace["long"](0)


def processes(count):
    """Starts that many idle processes, lets them go, and then starts one that works."""
    command = [os.path.join(os.environ["PYPERFD_TEST_HELPERS"], "crowd"), str(count)]
    ready()
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as crowd:
        crowd.stdout.readline()
        burn(0.2)
    bystander()


def stacks(count):
    """Each stack is a random order of ten functions, and then the same backwards."""
    functions = [renamed(f"link_{number}") for number in range(10)]
    ready()
    for _ in range(count):
        half = random.choices(functions, k=30)
        link(*half, *reversed(half), burn, 0.0001)


def frames(mebibytes):
    """Runs new functions until their names add up to that much, and then starts a modest child."""
    ready()
    for turn in range(mebibytes * 8):
        link(*[renamed(f"{turn}_{number}".ljust(4096, "_")) for number in range(32)], burn, 0.003)
        time.sleep(0.003)
    bystander()


globals()[sys.argv[1]](int(sys.argv[2]))
done()
