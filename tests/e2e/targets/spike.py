"""Works in the middle of one second of the wall clock, and for less long in the middle of the next."""

import json
import time

import support


def burst(until):
    while time.time() < until:
        pass


def after(until):
    while time.time() < until:
        pass


support.ready()
second = int(time.time() + 0.9)
time.sleep(second + 0.1 - time.time())
burst(second + 0.7)
time.sleep(max(0, second + 1.1 - time.time()))
after(second + 1.2)
print(json.dumps({"second": second}), flush=True)
support.done()
