"""Finding the GPU objects in any file, however they are wrapped."""

import re
from collections.abc import Generator, Iterable, Iterator, Sequence
from functools import partial
from typing import NamedTuple, cast

from gpuisa.containers import amdgpu, archive, bundle, cubin, elf, fatbin, textcubin
from gpuisa.containers.code import GpuObject, Region
from gpuisa.errors import FormatError

MAX_NESTING, MAX_FAILURES = 8, 20
_OFFLOAD_SECTIONS = (".hip_fatbin", ".nv_fatbin", "__nv_relfatbin", ".llvm.offloading", bundle.BUNDLE_MAGIC.decode())
_DATA_SECTIONS = (".rodata", ".data")
_EMBEDDED_TEXT = rb"architecture \{sm_1\d\}\s+abiversion[^\0]*"
_EMBEDDED_ELF = rb"(?s)\x7fELF[\x01\x02]\x01\x01\x33.{10}\xbe\0"
_MAGICS = (elf.MAGIC, archive.MAGIC, fatbin.MAGIC, *bundle.MAGICS)


def is_container(data: memoryview) -> bool:
    return bytes(data[:32]).startswith(_MAGICS) or bool(textcubin.target_of(data))


def check_format(data: memoryview) -> None:
    if not is_container(data):
        what = "not an ELF file, an offload bundle, a fatbin, a text cubin or an archive"
        raise FormatError(what if data else "the file is empty")


class Embedded(NamedTuple):
    """A part of a host file that holds GPU code."""

    section: int
    offset: int
    data: memoryview
    is_whole_section: bool


def host_members(file: elf.Elf) -> Iterator[Embedded]:
    for index, section in enumerate(file.sections):
        if section.name.startswith(_OFFLOAD_SECTIONS):
            yield Embedded(index, section.offset, file.contents(section), True)
    if any(section.name == ".nv_fatbin" for section in file.sections):
        return
    # Before CUDA 4 a cubin was a plain constant among the program's others: a string, or later an ELF image.
    for index, section in enumerate(file.sections):
        data = file.contents(section) if section.name.startswith(_DATA_SECTIONS) else memoryview(b"")
        spans = [found.span() for found in re.finditer(_EMBEDDED_TEXT, data)]
        for start in (found.start() for found in re.finditer(_EMBEDDED_ELF, data)):
            from gpuisa.containers.elf_headers import Headers

            spans.append((start, start + Headers.of(elf.Elf(data[start:])).extent()))
        yield from (Embedded(index, section.offset + start, data[start:end], False) for start, end in spans)


class Damaged:
    """Stands for an object that cannot be read, so that the others keep their numbers."""

    target, suffix = "", ""

    def __init__(self, error: FormatError) -> None:
        self.error = error

    @property
    def contents(self) -> memoryview:
        raise self.error

    @property
    def regions(self) -> Sequence[Region]:
        raise self.error

    def features(self, region: Region) -> str:
        raise self.error

    resources = metadata = features


def gpu_objects(data: memoryview, depth: int = 0, is_unpacked: bool = False) -> Iterator[GpuObject]:
    """Members that are none of our formats, such as bitcode and host code, are passed over."""
    if depth > MAX_NESTING:
        raise FormatError(f"containers are nested more than {MAX_NESTING} deep")
    start = bytes(data[:32])
    if start.startswith(elf.MAGIC):
        file = elf.Elf(data)
        if file.machine == amdgpu.EM_AMDGPU and file.is_wide:
            yield amdgpu.CodeObject(file)
        elif file.machine == cubin.EM_CUDA:
            yield cubin.Cubin(lambda: data)
        else:
            yield from _within((each.data for each in host_members(file)), len(data), depth, is_unpacked)
    elif start.startswith(archive.MAGIC):
        yield from _within(archive.members(data), len(data), depth, is_unpacked)
    elif start.startswith((fatbin.MAGIC, *bundle.MAGICS)):
        yield from _row(data, depth, is_unpacked)
    elif data and textcubin.target_of(data):
        yield textcubin.TextCubin(data)


def _within(members: Iterable[memoryview], room: int, depth: int, is_unpacked: bool) -> Iterator[GpuObject]:
    for member in members:
        # Otherwise a few levels of them could stand for any number of objects.
        if (room := room - len(member)) < 0:
            raise FormatError("damaged file: its members overlap")
        try:
            yield from gpu_objects(member, depth + 1, is_unpacked)
        except FormatError as error:
            yield cast(GpuObject, Damaged(error))


def _row(data: memoryview, depth: int, is_unpacked: bool) -> Iterator[GpuObject]:
    """Fatbins or bundles, as a linker leaves them. After a damaged one, the next is found by its magic."""
    is_fatbin, offset, failures = data[:4] == fatbin.MAGIC, 0, 0
    magics = re.compile(b"|".join(map(re.escape, [fatbin.MAGIC] if is_fatbin else bundle.MAGICS)))
    while found := re.compile(rb"[^\0]").search(data, offset):
        start = found.start()
        try:
            size = yield from (_fatbin if is_fatbin else partial(_bundle, depth, is_unpacked))(data[start:], start)
            offset = start + size
        except FormatError as error:
            if (failures := failures + 1) > MAX_FAILURES:
                raise FormatError(f"more than {MAX_FAILURES} containers are damaged, and the rest is left") from None
            yield cast(GpuObject, Damaged(error))
            offset = following.start() if (following := magics.search(data, start + 1)) else len(data)


def _fatbin(data: memoryview, place: int) -> Generator[GpuObject, None, int]:
    entries, size = fatbin.read_one(data, place)
    for entry in entries:
        if entry.kind == fatbin.CUBIN:
            yield cubin.Cubin(entry.contents, entry.target)
        elif entry.kind == fatbin.PTX:
            yield cubin.Ptx(entry)
    return size


def _bundle(depth: int, is_unpacked: bool, data: memoryview, place: int) -> Generator[GpuObject, None, int]:
    is_packed = data[:4] == bundle.COMPRESSED_MAGIC
    if is_packed and is_unpacked:
        raise FormatError("a compressed bundle holds another")
    entries, size = bundle.read_one(data, place)
    members = [contents for _, contents in entries]
    room = len(cast(bytes, members[0].obj)) if is_packed and members else size
    yield from _within(members, room, depth, is_unpacked or is_packed)
    return size
