"""SASS for the reference pages."""

import re
import string
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import lru_cache

from gpuisa.engine.fields import Field
from gpuisa.engine.form import Form, Slot, Usage
from gpuisa.engine.patterns import Blank, outline
from gpuisa.engine.printing import form_text
from gpuisa.isa.guide import EXAMPLE_TRUTH_TABLE, AcceptedSort, OperandFacts
from gpuisa.isa.pattern_guide import PatternGuide, blanks
from gpuisa.isa.phrases import UNKNOWN, Summary
from gpuisa.isa.sass import names
from gpuisa.isa.sass.control import REUSE, ControlField
from gpuisa.isa.sass.form import SassForm
from gpuisa.isa.sass.origins import origins_of
from gpuisa.isa.sass.pattern import PartPattern
from gpuisa.isa.sass.values import FLOATS, REGISTER_FILES, FieldValue

_EXAMPLE_NUMBER, _TABLE_BITS = 5, 8
_TERMS = {
    "R": "register",
    "UR": "uniform-register",
    "P": "predicate",
    "UP": "uniform-predicate",
    "B": "convergence-barrier",
    "SB": "scoreboard",
    "pc": "label",
    **dict.fromkeys(FLOATS, "float"),
}
_WIDEST_ALIGNMENT = 8
_MOST_ORIGINS = 3
_ACCESSES = {"r": "reads", "w": "writes", "rw": "reads and writes", "": "names"}
_OTHERS = {
    "I": ("integer", "A constant in the instruction."),
    "FI": ("float", "A constant in the instruction."),
    "L": ("target", "Where the branch goes."),
    "N": ("name", "A choice from a fixed list, such as a special register or the shape of a texture."),
}


def _symbol(slot: Slot, word: int) -> str:
    """`R`, `I`, `c[I][R+I]`; `N` for a name. Empty if the slot prints no operand."""
    if not isinstance(slot.codec, PartPattern):
        return "L"
    text = ""
    for piece in slot.codec.template(word) or ():
        if isinstance(piece, FieldValue):
            kind = piece.kind
            text += f"<{kind if kind in REGISTER_FILES else 'FI' if kind in FLOATS else 'L' if kind == 'pc' else 'I'}>"
        else:
            text += piece
    kept = "".join(re.findall(r"<\w+>|[a-z]*\[|\]|(?<=>)\+|,(?=.*<)", re.sub(r"\.\w+", "", text.strip(", "))))
    if not kept and text.strip(", "):
        return "N"
    return re.sub("[<>]", "", kept)


def _telling_bits(number: FieldValue) -> int:
    """0 for what is no plain number."""
    if number.kind in FLOATS:
        format = number.format
        return 1 << format.exponent_bits - 1 + format.fraction_bits  # 2.0
    if number.kind not in ("hex", "signed"):
        return 0
    return EXAMPLE_TRUTH_TABLE if len(number.field.bits) == _TABLE_BITS else _EXAMPLE_NUMBER % number.field.limit


@lru_cache(1)
def _usage(form: Form, word: int) -> Usage:
    """Each operand of a form asks for it in turn."""
    return form.usage(word)


class SassGuide(PatternGuide):
    vendor, maker, line = "sass", "NVIDIA", "NVIDIA SASS"

    def lineage(self) -> dict[str, list[str]]:
        tables = names.tables()
        return {stem: [name for name in tables if tables[name] == stem != name] for stem in tables.values()}

    def names(self) -> Iterable[str]:
        return [*self.table.syntax.mnemonics(), *([self.table.bundle.header.mnemonic] if self.table.bundle else [])]

    def summary(self, name: str) -> Summary:
        found = self.phrases("summaries").find(name)
        if not found:
            return UNKNOWN
        twin = self.summary(name[1:]).text if "{}" in found.text else ""
        return Summary(found.text.format(twin), found.section)

    def words(self, form: Form) -> Iterator[int]:
        if isinstance(form, SassForm):
            return super().words(form)
        assert self.table.bundle
        bundle = self.table.bundle
        return iter([sum(bundle.slice_at(at).put(bundle.default) for at in range(form.size, bundle.size, form.size))])

    def with_bits(self, form: Form, word: int, mask: int, bits: int) -> int | None:
        return super().with_bits(form, word, mask, bits) if isinstance(form, SassForm) else word & ~mask | bits

    def compiled_from(self, form: Form, word: int) -> Sequence[str]:
        words = (form_text(form, word, 0) or "").split()
        operation = next((own for own in words if not own.startswith("@")), "")
        origins = origins_of(operation, self.target)
        return [origin.ptx for origin in origins if origin.operations == (operation,)][:_MOST_ORIGINS]

    def with_distinct_registers(self, form: Form, word: int) -> int:
        free, settled = dict.fromkeys(REGISTER_FILES, 0), 0
        for slot, (_, registers) in zip(form.slots, form.usage(word).operands, strict=True):
            template = slot.codec.template(word) if isinstance(slot.codec, PartPattern) else None
            for piece in template or ():
                if not isinstance(piece, FieldValue) or piece.kind not in free or piece.field.mask & settled:
                    continue
                count = max(sum(name.rstrip(string.digits) == piece.kind for name in registers), 1)
                alignment = max(min(1 << (count - 1).bit_length(), _WIDEST_ALIGNMENT), 1 << piece.shift)
                first = free[piece.kind] + -free[piece.kind] % alignment
                moved = piece.field.replace(word, (first >> piece.shift) % piece.field.limit)
                if first + count <= piece.top and self.is_legal(form, moved):
                    word, free[piece.kind] = moved, first + count
                settled |= piece.field.mask
        return self._with_telling_numbers(form, word)

    def _with_telling_numbers(self, form: Form, word: int) -> int:
        """An immediate of 0 would make the example's formula say too little."""
        for slot in filter(self.is_operand, form.slots):
            template = slot.codec.template(word) if isinstance(slot.codec, PartPattern) else None
            numbers = [piece for piece in template or () if isinstance(piece, FieldValue)]
            is_alone = len(numbers) == 1 and "[" not in (slot.codec.text(word) or "")
            if is_alone and not numbers[0].field.get(word) and (bits := _telling_bits(numbers[0])):
                changed = numbers[0].field.replace(word, bits)
                word = changed if self.is_legal(form, changed) else word
        return word

    def setting_text(self, field: Field, value: int, printed: str) -> str:
        if value and not field.mask & ~REUSE and ".reuse" not in printed:
            return f"{printed} is kept in the reuse cache (.reuse is printed only without Y)"
        return printed

    def is_operand(self, slot: Slot) -> bool:
        is_silent = isinstance(slot.codec, PartPattern) and not any(map(outline, slot.codec.options))
        return slot.name.startswith(("guard", "operand")) and not is_silent

    def operand_names(self) -> Iterable[str]:
        return "guard", "constant", "address", *_TERMS.values(), *(name for name, _ in _OTHERS.values())

    def signature(self, form: Form, word: int) -> list[str]:
        if not isinstance(form, SassForm):
            return [slot.name for slot in form.slots if isinstance(slot.codec, ControlField)]
        return list(filter(None, (_symbol(slot, word) for slot in form.slots if slot.name.startswith("operand"))))

    def format_key(self, form: Form, word: int) -> str:
        return ",".join(self.signature(form, word))

    def without_share(self, line: str) -> str:
        return line.replace(".reuse", "")

    def term(self, blank: Blank) -> str:
        assert isinstance(blank, FieldValue)
        return _TERMS.get(blank.kind, "integer")

    def describe(self, form: Form, slot: Slot, word: int) -> tuple[str, str, str]:
        if slot.name == "guard":
            return "guard", "The instruction runs in the threads where this predicate is true.", "one bit"
        symbol = _symbol(slot, word)
        access, registers = _usage(form, word).operands[form.slots.index(slot)]
        if "[" in symbol:
            if re.match(r"cx?\[", symbol):
                return "constant", "A value in constant memory: the bank, then the offset in bytes.", "as the type"
            return "address", "A place in memory, or a descriptor. Terms in one bracket are added.", "as the type"
        if symbol not in _TERMS:
            fields = (blank.field for blank in blanks(slot.codec)) if symbol != "L" else slot.codec.fields
            bits = max((len(field.bits) for field in fields), default=0)
            return *_OTHERS.get(symbol, _OTHERS["N"]), f"{bits} bits in the instruction" if bits else "no value"
        name = _TERMS[symbol]
        size = "one bit" if symbol.endswith("P") else f"{32 * max(len(registers), 1)} bits with the example's modifiers"
        return name, f"{_ACCESSES[access].capitalize()} a {name.replace('-', ' ')}.", size

    def operand(self, form: Form, slot: Slot, word: int) -> OperandFacts:
        facts = super().operand(form, slot, word)
        if slot.codec.branch:
            field, scale, *_ = slot.codec.branch
            reach = f"a label or an address, up to {field.limit // 2 * scale:#x} bytes away"
            return replace(facts, accepts=(AcceptedSort("label", reach, (hex(form.size), "0x0")),))
        return facts
