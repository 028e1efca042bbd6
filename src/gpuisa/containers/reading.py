"""Bounds-checked access to untrusted bytes."""

import re
import struct
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, TypeVar

from gpuisa.errors import FormatError

Item = TypeVar("Item")
MAX_OVERLAP = 64


def part(data: memoryview, offset: int, size: int, what: str) -> memoryview:
    if offset + size > len(data):
        raise FormatError(f"truncated or damaged: {what} ends at byte {offset + size}, but there are only {len(data)}")
    return data[offset : offset + size]


def unpack(layout: str, data: memoryview, offset: int, what: str) -> tuple[Any, ...]:
    return struct.unpack(layout, part(data, offset, struct.calcsize(layout), what))


def in_a_row(data: memoryview, read: Callable[[memoryview, int], tuple[Item, int]]) -> Iterator[tuple[int, int, Item]]:
    """The start, size and contents of containers that follow each other as a linker leaves them, with zeros between.

    `read` is given the data from where one starts, and that place.
    """
    offset = 0
    while found := re.compile(rb"[^\0]").search(data, offset):
        item, size = read(data[found.start() :], found.start())
        yield found.start(), size, item
        offset = found.start() + size


def check_overlap(sizes: Iterable[int], room: int, what: str) -> None:
    """Parts that share their bytes again and again would make work out of all proportion to the file."""
    if sum(sizes) > MAX_OVERLAP * room:
        raise FormatError(f"damaged file: {what} cover the same bytes more than {MAX_OVERLAP} times")


def strings_at(table: bytes, offsets: Sequence[int]) -> list[str]:
    strings, room = [], MAX_OVERLAP * (len(table) + len(offsets))
    for offset in offsets:
        end = table.find(0, offset)
        strings.append(table[offset : end if end >= 0 else None].decode(errors="replace"))
        if (room := room - len(strings[-1])) < 0:
            raise FormatError(f"damaged file: its names cover the same bytes more than {MAX_OVERLAP} times")
    return strings


def aligned(offset: int, alignment: int) -> int:
    return offset + -offset % alignment
