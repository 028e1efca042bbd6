"""Directives for sections and symbols."""

import re
from functools import partial

from gpuisa.assembler import arguments
from gpuisa.assembler.core import Assembler
from gpuisa.assembler.lines import Place
from gpuisa.assembler.program import Section, StatedRelocation
from gpuisa.assembler.symbols import Kept
from gpuisa.containers import elf
from gpuisa.engine.codec import Mismatch
from gpuisa.engine.spelling import either, nearest

FLAGS = {
    "w": elf.SHF_WRITE,
    "a": elf.SHF_ALLOC,
    "x": elf.SHF_EXECINSTR,
    "M": elf.SHF_MERGE,
    "S": elf.SHF_STRINGS,
    "G": elf.SHF_GROUP,
    "R": 0x200000,
    "e": 0x80000000,
}
_FLAG_WORDS = {"#write": "w", "#alloc": "a", "#execinstr": "x", "#exclude": "e"}
_SECTION_TYPES = {
    "progbits": elf.SHT_PROGBITS,
    "nobits": elf.SHT_NOBITS,
    "note": elf.SHT_NOTE,
    "init_array": elf.SHT_INIT_ARRAY,
    "fini_array": elf.SHT_FINI_ARRAY,
}
_USUAL = {
    ".text": ("ax", "progbits"),
    ".rodata": ("a", "progbits"),
    ".data": ("aw", "progbits"),
    ".bss": ("aw", "nobits"),
    ".note": ("", "note"),
    ".init_array": ("aw", "init_array"),
    ".fini_array": ("aw", "fini_array"),
}
"""For a section whose name is, or begins with, one of these."""
_BINDINGS = {".globl": elf.STB_GLOBAL, ".global": elf.STB_GLOBAL, ".weak": elf.STB_WEAK, ".local": elf.STB_LOCAL}
_VISIBILITIES = {".internal": elf.STV_INTERNAL, ".hidden": elf.STV_HIDDEN, ".protected": elf.STV_PROTECTED}
_SYMBOL_TYPES = {"notype": elf.STT_NOTYPE, "object": elf.STT_OBJECT, "function": elf.STT_FUNC, "func": elf.STT_FUNC}
_HINTS = (".addrsig", ".addrsig_sym", ".no_dead_strip")
_CFI = """
    sections startproc endproc def_cfa def_cfa_offset def_cfa_register adjust_cfa_offset offset rel_offset register
    restore undefined same_value escape remember_state restore_state return_column llvm_def_aspace_cfa
"""


def new_section(name: str, letters: str | None = None, kind: str = "") -> Section:
    usual = next((each for start, each in _USUAL.items() if f"{name}.".startswith(f"{start}.")), ("", "progbits"))
    letters, kind = usual[0] + (letters or ""), kind or usual[1]
    if unknown := set(letters) - FLAGS.keys():
        raise Mismatch(f"unknown section flag '{min(unknown)}'; expected {either(FLAGS)}")
    if kind not in _SECTION_TYPES:
        raise Mismatch(f"unknown section type '{kind}'; expected {either(_SECTION_TYPES)}")
    return Section(name, _SECTION_TYPES[kind], sum(FLAGS[each] for each in set(letters)), has_no_bits=kind == "nobits")


class Declarations:
    def __init__(self, assembler: Assembler) -> None:
        self._assembler, self._scope = assembler, assembler.scope
        self._previous, self._pushed = assembler.section, list[Section]()
        self._has_warned = False
        assembler.add_directives(
            {name: partial(self._usual_section, name) for name in (".text", ".data", ".rodata", ".bss")}
            | {name: partial(self._mark, "binding", value) for name, value in _BINDINGS.items()}
            | {name: partial(self._mark, "other", value) for name, value in _VISIBILITIES.items()}
            | {f".cfi_{name}": self._leave_out for name in _CFI.split()}
            | dict.fromkeys(_HINTS, len)
            | {
                ".section": self._section,
                ".pushsection": self._push,
                ".popsection": self._pop,
                ".previous": lambda _: self._enter(self._previous),
                ".type": self._type,
                ".size": self._size,
                ".comm": partial(self._common, False),
                ".lcomm": partial(self._common, True),
                ".ident": self._ident,
                ".reloc": self._relocation,
                ".expect": self._expect,
                ".file": len,
                ".loc": self._leave_out,
            }
        )
        assembler.directives |= {name: partial(self._set, name) for name in (".set", ".equ", ".equiv")}
        assembler.directives[".reg"] = self._name_register

    def _leave_out(self, text: str) -> None:
        if not self._has_warned:
            self._assembler.warn("no line or frame table is made from .loc and .cfi directives")
        self._has_warned = True

    def _enter(self, section: Section) -> None:
        self._previous = self._assembler.section
        self._assembler.enter(section)

    def _usual_section(self, name: str, text: str) -> None:
        if text:
            raise Mismatch(f"unexpected '{text}': there are no subsections")
        self._enter(new_section(name))

    def _section(self, text: str) -> None:
        name, *rest = arguments.items(text, 1)
        words = [_FLAG_WORDS.get(each, "?") for each in rest if each.startswith("#")]
        letters, kind, *more = ["".join(words), ""] if words else [*map(arguments.word, rest), "", ""]
        section = new_section(arguments.word(name), letters, kind.lstrip("@%"))
        if "M" in letters:
            section.entry_size = self._scope.integer(more.pop(0) if more else "", 1, 1 << 31, "the size of an entry")
        if "G" in letters:
            section.group = arguments.name(more.pop(0) if more else "")
        if unknown := [each for each in more if each not in ("", "comdat")]:
            raise Mismatch(f"unexpected '{unknown[0]}'")
        known = self._assembler.sections.get(section.name)
        if known and rest and section.flags & ~known.flags:
            raise Mismatch(f"section {section.name} was begun with other flags")
        self._enter(section)

    def _push(self, text: str) -> None:
        self._pushed.append(self._assembler.section)
        self._section(text)

    def _pop(self, text: str) -> None:
        if not self._pushed:
            raise Mismatch(".popsection has no .pushsection before it")
        self._enter(self._pushed.pop())

    def _set(self, directive: str, text: str) -> None:
        first, comma, value = text.partition(",")
        name = arguments.name(first.strip())
        if not comma:
            raise Mismatch(f"{directive} takes a name, a comma and a value")
        if directive == ".equiv" and name in self._scope.symbols:
            raise Mismatch(f"'{name}' is already defined")
        self._assembler.assign(name, value.strip(), ".set")

    def _name_register(self, text: str) -> None:
        name, register = arguments.items(text, 2, 2)
        if not re.fullmatch(r"[A-Za-z_]\w*", name, re.ASCII):
            raise Mismatch(f"a register's name has only letters, digits and _, not '{name}'")
        if found := re.fullmatch(r"([\w$]+)\[(.*)\]", register):
            numbers = [str(self._scope.integer(each, 0, what="a register number")) for each in found[2].split(":")]
            register = found[1] + (numbers[0] if len(numbers) == 1 else f"[{':'.join(numbers)}]")
        self._assembler.aliases[name] = self._assembler.aliases.get(register, register)
        self._assembler.forget_lines()

    def _mark(self, attribute: str, value: int, text: str) -> None:
        for name in arguments.items(text, 1):
            setattr(self._scope.declare(arguments.name(name)), attribute, value)

    def _type(self, text: str) -> None:
        name, kind = arguments.items(text if "," in text else ",".join(text.split()), 2, 2)
        kind = kind.strip('@%#"').lower().removeprefix("stt_")
        if kind not in _SYMBOL_TYPES:
            raise Mismatch(f"unknown symbol type '{kind}'{nearest(kind, _SYMBOL_TYPES)}")
        self._scope.declare(arguments.name(name)).type = _SYMBOL_TYPES[kind]

    def _size(self, text: str) -> None:
        name, size = arguments.items(text, 2, 2)
        declaration, number = self._scope.declare(arguments.name(name)), self._assembler.number_later(size)
        self._assembler.later(lambda: setattr(declaration, "size", number()))

    def _common(self, is_local: bool, text: str) -> None:
        """The room is made here, in .bss, rather than by the linker."""
        assembler, (name, *numbers) = self._assembler, arguments.items(text, 2, 3)
        size, alignment = [*(self._scope.integer(each, 0, 1 << 40) for each in numbers), 1][:2]
        declaration = self._scope.declare(arguments.name(name))
        declaration.type, declaration.size = elf.STT_OBJECT, size
        if not is_local and declaration.binding is None:
            declaration.binding = elf.STB_GLOBAL
        with assembler.within(new_section(".bss")) as section:
            section.alignment = max(section.alignment, alignment)
            assembler.emit(b"\0", -section.end % max(alignment, 1))
            self._scope.label(arguments.name(name), assembler.place.line)
            assembler.emit(b"\0", size)

    def _ident(self, text: str) -> None:
        with self._assembler.within(Section(".comment", flags=FLAGS["M"] | FLAGS["S"], entry_size=1)) as section:
            self._assembler.emit(b"\0" * (not section.data) + arguments.string(text) + b"\0")

    def _relocation(self, text: str) -> None:
        """An entry of the present section, which is a table of relocations: the place, type, symbol and addend."""
        assembler, (where, kind, *rest) = self._assembler, arguments.items(text, 2, 4)
        symbol, addend = [*rest, "", ""][:2]
        number, name = self._scope.integer(kind, 0, (1 << 32) - 1, "the type"), symbol and arguments.name(symbol)
        entries = assembler.section.relocations

        def add(place: Place, *kept: Kept) -> None:
            values = [assembler.final_scope(each).evaluate(each.text) for each in kept]
            entries.append(StatedRelocation(values[0], number, name, values[1], place))

        assembler.later(partial(add, assembler.place, self._scope.keep(where), self._scope.keep(addend or "0")))

    def _expect(self, text: str) -> None:
        """An `.error` that waits for the end of the program, and so may speak of any label."""
        condition, message = arguments.items(text, 2, 2)
        holds, complaint = self._assembler.number_later(condition, -(1 << 63)), arguments.word(message)

        def check() -> None:
            if not holds():
                raise Mismatch(complaint)

        self._assembler.later(check)
