"""What assembling gives: sections, symbols, and the places that still wait for an address."""

from dataclasses import dataclass, field
from typing import NamedTuple

from gpuisa.assembler.lines import Place
from gpuisa.containers import elf
from gpuisa.engine.expressions import Value

TEXT = ".text"
TEMPORARY = ".L"
"""Names that begin so stay out of the symbol table."""
AT_INSTRUCTION = ".Lat"
"""A label that begins so names the next instruction itself, and never the header of its bundle."""


class Reference(NamedTuple):
    """`size` bytes at `offset` are to hold a value that depends on where sections or outside symbols lie."""

    offset: int
    size: int
    value: Value
    place: Place


class StatedRelocation(NamedTuple):
    """From `.reloc`. `value` is the addend, counted from `symbol` if there is one."""

    where: Value
    type: int
    symbol: str
    value: Value
    place: Place


@dataclass
class Section:
    name: str
    type: int = elf.SHT_PROGBITS
    flags: int = 0
    alignment: int = 1
    entry_size: int = 0
    group: str = ""
    data: bytearray = field(default_factory=bytearray)
    start: int = 0
    """Labels count from here. A section that takes no room in the file has no `data`, and this is its size."""
    has_no_bits: bool = False
    references: list[Reference] = field(default_factory=list)
    relocations: list[StatedRelocation] = field(default_factory=list)

    @property
    def end(self) -> int:
        return self.start + len(self.data)


@dataclass
class Declaration:
    """What directives have said of a symbol."""

    binding: int | None = None
    type: int = elf.STT_NOTYPE
    other: int = 0
    size: int = 0
    common: tuple[int, int] | None = None
    """The special section index and the alignment of a symbol for which the linker makes room."""
