"""An ELF file from a plan and the sections that were assembled."""

from collections.abc import Callable, Iterator
from functools import cached_property, partial

from gpuisa.assembler.core import Assembler
from gpuisa.assembler.lines import MAX_FILLING, Place
from gpuisa.assembler.program import TEMPORARY, Reference, Section
from gpuisa.containers import elf
from gpuisa.containers.amdgpu import EM_AMDGPU
from gpuisa.containers.elf_headers import CLASSES, Headers, SymbolEntry
from gpuisa.engine.expressions import Value
from gpuisa.errors import FormatError
from gpuisa.program import tables
from gpuisa.program.placement import make_room
from gpuisa.program.plan import SIZE_SUFFIX, Plan, PlannedSection, PlannedSymbol
from gpuisa.program.relocations import ABS64, RELATIVE64, Entry, Kind, classified, filled

GOT = ".got"
_RELOCATIONS = (elf.SHT_REL, elf.SHT_RELA)


def planned_symbol(assembler: Assembler, name: str) -> PlannedSymbol:
    """As the program declares it."""
    declared, value = assembler.scope.declare(name), assembler.scope.final(name)
    symbol = PlannedSymbol(name, name, declared.type, elf.STB_LOCAL, declared.other, value, declared.size)
    if declared.common:
        symbol.section, symbol.value = declared.common[0], Value(declared.common[1])
    elif value.anchors and value.anchors[0][0] not in assembler.sections:
        symbol.section, symbol.value = 0, Value(0)
    symbol.binding = declared.binding or (elf.STB_LOCAL if symbol.section is None else elf.STB_GLOBAL)
    return symbol


def is_exported(symbol: PlannedSymbol) -> bool:
    return symbol.binding != elf.STB_LOCAL and symbol.other & 3 in (elf.STV_DEFAULT, elf.STV_PROTECTED)


class Linker:
    def __init__(self, plan: Plan, assembler: Assembler) -> None:
        self._plan, self._assembler, self._layouts = plan, assembler, CLASSES[plan.header.bits]
        self._is_relocatable, self._old_count = plan.header.type == elf.ET_REL, len(plan.sections)
        self._entries: dict[str, list[Entry]] = {}
        self._fills: list[Callable[[], None]] = []
        self._slots: dict[str, int] = {}

    def _section(self, key: str) -> Section:
        return self._assembler.sections.setdefault(key, Section(key))

    def _linked(self, section: PlannedSection, index: int) -> PlannedSection:
        if not 0 <= index < len(self._plan.sections):
            raise FormatError(f"{section.name} names section {index}, which is not there")
        return self._plan.sections[index]

    def write(self) -> bytes:
        plan = self._plan
        if not plan.arrange:
            self._take_additions()
        for section in list(self._assembler.sections.values()):
            for reference in section.references:
                self._refer(section, reference)
        self._make_hashes()
        names = self._make_strings()
        sizes = list(map(self._size, plan.sections))
        if plan.arrange:
            plan.arrange(plan, sizes)
        else:
            empty = {index for index, each in enumerate(plan.sections) if self._section(each.key).has_no_bits}
            make_room(plan, sizes, empty, self._old_count)
        for fill in self._fills:
            fill()
        headers = Headers(plan.header, [each.header for each in plan.sections], plan.segments)
        pieces = [*plan.fillers, *((each.header.offset, self._contents(each, names)) for each in plan.sections[1:])]
        pieces = [(offset, data) for offset, data in (*pieces, *headers.pieces()) if data]
        size = max(offset + len(data) for offset, data in pieces)
        if size - sum(len(data) for _, data in pieces) > MAX_FILLING:
            raise FormatError(f"the gaps between sections would be larger than {MAX_FILLING:,} bytes")
        file = bytearray(size)
        for offset, data in pieces:
            file[offset : offset + len(data)] = data
        return bytes(file)

    def _take_additions(self) -> None:
        """The sections and global symbols that an edit has added to a file."""
        plan, assembler = self._plan, self._assembler
        known = {each.key for each in plan.sections}
        for name, section in assembler.sections.items():
            if name not in known and section.end:
                if section.flags & elf.SHF_ALLOC and not self._is_relocatable:
                    raise FormatError(f"section {name} cannot be added to a loadable object; use one that it has")
                plan.add(name, type=section.type, flags=section.flags, alignment=section.alignment)
        for planned in plan.sections:
            wanted, header = self._section(planned.key).alignment, planned.header
            if wanted > max(header.alignment, 4) and (header.address or header.offset) % wanted:
                raise FormatError(f"section {planned.name} is aligned to {header.alignment} bytes, not to {wanted}")
        added = [name for name, each in assembler.scope.declarations.items() if each.binding]
        for planned in plan.sections:
            if (table := plan.symbols.get(planned.key)) is not None:
                listed = {each.key for each in table}
                symbols = (planned_symbol(assembler, name) for name in added if name not in listed)
                table += (each for each in symbols if planned.header.type == elf.SHT_SYMTAB or is_exported(each))

    def _symbols_of(self, section_type: int) -> dict[str, PlannedSymbol]:
        table = self._plan.first(section_type)
        return {each.key: each for each in self._plan.symbols.get(table.key, ())} if table else {}

    @cached_property
    def _listed(self) -> dict[str, PlannedSymbol]:
        return self._symbols_of(elf.SHT_SYMTAB)

    @cached_property
    def _exported(self) -> dict[str, PlannedSymbol]:
        return self._symbols_of(elf.SHT_DYNSYM)

    def _refer(self, section: Section, reference: Reference) -> None:
        place, where = reference.place, Value(reference.offset, ((section.name, 1),))
        if self._plan.header.machine != EM_AMDGPU:
            raise place.error("a cubin holds an address only through a .reloc; else use a distance between labels", 0)
        kind, value = classified(section, reference)
        if kind and kind.is_through_table and not self._is_relocatable:
            value = self._slot(value, place)
        if self._is_relocatable and value.anchors:
            self._leave_to_linker(section, reference, kind, value)
        elif kind and not kind.is_relative and value.anchors and self._is_loaded(section):
            if kind.type != ABS64:
                raise place.error("the loader fills in only addresses of 64 bits; use @rel32@lo and @rel32@hi", 0)
            self._leave_to_loader(where, value, place)
        else:
            self._fills.append(partial(self._fill, section, reference, kind, value))

    def _is_loaded(self, section: Section) -> bool:
        header = next(each.header for each in self._plan.sections if each.key == section.name)
        return bool(header.flags & elf.SHF_ALLOC) and header.type != elf.SHT_DYNAMIC

    def _fill(self, section: Section, reference: Reference, kind: Kind | None, value: Value) -> None:
        number = self._number(value, reference.place)
        if kind and kind.is_relative:
            number -= self._places[section.name] + reference.offset
        data = filled(kind, number, reference)
        section.data[reference.offset : reference.offset + len(data)] = data

    def _leave_to_linker(self, section: Section, reference: Reference, kind: Kind | None, value: Value) -> None:
        if not kind:
            raise reference.place.error("no relocation can hold this sum of addresses", 0)
        anchor, symbol = value.anchors[0][0], self._listed.get(value.symbol)
        is_local = not symbol or symbol.binding == elf.STB_LOCAL
        if anchor == section.name and is_local and kind.is_relative and kind.shift is None and kind.size == 4:
            self._fills.append(partial(self._fill, section, reference, kind, value))
            return
        # A linker may merge the strings of a section, and finds the right one only by a symbol.
        needs_name = not self._plan.arrange or kind.is_through_table or self._section(anchor).flags & elf.SHF_MERGE
        key = symbol.key if symbol and (needs_name or not is_local) else anchor
        index = next(index for index, each in enumerate(self._plan.sections) if each.key == section.name)
        owners = (each for each in self._plan.sections if each.header.type == elf.SHT_RELA)
        if not (table := next((each for each in owners if each.header.info == index), None)):
            symbols = next(index for index, each in enumerate(self._plan.sections) if each.key in self._plan.symbols)
            settings = {"flags": elf.SHF_INFO_LINK, "link": symbols, "info": index, "alignment": 8, "entry_size": 24}
            table = self._plan.sections[self._plan.add(f".rela{section.name}", type=elf.SHT_RELA, **settings)]
        where = Value(reference.offset, ((section.name, 1),))
        self._entries.setdefault(table.key, []).append(Entry(where, kind.type, key, value, reference.place))

    def _leave_to_loader(self, where: Value, value: Value, place: Place) -> None:
        if not (table := self._plan.first(elf.SHT_RELA)):
            raise place.error("this object has no relocations for the loader; use a distance between labels", 0)
        symbol = self._exported.get(value.symbol)
        is_named = symbol and symbol.other & 3 == elf.STV_DEFAULT
        entry = Entry(where, ABS64 if is_named else RELATIVE64, value.symbol if is_named else "", value, place)
        self._entries.setdefault(table.key, []).append(entry)

    def _slot(self, value: Value, place: Place) -> Value:
        """The entry of the global offset table that is to hold an address."""
        if not any(each.key == GOT for each in self._plan.sections):
            raise place.error("this object has no global offset table; use @rel32@lo and @rel32@hi", 0)
        table, address = self._section(GOT), self._assembler.scope.final(value.symbol)
        if value.symbol not in self._slots:
            self._slots[value.symbol] = table.end
            self._leave_to_loader(Value(table.end, ((GOT, 1),)), address, place)
            table.data += bytes(8)
        return Value(self._slots[value.symbol] + value.number - address.number, ((GOT, 1),))

    def _make_hashes(self) -> None:
        for section_type, seed_size in ((elf.SHT_GNU_HASH, tables.GNU_HASH_SEED), (elf.SHT_HASH, tables.HASH_SEED)):
            planned = self._plan.first(section_type)
            if not planned or len(data := self._section(planned.key).data) != seed_size:
                continue
            symbols = self._plan.symbols.get(self._linked(planned, planned.header.link).key, [])
            if section_type == elf.SHT_GNU_HASH:
                symbols[:] = [
                    symbols[index] for index in tables.gnu_order(bytes(data), [each.name for each in symbols])
                ]
            make = tables.hash_table if section_type == elf.SHT_HASH else tables.gnu_hash_table
            data[:] = make(bytes(data), [each.name for each in symbols])

    def _make_strings(self) -> dict[str, list[int]]:
        """The offsets of the names, for each table of symbols."""
        plan, strings = self._plan, dict[str, tables.Strings]()

        def table(user: PlannedSection, index: int) -> tables.Strings:
            key = self._linked(user, index).key
            if key not in strings:
                strings[key] = tables.Strings(bytes(self._section(key).data))
            return strings[key]

        index = plan.sections[0].header.link if plan.header.names == elf.SHN_XINDEX else plan.header.names
        for section in plan.sections:
            name_at = table(section, index).offset(section.name, section.header.name_at)
            section.header = section.header._replace(name_at=name_at)
        names = {
            section.key: [table(section, section.header.link).offset(each.name, each.name_at) for each in symbols]
            for section in plan.sections
            if (symbols := plan.symbols.get(section.key))
        }
        for key, each in strings.items():
            self._section(key).data = each.data
        return names

    def _relocations(self, planned: PlannedSection) -> list[Entry]:
        stated = [Entry(*each) for each in self._section(planned.key).relocations]
        made = self._entries.get(planned.key, [])
        if made and self._is_relocatable:
            return sorted(stated + made, key=lambda each: each.where.number)
        return stated + made

    def _size(self, planned: PlannedSection) -> int:
        kind, section = planned.header.type, self._section(planned.same_as or planned.key)
        if section.relocations and kind not in _RELOCATIONS:
            raise section.relocations[0].place.error(
                "a .reloc belongs in a section that .elf_section gives such a type", 0
            )
        if kind in _RELOCATIONS:
            return section.end + len(self._relocations(planned)) * self._layouts.relocation(kind).shape.size
        return section.end + len(self._plan.symbols.get(planned.key, ())) * self._layouts.symbol.shape.size

    @cached_property
    def _places(self) -> dict[str, int]:
        sizes = {each.key + SIZE_SUFFIX: each.header.size for each in self._plan.sections}
        return sizes | {each.key: each.header.address * (not self._is_relocatable) for each in self._plan.sections}

    def _number(self, value: Value, place: Place | None) -> int:
        for anchor, _ in value.anchors:
            if anchor not in self._places:
                message = f"'{anchor}' is not defined, and only a relocatable object can leave it to the linker"
                raise place.error(message, 0) if place else FormatError(message)
        return value.number + sum(factor * self._places[anchor] for anchor, factor in value.anchors)

    def _contents(self, planned: PlannedSection, names: dict[str, list[int]]) -> bytes:
        data, kind = bytes(self._section(planned.key).data), planned.header.type
        if kind in _RELOCATIONS:
            return data + self._layouts.relocation(kind).write(self._relocation_rows(planned))
        if planned.key in names:
            return data + self._layouts.symbol.write(
                map(self._row, self._plan.symbols[planned.key], names[planned.key])
            )
        return data

    @cached_property
    def _indices(self) -> dict[str, int]:
        return {each.key: index for index, each in enumerate(self._plan.sections)}

    def _row(self, symbol: PlannedSymbol, name_at: int) -> SymbolEntry:
        number, anchors = self._number(symbol.value, None), symbol.value.anchors
        section = self._indices.get(anchors[0][0], 0) if anchors else elf.SHN_ABS
        if symbol.section is None and anchors and section >= elf.SHN_RESERVED:
            raise FormatError(f"an object can have symbols in {elf.SHN_RESERVED} sections at most")
        section = section if symbol.section is None else symbol.section
        return SymbolEntry(
            name_at, symbol.binding << 4 | symbol.type, symbol.other, section, number % (1 << 64), symbol.size
        )

    @cached_property
    def _numbered(self) -> dict[str, dict[str, tuple[int, PlannedSymbol]]]:
        return {
            key: {each.key: (index, each) for index, each in enumerate(table)}
            for key, table in self._plan.symbols.items()
        }

    def _relocation_rows(self, planned: PlannedSection) -> Iterator[list[int]]:
        header = planned.header
        symbols = self._numbered.get(self._linked(planned, header.link).key, {})
        for where, kind, key, value, place in self._relocations(planned):
            if key and key not in symbols:
                hint = "" if key.startswith(TEMPORARY) else f"; declare it with .globl {key}"
                raise place.error(f"'{key}' is not in the symbol table{hint}", 0)
            index, symbol = symbols[key] if key else (0, None)
            if symbol and value.anchors:
                addend = value.number - (symbol.value.number if symbol.section is None else 0)
            else:
                addend = self._number(value, place)
            info = index << (32 if self._plan.header.bits == 64 else 8) | kind
            yield [self._number(where, place), info, addend][: 2 + (header.type == elf.SHT_RELA)]
