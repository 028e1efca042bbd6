"""Finding the compiled image of a table. One that is damaged, or older than anything it was made from, does not count.

A file holds the records for the core, then the paths of its sources, then a trailer. The sources are the table's
files and the Python modules that make forms and printers of them. They are compared by content, as installing a
package does not keep the times of its files.
"""

import os
from collections.abc import Sequence

from gpuisa.engine import _core
from gpuisa.errors import TargetError
from gpuisa.isa import store

EXTENSION = ".image"
PACKAGE = os.path.dirname(os.path.dirname(os.path.abspath(__file__)))
SHIPPED_FOLDER = os.path.join(PACKAGE, "isa", "compiled")
_NUMBER_SIZE = 8
_TRAILER_SIZE = 3 * _NUMBER_SIZE
"""The size of the paths, the checksum of the sources, and that of the file up to there."""
_SEPARATOR = "\0"
_CHUNK_SIZE = 1 << 16


def shipped_path(name: str) -> str:
    return os.path.join(SHIPPED_FOLDER, name + EXTENSION)


def cached_path(name: str) -> str:
    """For a table that was learned. Each install and folder of tables has its own, so that none evicts another's."""
    cache_home = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser(os.path.join("~", ".cache"))
    owner = _checksum_of_text(PACKAGE + _SEPARATOR + os.path.abspath(store.user_folder()))
    return os.path.join(cache_home, "gpuisa", f"{name}.{owner:016x}{EXTENSION}")


def _checksum_of_text(text: str, start: int = 0) -> int:
    return _core.checksum(os.fsencode(text), start)


def _portable(path: str) -> str:
    """The package may be built in one place and installed in another."""
    return os.path.abspath(path).removeprefix(PACKAGE + os.sep)


def _found_instead(vendor: str, path: str) -> str:
    """The table that is now found under the name of this one. A learned table may have come to hide it."""
    try:
        return _portable(store.find(os.path.basename(path).removesuffix(store.EXTENSION), vendor))
    except TargetError:
        return ""


def _checksum_of_sources(vendor: str, paths: Sequence[str]) -> int:
    checksum, chunk = 0, memoryview(bytearray(_CHUNK_SIZE))
    for path in paths:
        with open(os.path.join(PACKAGE, path), "rb", buffering=0) as file:
            while size := file.readinto(chunk):
                checksum = _core.checksum(chunk[:size], checksum)
        if path.endswith(store.EXTENSION):
            checksum = _checksum_of_text(_found_instead(vendor, path), checksum)
    return checksum


def _packed(number: int) -> bytes:
    return number.to_bytes(_NUMBER_SIZE, "little")


def file_contents(name: str, vendor: str, records: bytes, sources: Sequence[str]) -> bytes:
    paths = sorted(set(map(_portable, sources)))
    listed = os.fsencode(_SEPARATOR.join(paths))
    contents = records + listed + _packed(len(listed)) + _packed(_checksum_of_sources(vendor, paths))
    return contents + _packed(_core.checksum(contents, _checksum_of_text(name)))


def _size_of_records(contents: bytes, name: str, vendor: str) -> int:
    """0 if the file is damaged or stale."""
    trailer = contents[-_TRAILER_SIZE:]
    listed_size, of_sources, of_file = (
        int.from_bytes(trailer[start : start + _NUMBER_SIZE], "little")
        for start in range(0, _TRAILER_SIZE, _NUMBER_SIZE)
    )
    if of_file != _core.checksum(memoryview(contents)[:-_NUMBER_SIZE], _checksum_of_text(name)):
        return 0
    size = len(contents) - _TRAILER_SIZE - listed_size
    paths = os.fsdecode(contents[size:-_TRAILER_SIZE]).split(_SEPARATOR)
    return size if of_sources == _checksum_of_sources(vendor, paths) else 0


def _read(path: str, name: str, vendor: str) -> tuple[bytes, int]:
    """The file, and the size of the records that it begins with; 0 if it may not be used."""
    try:
        with open(path, "rb", buffering=0) as file:
            contents = file.readall()
        return contents, _size_of_records(contents, name, vendor)
    except OSError:
        return b"", 0


def read_records(path: str, name: str, vendor: str) -> bytes:
    """What was given to `file_contents`. Empty if it may not be used."""
    contents, size = _read(path, name, vendor)
    return contents[:size]


def read_image(path: str, name: str, vendor: str) -> bytes | None:
    """The whole file, if it may be used. The core ignores what follows the records, so they need no copy."""
    contents, size = _read(path, name, vendor)
    return contents if size and int.from_bytes(contents[:4], "little") == _core.IMAGE_VERSION else None


def find_image(name: str, vendor: str) -> bytes | None:
    return read_image(shipped_path(name), name, vendor) or read_image(cached_path(name), name, vendor)
