"""Unpacking that never produces more than the container promised."""

import sys
from typing import Any

from gpuisa.errors import FormatError

MAX_UNPACKED = 1 << 32


def _decompressor(method: str) -> tuple[Any, type[Exception]]:
    if method == "zlib":
        import zlib

        return zlib.decompressobj(), zlib.error
    if sys.version_info >= (3, 14):
        from compression import zstd
    else:
        from backports import zstd
    return zstd.ZstdDecompressor(), zstd.ZstdError


def unpack_stream(method: str, data: memoryview, size: int) -> tuple[bytes, int]:
    """The `size` bytes of a zlib or zstd stream, and how many bytes of `data` it took."""
    if size > MAX_UNPACKED:
        raise FormatError(f"a compressed part claims {size} bytes; the limit is {MAX_UNPACKED}")
    decompressor, failure = _decompressor(method)
    try:
        result = decompressor.decompress(data, size + 1)
    except failure as error:
        raise FormatError(f"damaged {method} data: {error}") from None
    if len(result) != size or not decompressor.eof:
        raise FormatError(f"truncated or damaged {method} data: it does not unpack to the {size} bytes stated")
    return result, len(data) - len(decompressor.unused_data)
