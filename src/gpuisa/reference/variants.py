"""One form as a page shows it: an example, and what each of its bits and operands is."""

import re
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

from gpuisa.analysis.explanation import FieldNote, field_notes
from gpuisa.catalog import Target
from gpuisa.engine.decode import form_text, slot_text
from gpuisa.engine.expressions import Scope
from gpuisa.engine.fields import Field, spell_bits
from gpuisa.engine.form import Form, Slot
from gpuisa.engine.source import source_line
from gpuisa.errors import AsmError
from gpuisa.isa.guide import Guide, OperandFacts

_MOST_SETTINGS = 256
_SIGNS = {"-": "neg", "|": "abs", "~": "inv", "!": "not"}
_SHORT_NAMES = {"write_barrier": "w-bar", "read_barrier": "r-bar"}


class Piece(NamedTuple):
    """Part of a line, and the place of its slot in the form, if it has one."""

    text: str
    slot: int | None = None


class Setting(NamedTuple):
    value: int
    text: str
    """Empty if nothing is printed."""


class Bits(NamedTuple):
    """A field."""

    note: FieldNote
    label: str
    settings: Sequence[Setting] = ()
    accepts: str = ""
    """For the field of an operand, what that takes."""

    @property
    def place(self) -> str:
        return spell_bits(self.note.bits)


class Use(NamedTuple):
    """An operand of a variant."""

    slot: int
    label: str
    text: str
    facts: OperandFacts


def pieces(line: str, form: Form, word: int, end: int) -> list[Piece]:
    """The line, cut where the texts of its slots begin and end."""
    found, start = [], line.find(form.head) + len(form.head)
    cut = 0
    for index, slot in enumerate(form.slots):
        text = (slot_text(slot, word, end) or "").strip(", ")
        if text and (place := line.find(text, start + len(slot.lead.rstrip()))) >= 0:
            start = place + len(text)
            found += [Piece(line[cut:place]), Piece(text, index)]
            cut = start
    return [each for each in (*found, Piece(line[cut:])) if each.text]


def slot_label(slot: Slot) -> str:
    return re.sub(r"^operand(?=\d)", "operand ", slot.name.strip(", "))


def field_label(note: FieldNote, form: Form, word: int, end: int) -> str:
    """A field that is named after its place is labelled with what it does."""
    if not re.match(r"bits?\d", note.name):
        return _SHORT_NAMES.get(note.name, note.name)
    if not note.slots or note.kind == "reuse":
        return "reuse" if note.kind == "reuse" else "hidden" if note.kind == "modifier" else note.kind
    slot = form.slots[note.slots[0]]
    if len(note.bits) == 1:
        one, other = (slot_text(slot, each, end) or "" for each in (word, word ^ 1 << note.bits[0]))
        if signs := [name for sign, name in _SIGNS.items() if (sign in one) != (sign in other)]:
            return signs[0]
        if modifiers := set(re.findall(r"\.\w+", one)) ^ set(re.findall(r"\.\w+", other)):
            return "/".join(sorted(modifiers))
    return "modifier" if note.kind == "modifier" else slot_label(slot)


class Variant:
    def __init__(self, target: Target, guide: Guide, form: Form, word: int, example: str, address: int = 0) -> None:
        self._target, self._guide, self.form, self.word, self.example = target, guide, form, word, example
        self.size, self.address = form.size_of(word), address
        self._end = address + self.size
        self.data = (word % (1 << 8 * self.size)).to_bytes(self.size, "little")
        self.signature = ",".join(guide.signature(form, word))
        self.key = self.plain_key = "_".join(re.sub(r"\W", "", part) for part in guide.key_parts(form, word))
        self.format = guide.format(form, word)

    @cached_property
    def pieces(self) -> list[Piece]:
        return pieces(self.example, self.form, self.word, self._end)

    @property
    def title(self) -> str:
        """The mnemonic, with the modifiers that are joined to it."""
        found = re.search(rf"{re.escape(self.form.mnemonic)}[\w.]*", self.example)
        return found[0] if found else self.form.mnemonic

    @property
    def marks(self) -> list[str]:
        """The modifiers in its title, or what sets its encoding apart."""
        return self.title.split(".")[1:] or self.form.encoding.split(".")[1:]

    @cached_property
    def operands(self) -> list[Use]:
        form, word, guide = self.form, self.word, self._guide
        return [
            Use(
                index,
                slot_label(slot),
                (slot_text(slot, word, self._end) or "").strip(", "),
                guide.operand(form, slot, word),
            )
            for index, slot in enumerate(form.slots)
            if guide.is_operand(slot)
        ]

    @cached_property
    def notes(self) -> list[FieldNote]:
        return list(field_notes(self._target, self.form, self.word, self.address))

    @cached_property
    def fields(self) -> list[Bits]:
        own = {field.name: field for field in self.form.fields_of(self.word)}
        accepts = {use.slot: use.facts.brief for use in self.operands}
        return [
            Bits(
                note,
                field_label(note, self.form, self.word, self._end),
                list(self._settings(note, own[note.name])),
                accepts.get(note.slots[0], "") if note.slots else "",
            )
            for note in self.notes
        ]

    def _settings(self, note: FieldNote, field: Field) -> Iterator[Setting]:
        """Each legal value of a modifier or a flag, with the other bits as near to the example's as it allows."""
        slots = [self.form.slots[index] for index in note.slots]
        if not slots or field.limit > _MOST_SETTINGS or not self._guide.has_settings(field, slots[0]):
            return
        for value in range(field.limit):
            word = self._guide.with_bits(self.form, self.word, field.mask, field.put(value))
            if word is not None:
                texts = ((slot_text(slot, word, self._end) or "").strip(", ") for slot in slots)
                text = " ".join(filter(None, texts))
                hidden = "" if text or word == self.word else self._guide.table.hidden_meaning(self.form, field, word)
                yield Setting(value, text or hidden)

    @property
    def opcode(self) -> int | None:
        field = self.form.layout.fields.get("op") or self.form.layout.fields.get("opcode")
        return field.get(self.form.match) if field else None

    @property
    def traits(self) -> Iterator[str]:
        """What may differ from one target to the next."""
        yield f"variant {self.key}"
        if self.opcode is not None:
            yield f"opcode {self.opcode:#x} in the {self.format.text} format"
        yield from (f"modifier {name}" for name in self._guide.modifiers(self.form))


def example_of(target: Target, guide: Guide, form: Form) -> Variant | None:
    """The first candidate whose plain text assembles to this form; failing that, one with a suffix.

    None if no word decodes as the form.
    """
    legal = []
    for word in guide.words(form):
        if not guide.is_legal(form, word):
            continue
        legal.append(word)
        text = form_text(form, word, form.size_of(word)) or ""
        try:
            encoded = target._encoder.encode(text, Scope(0))
        except AsmError:
            continue
        if encoded.form is form:
            return Variant(target, guide, form, encoded.word, text)
    if not legal:
        return None
    size = form.size_of(legal[0])
    data = (legal[0] % (1 << 8 * size)).to_bytes(size, "little")
    return Variant(target, guide, form, legal[0], source_line(target._encoder, form, data, 0))
