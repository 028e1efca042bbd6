"""The plan of an AMD code object for a program that states none."""

import struct

from gpuisa.assembler.amd import AmdDirectives
from gpuisa.assembler.core import Assembler
from gpuisa.assembler.program import TEMPORARY, Reference, Section
from gpuisa.assembler.symbols import outside
from gpuisa.containers import descriptor, elf
from gpuisa.containers.amdgpu import EM_AMDGPU, OS_ABI_HSA
from gpuisa.containers.elf_headers import Header, Segment
from gpuisa.engine.expressions import Value
from gpuisa.errors import FormatError
from gpuisa.program.link import GOT, is_exported, planned_symbol
from gpuisa.program.placement import line_up, spanning
from gpuisa.program.plan import SIZE_SUFFIX, Plan, PlannedSymbol
from gpuisa.program.relocations import KINDS

CODE_ALIGNMENT = 256
_PAGE = 0x1000
_HEADER_SIZE, _SEGMENT_SIZE, _ENTRY_SIZE = 64, 56, 24
_ACCESS = {0: elf.PF_R, elf.SHF_EXECINSTR: elf.PF_R | elf.PF_X, elf.SHF_WRITE: elf.PF_R | elf.PF_W}
_COMDAT = 1
_DYNAMIC: dict[int, str | int] = {6: ".dynsym", 11: _ENTRY_SIZE, 5: ".dynstr", 10: ".dynstr" + SIZE_SUFFIX}
_DYNAMIC |= {0x6FFFFEF5: ".gnu.hash", 4: ".hash"}
_DYNAMIC_RELOCATIONS: dict[int, str | int] = {7: ".rela.dyn", 8: ".rela.dyn" + SIZE_SUFFIX, 9: _ENTRY_SIZE}
_OURS = (".symtab", ".strtab", ".shstrtab", ".dynsym", ".dynstr", ".dynamic", ".hash", ".gnu.hash", ".rela.dyn", GOT)


def _header(amd: AmdDirectives, file_type: int) -> Header:
    flags = amd.target.flags
    if amd.target.processor.endswith("generic") and amd.version < 6:
        raise FormatError(f"{amd.target.processor} needs version 6 of the code object")
    if amd.version < 4:
        modes = amd.target.modes
        flags = flags & 0xFF | 0x100 * (modes.get("xnack", "-") != "-") | 0x200 * (modes.get("sramecc", "-") != "-")
    return Header(64, OS_ABI_HSA, amd.version - 2, file_type, EM_AMDGPU, flags=flags)


def _symbols(assembler: Assembler) -> list[PlannedSymbol]:
    """Those that the program defines, declares or refers to."""
    scope, sections = assembler.scope, assembler.sections
    values = [each.value for section in sections.values() for each in section.references]
    names = [name for name in scope.first if not name.startswith(TEMPORARY)]
    names += (name for name, each in scope.declarations.items() if each.binding or each.common)
    for value in values:
        for anchor, _ in value.anchors:
            is_merged = anchor in sections and sections[anchor].flags & elf.SHF_MERGE and value.variant
            names += [value.symbol] if is_merged and value.symbol else [anchor] * (anchor not in sections)
    symbols = [planned_symbol(assembler, name) for name in dict.fromkeys(names)]
    # Another name for an outside symbol is no symbol itself.
    return [
        each for each in symbols if len(each.value.anchors) <= 1 and not (each.section == 0 and each.key in scope.first)
    ]


def _add_sections(plan: Plan, sections: list[Section]) -> None:
    for each in sections:
        if each.name in _OURS:
            raise FormatError(f"section {each.name} is made by the assembler, and a program cannot write to it")
        flags = each.flags if plan.header.type == elf.ET_REL else each.flags & ~elf.SHF_GROUP
        plan.add(each.name, type=each.type, flags=flags, alignment=each.alignment, entry_size=each.entry_size)


def _add_symbol_table(plan: Plan, symbols: list[PlannedSymbol]) -> int:
    table = [PlannedSymbol("", "", section=0), *sorted(symbols, key=lambda each: each.binding != elf.STB_LOCAL)]
    plan.symbols[".symtab"], strings = table, plan.add(".strtab", type=elf.SHT_STRTAB, alignment=1)
    plan.header = plan.header._replace(names=plan.add(".shstrtab", type=elf.SHT_STRTAB, alignment=1))
    local = sum(each.binding == elf.STB_LOCAL for each in table)
    return plan.add(".symtab", type=elf.SHT_SYMTAB, link=strings, info=local, alignment=8, entry_size=_ENTRY_SIZE)


def relocatable_plan(assembler: Assembler, amd: AmdDirectives) -> Plan:
    def arrange(plan: Plan, sizes: list[int]) -> None:
        plan.header = plan.header._replace(sections_at=line_up(plan, sizes, _HEADER_SIZE))

    plan, sections = Plan(_header(amd, elf.ET_REL), arrange=arrange), list(assembler.sections.values())
    symbols = _symbols(assembler)
    anchors = {anchor for section in sections for each in section.references for anchor, _ in each.value.anchors}
    symbols[:0] = [
        PlannedSymbol(each.name, "", elf.STT_SECTION, value=outside(each.name))
        for each in sections
        if each.name in anchors
    ]
    groups = {each.group: plan.add(f".group {each.group}") for each in sections if each.group}
    symbols += (planned_symbol(assembler, name) for name in groups.keys() - {each.key for each in symbols})
    _add_sections(plan, sections)
    table = _add_symbol_table(plan, symbols)
    for name, index in groups.items():
        _fill_group(plan, assembler, name, index, table)
    return plan


def _fill_group(plan: Plan, assembler: Assembler, name: str, index: int, table: int) -> None:
    """A group holds its sections and their relocations, all of which a linker keeps or drops together."""
    group, members = plan.sections[index], []
    for number, each in enumerate(list(plan.sections)):
        if (section := assembler.sections.get(each.key)) and section.group == name:
            members.append(number)
            if section.references:
                settings = {"flags": elf.SHF_INFO_LINK | elf.SHF_GROUP, "link": table, "info": number, "alignment": 8}
                members.append(plan.add(f".rela{each.key}", type=elf.SHT_RELA, entry_size=_ENTRY_SIZE, **settings))
    signature = next(number for number, each in enumerate(plan.symbols[".symtab"]) if each.key == name)
    group.name = ".group"
    group.header = group.header._replace(type=elf.SHT_GROUP, link=table, info=signature, alignment=4, entry_size=4)
    assembler.sections[group.key] = Section(
        group.key, data=bytearray(struct.pack(f"<{len(members) + 1}I", _COMDAT, *members))
    )


def _access(flags: int) -> int:
    return flags & (elf.SHF_WRITE | elf.SHF_EXECINSTR)


def _check_kernels(assembler: Assembler, amd: AmdDirectives) -> None:
    for name, block in amd.kernels.items():
        code = assembler.scope.final(name)
        if not code.anchors or code.anchors[0][0] not in assembler.sections:
            raise block.place.error(f"the code of this kernel is missing: there is no label '{name}'", 0)
        needs = ((code.anchors[0][0], code.number, CODE_ALIGNMENT), (block.section, block.address, descriptor.SIZE))
        for section, offset, alignment in needs:
            assembler.sections[section].alignment = max(assembler.sections[section].alignment, alignment)
            if offset % alignment:
                what = "code" if alignment == CODE_ALIGNMENT else "descriptor"
                message = f"the {what} of {name} must be aligned: put .p2align {alignment.bit_length() - 1} before it"
                raise block.place.error(message, 0)


def loadable_plan(assembler: Assembler, amd: AmdDirectives) -> Plan:
    _check_kernels(assembler, amd)
    plan = Plan(
        _header(amd, elf.ET_DYN)._replace(segments_at=_HEADER_SIZE, segment_size=_SEGMENT_SIZE), arrange=_arrange
    )
    sections, symbols = list(assembler.sections.values()), _symbols(assembler)
    loaded = [each for each in sections if each.flags & elf.SHF_ALLOC]
    if mixed := [each.name for each in loaded if _access(each.flags) not in _ACCESS]:
        raise FormatError(f"section {mixed[0]} cannot be both writable and executable")
    if common := [each.name for each in symbols if each.section]:
        raise FormatError(f"only a linker gives {common[0]} a place; make a relocatable object")
    values = [(each.value, each.size) for section in loaded for each in section.references]
    has_slots = any(value.variant in KINDS and KINDS[value.variant].is_through_table for value, _ in values)
    has_relocations = has_slots or any(value.variant in ("", "abs64") and size == 8 for value, size in values)
    _add_sections(plan, [each for each in loaded if each.type == elf.SHT_NOTE])
    _add_dynamic_symbols(plan, assembler, list(filter(is_exported, symbols)), has_relocations)
    rest = [each for each in loaded if each.type != elf.SHT_NOTE]
    for access in _ACCESS:
        if access == elf.SHF_WRITE:
            strings = next(index for index, each in enumerate(plan.sections) if each.key == ".dynstr")
            plan.add(
                ".dynamic", type=elf.SHT_DYNAMIC, flags=access | elf.SHF_ALLOC, link=strings, alignment=8, entry_size=16
            )
            if has_slots:
                plan.add(GOT, type=elf.SHT_PROGBITS, flags=access | elf.SHF_ALLOC, alignment=8)
        _add_sections(
            plan, sorted((each for each in rest if _access(each.flags) == access), key=lambda each: each.has_no_bits)
        )
    _add_sections(plan, [each for each in sections if not each.flags & elf.SHF_ALLOC])
    for each in symbols:
        each.binding = each.binding if is_exported(each) or each.section == 0 else elf.STB_LOCAL
    _add_symbol_table(plan, symbols)
    assembler.sections[".dynamic"] = _dynamic(assembler, _DYNAMIC | (_DYNAMIC_RELOCATIONS if has_relocations else {}))
    return plan


def _add_dynamic_symbols(plan: Plan, assembler: Assembler, symbols: list[PlannedSymbol], has_relocations: bool) -> None:
    table = [PlannedSymbol("", "", section=0), *sorted(symbols, key=lambda each: each.section != 0)]
    plan.symbols[".dynsym"], index = table, len(plan.sections)
    plan.add(
        ".dynsym", type=elf.SHT_DYNSYM, flags=elf.SHF_ALLOC, link=index + 3, info=1, alignment=8, entry_size=_ENTRY_SIZE
    )
    plan.add(".gnu.hash", type=elf.SHT_GNU_HASH, flags=elf.SHF_ALLOC, link=index, alignment=8)
    plan.add(".hash", type=elf.SHT_HASH, flags=elf.SHF_ALLOC, link=index, alignment=4, entry_size=4)
    plan.add(".dynstr", type=elf.SHT_STRTAB, flags=elf.SHF_ALLOC, alignment=1)
    if has_relocations:
        plan.add(".rela.dyn", type=elf.SHT_RELA, flags=elf.SHF_ALLOC, link=index, alignment=8, entry_size=_ENTRY_SIZE)
    first = sum(each.section == 0 for each in table)
    sizes = (len(table) // 4 + 1, first, 1 << (len(table) // 8).bit_length(), 26)
    assembler.sections[".gnu.hash"] = Section(".gnu.hash", data=bytearray(struct.pack("<4I", *sizes)))
    assembler.sections[".hash"] = Section(".hash", data=bytearray(struct.pack("<I", len(table))))


def _dynamic(assembler: Assembler, entries: dict[int, str | int]) -> Section:
    section = Section(".dynamic")
    for tag, value in (*entries.items(), (0, 0)):
        if isinstance(value, str):
            section.references.append(Reference(section.end + 8, 8, Value(0, ((value, 1),)), assembler.first_place))
        section.data += struct.pack("<QQ", tag, 0 if isinstance(value, str) else value)
    return section


def _arrange(plan: Plan, sizes: list[int]) -> None:
    def segments() -> list[Segment]:
        loaded = [each for each in plan.sections if each.header.flags & elf.SHF_ALLOC]
        loads = [
            segment
            for access, flags in _ACCESS.items()
            for keys in [[each.key for each in loaded if _access(each.header.flags) == access]]
            for segment in spanning(plan, elf.PT_LOAD, flags, _PAGE, keys)
        ]
        # The first also holds the headers.
        size = loads[0].offset + loads[0].file_size
        return [
            loads[0]._replace(offset=0, address=0, physical=0, file_size=size, memory_size=size),
            *loads[1:],
            *spanning(plan, elf.PT_DYNAMIC, _ACCESS[elf.SHF_WRITE], 8, [".dynamic"]),
            Segment(elf.PT_GNU_STACK, _ACCESS[elf.SHF_WRITE]),
            *spanning(
                plan, elf.PT_NOTE, elf.PF_R, 4, [each.key for each in loaded if each.header.type == elf.SHT_NOTE]
            ),
        ]

    size = (1 + len(segments())) * _SEGMENT_SIZE
    plan.header = plan.header._replace(sections_at=line_up(plan, sizes, _HEADER_SIZE + size, _PAGE))
    plan.segments = [
        Segment(elf.PT_PHDR, elf.PF_R, _HEADER_SIZE, _HEADER_SIZE, _HEADER_SIZE, size, size, 8),
        *segments(),
    ]
