"""What an ELF file is to have, besides the contents of its sections; and the directives that state it."""

import re
import zlib
from collections.abc import Callable
from dataclasses import dataclass, field

from gpuisa.assembler import arguments
from gpuisa.assembler.core import Assembler
from gpuisa.assembler.lines import Place
from gpuisa.assembler.nvidia import INDEX_PREFIX
from gpuisa.assembler.program import AT_INSTRUCTION, TEMPORARY
from gpuisa.containers import elf
from gpuisa.containers.elf_headers import CLASSES, Header, SectionHeader, Segment
from gpuisa.engine.codec import Mismatch
from gpuisa.engine.expressions import Value

SIZE_SUFFIX = ".size"
"""After a section's name: its size, which for a table is known only when the file is made."""
MAX_FILE_SIZE = 1 << 32


@dataclass
class PlannedSection:
    key: str
    """Its name in the program. That in the file may be one which no program can use, or which two sections have."""
    name: str
    header: SectionHeader
    same_as: str = ""
    """The section whose bytes in the file it shares."""


@dataclass
class PlannedSymbol:
    key: str
    name: str
    type: int = elf.STT_NOTYPE
    binding: int = elf.STB_LOCAL
    other: int = 0
    value: Value = field(default=Value(0))
    size: int = 0
    section: int | None = None
    """Unless it is given, that in which the value lies."""
    name_at: int = 0


@dataclass
class Plan:
    header: Header
    sections: list[PlannedSection] = field(default_factory=lambda: [PlannedSection("", "", SectionHeader())])
    symbols: dict[str, list[PlannedSymbol]] = field(default_factory=dict)
    """Each table, by its section."""
    segments: list[Segment] = field(default_factory=list)
    fillers: list[tuple[int, bytes]] = field(default_factory=list)
    """What lies between the sections, if it is not zeros."""
    arrange: Callable[["Plan", list[int]], None] | None = None
    """Gives a new file its offsets, addresses and segments, once the sizes are known. Any other keeps those it had."""

    def add(self, key: str, **fields: int) -> int:
        self.sections.append(PlannedSection(key, key, SectionHeader(**fields)))
        return len(self.sections) - 1

    def first(self, section_type: int) -> PlannedSection | None:
        return next((each for each in self.sections if each.header.type == section_type), None)


class Stated:
    """The directives with which `dis --source` describes the file that it read."""

    def __init__(self) -> None:
        self.plan: Plan | None = None
        self.unchecked: set[str] = set()
        """The functions that use more registers than they declare."""
        self.own_metadata: set[tuple[str, str]] = set()
        """Each kernel and key whose metadata does not follow the descriptor."""
        self._has_warned = False

    def attach(self, assembler: Assembler) -> None:
        self._assembler = assembler
        assembler.directives |= {
            ".elf_header": self._header,
            ".elf_section": self._section,
            ".elf_symbol": self._symbol,
            ".elf_segment": self._segment,
            ".elf_filler": self._filler,
            ".keep_addresses": self._keep_addresses,
            ".mercury_twin": self._note_twin,
            ".unchecked_registers": lambda text: self.unchecked.add(arguments.name(text)),
            ".own_metadata": self._keep_metadata,
        }

    def _keep_metadata(self, text: str) -> None:
        name, *keys = arguments.items(text, 2)
        self.own_metadata.update((arguments.name(name), key) for key in keys)

    def _numbers(self, settings: dict[str, str]) -> dict[str, int]:
        return {key: self._assembler.scope.integer(text, what=key) % (1 << 64) for key, text in settings.items()}

    def _plan(self) -> Plan:
        if not self.plan:
            raise Mismatch("an .elf_header must come first")
        return self.plan

    def _header(self, text: str) -> None:
        header = Header(**self._numbers(arguments.settings(arguments.items(text), Header._fields)))
        if self.plan or header.bits not in CLASSES:
            raise Mismatch("a program has one .elf_header, of 32 or 64 bits")
        self.plan = Plan(header, sections=[])

    def _entry(self, text: str, count: int, known: tuple[str, ...]) -> tuple[str, str, dict[str, str]]:
        """The key, the name and the other settings. Entries refer to each other by number, so none may go missing."""
        index, key, *rest = arguments.items(text, 2)
        if self._assembler.scope.integer(index) != count:
            raise Mismatch(f"entry {count} is expected here: they are known by their numbers, and none may be left out")
        key, settings = key and arguments.name(key), arguments.settings(rest, (*known, "name"))
        return key, arguments.word(settings.pop("name", key)), settings

    def _section(self, text: str) -> None:
        sections = self._plan().sections
        key, name, settings = self._entry(text, len(sections), (*SectionHeader._fields, "same_as"))
        same_as = settings.pop("same_as", "")
        header = SectionHeader(**self._numbers(settings))
        sections.append(PlannedSection(key, name, header, same_as and arguments.name(same_as)))

    def _symbol(self, text: str) -> None:
        assembler = self._assembler
        table = self._plan().symbols.setdefault(assembler.section.name, [])
        key, name, settings = self._entry(
            text, len(table), ("type", "binding", "other", "value", "size", "section", "name_at")
        )
        size = assembler.number_later(settings.pop("size", "0"), -(1 << 63))
        value = assembler.scope.keep(settings.pop("value", "0" if "section" in settings else f'"{key}"'))
        numbers = self._numbers(settings)
        symbol = PlannedSymbol(key, name, section=numbers.pop("section", None))
        vars(symbol).update(numbers)
        assembler.scope.assign(INDEX_PREFIX + key, str(len(table)))
        table.append(symbol)

        def settle() -> None:
            symbol.size = size() % (1 << 64)
            symbol.value = assembler.final_scope(value, lambda _: False).evaluate(value.text)

        assembler.later(settle)

    def _segment(self, text: str) -> None:
        numbers = self._numbers(arguments.settings(arguments.items(text), Segment._fields))
        self._plan().segments.append(Segment(**numbers))

    def _filler(self, text: str) -> None:
        offset, data = arguments.items(text, 2, 2)
        self._plan().fillers.append((self._assembler.scope.integer(offset, 0, MAX_FILE_SIZE), arguments.string(data)))

    def _keep_addresses(self, text: str) -> None:
        """The labels that `dis` made have their offsets in their names."""
        assembler, (size, reason) = self._assembler, arguments.items(text, 2, 2)
        section, end, scope = assembler.section, assembler.scope.integer(size), assembler.scope
        pattern = re.compile(rf"(?:{re.escape(AT_INSTRUCTION)}|{re.escape(TEMPORARY)})\d+_([0-9a-f]+)")

        def check() -> None:
            labels = ((name, scope.symbols[name]) for name in scope.labels)
            own = ((name, value.number) for name, value in labels if value.anchors[0][0] == section.name)
            moved = (name for name, at in own if (found := pattern.fullmatch(name)) and int(found[1], 16) != at)
            if (first := next(moved, "")) or section.end != end:
                what = f"{first} has moved" if first else f"its size has changed by {section.end - end:+} bytes"
                raise Mismatch(f"nothing in {section.name} may move, as {arguments.word(reason)}; but {what}")

        assembler.later(check)

    def _note_twin(self, text: str) -> None:
        assembler, checksum = self._assembler, self._assembler.scope.integer(text)
        section, place = assembler.section, assembler.place
        assembler.later(lambda: self._compare_twin(zlib.crc32(section.data) == checksum, place), stage=1)

    def _compare_twin(self, is_same: bool, place: Place) -> None:
        if not is_same and not self._has_warned:
            self._has_warned = True
            self._assembler.warn(
                "this code was edited, but its twin in the .nv.capmerc and .nv.merc sections was not; "
                "if the driver rebuilds the code from that, the edit has no effect",
                place,
            )
