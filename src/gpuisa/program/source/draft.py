"""What is known of an object while its source is drawn up: names, labels, and the text that stands for some bytes."""

import bisect
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import NamedTuple, TypeVar

from gpuisa.assembler.arguments import is_plain_name
from gpuisa.assembler.program import AT_INSTRUCTION, TEMPORARY
from gpuisa.catalog import Target
from gpuisa.containers import elf
from gpuisa.containers.elf_headers import Headers, SectionHeader, SymbolEntry
from gpuisa.containers.reading import part
from gpuisa.errors import FormatError
from gpuisa.instruction import Instruction

Key = TypeVar("Key")
Item = TypeVar("Item")
DATA_DIRECTIVES = {1: ".byte", 2: ".short", 4: ".long", 8: ".quad"}
_OURS = re.compile(r"\.L(at|end|start|section|symbol|index\.|number)?\d.*|U?[RP](\d+|[ZT])|\.amdgcn\..*|.*\.registers")
_MAY_HAVE_NO_BITS = (0x70000007, 0x70000009, 0x7000000A, 0x70000015)
"""NVIDIA's types for global, local and shared memory."""


class Spot(NamedTuple):
    section: int
    offset: int

    def plus(self, distance: int) -> "Spot":
        return Spot(self.section, self.offset + distance)


class Symbol(NamedTuple):
    key: str
    name: str
    entry: SymbolEntry
    spot: Spot | None

    @property
    def type(self) -> int:
        return self.entry.info & 15


class Relocation(NamedTuple):
    table: int
    spot: Spot
    type: int
    symbol: Symbol | None
    addend: int | None
    """None if it is in the place itself."""


class Piece(NamedTuple):
    """Lines that stand for some bytes of data."""

    size: int
    lines: Sequence[str]


class Code:
    def __init__(self, runs: Iterable[tuple[Target, int, memoryview]]) -> None:
        self.instructions: list[Instruction] = [
            each for target, at, code in runs for each in target.disassemble(code, at)
        ]
        self.starts = [each.address for each in self.instructions]
        self.indices = {start: index for index, start in enumerate(self.starts)}

    def index(self, offset: int) -> int:
        """Of the instruction that has the byte at `offset`."""
        return bisect.bisect(self.starts, offset) - 1

    def at(self, offset: int) -> Instruction | None:
        return self.instructions[self.indices[offset]] if offset in self.indices else None


def grouped(pairs: Iterable[tuple[Key, Item]]) -> dict[Key, list[Item]]:
    groups: dict[Key, list[Item]] = {}
    for key, item in pairs:
        groups.setdefault(key, []).append(item)
    return groups


def _name_at(strings: bytes, offset: int) -> str:
    return strings[offset : strings.find(0, offset) % (len(strings) + 1)].decode(errors="surrogateescape")


class Labels:
    """The labels of the places that something refers to. A place is given by its offset in the original file."""

    def __init__(self, code: dict[int, Code]) -> None:
        self.code = code
        self.names: defaultdict[Spot, list[str]] = defaultdict(list)
        """Symbols."""
        self.before: set[Spot] = set()
        self.on: set[Spot] = set()
        self.ends: set[Spot] = set()
        self.boundaries: set[Spot] = set()
        """Where a function ends, and padding may follow."""
        self.bundle_size = 0

    @staticmethod
    def spell(prefix: str, spot: Spot) -> str:
        return f"{prefix}{spot.section}_{spot.offset:x}"

    @staticmethod
    def start(section: int) -> str:
        return f"{TEMPORARY}start{section}"

    def _split(self, spot: Spot) -> tuple[Spot, str]:
        """The instruction that holds a place, and what to add to its label."""
        code = self.code.get(spot.section)
        if not code or spot.offset in code.indices:
            return spot, ""
        last = code.instructions[-1] if code.instructions else None
        if not last or spot.offset == last.address + last.size:
            return spot, ""
        start = code.starts[max(code.index(spot.offset), 0)]
        return Spot(spot.section, start), f"{spot.offset - start:+}" * (spot.offset != start)

    def _is_first_in_bundle(self, spot: Spot) -> bool:
        size = self.bundle_size
        return bool(size) and spot.section in self.code and spot.offset % size == size // 4

    def label(self, spot: Spot) -> str:
        """It stays between two instructions, so that what is inserted after it comes after it."""
        spot, rest = self._split(spot)
        if rest or self._is_first_in_bundle(spot):
            return self.mark(spot) + rest
        self.before.add(spot)
        return self.spell(TEMPORARY, spot)

    def named(self, spot: Spot) -> str:
        return self.names[spot][0] if spot in self.names else self.label(spot)

    def mark(self, spot: Spot) -> str:
        """It stays with its instruction, on the same line."""
        spot, rest = self._split(spot)
        code = self.code.get(spot.section)
        if not code or not code.at(spot.offset):
            return self.label(spot) + rest
        if self.bundle_size and not spot.offset % self.bundle_size:
            self.before.add(spot)
            return self.spell(TEMPORARY, spot) + rest
        self.on.add(spot)
        return self.spell(AT_INSTRUCTION, spot) + rest

    def end(self, spot: Spot) -> str:
        """It stays with what comes before, ahead of any padding."""
        is_inner = spot.section in self.code and spot not in self.boundaries
        if is_inner or self._split(spot)[1] or self._is_first_in_bundle(spot):
            return self.label(spot)
        self.ends.add(spot)
        return self.spell(f"{TEMPORARY}end", spot)

    def distance(self, first: Spot, second: Spot, is_end: bool = False) -> str:
        """From the first to the second."""
        start = self.start(first.section) if not first.offset else self.label(first)
        return f"{(self.end if is_end else self.label)(second)}-" + (f"({start})" if "+" in start else start)


class Draft:
    def __init__(self, file: elf.Elf) -> None:
        self.file, self.headers = file, Headers.of(file)
        self.sections = self.headers.sections
        self.is_linked = file.type != elf.ET_REL
        self.code: dict[int, Code] = {}
        self.labels = Labels(self.code)
        self.pieces: dict[Spot, Piece] = {}
        self.operands: dict[Spot, str] = {}
        """The expression that takes the place of an instruction's last number."""
        self.remarks: dict[Spot, str] = {}
        self.alignments: dict[Spot, int] = {}
        self.preambles: defaultdict[int, list[str]] = defaultdict(list)
        self.registers: dict[int, int] = {}
        """What `.registers` says in each section."""
        self.notes: list[str] = []
        """Further lines of the program."""
        self.frozen: dict[int, str] = {}
        """The sections in which nothing may move, each with the reason."""
        self.spoken_for: set[Relocation] = set()
        """Those that the text of an instruction or a directive makes."""
        self.defined: set[str] = set()
        """The symbols that a directive defines."""
        self.range_ends: set[Spot] = set()
        """Places whose relocation gives the end of something."""
        self.section_names = self._section_names()
        counts = Counter(self.section_names)
        self.keys = [
            name if _is_usable(name) and counts[name] == 1 else f"{TEMPORARY}section{index}" * bool(index)
            for index, name in enumerate(self.section_names)
        ]
        self.tables = self._read_symbols()

    def _section_names(self) -> list[str]:
        index = self.headers.header.names
        strings = self.contents(self.sections[0].link if index == elf.SHN_XINDEX else index)
        return [_name_at(strings, each.name_at) for each in self.sections]

    @cached_property
    def _extents(self) -> list[tuple[int, int]]:
        plain = (each for each in self.sections if each.type not in (elf.SHT_NOBITS, *_MAY_HAVE_NO_BITS) and each.size)
        tables = ((offset, len(data)) for offset, data in self.headers.pieces() if data)
        return sorted([*((each.offset, each.size) for each in plain), *tables, (len(self.file.data), 1)])

    def has_no_bits(self, index: int) -> bool:
        section = self.sections[index]
        if section.type not in _MAY_HAVE_NO_BITS:
            return section.type == elf.SHT_NOBITS or not index
        following = self._extents[min(bisect.bisect_left(self._extents, (section.offset, 0)), len(self._extents) - 1)]
        return section.offset + section.size > following[0]

    def contents(self, index: int) -> bytes:
        if not 0 <= index < len(self.sections):
            raise FormatError(f"damaged ELF: it names section {index}, which is not there")
        section = self.sections[index]
        return (
            b"" if self.has_no_bits(index) else bytes(part(self.file.data, section.offset, section.size, "a section"))
        )

    def named(self, name: str) -> list[int]:
        return [index for index, each in enumerate(self.section_names) if each == name]

    def _read_symbols(self) -> dict[int, list[Symbol]]:
        tables: dict[int, list[Symbol]] = {}
        meanings: dict[str, object] = dict.fromkeys(self.keys)
        kinds = (elf.SHT_SYMTAB, elf.SHT_DYNSYM)
        for table, section in sorted(enumerate(self.sections), key=lambda each: each[1].type):
            if section.type not in kinds:
                continue
            strings, symbols, used = self.contents(section.link), tables.setdefault(table, []), {""}
            for index, row in enumerate(self.headers.layouts.symbol.read(memoryview(self.contents(table)))):
                entry = SymbolEntry(*row)
                name, spot = _name_at(strings, entry.name_at), None
                if 0 < entry.section < min(len(self.sections), elf.SHN_RESERVED):
                    spot = Spot(entry.section, entry.value - self.sections[entry.section].address * self.is_linked)
                if spot and entry.info & 15 == elf.STT_SECTION and not spot.offset:
                    key = self.keys[spot.section]
                else:
                    meaning = spot or (entry.section, entry.value)
                    key = name if _is_usable(name) and meanings.setdefault(name, meaning) == meaning else ""
                key = f"{TEMPORARY}symbol{table}_{index}" * bool(index) if key in used else key
                used.add(key)
                symbols.append(Symbol(key, name, entry, spot))
        return tables

    @cached_property
    def symbols(self) -> dict[str, Symbol]:
        return {each.key: each for table in self.tables.values() for each in table}

    @cached_property
    def symbols_in(self) -> dict[int, list[Symbol]]:
        return grouped((each.spot.section, each) for each in self.symbols.values() if each.spot)

    @cached_property
    def owned_by(self) -> dict[int, list[int]]:
        """In a cubin, the sections that belong to each function's."""
        return grouped((each.info, index) for index, each in enumerate(self.sections))

    @cached_property
    def relocated_targets(self) -> set[Spot]:
        named = (
            (each.symbol.spot, each.addend) for table in self.relocations.values() for each in table if each.symbol
        )
        return {spot.plus(addend or 0) for spot, addend in named if spot}

    def holds(self, spot: Spot) -> bool:
        return 0 <= spot.offset <= self.sections[spot.section].size

    def spot_of(self, address: int, is_end: bool = False) -> Spot | None:
        """In a file whose sections have addresses."""
        spots = [Spot(index, address - each.address) for index, each in self._loaded]
        inside = (each for each in spots if 0 <= each.offset - is_end < self.sections[each.section].size)
        return next(inside, None) or next(filter(self.holds, spots), None)

    @cached_property
    def _loaded(self) -> list[tuple[int, SectionHeader]]:
        return [(index, each) for index, each in enumerate(self.sections) if each.address and self.is_linked]

    @cached_property
    def relocations(self) -> dict[int, list[Relocation]]:
        """Each table."""
        tables: dict[int, list[Relocation]] = {}
        for index, section in enumerate(self.sections):
            if section.type not in (elf.SHT_REL, elf.SHT_RELA):
                continue
            symbols, entries = self.tables.get(section.link, []), tables.setdefault(index, [])
            for offset, kind, number, addend in self.file.relocations(self.file.sections[index]):
                spot = self.spot_of(offset) if self._loaded else Spot(section.info, offset)
                if not spot or not 0 < spot.section < len(self.sections) or (number and number >= len(symbols)):
                    raise FormatError("damaged ELF: a relocation names a place or a symbol that is not there")
                symbol = symbols[number] if number else None
                entries.append(Relocation(index, spot, kind, symbol, addend if section.type == elf.SHT_RELA else None))
        return tables

    @cached_property
    def relocations_at(self) -> dict[Spot, list[Relocation]]:
        return grouped((each.spot, each) for table in self.relocations.values() for each in table)

    def number_at(self, spot: Spot, size: int) -> int:
        section = self.sections[spot.section]
        if spot.offset < 0 or spot.offset + size > section.size:
            raise FormatError("damaged ELF: a reference lies outside its section")
        return int.from_bytes(part(self.file.data, section.offset + spot.offset, size, "a section"), "little")

    def put(self, spot: Spot, size: int, expression: str) -> None:
        self.pieces[spot] = Piece(size, [f"{DATA_DIRECTIVES[size]} {expression}"])

    def freeze(self, reason: str, section: int | None = None) -> None:
        """Without a section, nothing that is loaded may move."""
        is_apart = not self._loaded
        everything = [index for index, _ in self._loaded] or self.code
        for index in [section] if section is not None and is_apart else everything:
            self.frozen.setdefault(index, reason)


def _is_usable(name: str) -> bool:
    return is_plain_name(name) and not _OURS.fullmatch(name)
