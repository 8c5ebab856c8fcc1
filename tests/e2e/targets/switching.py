"""switching.py SECONDS: reaches `bottom` in a greenlet and through the Cython module `relay`."""

from call_shapes import bottom, tracebacks
from greenlet import greenlet
from relay import relay
from support import done, ready, report


def via_greenlet():
    relay(bottom)


def parent_of_greenlet():
    relay(greenlet(via_greenlet).switch)


def via_cython():
    relay(lambda: relay(bottom))


ready()
parent_of_greenlet()
via_cython()
done()
report(tracebacks=tracebacks)
