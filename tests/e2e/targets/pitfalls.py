"""pitfalls.py SECONDS: spends that long in each place where a frame is easily given a wrong line or place."""

import ctypes
import functools
import random
import sys

from support import burn, cpu_time, done, load_helper, ready, report, seconds_argument

seconds = seconds_argument()
stacks = load_helper("stacks")
LOOP = "def work():\n{}    x = 0{}    for x in range(30000): pass\n"
# Two sources that differ in one byte of their line tables: near the start, or far from it.
RECOMPILED = {"/rules/rule.py": 0, "<rule>": 300}
lines, addresses = {}, []


def compile_and_run(file, gap):
    source = LOOP.format("    x = 0\n" * RECOMPILED[file], "\n" * gap)
    scope = {}
    exec(compile(source, file, "exec"), scope)
    work = scope.pop("work")
    work()
    lines[file + sys._getframe(1).f_code.co_name] = source.count("\n")
    addresses.append(id(work.__code__))


def near(file):
    compile_and_run(file, 2)


def far(file):
    compile_and_run(file, 20)


def recompiling(file):
    end = cpu_time() + seconds
    while cpu_time() < end:
        random.choice([near, far])(file)


class Pause:
    def __await__(self):
        yield


async def leaf():
    try:
        await Pause()
    except KeyError:
        burn(seconds)
        await Pause()


async def middle():
    await leaf()


async def top():
    await middle()


def throwing():
    """As a task is cancelled: C code calls throw(), with no Python frame between them."""
    coroutine = top()
    coroutine.send(None)
    stacks.cross_first(ctypes.CFUNCTYPE(None)(functools.partial(coroutine.throw, KeyError)))
    coroutine.close()


def without_lines():
    burn(seconds / 3)


if sys.version_info >= (3, 10):
    without_lines.__code__ = without_lines.__code__.replace(co_linetable=b"")

ready()
for file in RECOMPILED:
    recompiling(file)
throwing()
without_lines()
done()
report(lines=lines, runs=len(addresses), addresses=len(set(addresses)))
