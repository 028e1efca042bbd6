"""Sentences that the terminal's reference pages and the site's have in common."""

from collections.abc import Iterator, Sequence

from gpuisa.engine.suffix import OPENER
from gpuisa.reference.manual import Changes, Manual
from gpuisa.reference.variants import Setting, Variant


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


def variants_line(manual: Manual, name: str) -> str:
    return f"{counted(len(manual.variants(name)), 'variant')} on {manual.title}"


def changes_lines(changes: Changes) -> Iterator[str]:
    if changes.is_new:
        yield f"New: {changes.since} does not have this instruction."
    elif not changes.added and not changes.removed:
        yield f"The variants, opcodes and modifiers are those of {changes.since}."
    for verb, traits in (("Added", changes.added), ("Removed", changes.removed)):
        groups: dict[str, list[str]] = {}
        for kind, _, rest in (trait.partition(" ") for trait in traits):
            groups.setdefault(kind, []).append(rest)
        yield from (f"{verb} {kind}{'s' * (len(names) > 1)}: {', '.join(names)}" for kind, names in groups.items())


def variant_remark(variant: Variant) -> str:
    remark = "The text alone gives another variant or is refused, so the example ends in a suffix."
    return remark * (OPENER in variant.example)


def settings_line(settings: Sequence[Setting]) -> str:
    return ", ".join(f"{value} = {text or '(nothing)'}" for value, text in settings)
