"""Works through the standard library's sources in many ways, so that few samples have the same stack."""

import ast
import copy
import difflib
import email
import io
import itertools
import json
import pickle
import pprint
import re
import textwrap
import tokenize
import zlib
from pathlib import Path
from xml.dom import minidom


def work(text: str) -> None:
    tree = ast.parse(text)
    tidy = ast.unparse(copy.deepcopy(tree))
    compile(tree, "text", "exec")
    words = [token.string for token in tokenize.generate_tokens(io.StringIO(tidy).readline)]
    places = {word: list(range(len(word))) for word in words}
    json.loads(json.dumps(places, indent=1))
    zlib.compress(pickle.dumps(tree))
    pprint.pformat(places)
    list(difflib.unified_diff(text.splitlines(), tidy.splitlines()))
    names = sorted(word for word in places if word.isidentifier())
    re.compile("|".join(names) or "none").findall(text)
    minidom.parseString("<all>" + "".join(f"<{name}/>" for name in names) + "</all>").toprettyxml()
    email.message_from_string(f"Subject: {' '.join(names)}\n\n{textwrap.fill(text)}").as_string()


for path in itertools.cycle(sorted(Path(ast.__file__).parent.glob("*.py"))):
    work(path.read_text(encoding="ascii", errors="ignore"))
