"""Static archives."""

from collections.abc import Iterator, Sequence

from gpuisa.containers.reading import aligned, part
from gpuisa.errors import FormatError

MAGIC = b"!<arch>\n"
_HEADER_SIZE = 60
_BSD_NAME = b"#1/"
_INDEX_WIDTHS = {b"/": 4, b"/SYM64/": 8}


def _members(data: memoryview) -> Iterator[tuple[int, int, memoryview]]:
    """The offset of each header, the size of the name that follows it, and the contents."""
    offset = len(MAGIC)
    while offset < len(data):
        header = bytes(part(data, offset, _HEADER_SIZE, "an archive member's header"))
        # In BSD archives a long name comes first in the member itself.
        name_size = header[len(_BSD_NAME) : 16].strip() if header.startswith(_BSD_NAME) else b"0"
        size = header[48:58].strip()
        if not (size.isdigit() and name_size.isdigit() and header.endswith(b"`\n")):
            raise FormatError(f"damaged archive: no member header at byte {offset}")
        yield (
            offset,
            int(name_size),
            part(data, offset + _HEADER_SIZE, int(size), "an archive member")[int(name_size) :],
        )
        offset = aligned(offset + _HEADER_SIZE + int(size), 2)


def members(data: memoryview) -> Iterator[memoryview]:
    return (contents for _, _, contents in _members(data))


def rewritten(data: memoryview, contents: Sequence[bytes | None]) -> bytes:
    """With other contents for some members. The index of symbols follows those that move."""
    archive, moves = bytearray(MAGIC), {}
    for (offset, name_size, old), new in zip(_members(data), contents, strict=True):
        moves[offset], member = len(archive), old if new is None else new
        head = bytearray(data[offset : offset + _HEADER_SIZE + name_size])
        head[48:58] = b"%-10d" % (name_size + len(member))
        archive += head + member + b"\n" * ((name_size + len(member)) % 2)
    name, start = bytes(archive[len(MAGIC) :][:16]).strip(), len(MAGIC) + _HEADER_SIZE
    if width := _INDEX_WIDTHS.get(name):
        count = int.from_bytes(archive[start : start + width])
        part(data, start + width, width * count, "the archive's index")
        for place in range(start + width, start + width * (count + 1), width):
            old_offset = int.from_bytes(archive[place : place + width])
            archive[place : place + width] = moves.get(old_offset, old_offset).to_bytes(width)
    elif b"__.SYMDEF" in archive[: start + 16] and any(old != new for old, new in moves.items()):
        raise FormatError(f"a member of this BSD archive would need {len(archive) - len(data)} more bytes")
    return bytes(archive)
