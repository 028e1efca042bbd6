"""Bounds-checked access to untrusted bytes."""

import struct
from typing import Any

from gpuisa.errors import FormatError


def part(data: memoryview, offset: int, size: int, what: str) -> memoryview:
    if offset + size > len(data):
        raise FormatError(f"truncated or damaged: {what} ends at byte {offset + size}, but there are only {len(data)}")
    return data[offset : offset + size]


def unpack(layout: str, data: memoryview, offset: int, what: str) -> tuple[Any, ...]:
    return struct.unpack(layout, part(data, offset, struct.calcsize(layout), what))


def string_at(table: bytes, offset: int) -> str:
    end = table.find(0, offset)
    return table[offset : end if end >= 0 else None].decode(errors="replace")


def aligned(offset: int, alignment: int) -> int:
    return offset + -offset % alignment
