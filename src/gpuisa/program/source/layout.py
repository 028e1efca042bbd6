"""An ELF file's headers and tables as lines of source."""

from collections.abc import Iterator, Mapping
from functools import cached_property

from gpuisa.assembler.arguments import quoted
from gpuisa.assembler.nvidia import REGISTERS_SUFFIX
from gpuisa.containers import elf
from gpuisa.errors import FormatError
from gpuisa.program import tables
from gpuisa.program.source.cubin import REGISTERS_SHIFT
from gpuisa.program.source.draft import Draft, Symbol

_DECIMAL = ("bits", "link", "names", "binding", "machine", "os_abi", "abi_version", "alignment", "entry_size")


def _settings(values: Mapping[str, int | str]) -> list[str]:
    return [
        f"{key}={value if isinstance(value, str) or key in _DECIMAL or value < 10 else hex(value)}"
        for key, value in values.items()
        if value or key == "section"
    ]


def _name(name: str, key: str) -> dict[str, str]:
    return {"name": quoted(tables.raw(name))} if name != key else {}


class Layout:
    def __init__(self, draft: Draft) -> None:
        self._draft = draft
        self._stated_names: dict[tuple[int, int], int] = {}
        """The offsets of those names that the usual rule does not give, by their table (-1 for sections) and index."""
        self.seeds = self._string_seeds() | self._hash_seeds()
        """What the tables that are generated need of their contents."""

    def _string_seeds(self) -> dict[int, bytes]:
        draft, header = self._draft, self._draft.headers.header
        own = draft.sections[0].link if header.names == elf.SHN_XINDEX else header.names
        uses = {
            own: [(-1, index, name, draft.sections[index].name_at) for index, name in enumerate(draft.section_names)]
        }
        for table in sorted(draft.tables):
            names = ((table, index, each.name, each.entry.name_at) for index, each in enumerate(draft.tables[table]))
            uses.setdefault(draft.sections[table].link, []).extend(names)
        seeds = {}
        for section, names_used in uses.items():
            data, fresh = draft.contents(section), tables.Strings(b"")
            is_usual = all(fresh.offset(name) == at for _, _, name, at in names_used) and fresh.data == data
            seeds[section] = b"" if is_usual else data
            # A name that is stated does not use up one of its places, so the rule is followed as the assembler will.
            seeded = tables.Strings(seeds[section])
            for table, index, name, at in names_used:
                if seeded.peek(name) != at and not is_usual:
                    self._stated_names[table, index] = at
                seeded.offset(name, self._stated_names.get((table, index), 0))
        return seeds

    def _hash_seeds(self) -> dict[int, bytes]:
        draft, seeds = self._draft, {}
        makers = {
            elf.SHT_HASH: (tables.HASH_SEED, tables.hash_table),
            elf.SHT_GNU_HASH: (tables.GNU_HASH_SEED, tables.gnu_hash_table),
        }
        for index, section in enumerate(draft.sections):
            if section.type in makers and section.size > makers[section.type][0]:
                (size, make), data = makers[section.type], draft.contents(index)
                try:
                    is_usual = make(data[:size], [each.name for each in draft.tables.get(section.link, ())]) == data
                except FormatError:
                    is_usual = False
                seeds[index] = data[:size] if is_usual else data
        return seeds

    @cached_property
    def twins(self) -> dict[int, int]:
        """The sections that only share the bytes of another."""
        draft, firsts, twins = self._draft, dict[tuple[int, int], int](), dict[int, int]()
        for index, section in enumerate(draft.sections):
            if section.size and not draft.has_no_bits(index):
                first = firsts.setdefault((section.offset, section.size), index)
                twins |= {index: first} if first != index else {}
        return twins

    def symbol_line(self, table: int, index: int, symbol: Symbol) -> str:
        draft, entry, spot = self._draft, symbol.entry, symbol.spot
        values: dict[str, int | str] = {
            **_name(symbol.name, symbol.key),
            "name_at": self._stated_names.get((table, index), 0),
        }
        values |= {"type": symbol.type, "binding": entry.info >> 4, "other": entry.other, "size": entry.size}
        if not spot:
            values |= {"section": entry.section, "value": entry.value}
            if entry.section == elf.SHN_XINDEX:
                draft.freeze("its symbols lie in more sections than ELF can number directly")
        elif symbol.key != draft.keys[spot.section] and symbol.key not in (
            *draft.defined,
            *draft.labels.names.get(spot, ()),
        ):
            values["value"] = (
                draft.labels.label(spot) if draft.holds(spot) else f"{draft.keys[spot.section]}{spot.offset:+}"
            )
        may_grow = spot and (spot.section in draft.code or (symbol.key not in draft.defined and entry.size > 8))
        if spot and may_grow and entry.size and draft.holds(spot) and draft.holds(end := spot.plus(entry.size)):
            values["size"] = f"{draft.labels.end(end)}-{values.get('value', symbol.key)}"
        return f"\t.elf_symbol {', '.join([str(index), symbol.key, *_settings(values)])}"

    def header_lines(self) -> Iterator[str]:
        draft = self._draft
        header = draft.headers.header
        yield f".elf_header {', '.join(_settings(header._asdict() | {'version': str(header.version)}))}"
        for index, (key, section) in enumerate(zip(draft.keys, draft.sections, strict=True)):
            values = _name(draft.section_names[index], key) | section._asdict()
            values |= {"name_at": self._stated_names.get((-1, index), 0)}
            values |= {"same_as": draft.keys[self.twins[index]]} if index in self.twins else {}
            if section.info >> REGISTERS_SHIFT == draft.registers.get(index, -1) > 0:
                values["info"] = f"{key}{REGISTERS_SUFFIX}<<{REGISTERS_SHIFT}|{section.info % (1 << REGISTERS_SHIFT)}"
            yield f".elf_section {', '.join([str(index), key, *_settings(values)])}"
        yield from (f".elf_segment {', '.join(_settings(each._asdict()))}" for each in draft.headers.segments)
        yield from (f".elf_filler {offset:#x}, {quoted(data)}" for offset, data in self._fillers())

    def _fillers(self) -> Iterator[tuple[int, bytes]]:
        """What no header accounts for."""
        draft, data, done = self._draft, self._draft.file.data, 0
        extents = [
            (each.offset, each.size) for index, each in enumerate(draft.sections) if not draft.has_no_bits(index)
        ]
        extents += [(offset, len(piece)) for offset, piece in draft.headers.pieces()]
        for offset, size in sorted(each for each in extents if each[1]):
            if gap := bytes(data[done:offset]).rstrip(b"\0"):
                yield done + len(gap) - len(gap.lstrip(b"\0")), gap.lstrip(b"\0")
            done = max(done, offset + size)
        if done < len(data):
            yield done, bytes(data[done:])
