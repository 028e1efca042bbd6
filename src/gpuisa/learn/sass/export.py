"""A learned form as a row of the table, and the parts that the row names."""

import hashlib
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

from gpuisa.engine.fields import Field, mask_of
from gpuisa.isa.sass import control
from gpuisa.isa.sass.parts import EMPTY, ILLEGAL, UNUSUAL, Key, Selector, spell_part
from gpuisa.learn.sass.fields import ALL_BITS
from gpuisa.learn.sass.forms import FormStudy
from gpuisa.learn.sass.model import Part

_LAST_BARRIER = 5
_MERGED_ENTRIES = 64


class Row(NamedTuple):
    name: str
    mask: int
    match: int
    usual: int
    """The bits that text leaves open, as compilers set them."""
    unsettled: int
    """Bits that no text shows, and that compilers do not always set alike."""
    compiled: int
    parts: list[str]
    """The text of each, with the guard first; checks come last."""


def part_name(text: str) -> str:
    """By content, so that a part has one name in every table and every run."""
    return hashlib.sha256(text.encode()).hexdigest()[:7]


def _spell(selector: Selector, entry: Callable[[Key], str | None], compiled: Iterable[int]) -> str:
    entries = {key: entry(key) for key in selector.every_key()}
    used = {selector.key(word) for word in compiled}
    used_texts = {entries[key] for key in used}
    # Only modifier bits and operands are a matter of habit; scheduling is up to the author.
    habitual = not selector.mask >> control.STALL.bits[0]
    return spell_part(
        selector,
        [
            ILLEGAL
            if text is None
            else UNUSUAL * (habitual and text in used_texts and key not in used) + (text or EMPTY)
            for key, text in entries.items()
        ],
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


def _usual_word(study: FormStudy, hidden: int) -> int:
    """The commonest hidden bits and selectors, with scheduling that is safe rather than quick."""
    compiled = study.region.compiled
    word = control.STALL.put(15) | control.YIELD.put(1) | control.WAIT.put(63)
    for field in (control.READ_BARRIER, control.WRITE_BARRIER):
        is_used = any(field.get(each) != control.NO_BARRIER for each in compiled)
        word |= field.put(_LAST_BARRIER if is_used else control.NO_BARRIER)
    below_control = (1 << control.STALL.bits[0]) - 1
    for mask in (hidden & below_control, below_control & ~hidden & ~study.field_bits):
        word |= Counter(each & mask for each in compiled or [0]).most_common(1)[0][0]
    return word


def export(study: FormStudy) -> Row:
    mask, match, compiled = study.region.mask, study.region.match, study.region.compiled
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
    read: list[Field] = [
        field for part in (*study.operands, *study.modifiers.values(), *checks) for field in part.selector.cases
    ]
    shown = study.field_bits | mask_of(read) | mask
    for selector, _ in groups:
        shown |= selector.mask
    hidden = ALL_BITS & ~shown
    unsettled = 0
    for word in compiled:
        unsettled |= (word ^ compiled[0]) & hidden & (1 << control.STALL.bits[0]) - 1
    texts = [_spell(selector, _entry(parts, selector), compiled) for selector, parts in groups]
    return Row(study.aligner.name, mask, match, _usual_word(study, hidden) & ~mask, unsettled, len(compiled), texts)
