"""NVIDIA fatbins: a run of cubins and PTX, each plain or compressed."""

import struct
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from gpuisa.containers.compression import compress, unpack_block, unpack_stream
from gpuisa.containers.reading import aligned, part, unpack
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
    whole: memoryview
    header_size: int

    @property
    def method(self) -> str | None:
        return "lz4" if self.flags & _LZ4 else _STREAMS.get(self.flags & sum(_STREAMS))

    def contents(self) -> memoryview:
        if self.method == "lz4":
            return memoryview(unpack_block(self.stored, self.size))
        return memoryview(unpack_stream(self.method, self.stored, self.size)[0]) if self.method else self.stored


def read_one(data: memoryview, place: int = 0) -> tuple[Iterator[Entry], int]:
    """The entries of the fatbin that `data` begins with, and its size."""
    magic, header_size, size = unpack("<4s2xHQ", data, 0, "the fatbin's header")
    if magic != MAGIC or header_size < 16:
        raise FormatError(f"damaged fatbin: unexpected data at byte {place}")
    return _entries(part(data, header_size, size, "the fatbin")), header_size + size


def rewritten(data: memoryview, contents: Sequence[bytes | None], effort: int) -> bytes:
    """One fatbin, with other contents for some entries. Each is compressed as it was, and takes no less room."""
    pieces = []
    for entry, new in zip(read_one(data)[0], contents, strict=True):
        header, stored = bytearray(entry.whole[: entry.header_size]), bytes(entry.whole[entry.header_size :])
        if new is not None:
            packed = compress(entry.method, new, effort) if entry.method else new
            stored = packed.ljust(max(len(stored), aligned(len(packed), 8)), b"\0")
            struct.pack_into("<Q", header, 8, len(stored))
            if entry.method:
                struct.pack_into("<I", header, 16, len(packed))
                struct.pack_into("<Q", header, 56, len(new))
        pieces += [bytes(header), stored]
    start = bytearray(data[: unpack("<6xH", data, 0, "the fatbin's header")[0]])
    struct.pack_into("<Q", start, 8, sum(map(len, pieces)))
    return b"".join([start, *pieces])


def _entries(data: memoryview) -> Iterator[Entry]:
    offset = 0
    while offset < len(data):
        kind, header_size, room, packed, number, flags, size = unpack(_ENTRY, data, offset, "a fatbin entry's header")
        if header_size < _SMALLEST_HEADER:
            raise FormatError(f"damaged fatbin: an entry's header cannot be {header_size} bytes")
        stored = part(data, offset + header_size, room, "a fatbin entry")
        target = f"sm_{number}" + "".join(letter for flag, letter in _SUFFIXES.items() if flags & flag)
        is_packed = flags & (_LZ4 | sum(_STREAMS))
        stored, whole = stored[: packed or None] if is_packed else stored, data[offset : offset + header_size + room]
        yield Entry(kind, target, flags, stored, size if is_packed else room, whole, header_size)
        offset += header_size + room
