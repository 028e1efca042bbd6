"""Filling in a template for each instruction. `_line_loops.c` does the same, and tests hold the two together.

A *part* has fragments of text for some columns of the template, packed into bytes. An instruction's *row* is a tuple
of parts. So an operand is spelled once, and then only copied to each line that has it.
"""

import sys
from collections.abc import Callable, Mapping, Sequence
from functools import lru_cache

TEXT, LIST, SET, ADDRESS, HEX = range(5)
"""What a column has: its fragments; the same, less the separator that the first begins with; the same, with no item
twice; the instruction's address; its bytes."""
SEPARATOR = b", "
DESTINATION, HEX_DESTINATION = b"\0", b"\1"
"""A line has these in place of the destination of its branch. Only one with the first may have the second."""

Column = tuple[bytes, int, bytes]
"""The text before it, what it has, and its text if that would be empty."""
Row = tuple[bytes, ...]
Code = tuple[bytes | memoryview, int, Sequence[int], Sequence[int]]
"""The bytes, their address, and the offsets at which each instruction begins and ends."""
_HEAD_SIZE, _COLUMN_BITS = 4, 8
_SLACK = bytes(32)
"""The native loop may read so far beyond a fragment."""


def packed(fragments: tuple[bytes, ...]) -> bytes:
    """A part, from a fragment for each column. Each that is not empty follows a head with its size and column."""
    pieces: list[bytes] = []
    for place, fragment in enumerate(fragments):
        if fragment:
            pieces += (len(fragment) << _COLUMN_BITS | place).to_bytes(_HEAD_SIZE, sys.byteorder), fragment
    return b"".join(pieces) + _SLACK


@lru_cache(1 << 16)
def unpacked(part: bytes) -> Mapping[int, bytes]:
    """Its fragments, by column."""
    fragments, start = {}, 0
    while start < len(part) - len(_SLACK):
        size, place = divmod(int.from_bytes(part[start : start + _HEAD_SIZE], sys.byteorder), 1 << _COLUMN_BITS)
        start += _HEAD_SIZE
        fragments[place] = part[start : start + size]
        start += size
    return fragments


def _column_text(kind: int, fragments: list[bytes], address: int, data: bytes | memoryview) -> bytes:
    if kind == ADDRESS:
        return b"%d" % address
    if kind == HEX:
        return data.hex().encode()
    text = b"".join(fragments)
    if kind == SET:
        return SEPARATOR.join(dict.fromkeys(text.split(SEPARATOR)[1:]))
    return text[len(SEPARATOR) :] if kind == LIST else text


def write_lines(
    template: Sequence[Column],
    rows: list[Row],
    code: Code,
    destinations: Mapping[int, Sequence[int]],
    write: Callable[[bytes], object],
) -> None:
    data, address, offsets, ends = code
    for index, (row, offset, end) in enumerate(zip(rows, offsets, ends, strict=True)):
        line, parts = b"", list(map(unpacked, row))
        for place, (before, kind, default) in enumerate(template):
            text = _column_text(kind, [part.get(place, b"") for part in parts], address + offset, data[offset:end])
            line += before + (text or default)
        if DESTINATION in line:
            destination = destinations[index][0]
            line = line.replace(DESTINATION, b"%d" % destination).replace(HEX_DESTINATION, b"%#x" % destination)
        write(line)


def column_texts(rows: list[Row], place: int) -> list[str]:
    """What each row has in one column."""
    return [b"".join([unpacked(part).get(place, b"") for part in row]).decode() for row in rows]
