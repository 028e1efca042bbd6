"""Bounds-checked access to untrusted bytes."""

import struct
from collections.abc import Callable, Iterable, Iterator, Sequence

from gpuisa.errors import FormatError
from gpuisa.light_typing import Any, TypeVar

Item = TypeVar("Item")
MAX_OVERLAP = 64
_PAGE = 4096


def _truncated(data: memoryview, end: int, what: str) -> FormatError:
    return FormatError(f"truncated or damaged: {what} ends at byte {end}, but there are only {len(data)}")


def part(data: memoryview, offset: int, size: int, what: str) -> memoryview:
    if offset + size > len(data):
        raise _truncated(data, offset + size, what)
    return data[offset : offset + size]


def unpack(layout: str, data: memoryview, offset: int, what: str) -> tuple[Any, ...]:
    try:
        return struct.unpack_from(layout, data, offset)
    except (struct.error, OverflowError):
        raise _truncated(data, offset + struct.calcsize(layout), what) from None


def after_zeros(data: memoryview, offset: int) -> int:
    """Where the next other byte is, or else the end."""
    while chunk := bytes(data[offset : offset + _PAGE]):
        if rest := chunk.lstrip(b"\0"):
            return offset + len(chunk) - len(rest)
        offset += _PAGE
    return len(data)


def in_a_row(data: memoryview, read: Callable[[memoryview, int], tuple[Item, int]]) -> Iterator[tuple[int, int, Item]]:
    """The start, size and contents of containers that follow each other as a linker leaves them, with zeros between.

    `read` is given the data from where one starts, and that place.
    """
    offset = 0
    while (start := after_zeros(data, offset)) < len(data):
        item, size = read(data[start:], start)
        yield start, size, item
        offset = start + size


def check_overlap(sizes: Iterable[int], room: int, what: str) -> None:
    """Parts that share their bytes again and again would make work out of all proportion to the file."""
    if sum(sizes) > MAX_OVERLAP * room:
        raise FormatError(f"damaged file: {what} cover the same bytes more than {MAX_OVERLAP} times")


def strings_at(table: bytes, offsets: Sequence[int]) -> list[str]:
    strings, room = [], MAX_OVERLAP * (len(table) + len(offsets))
    ended = table + b"\0"
    for offset in offsets:
        end = ended.find(0, offset)
        string = ended[offset:end].decode("utf-8", "replace")
        strings.append(string)
        room -= len(string)
        if room < 0:
            raise FormatError(f"damaged file: its names cover the same bytes more than {MAX_OVERLAP} times")
    return strings


def aligned(offset: int, alignment: int) -> int:
    return offset + -offset % alignment
