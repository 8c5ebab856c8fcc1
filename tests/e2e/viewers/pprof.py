"""Debian's `go tool pprof`."""

import re


def pprof(launcher, path, *arguments):
    process = launcher.run(["/usr/bin/go", "tool", "pprof", *arguments, path], env={"GOROOT": ""})
    assert re.sub(r".*Interpreted .* as range.*\n", "", process.stderr) == "", process.stderr
    return process.stdout


def top(launcher, path, *arguments):
    """{function: (own, total)} in samples, and the profile's total."""
    options = ["-top", "-sample_index=samples", "-nodefraction=0", "-nodecount=0", *arguments]
    text = pprof(launcher, path, *options)
    rows = re.findall(r"^ *(\d+) +\S+% +\S+% +(\d+) +\S+% +(.*)$", text, re.MULTILINE)
    total = int(re.search(r"of (\d+) total", text)[1])
    return {name: (int(own), int(cumulative)) for own, cumulative, name in rows}, total
