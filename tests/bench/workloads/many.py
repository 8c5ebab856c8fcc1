"""many.py KIND COUNT: that many of one thing, used in turn, so that one CPU is busy whatever the count."""

import itertools
import os
import sys
import threading
import time
from typing import Any, NoReturn

from progress import count_round, repeat
from support import ready


def burn(seconds: float) -> None:
    end = time.perf_counter() + seconds
    while time.perf_counter() < end:
        pass


def relay(source: int, sink: int, seconds: float) -> NoReturn:
    while True:
        os.read(source, 1)
        burn(seconds)
        count_round()
        os.write(sink, b".")


def processes(count: int, seconds: float = 0.001) -> None:
    first, last = os.pipe()
    source = first
    for _ in range(count - 1):
        following, sink = os.pipe()
        if os.fork() == 0:
            relay(source, sink, seconds)
        os.close(source)
        os.close(sink)
        source = following
    os.write(last, b".")
    relay(source, last, seconds)


def switches(per_second: int) -> None:
    """A switch itself takes some of the time, so the rate reached is lower than that of the turns asked."""
    processes(2, 0.7 / per_second)


def threads(count: int) -> None:
    turns = [threading.Semaphore(0) for _ in range(count)]

    def take_turns(number: int) -> None:
        while turns[number].acquire():
            burn(0.001)
            count_round()
            turns[(number + 1) % count].release()

    for number in range(1, count):
        threading.Thread(target=take_turns, args=[number]).start()
    turns[0].release()
    take_turns(0)


def idle_threads(count: int) -> None:
    for _ in range(count):
        threading.Thread(target=time.sleep, args=[3600]).start()
    count_round()


def tasks(count: int) -> None:
    """All but ten sleep. Those make requests of 50 ms, each in a task of its own."""
    import asyncio

    async def client() -> None:
        while True:
            await asyncio.create_task(asyncio.sleep(0.05))
            count_round()

    async def main() -> None:
        await asyncio.gather(*[asyncio.sleep(3600) if number >= 10 else client() for number in range(count)])

    asyncio.run(main())


def greenlets(count: int) -> None:
    import gevent

    def client() -> None:
        while True:
            gevent.spawn(gevent.sleep, 0.05).join()
            count_round()

    sleepers = [gevent.spawn(gevent.sleep, 3600) for _ in range(count - 10)]
    gevent.joinall(sleepers + [gevent.spawn(client) for _ in range(10)])


def define(count: int, body: str) -> list[Any]:
    names: dict[str, Any] = {}
    exec("\n".join(f"def function_{number}({body}" for number in range(count)), {"burn": burn}, names)
    return list(names.values())


def code_objects(count: int) -> None:
    turns = itertools.cycle(define(count, "): burn(0.0001)"))
    repeat(lambda: next(turns)())


def stacks(count: int) -> None:
    """The same thirty functions call each other in `count` orders."""
    functions = define(30, "first, *rest): first(*rest)")
    turns = itertools.cycle(itertools.islice(itertools.product(functions, repeat=3), count))
    repeat(lambda: functions[0](*next(turns), burn, 0.0001))


def numpy_processes(count: int) -> None:
    """Each wakes now and then to do a little work."""
    import numpy

    for _ in range(count - 1):
        if os.fork() == 0:
            break
    else:
        ready()
    values = numpy.arange(10000.0) * 7919 % 10007
    while True:
        numpy.sin(numpy.sort(values))
        count_round()
        time.sleep(2)


globals()[sys.argv[1]](int(sys.argv[2]))
