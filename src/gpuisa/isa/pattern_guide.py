"""The guide for instruction sets whose codecs are patterns, which list their own spellings."""

import re
from collections.abc import Iterable, Iterator, Sequence
from typing import Protocol, cast

from gpuisa.engine.codec import Claim, Codec
from gpuisa.engine.decode import form_text
from gpuisa.engine.expressions import Scope
from gpuisa.engine.fields import Field, mask_of
from gpuisa.engine.form import Form, Slot
from gpuisa.engine.once import cache
from gpuisa.engine.patterns import Blank, Option, Pattern, Template, outline, render
from gpuisa.engine.solve import solve
from gpuisa.engine.table import Table
from gpuisa.isa.guide import Accepted, Guide, OperandFacts

_MOST_SETTINGS, _MOST_LOST = 32, 4
_NO_NAME = re.compile(r"INVALID|\?\?\?")
_NEEDS_MODIFIERS = "Some of these spellings are legal only with certain modifiers or other operands."
_LEFT_OUT = "Listings leave it out when it has its default value."
TIED = "It shares its bits with another operand, so the two must agree."


class PatternForm(Protocol):
    @property
    def spoken(self) -> Sequence[Pattern]: ...

    @property
    def checks(self) -> Sequence[Pattern]: ...


@cache
def blanks(codec: Codec) -> list[Blank]:
    templates = codec.options if isinstance(codec, Pattern) else ()
    return list(dict.fromkeys(piece for template in templates for piece in template if not isinstance(piece, str)))


@cache
def _every_choice(pattern: Pattern) -> list[Option]:
    return [option for options in pattern.options.values() for option in options]


@cache
def _modifiers(codec: Codec) -> list[str]:
    text = " ".join(map(outline, codec.options)) if isinstance(codec, Pattern) else ""
    return [name for name in dict.fromkeys(re.findall(r"\.\w+", text)) if not _NO_NAME.search(name)]


def _follows(codec: Codec, other: Codec) -> bool:
    """Whether its text depends on a number that the other shows."""
    return bool(
        mask_of((*codec.context, *(each.field for each in blanks(codec))))
        & mask_of(each.field for each in blanks(other))
    )


def _edges(blank: Blank) -> tuple[int, int]:
    """The words in which it has its lowest and its highest value."""
    field = blank.field
    top, half = field.put(field.limit - 1), field.put(field.limit // 2)
    if blank.show(field.put(0)).startswith("-"):
        return top, field.put(0)
    return (half, field.put(field.limit // 2 - 1)) if blank.show(top).startswith("-") else (field.put(0), top)


def _with(template: Template, blank: Blank, text: str, word: int) -> str:
    return render(tuple(text if piece == blank else piece for piece in template), word).strip(", ")


class PatternGuide(Guide):
    def __init__(self, target: str, table: Table) -> None:
        super().__init__(target, table)
        self._facts = cache(self._find_facts)

    def term(self, blank: Blank) -> str:
        raise NotImplementedError

    def describe(self, form: Form, slot: Slot, word: int) -> tuple[str, str, str]:
        """An operand's name, meaning and size."""
        raise NotImplementedError

    def with_bits(self, form: Form, word: int, mask: int, bits: int) -> int | None:
        if (near := super().with_bits(form, word, mask, bits)) is not None or (bits ^ form.match) & mask & form.mask:
            return near
        own = cast(PatternForm, form)
        choices = [(pattern, _every_choice(pattern)) for pattern in own.spoken]
        given = Claim(form.mask | mask, form.match | bits)
        found = solve(choices, own.checks, given, word, Scope(0))
        return found if found is not None and self.is_legal(form, found) else None

    def words(self, form: Form) -> Iterator[int]:
        """Every number as zero, and then each modifier as it prints shortest."""
        fields = [blank.field for slot in form.slots for blank in blanks(slot.codec)]
        # A form may need some number not to be zero.
        starts = (form.defaults, *(field.replace(form.defaults, 1) for field in fields))
        legal = (self.with_bits(form, start, 0, 0) for start in starts)
        if (usual := next((each for each in legal if each is not None), None)) is None:
            return
        word, numbers = usual, 0
        for field in [*fields, *(slot.codec.branch.field for slot in form.slots if slot.codec.branch)]:
            numbers |= field.mask
            word = field.replace(word, 0) if self.is_legal(form, field.replace(word, 0)) else word
        spoken = sum(slot.codec.mask for slot in form.slots if slot.unofficial) | numbers | form.mask | form.reserved
        for field in form.fields:
            if not field.mask & spoken and field.limit <= _MOST_SETTINGS:
                settings = (field.replace(word, value) for value in range(field.limit))
                texts = {each: text for each in (word, *settings) if (text := form_text(form, each, 0)) is not None}
                word = min(texts, key=lambda each: (bool(_NO_NAME.search(texts[each])), len(texts[each])))
        yield from (word, usual)

    def has_settings(self, field: Field, slot: Slot) -> bool:
        is_number = any(blank.field.mask & field.mask for blank in blanks(slot.codec))
        return isinstance(slot.codec, Pattern) and not is_number

    def modifiers(self, form: Form) -> Iterable[str]:
        return (name for slot in form.slots if not self.is_operand(slot) for name in _modifiers(slot.codec))

    def _highest(self, form: Form, blank: Blank, word: int) -> tuple[int, bool]:
        """How many of its top values are never legal, and whether the example allows the highest that is."""
        field, top = blank.field, blank.field.get(_edges(blank)[1])
        for lost in range(min(field.limit, _MOST_LOST)):
            bits = field.put((top - lost) % field.limit)
            if (near := self.with_bits(form, word, field.mask, bits)) is not None:
                return lost, near == word & ~field.mask | bits
        return 0, False

    def _range(self, pattern: Pattern, blank: Blank, word: int, lost: int, fits: bool) -> tuple[Accepted, list[str]]:
        """With the operands that lie just outside it."""
        template = min((each for each in pattern.options if blank in each), key=lambda each: len(outline(each)))
        template = own if blank in (own := pattern.template(word) or ()) else template
        term, field = self.term(blank), blank.field
        if term in ("label", "float"):
            label = f"a {term}" + f", of which {len(field.bits)} bits are stored" * (term == "float")
            return Accepted(term, label, ()), []
        before = outline(template[: template.index(blank)]) if term == "index" else ""
        prefix = re.split(r"[^A-Za-z$]", before)[-1]
        lowest, top = _edges(blank)
        highest = field.put((field.get(top) - lost) % field.limit)
        low, high = blank.show(lowest), blank.show(highest)
        label, beyond = f"{prefix}{low} to {prefix}{high}", [blank.show(top)] * bool(lost)
        if term == "integer":
            step = abs(int(blank.show(field.put(1)), 16) - int(blank.show(field.put(0)), 16))
            label += f", in steps of {step}" * (step > 1)
            beyond += [hex(int(high, 16) + step)] * (len(field.bits) != 32)
        elif not high[-1].isdigit() and term != "index":
            label = f"{low} to {blank.show(field.put(field.limit - 2))}, or {high}"
        # Only where the example shows the number, and only values that leave the spelling as it is.
        edges = [lowest] * (word & field.mask == lowest or low.startswith("-")) + [highest] * fits
        kept = [each for each in edges if pattern.template(word & ~field.mask | each) == template]
        samples = tuple(render(template, word & ~field.mask | each).strip(", ") for each in kept)
        return Accepted(term, label, samples), [_with(template, blank, each, word) for each in beyond if kept]

    def operand(self, form: Form, slot: Slot, word: int) -> OperandFacts:
        name, meaning, size = self.describe(form, slot, word)
        pattern = slot.codec
        if not isinstance(pattern, Pattern):
            return OperandFacts(name, meaning, size, (Accepted("label", "a label", ()),), topic=meaning)
        tops = tuple(self._highest(form, blank, word) for blank in blanks(pattern))
        others = [each.codec for each in form.slots if each is not slot and self.is_operand(each)]
        is_tied = any(_follows(pattern, each) or _follows(each, pattern) for each in others)
        return self._facts((name, meaning, size), pattern, word & pattern.mask, tops, is_tied)

    def _find_facts(
        self, words: tuple[str, str, str], pattern: Pattern, word: int, tops: Sequence[tuple[int, bool]], is_tied: bool
    ) -> OperandFacts:
        ranges = [self._range(pattern, blank, word, *top) for blank, top in zip(blanks(pattern), tops, strict=True)]
        accepts = {each.label: each for each, _ in sorted(ranges, key=lambda each: len(each[0].samples))}
        spellings = sorted({outline(each) for each in pattern.options} - {""}, key=lambda each: (len(each), each))
        caveats = {_NEEDS_MODIFIERS: len(spellings) > 1, _LEFT_OUT: () in pattern.options, TIED: is_tied}
        return OperandFacts(
            *words,
            (*(accepts[label] for label in sorted(accepts)), *(Accepted("spelling", each, ()) for each in spellings)),
            tuple(caveat for caveat, holds in caveats.items() if holds),
            tuple(each for _, beyond in ranges for each in beyond),
            topic=repr((words[1][:12], sorted(accepts), spellings)),
        )
