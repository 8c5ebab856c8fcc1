"""family.py SECONDS: burns that long itself, in a forked child, and in a new interpreter under a shell."""

import os
import subprocess
import sys

from support import burn, done, ready, report, seconds_argument

seconds = seconds_argument()


def in_parent():
    report(in_parent=[os.getpid(), burn(seconds)])


def in_fork():
    report(in_fork=[os.getpid(), burn(seconds)])


def in_grandchild():
    report(in_grandchild=[os.getpid(), burn(seconds)])


report()  # imports what it needs
if sys.argv[2:] == ["grandchild"]:
    in_grandchild()
    sys.exit()

ready()
child = os.fork()
if child == 0:
    in_fork()
    os._exit(0)
os.waitpid(child, 0)
command = [sys.executable, "-S", __file__, str(seconds), "grandchild"]
subprocess.check_call(["/bin/sh", "-c", '"$@"; exit', "sh"] + command)
in_parent()
done()
