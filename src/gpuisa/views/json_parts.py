"""What an instruction's word puts in its JSON line, as the parts of `line_loops`.

`item_part` says what that is. `RowMaker` gives the same for many words at once, from the aspects of their forms.
"""

import json
from collections.abc import Iterable, Sequence
from functools import lru_cache
from json.encoder import encode_basestring_ascii as quoted
from typing import TYPE_CHECKING, NamedTuple

from gpuisa.code.columns import Numbers, WordQuery, Words
from gpuisa.engine.form import Effects, Form, Slot
from gpuisa.engine.once import CACHE_LIMIT, cache
from gpuisa.engine.printing import form_text
from gpuisa.engine.source import assemblable_text, source_line
from gpuisa.engine.twins import fastest
from gpuisa.isa.architecture import Architecture
from gpuisa.isa.aspects import Aspect, constant
from gpuisa.isa.decoded import Decoded, TypedOperand, accessed, leading_mnemonic, operand_groups, typed_operands
from gpuisa.isa.model import GUARD, Control, OperandAspect
from gpuisa.views.line_loops import DESTINATION, HEX_DESTINATION, SEPARATOR, Row, unpacked
from gpuisa.views.operands import operand_json

if TYPE_CHECKING:
    from gpuisa.views import line_loops as loops
else:
    loops = fastest("gpuisa.views.line_loops")

_FAR_ADDRESS = 0x5A5A_5A5A_0000
"""A branch is spelled as if it lay here, where no other number in its line looks like its destination."""
_NEAR = 1 << 32


class LinePart(NamedTuple):
    """There is a fragment for each column of the template in `json_listing`."""

    address: bytes = b""
    symbol: bytes = b""
    more: bytes = b""
    data: bytes = b""
    mnemonic: bytes = b""
    text: bytes = b""
    source: bytes = b""
    operands: bytes = b""
    reads: bytes = b""
    writes: bytes = b""
    flow: bytes = b""
    modifiers: bytes = b""
    control: bytes = b""
    guard: bytes = b""
    end: bytes = b""

    def packed(self) -> bytes:
        return loops.packed(self)


_SOURCE = LinePart._fields.index("source")


def _within_quotes(text: str) -> bytes:
    return quoted(text)[1:-1].encode()


@lru_cache(CACHE_LIMIT)
def _listed(names: tuple[str, ...]) -> bytes:
    return b"".join([SEPARATOR + quoted(name).encode() for name in names])


@lru_cache(CACHE_LIMIT)
def _operand_json(architecture: Architecture, operand: TypedOperand) -> bytes:
    return operand_json(architecture, operand).encode()


def _operands_json(architecture: Architecture, operands: Iterable[TypedOperand]) -> bytes:
    return b"".join([SEPARATOR + _operand_json(architecture, operand) for operand in operands])


@lru_cache(CACHE_LIMIT)
def _control_json(control: Control | None) -> bytes:
    return json.dumps(control._asdict()).encode() if control else b""


@lru_cache(CACHE_LIMIT)
def _without_source(part: bytes) -> bytes:
    fragments = {LinePart._fields[place]: fragment for place, fragment in unpacked(part).items() if place != _SOURCE}
    return LinePart(**fragments).packed()


def item_part(item: Decoded) -> LinePart:
    operands, usage = item.operands, item.usage
    guard = item.guard_among(operands)
    return LinePart(
        mnemonic=_within_quotes(item.mnemonic),
        text=_within_quotes(item.text),
        source=_within_quotes(item.source()),
        operands=_operands_json(item.architecture, operands),
        reads=_listed(accessed(usage, "r")),
        writes=_listed(accessed(usage, "w")),
        flow=usage.effects.flow.encode(),
        modifiers=json.dumps(item.modifiers).encode(),
        control=_control_json(item.control),
        guard=_operand_json(item.architecture, guard) if guard else b"",
    )


def _own_bytes(form: Form, word: int) -> bytes:
    """Without its share of a header."""
    size = form.size_of(word)
    return (word % (1 << 8 * size)).to_bytes(size, "little")


def word_part(architecture: Architecture, form: Form, word: int, mode: int) -> LinePart | None:
    """That of every item with this word, with marks for a destination. None for the rare branch that has no such."""
    bundle, data = architecture.table.bundle, _own_bytes(form, word)
    end = _FAR_ADDRESS + len(data)
    branches = [slot.codec.branch for slot in form.slots if slot.codec.branch]
    if len(branches) > 1 or any(branch.is_absolute or abs(branch.destination(word, 0)) > _NEAR for branch in branches):
        return None
    share = bundle.share.get(word) if bundle and form is not bundle.header else None
    part = item_part(Decoded(architecture, form, _FAR_ADDRESS, data, form_text(form, word, end) or "", share, mode))
    if not branches:
        return part
    destination = branches[0].destination(word, end)
    if b"%d" % destination not in part.operands:
        return None

    def marked(text: bytes) -> bytes:
        return text.replace(b"%#x" % destination, HEX_DESTINATION).replace(b"%d" % destination, DESTINATION)

    return part._replace(text=marked(part.text), source=marked(part.source), operands=marked(part.operands))


def _source_text(slot: Slot, word: int) -> str:
    text = assemblable_text(slot, word, 0)
    return slot.lead + text if text else ""


class RowMaker:
    def __init__(self, architecture: Architecture) -> None:
        self._architecture, self._model, self._bundle = architecture, architecture.model, architecture.table.bundle
        self._parts, self._slots_aspect = WordQuery(self._aspects), cache(self._new_slots_aspect)

    def _aspects(self, form: Form | None) -> list[Aspect[bytes]]:
        """A form that depends on the whole word, or shows an address, has none, and is left to `word_part`."""
        if not form:
            return []
        model, usage = self._model, self._model.usage_aspects(form)
        branches = [slot.codec.branch for slot in form.slots if slot.codec.branch]
        if not usage or len(branches) > 1 or any(branch.shows_address for branch in branches):
            return []
        uses, effects = usage

        def modifiers(word: int, _: int) -> bytes:
            return LinePart(modifiers=json.dumps(model.modifiers(form, word)).encode()).packed()

        def control(word: int, _: int) -> bytes:
            return LinePart(control=_control_json(model.control(form, word))).packed()

        def implicit(word: int, mode: int) -> bytes:
            own: Effects = effects.find(word, mode)
            return LinePart(reads=_listed(own.reads), writes=_listed(own.writes), flow=own.flow.encode()).packed()

        mnemonic, head = _within_quotes(leading_mnemonic(form, "")), _within_quotes(form.head)
        aspects = [constant(LinePart(mnemonic=mnemonic, text=head, source=head).packed())]
        for run in operand_groups(form.slots):
            aspects.append(self._slots_aspect(form.slots[run.start : run.stop], tuple(uses[run.start : run.stop])))
        aspects += [Aspect(effects.bits, implicit), Aspect(model.modifier_bits(form), modifiers)]
        if model.scheduling_bits:
            aspects.append(Aspect(model.scheduling_bits, control))
        return aspects

    def _new_slots_aspect(self, slots: Sequence[Slot], uses: Sequence[OperandAspect]) -> Aspect[bytes]:
        architecture = self._architecture

        def find(word: int, mode: int) -> bytes:
            used = [use.find(word, mode) for use in uses]
            text, source, operands, reads, writes, guard = "", "", b"", b"", b"", b""
            for slot in slots:
                source += _source_text(slot, word)
                if not slot.unofficial and (own := slot.codec.text(word)):
                    text += slot.lead + own
            for access, names in used:
                if "r" in access:
                    reads += _listed(names)
                if "w" in access:
                    writes += _listed(names)
            for operand in typed_operands(slots, used, word, 0):
                record = _operand_json(architecture, operand)
                if slots[operand.slot].codec.branch:
                    record = record.replace(b'"value": %a,' % operand.value, b'"value": %b,' % DESTINATION)
                if operand.name == GUARD:
                    guard = record
                operands += SEPARATOR + record
            shown = _within_quotes(text)
            said = shown if source == text else _within_quotes(source)
            part = LinePart(text=shown, source=said, operands=operands, reads=reads, writes=writes, guard=guard)
            return part.packed()

        bits = 0
        for slot, use in zip(slots, uses, strict=True):
            bits |= use.bits | slot.codec.reach
        return Aspect(bits, find)

    def rows(self, words: Words, modes: Numbers) -> list[Row]:
        """One that is empty must be made for each item: it is data, or a rare branch."""
        rows: list[Row] = list(words.ask_all(self._parts, modes).values)
        # Each source is proved by assembling it. Most are exact as they are.
        lines = loops.column_texts(rows, _SOURCE)
        for place in range(len(rows)) if self._bundle else words.inexact(self._architecture.encoder, lines):
            form = words.forms[words.form_numbers[place]]
            if not form:
                continue
            if rows[place]:
                rows[place] = self._with_proved_source(rows[place], form, words.word(place))
            elif part := word_part(self._architecture, form, words.word(place), modes[place] if modes else 0):
                rows[place] = (part.packed(),)
        return rows

    def _with_proved_source(self, row: Row, form: Form, word: int) -> Row:
        """It may need a suffix. On its own, it says nothing of the header of a bundle."""
        data = _own_bytes(form, word)
        source = _within_quotes(source_line(self._architecture.encoder, form, data, 0))
        return LinePart(source=source).packed(), *map(_without_source, row)
