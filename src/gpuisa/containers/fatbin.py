"""NVIDIA fatbins: a run of cubins and PTX, each plain or compressed."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from gpuisa.containers.compression import unpack_block, unpack_stream
from gpuisa.containers.reading import part, unpack
from gpuisa.errors import FormatError

MAGIC = b"\x50\xed\x55\xba"
PTX, CUBIN = 1, 2
_LZ4 = 0x2000
_STREAMS = {0x1000: "zlib", 0x8000: "zstd"}
_SUFFIXES = {0x100000: "a", 0x200000: "f"}
_ENTRY = "<H2xIQI8xI8xQ8xQ"
_SMALLEST_HEADER = 64


class Entry(NamedTuple):
    """Its header names its target, so an entry that is not wanted is never unpacked."""

    kind: int
    target: str
    flags: int
    stored: memoryview
    size: int

    def contents(self) -> memoryview:
        if self.flags & _LZ4:
            return memoryview(unpack_block(self.stored, self.size))
        method = _STREAMS.get(self.flags & sum(_STREAMS))
        return memoryview(unpack_stream(method, self.stored, self.size)[0]) if method else self.stored


def entries(data: memoryview) -> Iterator[Entry]:
    """The entries of one fatbin or of several in a row, with zeros between."""
    offset = 0
    while found := re.compile(rb"[^\0]").search(data, offset):
        magic, header_size, size = unpack("<4s2xHQ", data, found.start(), "the fatbin's header")
        if magic != MAGIC or header_size < 16:
            raise FormatError(f"damaged fatbin: unexpected data at byte {found.start()}")
        yield from _entries(part(data, found.start() + header_size, size, "the fatbin"))
        offset = found.start() + header_size + size


def _entries(data: memoryview) -> Iterator[Entry]:
    offset = 0
    while offset < len(data):
        kind, header_size, room, packed, number, flags, size = unpack(_ENTRY, data, offset, "a fatbin entry's header")
        if header_size < _SMALLEST_HEADER:
            raise FormatError(f"damaged fatbin: an entry's header cannot be {header_size} bytes")
        stored = part(data, offset + header_size, room, "a fatbin entry")
        target = f"sm_{number}" + "".join(letter for flag, letter in _SUFFIXES.items() if flags & flag)
        is_packed = flags & (_LZ4 | sum(_STREAMS))
        yield Entry(kind, target, flags, stored[: packed or None] if is_packed else stored, size if is_packed else room)
        offset += header_size + room
