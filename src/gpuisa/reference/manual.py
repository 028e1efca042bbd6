"""All the pages of one target."""

import re
from collections import Counter
from functools import cache, cached_property
from typing import NamedTuple

from gpuisa import catalog
from gpuisa.catalog import Target
from gpuisa.isa.guide import OperandFacts, Summary
from gpuisa.isa.guides import guide_to
from gpuisa.isa.phrases import Phrase, phrases
from gpuisa.reference.variants import Variant, example_of


class Changes(NamedTuple):
    """How an instruction differs from that of the target before."""

    since: str
    is_new: bool
    added: list[str]
    removed: list[str]


class OperandPage(NamedTuple):
    facts: OperandFacts
    users: list[str]


class FormatPage(NamedTuple):
    phrase: Phrase
    variants: list[tuple[str, Variant]]
    """Each with the instruction on whose page it is."""

    @property
    def typical(self) -> Variant:
        """One whose layout is common, and has many of the format's fields."""
        forms = (each.form for _, each in self.variants)
        shapes = [frozenset(field.bits for slot in form.slots for field in slot.codec.fields) for form in forms]
        counts = Counter(shapes)
        return self.variants[shapes.index(max(counts, key=lambda shape: counts[shape] * len(shape) ** 2))][1]


def slug(name: str) -> str:
    return re.sub(r"\W+", "-", name.lower())


class Manual:
    def __init__(self, target: Target) -> None:
        table = target._table
        self.target, self.name = target, target.name.partition(":")[0]
        self.guide = guide_to(self.name, table)
        self.title, self.architecture = self.guide.chip(self.name)
        self.summary, self.variants = cache(self.guide.summary), cache(self._variants)
        self.traits = cache(self._traits)

    @cached_property
    def names(self) -> dict[str, str]:
        """Each instruction, in order, under its name in lower case."""
        return {name.lower(): name for name in sorted(self.guide.names())}

    def find(self, word: str) -> str | None:
        return next(filter(None, (self.names.get(each.lower()) for each in self.guide.meant(word))), None)

    @cached_property
    def categories(self) -> dict[str, list[tuple[str, Summary]]]:
        """In the order of the file of summaries, and then the rest."""
        order = [each.section for each in phrases(self.guide.vendor, "summaries").all]
        categories: dict[str, list[tuple[str, Summary]]] = {name: [] for name in order}
        for name in self.names.values():
            categories.setdefault(self.summary(name).category, []).append((name, self.summary(name)))
        return {category: names for category, names in categories.items() if names}

    def _variants(self, name: str) -> list[Variant]:
        variants = [each for form in self.guide.forms(name) if (each := example_of(self.target, self.guide, form))]
        taken: set[str] = set()
        for variant in variants:
            # The first keeps the plain key; the others add what sets them apart, or else a number.
            plain, marked = variant.plain_key, "_".join([variant.plain_key, *variant.marks])
            keys = (plain, marked, *(f"{marked}_{number}" for number in range(2, len(variants) + 2)))
            variant.key = next(key for key in keys if key not in taken)
            taken.add(variant.key)
        return variants

    def _traits(self, name: str) -> list[str]:
        return list(dict.fromkeys(trait for variant in self.variants(name) for trait in variant.traits))

    @property
    def same_as(self) -> list[str]:
        group = next((name, *same) for name, same in self.guide.lineage().items() if self.name in (name, *same))
        return [name for name in group if name != self.name]

    def _relative(self, name: str) -> "Manual":
        return manual(catalog.target(name, "", self.target.syntax))

    def also_on(self, name: str) -> list[str]:
        """The targets of this instruction set that have an instruction."""
        return [each for each in self.guide.lineage() if self._relative(each).names.get(name.lower())]

    @cached_property
    def before(self) -> "Manual | None":
        name = self.guide.predecessor()
        return self._relative(name) if name else None

    def changes(self, name: str) -> Changes | None:
        if not self.before:
            return None
        if name.lower() not in self.before.names:
            return Changes(self.before.name, True, [], [])
        old, new = self.before.traits(name), self.traits(name)
        added, removed = ([each for each in one if each not in other] for one, other in ((new, old), (old, new)))
        return Changes(self.before.name, False, added, removed)

    @cached_property
    def operands(self) -> dict[str, OperandPage]:
        pages: dict[str, OperandPage] = {}
        for name in self.names.values():
            for facts in (use.facts for variant in self.variants(name) for use in variant.operands):
                users = pages.setdefault(facts.page, OperandPage(facts, [])).users
                users += [name] * (name not in users[-1:])
        return pages

    def operands_called(self, name: str) -> list[OperandPage]:
        pages = self.operands.values() if name in self.guide.operand_names() else ()
        return [page for page in pages if page.facts.name == name]

    def uses_of(self, term: str) -> dict[str, OperandPage]:
        """Each way in which operands accept a term, with one that does."""
        return {each.label: page for page in self.operands.values() for each in page.facts.accepts if each.term == term}

    @cached_property
    def terms(self) -> dict[str, Phrase]:
        return {each.key.pattern: each for each in phrases(self.guide.vendor, "terms").all}

    @cached_property
    def formats(self) -> dict[str, FormatPage]:
        pages = {slug(each.text): FormatPage(each, []) for each in phrases(self.guide.vendor, "formats").all}
        for name in self.names.values():
            for variant in self.variants(name):
                pages[slug(variant.format.text)].variants.append((name, variant))
        return {name: page for name, page in pages.items() if page.variants}


manual = cache(Manual)


def distinct_targets() -> list[str]:
    """One of each group of targets that have the same instructions."""
    lines = (manual(catalog.target(name)).guide for name in ("gfx900", "sm_90", "sm_10"))
    return [name for guide in lines for name in guide.lineage()]
