"""A learned form as a row, with the text of each part in place of its name, and rows as the text of a table."""

import hashlib
from collections.abc import Callable, Iterable, Sequence

from gpuisa.isa import store
from gpuisa.isa.sass.parts import EMPTY, ILLEGAL, Key, Selector, spell_part
from gpuisa.isa.sass.tablefile import VERSION, Row
from gpuisa.learn.sass.forms import FormStudy
from gpuisa.learn.sass.model import Part

_MERGED_ENTRIES = 64


def _part_name(text: str) -> str:
    """By content, so that a part has one name in every table and every run."""
    return hashlib.sha256(text.encode()).hexdigest()[:7]


def table_text(rows: Iterable[Row]) -> str:
    lines = [store.header("sass", VERSION), "# Written by `gpuisa learn`; do not edit.", "", "[forms]"]
    parts: dict[str, str] = {}
    for row in rows:
        names, usage = list(map(_part_name, row.parts)), list(map(_part_name, row.usage))
        parts.update(zip(names + usage, row.parts + row.usage, strict=True))
        lines.append(str(row._replace(parts=names, usage=usage)))
    return "\n".join([*lines, "", "[parts]", *(f"{name}\t{text}" for name, text in sorted(parts.items()))]) + "\n"


def _spell(selector: Selector, entry: Callable[[Key], str | None]) -> str:
    return spell_part(
        selector, [ILLEGAL if text is None else text or EMPTY for text in map(entry, selector.every_key())]
    )


def _entry(parts: Sequence[Part], selector: Selector) -> Callable[[Key], str | None]:
    """The joined text of parts whose selectors all lie within `selector`."""

    def entry(key: Key) -> str | None:
        cases = dict(zip(selector.cases, key[1:], strict=True))
        found = [
            part.entries.get((key[0] & part.selector.mask, *(cases[field] for field in part.selector.cases)))
            for part in parts
        ]
        return "".join(str(piece) for each in found if each for piece in each[0]) if all(found) else None

    return entry


def _merged(parts: Iterable[Part]) -> list[tuple[Selector, list[Part]]]:
    """The values of one field were learned as separate modifiers. Neighbours that share bits become one part."""
    groups: list[tuple[Selector, list[Part]]] = []
    for part in parts:
        selector, members = part.selector, [part]
        while groups and groups[-1][0].mask & selector.mask and not (groups[-1][0].cases or selector.cases):
            union = Selector(groups[-1][0].mask | selector.mask)
            if union.size > max(_MERGED_ENTRIES, selector.size, groups[-1][0].size):
                break
            selector, members = union, groups.pop()[1] + members
        groups.append((selector, members))
    return groups


def export(study: FormStudy) -> Row:
    mask, match = study.region.mask, study.region.match
    for part in study.parts:
        # Where the learner could not explain what it saw, it is better to refuse than to print a guess.
        for _, word in part.conflicts:
            part.entries.pop(part.selector.key(word), None)
    checks = []
    for check in study.checks:
        if len(check.entries) == 1 and not check.selector.cases and not check.selector.mask & study.field_bits:
            mask, match = mask | check.selector.mask, match | next(iter(check.entries))[0]
        elif len(check.entries) < check.selector.size:
            checks.append(check)
    checks += [check for check in study.timing if len(check.entries) < check.selector.size]
    guard, *operands = study.operands
    groups = [
        (guard.selector, [guard]),
        *_merged(study.modifiers.values()),
        *((each.selector, [each]) for each in (*operands, *checks)),
    ]
    texts = [_spell(selector, _entry(parts, selector)) for selector, parts in groups]
    return Row(f"{study.region.generation.opcode.get(match):04x}", study.aligner.name, mask, match, 0, texts, [])
