"""Reading little-endian ELF: sections, symbols, relocations and notes."""

import operator
import struct
from collections.abc import Iterator
from typing import NamedTuple

from gpuisa.containers.reading import aligned, check_overlap, part, strings_at, unpack
from gpuisa.errors import FormatError

MAGIC = b"\x7fELF"
ET_REL, ET_EXEC, ET_DYN = 1, 2, 3
SHT_PROGBITS, SHT_SYMTAB, SHT_STRTAB, SHT_RELA, SHT_NOTE, SHT_NOBITS, SHT_REL, SHT_DYNSYM = 1, 2, 3, 4, 7, 8, 9, 11
SHT_HASH, SHT_DYNAMIC, SHT_INIT_ARRAY, SHT_FINI_ARRAY, SHT_GROUP, SHT_GNU_HASH = 5, 6, 14, 15, 17, 0x6FFFFFF6
SHF_WRITE, SHF_ALLOC, SHF_EXECINSTR, SHF_MERGE, SHF_STRINGS, SHF_INFO_LINK, SHF_GROUP = 1, 2, 4, 16, 32, 64, 0x200
SHF_COMPRESSED = 0x800
STT_NOTYPE, STT_OBJECT, STT_FUNC, STT_SECTION = range(4)
STB_LOCAL, STB_GLOBAL, STB_WEAK = range(3)
STV_DEFAULT, STV_INTERNAL, STV_HIDDEN, STV_PROTECTED = range(4)
SHN_RESERVED, SHN_ABS, SHN_XINDEX = 0xFF00, 0xFFF1, 0xFFFF
PT_LOAD, PT_DYNAMIC, PT_NOTE, PT_PHDR, PT_GNU_STACK = 1, 2, 4, 6, 0x6474E551
PF_X, PF_W, PF_R = 1, 2, 4


class _Layouts(NamedTuple):
    header: str
    section: str
    symbol: str


_CLASSES = {
    1: _Layouts("<4xxBxBB7xHH12xII6xHHH", "<IIIIIIII8x", "<IIIBBH"),
    2: _Layouts("<4xxBxBB7xHH20xQI6xHHH", "<IIQQQQII16x", "<IBBHQQ"),
}


_WIDE_ORDER = operator.itemgetter(0, 3, 4, 5, 1, 2)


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


class Relocation(NamedTuple):
    offset: int
    type: int
    symbol: int
    addend: int = 0


class Elf:
    def __init__(self, data: memoryview) -> None:
        self.data = data
        self.is_wide = unpack("<4xB", data, 0, "the ELF header") != (1,)
        self._layouts = _CLASSES[1 + self.is_wide]
        header = unpack(self._layouts.header, data, 0, "the ELF header")
        order, self.os_abi, self.abi_version, self.type, self.machine, start, self.flags, stride, count, names = header
        if order != 1 or data[4] not in _CLASSES:
            raise FormatError("only little-endian ELF files of 32 or 64 bits are supported")
        self.sections = self._read_sections(start, stride, count, names) if start else []
        stored = (
            each.size for each in self.sections if each.type != SHT_NOBITS and each.offset + each.size <= len(data)
        )
        check_overlap(stored, len(data), "its sections")

    def _read_sections(self, start: int, stride: int, count: int, names: int) -> list[Section]:
        if stride != struct.calcsize(self._layouts.section):
            raise FormatError(f"damaged ELF: a section header cannot be {stride} bytes")
        # Counts too large for the file header are in the first section header.
        first = Section(*unpack(self._layouts.section, self.data, start, "the ELF section table"))
        count, names = count or first.size, first.link if names == SHN_XINDEX else names
        rows = list(
            struct.iter_unpack(self._layouts.section, part(self.data, start, count * stride, "the ELF section table"))
        )
        if names >= len(rows):
            raise FormatError("damaged ELF: the section names are missing")
        strings = bytes(self.contents(Section("the section names", *rows[names][1:])))
        titles = strings_at(strings, [row[0] for row in rows])
        return [Section(title, *row[1:]) for title, row in zip(titles, rows, strict=True)]

    def contents(self, section: Section) -> memoryview:
        if section.type == SHT_NOBITS:
            return self.data[:0]
        return part(self.data, section.offset, section.size, f"section {section.name}")

    def symbols(self, index: int | None = None) -> list[Symbol]:
        """Unless a table is named, from the full one or, in a stripped file, the dynamic one."""
        sections = self.sections if index is None else self.sections[index : index + 1]
        tables = sorted(
            (each for each in sections if each.type in (SHT_SYMTAB, SHT_DYNSYM)), key=lambda each: each.type
        )
        if not tables:
            return []
        table = tables[0]
        if table.link >= len(self.sections) or table.size % struct.calcsize(self._layouts.symbol):
            raise FormatError("damaged ELF: the symbol table is malformed")
        strings = bytes(self.contents(self.sections[table.link]))
        stored = struct.iter_unpack(self._layouts.symbol, self.contents(table))
        rows = list(stored if self.is_wide else map(_WIDE_ORDER, stored))
        names = strings_at(strings, [row[0] for row in rows])
        return [
            Symbol(name, info & 15, info >> 4, other, section, value, size)
            for name, (_, info, other, section, value, size) in zip(names, rows, strict=True)
        ]

    def relocations(self, section: Section) -> Iterator[Relocation]:
        layout = ("<QQq" if self.is_wide else "<IIi")[: None if section.type == SHT_RELA else -1]
        split = 32 if self.is_wide else 8
        if section.size % struct.calcsize(layout):
            raise FormatError("damaged ELF: a table of relocations is malformed")
        rows = struct.iter_unpack(layout, self.contents(section))
        return (Relocation(offset, info % (1 << split), info >> split, *addend) for offset, info, *addend in rows)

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
