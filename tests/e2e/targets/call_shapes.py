"""call_shapes.py SECONDS: reaches `bottom` in many ways, and reports Python's own traceback for each."""

import sys
import threading
import traceback

from support import burn, done, ready, report, seconds_argument

seconds = seconds_argument()
tracebacks = {}


def bottom(*_):
    stack = traceback.StackSummary.extract(traceback.walk_stack(sys._getframe(1)), lookup_lines=False)
    frames = [[frame.name, frame.filename, frame.lineno] for frame in reversed(stack)]
    tracebacks[next(name for name, _, _ in frames if name.startswith("via_"))] = frames
    burn(seconds)
    return 0


def via_generators():
    def inner():
        yield 1
        yield bottom()

    def outer():
        yield from inner()

    for _ in outer():
        pass


def via_throw():
    # Named after the shape, because 3.9 leaves the callers of throw() out of the chain.
    def via_throw():
        try:
            yield
        except KeyError:
            yield bottom()

    def relay(generator):
        yield from generator

    generator = relay(relay(via_throw()))
    next(generator)
    generator.throw(KeyError())


def via_coroutines():
    async def produce():
        yield bottom()

    async def consume():
        async for _ in produce():
            pass

    async def task():
        await consume()

    try:
        task().send(None)
    except StopIteration:
        pass


def via_constructor():
    class Thing:
        def __init__(self, last):
            if last:
                bottom()

    # Once the call is specialised, from 3.13, a shim frame stands under __init__.
    for round in range(200):
        Thing(round == 199)


def via_special_methods():
    class Thing:
        @property
        def value(self):
            return self[0]

        def __getitem__(self, index):
            with self:
                return index

        def __enter__(self):
            pass

        def __exit__(self, *exception):
            bottom()

    return Thing().value


def via_builtins():
    return sorted([1], key=lambda item: sum(list(map(bottom, [item])) == [0] for _ in "x"))


def via_class_body():
    class Thing:
        items = [bottom() for _ in "x"]


def via_finally():
    for _ in range(1):
        try:
            raise KeyError
        except KeyError:
            return
        finally:
            max(
                0,
                bottom(
                    "a call",
                    "of several lines",
                ),
            )


exec(compile("def via_long_gap():\n x = 1" + "\n" * 5000 + " return bottom(x)", "/far/apart.py", "exec"))


def via_line_zero():
    bottom()


# As generated code may, it starts on the line that the shim under __init__ has.
if sys.version_info >= (3, 8):
    via_line_zero.__code__ = via_line_zero.__code__.replace(co_firstlineno=0)


def via_first_thread():
    via_generators()


def via_second_thread():
    via_constructor()


def main():
    shapes = [value for name, value in sorted(globals().items()) if name.startswith("via_")]
    threads = [threading.Thread(target=shape) for shape in shapes if shape.__name__.endswith("_thread")]
    ready()
    for shape in shapes:
        if not shape.__name__.endswith("_thread"):
            shape()
    # On a free-threaded build these run at once, each in its own copy of the bytecode.
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    done()
    report(tracebacks=tracebacks)


if __name__ == "__main__":
    main()
