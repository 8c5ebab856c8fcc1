"""list_code.py FILE...: prints [function, file, line, first line] for each line that can run."""

import dis
import json
import sys


def lines_of(code):
    name = getattr(code, "co_qualname", code.co_name)
    for line in {line for _, line in dis.findlinestarts(code) if line}:
        yield [name, code.co_filename, line, code.co_firstlineno]
    for constant in code.co_consts:
        if hasattr(constant, "co_code"):
            for found in lines_of(constant):
                yield found


def compiled(path):
    with open(path, "rb") as file:
        return compile(file.read(), path, "exec")


print(json.dumps([line for path in sys.argv[1:] for line in lines_of(compiled(path))]))
