"""Finding instructions in files, folders and Python wheels."""

import os
import re
import zipfile
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from gpuisa import catalog
from gpuisa.binary import Binary, demangle, map_file
from gpuisa.containers.compression import MAX_UNPACKED
from gpuisa.containers.find import is_container
from gpuisa.errors import Error, FormatError

_ARCHIVES = (".whl", ".zip")
_BATCH = 1 << 14
_BYTES_A_SHARE = 4 << 20
_HEAD = 256


class Query(NamedTuple):
    pattern: re.Pattern[str]
    target: str | None = None
    kernels: tuple[str, ...] = ()


class Task(NamedTuple):
    """Every `shares`th object of a file, from number `share` on."""

    path: str
    member: str = ""
    share: int = 0
    shares: int = 1
    is_named: bool = False
    """The user named the file, and so wants to hear if it has no code."""

    @property
    def name(self) -> str:
        return f"{self.path}/{self.member}" if self.member else self.path


def compiled(pattern: str, ignore_case: bool = False) -> re.Pattern[str]:
    try:
        return re.compile(pattern, re.IGNORECASE * ignore_case)
    except (re.error, RecursionError, OverflowError) as error:
        raise Error(f"'{pattern}' is not a regular expression: {error}") from None


def _files(path: str) -> Iterator[str]:
    """Links in a folder are passed over, or a library would be searched once for each of its names."""
    for folder, subfolders, names in os.walk(path):
        subfolders.sort()
        paths = (os.path.join(folder, name) for name in sorted(names))
        yield from (each for each in paths if os.path.isfile(each) and not os.path.islink(each))


def tasks(paths: Iterable[str], jobs: int) -> Iterator[Task]:
    for named in paths:
        for path in _files(named) if os.path.isdir(named) else [named]:
            if path.endswith(_ARCHIVES) and zipfile.is_zipfile(path):
                with zipfile.ZipFile(path) as archive:
                    yield from (Task(path, each.filename) for each in archive.infolist() if each.file_size > _HEAD)
                continue
            shares = (
                min(os.path.getsize(path) // _BYTES_A_SHARE + 1, 4 * jobs) if os.path.isfile(path) and jobs > 1 else 1
            )
            yield from (Task(path, "", share, shares, path == named) for share in range(shares))


def _binary(task: Task) -> Binary | None:
    if not task.member:
        data = map_file(task.path)
        return Binary(data, check=task.is_named) if task.is_named or is_container(memoryview(data)) else None
    try:
        with zipfile.ZipFile(task.path) as archive, archive.open(task.member) as file:
            if not is_container(memoryview(head := file.read(_HEAD))):
                return None
            if archive.getinfo(task.member).file_size > MAX_UNPACKED:
                raise FormatError(f"it would unpack to more than {MAX_UNPACKED} bytes")
            return Binary(head + file.read(), check=False)
    except (zipfile.BadZipFile, NotImplementedError, RuntimeError, EOFError) as error:
        raise FormatError(str(error)) from None


def _texts(target: catalog.Target, code: memoryview, address: int) -> Iterator[tuple[int, str]]:
    offset = 0
    while offset < len(code):
        for _, size, text in target._decoder.decode(code, offset, address, _BATCH):
            yield address + offset, text
            offset += size


def search(task: Task, query: Query) -> tuple[list[dict[str, Any]], list[str]]:
    """A record for each function that has a match; and what could not be read."""
    records, problems, verdicts = [], list[str](), dict[str, bool]()
    try:
        binary = _binary(task)
        objects = (
            binary._selected(query.target, query.kernels, problems.append, slice(task.share, None, task.shares))
            if binary
            else ()
        )
        for number, owner, regions in objects:
            for region in (each for each in regions if each.kind != "gap" and catalog.is_supported(owner.target)):
                texts = _texts(catalog.target(owner.target, owner.features(region)), region.code, region.address)
                matches = [
                    {"address": address, "text": text}
                    for address, text in texts
                    if (
                        verdicts[text]
                        if text in verdicts
                        else verdicts.setdefault(text, bool(query.pattern.search(text)))
                    )
                ]
                record = {"file": task.name, "object": number, "target": owner.target, "kernel": region.name}
                records += (
                    [record | {"demangled": demangle(region.name), "count": len(matches), "matches": matches}]
                    if matches
                    else []
                )
            verdicts = verdicts if len(verdicts) < 1 << 20 else {}
    except (Error, OSError) as error:
        problems.append(error.strerror or "" if isinstance(error, OSError) else str(error))
    return records, [f"{task.name}: {each}" for each in problems]
