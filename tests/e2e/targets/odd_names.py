"""odd_names.py SECONDS FILE: burns that long under each [function, file] of a JSON list."""

import ast
import json
import sys

from support import burn, done, ready, seconds_argument


def make(name, file):
    tree = ast.parse("def function():\n    burn(seconds)")
    tree.body[0].name = name
    scope = {"burn": burn, "seconds": seconds_argument()}
    exec(compile(tree, file, "exec"), scope)
    return scope[name]


with open(sys.argv[2]) as names:
    functions = [make(name, file) for name, file in json.load(names)]
ready()
for function in functions:
    function()
done()
