"""Makes and discards processes, threads, code objects and libraries for ever, five times a second."""

import itertools
import os
import subprocess
import sys
import threading
import time

from many_libraries import in_small, unload
from support import burn, ready


def processes(number):
    script = f"job{number}.py"
    with open(script, "w") as file:
        file.write(f"def job{number}(): sum(range(300000))\njob{number}()\n")
    subprocess.run([sys.executable, "-S", script], check=True)
    os.unlink(script)
    subprocess.run(["/bin/true"], check=True)

    if os.fork() == 0:
        burn(0.003)
        os._exit(0)
    os.wait()


def threads(number):
    workers = [threading.Thread(target=burn, args=(0.002,), name=f"worker-{number}-{n}") for n in range(4)]
    for worker in workers:
        worker.start()
    for worker in workers:
        worker.join()


def code_objects(number):
    names = [f"f{number}_{depth}" for depth in range(100)]
    source = "".join(f"def {caller}(): {callee}()\n" for caller, callee in zip(names, names[1:]))
    exec(
        compile(f"{source}def {names[-1]}(): burn(0.005)\n{names[0]}()", f"made{number}.py", "exec"),
        {"burn": burn},
    )


def libraries(number):
    unload(in_small(number))


ready()
for number in itertools.count():
    for step in processes, threads, code_objects, libraries:
        step(number)
    time.sleep(-time.monotonic() % 0.2)
