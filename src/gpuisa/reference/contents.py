"""The lists that cover a whole target: its instructions, operands, terms and formats.

Making one takes every form of the table, so the package's build stores them. They are plain data for that reason.
"""

from collections import Counter
from collections.abc import Callable, Sequence
from typing import TypedDict, TypeVar

from gpuisa.engine.once import cache, cached_property
from gpuisa.isa.guide import OperandFacts
from gpuisa.reference.manual import Manual, slug
from gpuisa.reference.search import search_entry
from gpuisa.reference.stored import StoredParts
from gpuisa.reference.variants import Variant

_PARTS = ("categories", "traits", "operands", "terms", "formats")
_Part = TypeVar("_Part")


class InstructionEntry(TypedDict):
    name: str
    summary: str
    names: list[str]
    words: str
    rarity: int
    """This and the two before it are those of its `SearchEntry`."""


class OperandEntry(TypedDict):
    name: str
    meaning: str
    size: str
    users: list[str]


class FormatEntry(TypedDict):
    title: str
    description: str
    variant_count: int
    opcodes: dict[str, list[str]]
    """The instructions that have each, in order of number."""
    typical_instruction: str
    typical_key: str


def _typical(variants: Sequence[tuple[str, Variant]]) -> tuple[str, Variant]:
    """One whose layout is common, and has many of the format's fields."""
    forms = (variant.form for _, variant in variants)
    shapes = [frozenset(field.bits for slot in form.slots for field in slot.codec.fields) for form in forms]
    counts = Counter(shapes)
    return variants[shapes.index(max(counts, key=lambda shape: counts[shape] * len(shape) ** 2))]


def _format_entry(variants: Sequence[tuple[str, Variant]]) -> FormatEntry:
    opcodes: dict[str, list[str]] = {}
    for opcode, name in sorted({(variant.opcode or 0, name) for name, variant in variants}):
        opcodes.setdefault(hex(opcode), []).append(name)
    instruction, typical = _typical(variants)
    return FormatEntry(
        title=typical.format.text,
        description=typical.format.more[0],
        variant_count=len(variants),
        opcodes=opcodes,
        typical_instruction=instruction,
        typical_key=typical.key,
    )


class Contents:
    """A part that is not stored is made when it is first needed."""

    def __init__(self, manual: Manual) -> None:
        self._manual = manual

    def _part(self, name: str, make: Callable[[], _Part]) -> _Part:
        stored = self._manual.stored
        part: _Part = stored[name] if name in stored else make()
        return part

    @cached_property
    def categories(self) -> dict[str, list[InstructionEntry]]:
        return self._part("categories", self._make_categories)

    @cached_property
    def traits(self) -> dict[str, list[str]]:
        """Of each instruction, in order of name."""
        return self._part("traits", self._make_traits)

    @cached_property
    def operands(self) -> dict[str, OperandEntry]:
        """By the names of their pages."""
        return self._part("operands", self._make_operands)

    @cached_property
    def terms(self) -> dict[str, dict[str, str]]:
        """For a term, each way in which operands accept it, with the page of one that does."""
        return self._part("terms", self._make_terms)

    @cached_property
    def formats(self) -> dict[str, FormatEntry]:
        """By the names of their pages, in the order of the file of formats."""
        return self._part("formats", self._make_formats)

    def operand_facts(self, page: str) -> OperandFacts:
        operand = self.operands[page]
        variants = self._manual.variants(operand["users"][0])
        every = (facts for variant in variants for facts in variant.operand_facts(operand["name"]))
        return next(facts for facts in every if facts.page == page)

    def typical_variant(self, page: str) -> Variant:
        entry = self.formats[page]
        variants = self._manual.variants(entry["typical_instruction"])
        return next(variant for variant in variants if variant.key == entry["typical_key"])

    def _instruction_entry(self, name: str) -> InstructionEntry:
        search, summary = search_entry(self._manual, name), self._manual.summary(name)
        return InstructionEntry(
            name=name, summary=summary.text, names=search.names, words=search.words, rarity=search.rarity
        )

    def _make_categories(self) -> dict[str, list[InstructionEntry]]:
        return {
            category: [self._instruction_entry(name) for name, _ in instructions]
            for category, instructions in self._manual.categories.items()
        }

    def _make_traits(self) -> dict[str, list[str]]:
        return {name: self._manual.traits(name) for name in self._manual.names.values()}

    def _make_operands(self) -> dict[str, OperandEntry]:
        return {
            page: OperandEntry(name=facts.name, meaning=facts.meaning, size=facts.size, users=users)
            for page, (facts, users) in self._manual.operands.items()
        }

    def _make_terms(self) -> dict[str, dict[str, str]]:
        terms: dict[str, dict[str, str]] = {term: {} for term in self._manual.terms}
        for page, (facts, _) in self._manual.operands.items():
            for sort in facts.accepts:
                terms.setdefault(sort.term, {})[sort.label] = page
        return terms

    def _make_formats(self) -> dict[str, FormatEntry]:
        known = self._manual.guide.phrases("formats").all
        variants: dict[str, list[tuple[str, Variant]]] = {slug(phrase.text): [] for phrase in known}
        for name, variant in self._manual.every_variant():
            variants.setdefault(slug(variant.format.text), []).append((name, variant))
        return {page: _format_entry(own) for page, own in variants.items() if own}

    def parts(self) -> StoredParts:
        return {name: getattr(self, name) for name in _PARTS}


contents_of = cache(Contents)
