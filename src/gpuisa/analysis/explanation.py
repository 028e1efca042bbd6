"""Every bit of one instruction: its fields, and what each means."""

from collections.abc import Iterator
from typing import NamedTuple

from gpuisa.catalog import Target
from gpuisa.engine.decode import form_text, slot_text
from gpuisa.engine.fields import Field, set_bits
from gpuisa.engine.form import Form, Slot
from gpuisa.instruction import Instruction

_UNITS = (2, 4, 8, 16)
_MOST_FLIPS = 12


class FieldNote(NamedTuple):
    name: str
    bits: list[int]
    value: int
    meaning: str
    kind: str
    """`fixed`, `guard`, `operand`, `flag` (on an operand), `modifier`, `control`, `reuse` or `unused`."""
    slots: tuple[int, ...] = ()
    """The operands and modifiers whose text it changes, by their place in the form."""


def _text(slot: Slot, word: int, end: int) -> str | None:
    text = slot_text(slot, word, end)
    return text and text.strip(", ")


def _units(slot: Slot, field: Field, word: int) -> str:
    if (branch := slot.codec.branch) and branch.field.mask == field.mask:
        origin = "the start of the code" if branch.is_absolute else "the end of this instruction"
        return f", in {f'units of {branch.scale} ' * (branch.scale > 1)}bytes from {origin}"
    other = word ^ 1 << field.bits[0]
    if slot.codec.text(other) is None:
        return ""
    (kind, value, *_), (_, moved, *_) = map(slot.codec.meaning, (word, other))
    unit = abs(value - moved) if kind == "memory" and isinstance(value, int) and isinstance(moved, int) else 0
    return f", in units of {unit} bytes, so byte {value:#x}" if unit in _UNITS and len(field.bits) > 3 else ""


def _effect(slot: Slot, field: Field, word: int, end: int, is_alone: bool) -> str:
    text = _text(slot, word, end)
    told = slot.codec.explain(field, word) or (f"{text}{_units(slot, field, word)}" if text else "not printed")
    if len(field.bits) == 1 and not slot.unofficial and is_alone:
        other = _text(slot, word ^ field.mask, end)
        told += f"; with {field.get(word) ^ 1} it is {'illegal' if other is None else other or 'not printed'}"
    return told


def _kind(field: Field, slot: Slot, word: int) -> str:
    if slot.unofficial or slot.name.startswith("control"):
        return "control"
    if slot.name == "guard":
        return "guard"
    if slot.codec.meaning(word).kind == "modifier" or slot.name.startswith("modifier"):
        return "modifier"
    return "flag" if len(field.bits) == 1 else "operand"


def field_notes(target: Target, form: Form, word: int, address: int) -> Iterator[FieldNote]:
    """A field belongs to the operands whose text changes with it, whatever they declare."""
    size = form.size_of(word)
    end, table = address + size, target._table
    for field in form.fields_of(word):
        if field.bits[0] >= 8 * size:
            continue
        readers = [slot for slot in form.slots if slot.codec.reach & field.mask and slot.name != "name"]
        flips = [word ^ 1 << bit for bit in field.bits[:_MOST_FLIPS]]
        changed = [
            slot for slot in readers if {_text(slot, each, end) for each in flips} - {_text(slot, word, end), None}
        ]
        slots = (
            [slot for slot in changed if slot.unofficial]
            or changed
            or [each for each in readers if _text(each, word, end)][:1]
        )
        if not field.mask & ~form.mask:
            kind, meaning, slots = "fixed", f"selects this form of {form.mnemonic}", []
        elif slots:
            told = ((table.role_name(slot.name), _effect(slot, field, word, end, len(slots) == 1)) for slot in slots)
            kind, meaning = (
                _kind(field, slots[0], word),
                "; ".join(f"{role}: {each}" if role not in ("", field.name) else each for role, each in told),
            )
        elif field.mask & form.reserved:
            kind, meaning = "unused", table.hidden_meaning(form, field, word) or "has no known use"
        else:
            kind, meaning = "modifier", table.hidden_meaning(form, field, word) or "does not show in this text"
        kind = "reuse" if kind != "fixed" and not field.mask & ~table.reuse_bits else kind
        yield FieldNote(
            field.name, list(field.bits), field.get(word), meaning, kind, tuple(map(form.slots.index, slots))
        )


class NearMiss(NamedTuple):
    instruction: Instruction
    bits: list[int]
    """Those that would have to change."""


def _repairs(form: Form, word: int) -> Iterator[int]:
    """Words of the form, from the nearest on."""
    fitted = word & ~form.mask | form.match
    yield fitted
    refusing = [slot.codec.mask & ~form.mask for slot in form.slots if slot.codec.text(fitted) is None]
    yield from (fitted ^ 1 << bit for mask in refusing for bit in set_bits(mask))
    for mask in refusing:
        fitted = fitted & ~mask | form.defaults & mask
    yield fitted


def nearest_instruction(target: Target, data: bytes, address: int) -> NearMiss | None:
    """For bytes that do not decode: what they would be with the fewest bits changed."""
    table, found = target._table, []
    word = int.from_bytes(data[: table.longest], "little")
    word |= table.bundle.share.put(table.bundle.default) if table.bundle else 0
    for form in sorted(table.forms(), key=lambda form: ((word ^ form.match) & form.mask).bit_count())[:40]:
        legal = (each for each in _repairs(form, word) if form_text(form, each, 0) is not None)
        if (near := next(legal, None)) is not None:
            size = form.size_of(near)
            instruction = next(target.disassemble((near & (1 << 8 * size) - 1).to_bytes(size, "little"), address))
            if not instruction.is_data:
                found.append(NearMiss(instruction, set_bits((near ^ word) & (1 << 8 * size) - 1)))
    return min(found, key=lambda each: len(each.bits), default=None)
