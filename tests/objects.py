"""What two AMD objects must agree on if they come from the same program."""

from gpuisa.containers import elf

GENERATED = (".symtab", ".strtab", ".shstrtab", ".group", ".llvm_addrsig", ".debug_line", ".debug_frame", ".eh_frame")


def facts(data):
    """The flags, the contents of each section, each relocation with what it points at, and the global symbols."""
    file = elf.Elf(memoryview(data))
    symbols, found = file.symbols(), {"header": (file.flags, file.os_abi, file.abi_version)}

    def place(symbol, addend=0):
        if symbol.binding != elf.STB_LOCAL or not 0 < symbol.section < len(file.sections):
            return symbol.name, addend
        return file.sections[symbol.section].name, symbol.value + addend

    for section in file.sections:
        name = section.name.removeprefix(".rela")
        if name in GENERATED or name == ".debug_line_str" or not section.size:
            continue
        if section.type == elf.SHT_RELA:
            entries = file.relocations(section)
            found[section.name] = sorted(
                (each.offset, each.type, place(symbols[each.symbol], each.addend)) for each in entries
            )
        else:
            found[name] = (section.flags, section.size, bytes(file.contents(section)))
    for each in symbols:
        if each.binding != elf.STB_LOCAL and each.section:
            home = file.sections[each.section].name if each.section < len(file.sections) else each.section
            found[f"symbol {each.name}"] = (each.type, each.binding, each.other, home, each.value, each.size)
    return found
