"""Static archives."""

from collections.abc import Iterator

from gpuisa.containers.reading import aligned, part
from gpuisa.errors import FormatError

MAGIC = b"!<arch>\n"
_HEADER_SIZE = 60
_BSD_NAME = b"#1/"


def members(data: memoryview) -> Iterator[memoryview]:
    offset = len(MAGIC)
    while offset < len(data):
        header = bytes(part(data, offset, _HEADER_SIZE, "an archive member's header"))
        # In BSD archives a long name comes first in the member itself.
        name_size = header[len(_BSD_NAME) : 16].strip() if header.startswith(_BSD_NAME) else b"0"
        size = header[48:58].strip()
        if not (size.isdigit() and name_size.isdigit() and header.endswith(b"`\n")):
            raise FormatError(f"damaged archive: no member header at byte {offset}")
        yield part(data, offset + _HEADER_SIZE, int(size), "an archive member")[int(name_size) :]
        offset = aligned(offset + _HEADER_SIZE + int(size), 2)
