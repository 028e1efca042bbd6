"""Every field of an ELF file's headers and tables, both ways. `elf` reads only what listing needs."""

import struct
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from gpuisa.containers import elf
from gpuisa.containers.reading import part, unpack
from gpuisa.errors import FormatError


class Header(NamedTuple):
    bits: int = 64
    os_abi: int = 0
    abi_version: int = 0
    type: int = 0
    machine: int = 0
    version: int = 1
    entry: int = 0
    segments_at: int = 0
    sections_at: int = 0
    flags: int = 0
    segment_size: int = 0
    names: int = 0


class SectionHeader(NamedTuple):
    name_at: int = 0
    type: int = 0
    flags: int = 0
    address: int = 0
    offset: int = 0
    size: int = 0
    link: int = 0
    info: int = 0
    alignment: int = 0
    entry_size: int = 0


class Segment(NamedTuple):
    type: int = 0
    flags: int = 0
    offset: int = 0
    address: int = 0
    physical: int = 0
    file_size: int = 0
    memory_size: int = 0
    alignment: int = 0


class SymbolEntry(NamedTuple):
    name_at: int = 0
    info: int = 0
    other: int = 0
    section: int = 0
    value: int = 0
    size: int = 0


class Layout(NamedTuple):
    """A table's entry in the file. `order` has the place there of each of our fields."""

    shape: struct.Struct
    order: Sequence[int] = ()

    def read(self, data: memoryview) -> list[tuple[Any, ...]]:
        if len(data) % self.shape.size:
            raise FormatError("damaged ELF: a table is not a whole number of entries")
        rows = self.shape.iter_unpack(data)
        return [tuple(row[place] for place in self.order) for row in rows] if self.order else list(rows)

    def write(self, rows: Iterable[Sequence[int]]) -> bytes:
        fields = sorted(range(len(self.order)), key=self.order.__getitem__)
        try:
            return b"".join(self.shape.pack(*([row[field] for field in fields] or row)) for row in rows)
        except struct.error:
            raise FormatError("a number does not fit its field in the ELF file") from None


class Class(NamedTuple):
    header: Layout
    section: Layout
    segment: Layout
    symbol: Layout
    word: str

    def relocation(self, section_type: int) -> Layout:
        return Layout(struct.Struct(f"<2{self.word}{self.word.lower() * (section_type == elf.SHT_RELA)}"))


def _layout(shape: str, *order: int) -> Layout:
    return Layout(struct.Struct(shape), order)


CLASSES = {
    32: Class(
        _layout("<4s5B7xHH5I6H"),
        _layout("<10I"),
        _layout("<8I", 0, 6, 1, 2, 3, 4, 5, 7),
        _layout("<3IBBH", 0, 3, 4, 5, 1, 2),
        "I",
    ),
    64: Class(_layout("<4s5B7xHHI3QI6H"), _layout("<II4QII2Q"), _layout("<II6Q"), _layout("<IBBHQQ"), "Q"),
}


class Headers(NamedTuple):
    header: Header
    sections: list[SectionHeader]
    segments: list[Segment]

    @property
    def layouts(self) -> Class:
        return CLASSES[self.header.bits]

    @staticmethod
    def of(file: elf.Elf) -> "Headers":
        bits = 64 if file.is_wide else 32
        layouts = CLASSES[bits]
        fields = unpack(layouts.header.shape.format, file.data, 0, "the ELF header")
        header = Header(
            bits,
            fields[4],
            fields[5],
            fields[6],
            fields[7],
            fields[8],
            fields[9],
            fields[10],
            fields[11],
            fields[12],
            fields[14],
            fields[18],
        )

        def table(layout: Layout, start: int, count: int) -> list[tuple[Any, ...]]:
            return layout.read(part(file.data, start, count * layout.shape.size, "a table of ELF headers"))

        sections = [SectionHeader(*row) for row in table(layouts.section, header.sections_at, len(file.sections))]
        return Headers(
            header, sections, [Segment(*row) for row in table(layouts.segment, header.segments_at, fields[15])]
        )

    def pieces(self) -> list[tuple[int, bytes]]:
        """The file's header and its two tables, each with its offset."""
        header, layouts, count = self.header, self.layouts, len(self.sections)
        sizes = layouts.header.shape.size, header.segment_size, len(self.segments), layouts.section.shape.size
        row: Any = (
            elf.MAGIC,
            header.bits // 32,
            1,
            1,
            *header[1:10],
            *sizes,
            count * (count < elf.SHN_RESERVED),
            header.names,
        )
        return [
            (0, layouts.header.write([row])),
            (header.segments_at, layouts.segment.write(self.segments)),
            (header.sections_at, layouts.section.write(self.sections)),
        ]

    def extent(self) -> int:
        """The size of the file, for one that lies among other data."""
        sections = (each.offset + each.size for each in self.sections if each.type != elf.SHT_NOBITS)
        return max(*sections, *(offset + len(data) for offset, data in self.pieces()))
