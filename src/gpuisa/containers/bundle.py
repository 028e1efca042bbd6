"""Clang's offload containers: bundles, plain and compressed, and the newer offload binaries."""

import re
from collections.abc import Iterator

from gpuisa.containers.compression import unpack_stream
from gpuisa.containers.reading import part, unpack
from gpuisa.errors import FormatError

BUNDLE_MAGIC = b"__CLANG_OFFLOAD_BUNDLE__"
COMPRESSED_MAGIC = b"CCOB"
BINARY_MAGIC = b"\x10\xff\x10\xad"
MAGICS = (BUNDLE_MAGIC, COMPRESSED_MAGIC, BINARY_MAGIC)

_METHODS = ("zlib", "zstd")
# After the magic, version and method: the total size (not in version 1), the unpacked size and a hash.
_COMPRESSED_HEADERS = {1: ("<I8x", 20), 2: ("<II8x", 24), 3: ("<QQ8x", 32)}

Entry = tuple[str, memoryview]
"""An entry's name, such as `hipv4-amdgcn-amd-amdhsa--gfx900`, and its contents."""


def entries(data: memoryview) -> Iterator[Entry]:
    """The entries of one container or of several in a row, as a linker leaves them, with zeros between."""
    offset = 0
    while found := re.compile(rb"[^\0]").search(data, offset):
        rest = data[found.start() :]
        start = bytes(rest[: len(BUNDLE_MAGIC)])
        if not start.startswith(MAGICS):
            raise FormatError(f"damaged offload bundle: unexpected data at byte {found.start()}")
        read = (
            _compressed if start.startswith(COMPRESSED_MAGIC) else _binary if start.startswith(BINARY_MAGIC) else _plain
        )
        members, size = read(rest)
        yield from members
        offset = found.start() + size


def _plain(data: memoryview) -> tuple[list[Entry], int]:
    (count,) = unpack("<Q", data, len(BUNDLE_MAGIC), "the offload bundle's header")
    members, offset, end = [], len(BUNDLE_MAGIC) + 8, 0
    part(data, offset, 24 * count, "the offload bundle's index")
    for _ in range(count):
        start, size, name_size = unpack("<QQQ", data, offset, "the offload bundle's index")
        name = bytes(part(data, offset + 24, name_size, "the offload bundle's index")).decode(errors="replace")
        members.append((name, part(data, start, size, f"bundle entry {name}")))
        offset, end = offset + 24 + name_size, max(end, start + size)
    return members, max(offset, end)


def _compressed(data: memoryview) -> tuple[list[Entry], int]:
    version, method = unpack("<HH", data, 4, "the compressed bundle's header")
    if version not in _COMPRESSED_HEADERS or method >= len(_METHODS):
        raise FormatError(f"compressed offload bundle of unknown version {version} or method {method}")
    layout, start = _COMPRESSED_HEADERS[version]
    *total, size = unpack(layout, data, 8, "the compressed bundle's header")
    packed = part(data, 0, total[0], "the compressed bundle") if total else data
    bundle, used = unpack_stream(_METHODS[method], packed[start:], size)
    if not bundle.startswith(BUNDLE_MAGIC):
        raise FormatError("the compressed data is not an offload bundle")
    return _plain(memoryview(bundle))[0], start + used


def _binary(data: memoryview) -> tuple[list[Entry], int]:
    version, total, entry = unpack("<IQQ", data, 4, "the offload binary's header")
    if version != 1 or total < 32:
        raise FormatError(f"offload binary of unknown version {version}, or damaged")
    data = part(data, 0, total, "the offload binary")
    start, size = unpack("<24xQQ", data, entry, "the offload binary's entry")
    return [("", part(data, start, size, "the offload binary's image"))], total
