"""Bounds-checked access to untrusted bytes."""

import re
import struct
from collections.abc import Callable, Iterator
from typing import Any, TypeVar

from gpuisa.errors import FormatError

Item = TypeVar("Item")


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


def string_at(table: bytes, offset: int) -> str:
    end = table.find(0, offset)
    return table[offset : end if end >= 0 else None].decode(errors="replace")


def aligned(offset: int, alignment: int) -> int:
    return offset + -offset % alignment
