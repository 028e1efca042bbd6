"""Reading 64-bit little-endian ELF: sections, symbols and notes."""

import struct
from collections.abc import Iterator
from typing import NamedTuple

from gpuisa.containers.reading import aligned, part, string_at, unpack
from gpuisa.errors import FormatError

MAGIC = b"\x7fELF"
ET_REL = 1
SHT_SYMTAB, SHT_NOTE, SHT_NOBITS, SHT_DYNSYM = 2, 7, 8, 11
SHF_EXECINSTR = 4
STT_NOTYPE, STT_FUNC = 0, 2
STB_LOCAL = 0
SHN_XINDEX = 0xFFFF

_HEADER = "<4xBBxBB7xHH20xQI6xHHH"
_SECTION = "<IIQQQQII16x"
_SYMBOL = "<IBBHQQ"


class Section(NamedTuple):
    name: str
    type: int
    flags: int
    address: int
    offset: int
    size: int
    link: int
    info: int


class Symbol(NamedTuple):
    name: str
    type: int
    binding: int
    other: int
    section: int
    value: int
    size: int


class Elf:
    def __init__(self, data: memoryview) -> None:
        self.data = data
        (
            width,
            order,
            self.os_abi,
            self.abi_version,
            self.type,
            self.machine,
            start,
            self.flags,
            stride,
            count,
            names,
        ) = unpack(_HEADER, data, 0, "the ELF header")
        if (width, order) != (2, 1):
            raise FormatError("only 64-bit little-endian ELF files are supported")
        self.sections = self._read_sections(start, stride, count, names) if start else []

    def _read_sections(self, start: int, stride: int, count: int, names: int) -> list[Section]:
        if stride != struct.calcsize(_SECTION):
            raise FormatError(f"damaged ELF: a section header cannot be {stride} bytes")
        # Counts too large for the file header are in the first section header.
        first = Section(*unpack(_SECTION, self.data, start, "the ELF section table"))
        count, names = count or first.size, first.link if names == SHN_XINDEX else names
        rows = list(struct.iter_unpack(_SECTION, part(self.data, start, count * stride, "the ELF section table")))
        if names >= len(rows):
            raise FormatError("damaged ELF: the section names are missing")
        strings = bytes(self.contents(Section("the section names", *rows[names][1:])))
        return [Section(string_at(strings, row[0]), *row[1:]) for row in rows]

    def contents(self, section: Section) -> memoryview:
        if section.type == SHT_NOBITS:
            return self.data[:0]
        return part(self.data, section.offset, section.size, f"section {section.name}")

    def symbols(self) -> list[Symbol]:
        """From the full symbol table or, in a stripped file, the dynamic one."""
        tables = sorted(
            (each for each in self.sections if each.type in (SHT_SYMTAB, SHT_DYNSYM)), key=lambda each: each.type
        )
        if not tables:
            return []
        table = tables[0]
        if table.link >= len(self.sections) or table.size % struct.calcsize(_SYMBOL):
            raise FormatError("damaged ELF: the symbol table is malformed")
        strings = bytes(self.contents(self.sections[table.link]))
        return [
            Symbol(string_at(strings, name), info & 15, info >> 4, other, section, value, size)
            for name, info, other, section, value, size in struct.iter_unpack(_SYMBOL, self.contents(table))
        ]

    def offset_of(self, symbol: Symbol) -> int:
        """Where a symbol lies within its section."""
        return symbol.value - (0 if self.type == ET_REL else self.sections[symbol.section].address)

    def notes(self) -> Iterator[tuple[bytes, int, memoryview]]:
        """Each note's owner, type and contents."""
        for section in self.sections:
            data, offset = self.contents(section) if section.type == SHT_NOTE else self.data[:0], 0
            while offset + 12 <= len(data):
                name_size, size, note_type = unpack("<III", data, offset, "a note")
                start = aligned(offset + 12 + name_size, 4)
                yield (
                    bytes(part(data, offset + 12, name_size, "a note")).rstrip(b"\0"),
                    note_type,
                    part(data, start, size, "a note"),
                )
                offset = aligned(start + size, 4)
