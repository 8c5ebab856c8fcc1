"""nested_interpreters.py SECONDS COUNT: spins with one thread in that many interpreters at once."""

import sys

import _testcapi
from support import done, ready, seconds_argument

source = f"""
import time
def inside():
    end = time.process_time() + {seconds_argument()}
    while time.process_time() < end: sum(range(20000))
inside()
"""
for _ in range(int(sys.argv[2]) - 2):
    source = f"import _testcapi; _testcapi.run_in_subinterp({source!r})"

ready()
_testcapi.run_in_subinterp(source)
done()
