"""Making room in a host program, library or object, by moving a section of GPU code to the end of the file."""

import struct
from collections.abc import Mapping
from typing import NamedTuple

from gpuisa.containers import elf
from gpuisa.containers.elf_headers import Headers, Segment, SymbolEntry
from gpuisa.containers.reading import aligned

_WRAPPERS = (".hipFatBinSegment", ".nvFatBinSegment")
"""They hold the only pointers to the containers, which the program gives to the runtime when it starts."""
_PAGE = 0x1000


class Splice(NamedTuple):
    """Bytes to write over a file's, or beyond its end."""

    offset: int
    data: bytes | memoryview


class NoRoom(Exception):
    """Says why the section cannot be moved."""


def moved_section(file: elf.Elf, index: int, contents: bytes, starts: Mapping[int, int]) -> list[Splice]:
    """`starts` has the old and the new offset of each container in the section."""
    headers = Headers.of(file)
    old = headers.sections[index]
    page = max([_PAGE, old.alignment, *(each.alignment for each in headers.segments if each.type == elf.PT_LOAD)])
    new = old._replace(offset=aligned(len(file.data), page if old.address else old.alignment or 1), size=len(contents))
    splices = [Splice(old.offset, bytes(old.size)), Splice(new.offset, contents)]
    if old.address:
        loads = [each for each in headers.segments if each.type == elf.PT_LOAD]
        new = new._replace(address=aligned(max((each.address + each.memory_size for each in loads), default=0), page))
        _add_segment(
            headers.segments,
            Segment(elf.PT_LOAD, elf.PF_R, new.offset, new.address, new.address, new.size, new.size, page),
        )
    elif old.flags & elf.SHF_ALLOC and any(start != moved for start, moved in starts.items()):
        raise NoRoom("the containers after it cannot be moved in an object that is not yet linked")
    moves = {old.address + start: new.address + moved for start, moved in starts.items()}
    splices += _repointed(file, moves, range(old.address, old.address + old.size)) if old.address else []
    splices += _symbols(file, headers, index, moves, new.address - old.address, new.size - old.size)
    headers.sections[index] = new
    return splices + [Splice(*piece) for piece in headers.pieces()[1:]]


def _add_segment(segments: list[Segment], segment: Segment) -> None:
    """The table cannot grow, so the entry of a note gives way: the notes stay, and loading does not need them."""
    notes = [index for index, each in enumerate(segments) if each.type == elf.PT_NOTE]
    if not notes:
        raise NoRoom("the file has no program header to spare for another segment")
    del segments[notes[-1]]
    segments.insert(max(index for index, each in enumerate(segments) if each.type == elf.PT_LOAD) + 1, segment)


def _repointed(file: elf.Elf, moves: Mapping[int, int], old: range) -> list[Splice]:
    if not file.is_wide:
        raise NoRoom("a host file of 32 bits cannot be given another segment")
    splices, found = [], set()
    wrappers = [each for each in file.sections if each.name in _WRAPPERS]
    for section in wrappers:
        for position, (pointer,) in enumerate(
            struct.iter_unpack("<Q", file.contents(section)[: section.size // 8 * 8])
        ):
            if pointer in moves:
                splices.append(Splice(section.offset + 8 * position, struct.pack("<Q", moves[pointer])))
                found.add(pointer)
    symbols = {
        each.link: file.symbols(each.link) for each in file.sections if each.type == elf.SHT_RELA and each.address
    }
    for section in (each for each in file.sections if each.type == elf.SHT_RELA and each.address):
        for position, (_, _, number, addend) in enumerate(file.relocations(section)):
            pointer = addend + sum(each.value for each in symbols[section.link][number : number + 1])
            if pointer in old and pointer not in moves:
                raise NoRoom(f"something points into the middle of a container, at {pointer:#x}")
            if pointer in moves and not number:
                splices.append(Splice(section.offset + 24 * position + 16, struct.pack("<Q", moves[pointer])))
            found.add(pointer)
    if lost := moves.keys() - found:
        raise NoRoom(f"the pointer to the container at {min(lost):#x} was not found, so it cannot be moved")
    return splices


def _symbols(
    file: elf.Elf, headers: Headers, index: int, moves: Mapping[int, int], shift: int, growth: int
) -> list[Splice]:
    layout, splices, size = headers.layouts.symbol, [], headers.sections[index].size
    for table in (each for each in file.sections if each.type in (elf.SHT_SYMTAB, elf.SHT_DYNSYM)):
        for position, entry in enumerate(SymbolEntry(*row) for row in layout.read(file.contents(table))):
            if entry.section == index:
                is_whole = entry.size > size - 8
                entry = entry._replace(
                    value=moves.get(entry.value, entry.value + shift), size=entry.size + growth * is_whole
                )
                splices.append(Splice(table.offset + position * layout.shape.size, layout.write([entry])))
    return splices
