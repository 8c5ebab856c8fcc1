"""recycled_code.py SECONDS: makes, runs and frees made_00000 and so on, under caller_0 to caller_6."""

import gc

from support import cpu_time, done, ready, report, seconds_argument

SOURCE = "def made_{:05}():\n    for _ in range(20000):\n        pass"

callers = []
for number in range(7):
    exec("def caller_{0}(function):\n    function()\ncallers.append(caller_{0})".format(number))


def run(number):
    scope = {}
    exec(compile(SOURCE.format(number), "/made.py", "exec"), scope)
    function = scope.pop("made_{:05}".format(number))
    callers[number % len(callers)](function)
    return id(function.__code__)


ready()
addresses = []
end = cpu_time() + seconds_argument()
while cpu_time() < end:
    addresses.append(run(len(addresses)))
    if len(addresses) % 30 == 0:
        gc.collect()  # free-threaded builds free code no sooner
done()
report(functions=len(addresses), addresses=len(set(addresses)))
