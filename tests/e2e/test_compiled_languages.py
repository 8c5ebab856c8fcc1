"""The functions of mypyc and Go have the names that their authors wrote."""

import ast
import importlib.util
from pathlib import Path

from elf_files import functions, resolve
from mypyc.namegen import exported_name


def definitions(module):
    """The qualified names of the functions and methods in a module's source."""
    source = Path(importlib.util.find_spec(module).origin).with_name(module.split(".")[-1] + ".py")
    for node in ast.parse(source.read_text()).body:
        if isinstance(node, ast.FunctionDef):
            yield node.name
        elif isinstance(node, ast.ClassDef):
            yield from (f"{node.name}.{each.name}" for each in node.body if isinstance(each, ast.FunctionDef))


def test_mypyc_functions_read_as_in_their_source(helpers):
    """Debian's mypy is compiled, into one library."""
    (library,) = Path(importlib.util.find_spec("mypy").origin).parents[1].glob("*__mypyc.*.so")
    starts = {each.name: each.start for each in functions(library)}
    names = [
        f"{module}.{name}" for module in ["nodes", "checkexpr"] for name in definitions("mypy." + module)
    ]
    symbols = {prefix + exported_name(name): name for name in names for prefix in ["CPyDef_", "CPyPy_"]}
    expected = {starts[symbol]: name for symbol, name in symbols.items() if symbol in starts}

    assert len(expected) > 500 and "nodes.Argument.__init__" in expected.values()
    found = resolve(helpers, library, expected)
    assert {address: answer.chain[0].name for address, answer in found.items()} == expected
