"""Checks that a measured profiler did its whole job, since one that did less would look cheap."""

import collections
import gzip
from pathlib import Path
from typing import Any, Callable, NamedTuple

GAPS = {"[lost]", "[truncated]", "[unwind failed]", "[python walk failed]", "[unreadable]", "[no frames]"}
ROOTS = (".<module>", "Thread._bootstrap")


class Frame(NamedTuple):
    mapping: str  # a file's name, "[python]", "[kernel]" or "[marker]"
    name: str
    line: int
    inlined: bool


Stack = tuple[Frame, ...]


def take_varint(data: bytes, position: int) -> tuple[int, int]:
    value = shift = 0
    while True:
        byte = data[position]
        value, shift, position = value | (byte & 127) << shift, shift + 7, position + 1
        if byte < 128:
            return value, position


def varints(data: bytes) -> list[int]:
    values, position = [], 0
    while position < len(data):
        value, position = take_varint(data, position)
        values.append(value)
    return values


class Message(collections.defaultdict[int, list[Any]]):
    """Protocol Buffers: the values of each field, as numbers or bytes."""

    def __init__(self, data: bytes) -> None:
        super().__init__(list)
        position = 0
        while position < len(data):
            key, position = take_varint(data, position)
            value, position = take_varint(data, position)
            is_bytes = key & 7 == 2
            self[key >> 3].append(data[slice(position, position + value)] if is_bytes else value)
            position += value * is_bytes

    def number(self, field: int) -> int:
        return int(self[field][0]) if self[field] else 0


class Stacks:
    """The samples of pprof files, read without pyperfd's help."""

    def __init__(self, *paths: Path) -> None:
        self.counts: collections.Counter[Stack] = collections.Counter()
        self.seconds = 0.0
        for path in paths:
            self.add(Message(gzip.decompress(path.read_bytes())))
        self.total = self.counts.total()

    def add(self, profile: Message) -> None:
        """The field numbers are those of profile.proto."""
        texts = [text.decode() for text in profile[6]]
        files = {each.number(1): Path(texts[each.number(5)]).name for each in map(Message, profile[3])}
        names = {each.number(1): texts[each.number(2)] for each in map(Message, profile[5])}
        locations = {}
        for location in map(Message, profile[4]):
            lines = list(map(Message, location[4]))
            locations[location.number(1)] = [
                Frame(files[location.number(2)], names[line.number(1)], line.number(2), line is not lines[-1])
                for line in lines
            ]
        column = [texts[Message(kind).number(1)] for kind in profile[1]].index("samples")
        for sample in map(Message, profile[2]):
            stack = tuple(frame for each in varints(sample[1][0]) for frame in locations[each])
            self.counts[stack] += varints(sample[2][0])[column]
        self.seconds += profile.number(10) / 1e9

    def mean(self, value: Callable[[Stack], float]) -> float:
        assert self.total, "no samples"
        return sum(value(stack) * count for stack, count in self.counts.items()) / self.total

    def depth(self) -> float:
        return self.mean(lambda stack: sum(frame.mapping == "[python]" for frame in stack))

    def functions(self) -> tuple[int, int]:
        """How many distinct ones there are, of Python and of native code."""
        mappings = [mapping for mapping, _ in {frame[:2] for stack in self.counts for frame in stack}]
        return mappings.count("[python]"), sum(not mapping.startswith("[") for mapping in mappings)

    def check_whole(self) -> None:
        def is_whole(stack: Stack) -> bool:
            names = [frame.name for frame in stack]
            return any(name.endswith(ROOTS) for name in names) and GAPS.isdisjoint(names)

        others = [[frame.name for frame in stack] for stack in self.counts if not is_whole(stack)]
        share = self.mean(is_whole)
        assert share >= 0.97, f"only {share:.1%} of {self.total} samples are whole; not so {others[:3]}"

    def check_lines(self, dwarf: bool) -> None:
        """Of the interpreter's own frames. A few never have lines, such as those of its PLT."""
        frames = [
            frame
            for stack, count in self.counts.items()
            for frame in stack * count
            if frame.mapping.startswith(("python", "libpython"))
        ]
        lines, inlined = sum(frame.line > 0 for frame in frames), sum(frame.inlined for frame in frames)
        found = (
            f"of {len(frames)} native frames of the interpreter, {lines} have lines and {inlined} are inlined"
        )
        assert frames and (lines >= 0.9 * len(frames) and inlined if dwarf else lines == inlined == 0), found
