"""All the pages of one target."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from gpuisa.engine.once import cache, cached_property
from gpuisa.isa import instruction_sets
from gpuisa.isa.architecture import Architecture
from gpuisa.isa.guide import Guide, OperandFacts
from gpuisa.isa.phrases import Phrase, Summary
from gpuisa.reference.stored import StoredParts, stored_parts
from gpuisa.reference.variants import Variant, variant_of


class Changes(NamedTuple):
    """How an instruction differs from that of the target before."""

    since: str
    is_new: bool
    added: list[str]
    removed: list[str]


class OperandPage(NamedTuple):
    facts: OperandFacts
    users: list[str]


def slug(name: str) -> str:
    return re.sub(r"\W+", "-", name.lower())


class Manual:
    def __init__(self, architecture: Architecture) -> None:
        self.architecture, self.name, self.guide = architecture, architecture.processor, architecture.guide
        self.title, self.generation = self.guide.chip(self.name)
        self.summary, self.variants = cache(self.guide.summary), cache(self._variants)
        self.traits, self.operands_called = cache(self._traits), cache(self._operands_called)

    @cached_property
    def stored(self) -> StoredParts:
        return stored_parts(self.architecture)

    @cached_property
    def names(self) -> dict[str, str]:
        """Each instruction, in order, under its name in lower case."""
        return {name.lower(): name for name in sorted(self.guide.names())}

    def find(self, word: str) -> str | None:
        return next(filter(None, (self.names.get(name.lower()) for name in self.guide.meant(word))), None)

    @cached_property
    def categories(self) -> dict[str, list[tuple[str, Summary]]]:
        """In the order of the file of summaries, and then the rest."""
        order = [phrase.section for phrase in self.guide.phrases("summaries").all]
        categories: dict[str, list[tuple[str, Summary]]] = {name: [] for name in order}
        for name in self.names.values():
            categories.setdefault(self.summary(name).category, []).append((name, self.summary(name)))
        return {category: names for category, names in categories.items() if names}

    def _variants(self, name: str) -> list[Variant]:
        variants = [variant for form in self.guide.forms(name) if (variant := variant_of(self.architecture, form))]
        taken: set[str] = set()
        for variant in variants:
            # The first keeps the plain key; the others add what sets them apart, or else a number.
            plain, marked = variant.plain_key, "_".join([variant.plain_key, *variant.marks])
            keys = (plain, marked, *(f"{marked}_{number}" for number in range(2, len(variants) + 2)))
            variant.key = next(key for key in keys if key not in taken)
            taken.add(variant.key)
        used = self._usage.get(name, [])
        return sorted(variants, key=lambda variant: used.index(variant.key) if variant.key in used else len(used))

    @cached_property
    def _usage(self) -> dict[str, list[str]]:
        """The instructions that compilers use, each with the keys of its variants; both in falling order of use."""
        return {phrase.pattern: phrase.text.split() for phrase in self.guide.phrases("usage").all}

    @cached_property
    def _rarities(self) -> dict[str, int]:
        return {name: place for place, name in enumerate(self._usage)}

    def rarity(self, name: str) -> int:
        """0 for the instruction that compilers use most."""
        return self._rarities.get(name, len(self._rarities))

    def variants_spelled(self, name: str, word: str) -> list[Variant]:
        """Those that a word with modifiers or a suffix stands for. Empty if none has these modifiers."""
        variants = self.variants(name)
        if word.lower() == name.lower():
            return variants
        if spelled := [variant for variant in variants if variant.form.mnemonic.lower() == word.lower()]:
            return spelled
        return [variant for variant in variants if variant.has_modifiers(re.findall(r"\.\w+", word))]

    def _traits(self, name: str) -> list[str]:
        if name in self.stored.get("traits", ()):
            return list(self.stored["traits"][name])
        return list(dict.fromkeys(trait for variant in self.variants(name) for trait in variant.traits))

    @property
    def same_as(self) -> list[str]:
        group = next((name, *same) for name, same in self.guide.lineage().items() if self.name in (name, *same))
        return [name for name in group if name != self.name]

    def _relative(self, name: str) -> "Manual":
        return manual(instruction_sets.architecture(name, "", self.architecture.syntax))

    def also_on(self, name: str) -> list[str]:
        """The targets of this instruction set that have an instruction."""
        return [target for target in self.guide.lineage() if self._relative(target).names.get(name.lower())]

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
        added = [trait for trait in new if trait not in old]
        removed = [trait for trait in old if trait not in new]
        return Changes(self.before.name, False, added, removed)

    def every_variant(self) -> Iterator[tuple[str, Variant]]:
        """Each with the instruction on whose page it is."""
        for name in self.names.values():
            for variant in self.variants(name):
                yield name, variant

    def _operand_pages(self, operand_name: str | None = None) -> dict[str, OperandPage]:
        pages: dict[str, OperandPage] = {}
        for name, variant in self.every_variant():
            for facts in variant.operand_facts(operand_name):
                users = pages.setdefault(facts.page, OperandPage(facts, [])).users
                if name not in users[-1:]:
                    users.append(name)
        return pages

    @cached_property
    def operands(self) -> dict[str, OperandPage]:
        return self._operand_pages()

    def _operands_called(self, name: str) -> list[OperandPage]:
        if name not in self.guide.operand_names():  # much quicker to tell than to make every page
            return []
        return list(self._operand_pages(name).values())

    @cached_property
    def terms(self) -> dict[str, Phrase]:
        return {phrase.key.pattern: phrase for phrase in self.guide.phrases("terms").all}


manual = cache(Manual)


def distinct_targets() -> list[str]:
    """One of each group of targets that have the same instructions."""
    guides: list[Guide] = []
    covered: set[str] = set()
    for target in instruction_sets.targets():
        if target not in covered:
            guides.append(instruction_sets.architecture(target).guide)
            for name, same in guides[-1].lineage().items():
                covered.update([name, *same])
    return [name for guide in sorted(guides, key=lambda guide: guide.line) for name in guide.lineage()]
