"""What compilers put in the bits that text leaves open."""

import itertools
from collections import Counter
from collections.abc import Iterable, Sequence

from gpuisa.engine.decode import form_text
from gpuisa.engine.expressions import Scope
from gpuisa.engine.fields import mask_of
from gpuisa.engine.fit import Encoded
from gpuisa.isa.sass.control import NO_BARRIER, READ_BARRIER, STALL, WAIT, WRITE_BARRIER, YIELD
from gpuisa.isa.sass.parts import EMPTY, ILLEGAL, UNUSUAL, parse_part, spell_part
from gpuisa.isa.sass.pins import runs
from gpuisa.isa.sass.table import SassForm, SassTable
from gpuisa.isa.sass.tablefile import Row
from gpuisa.learn.sass.samples import is_legal

_SAFE_BARRIERS = {WRITE_BARRIER: 5, READ_BARRIER: 4}
_RIVAL_EXAMPLES = 200
_SETTLED = 0.9
"""Hand-written kernels in the libraries leave stray values in unused bits, so a habit need not be unanimous."""


def _examples(table: SassTable, compiled: Iterable[int]) -> dict[SassForm, list[int]]:
    examples: dict[SassForm, list[int]] = {form: [] for form in table.forms()}
    for word in compiled:
        for form in table.candidates(word):
            if isinstance(form, SassForm) and is_legal(form, word):
                examples[form].append(word)
                break
    return examples


def _commonest(words: Sequence[int], mask: int) -> tuple[int, int]:
    return Counter(word & mask for word in words).most_common(1)[0] if words else (0, 0)


def _cautious_control(kin: Sequence[int]) -> int:
    """Wait for everything, and set each barrier unless compilers show that this mnemonic needs none."""
    word = STALL.put(15) | YIELD.put(1) | WAIT.put(63)
    for field, barrier in _SAFE_BARRIERS.items():
        word |= field.put(barrier if not kin or any(field.get(each) != NO_BARRIER for each in kin) else NO_BARRIER)
    return word


def _legal_control(form: SassForm, word: int, body: int) -> int:
    """The word, less the barriers that the form cannot set, and with the longest stall that it can have."""
    timing = [each for each in form.checks if not each.mask & body]
    settings = itertools.product(*([field.get(word), NO_BARRIER] for field in _SAFE_BARRIERS), range(15, 0, -1), (1, 0))
    for setting in settings:
        changed = word
        for field, value in zip((*_SAFE_BARRIERS, STALL, YIELD), setting, strict=True):
            changed = field.replace(changed, value)
        if all(each.text(changed) is not None for each in timing):
            return changed & ~form.mask | form.match
    return word


def _marked(part: str, body: int, examples: Sequence[int]) -> str:
    """The part, with a mark on each key that prints like one that compilers prefer. Scheduling is no habit."""
    selector, templates, _ = parse_part(part)
    used = {selector.key(word) for word in examples} if not selector.mask & ~body else set()
    spoken = {templates[key] for key in used}
    entries = [
        UNUSUAL * (templates[key] in spoken and key not in used) + ("".join(map(str, templates[key])) or EMPTY)
        if key in templates
        else ILLEGAL
        for key in selector.every_key()
    ]
    return spell_part(selector, entries)


def _value_bits(form: SassForm) -> int:
    return mask_of(value.field for pattern in form.patterns for value in pattern.values)


def with_habits(table: SassTable, compiled: Iterable[int], usage: dict[SassForm, list[str]]) -> list[Row]:
    """The table's rows, finished. Where two forms print alike the assembler takes the first, so usual ones lead."""
    examples, body, rows = _examples(table, compiled), table.generation.body, []
    for form in sorted(examples, key=lambda form: (form.mnemonic, -len(examples[form]), form.encoding, form.match)):
        kin = [each for each in table.spelled(form.mnemonic) if isinstance(each, SassForm) and examples[each]]
        own, hidden, open_bits = examples[form], form.reserved & body, body & ~form.mask & ~_value_bits(form)
        usual = _commonest(own, hidden)[0] | _commonest(own, open_bits & ~hidden)[0]
        if kin and not own:
            # No compiler was seen to write this form, so follow the one most like it.
            nearest = max(kin, key=lambda each: ((each.reserved & hidden).bit_count(), len(examples[each])))
            usual = _commonest(examples[nearest], hidden & nearest.reserved)[0]
        unsettled = mask_of(run for run in runs(hidden) if _commonest(own, run.mask)[1] < _SETTLED * len(own))
        varying = 0
        for word in own:
            varying |= word ^ usual
        registers = (value for part in usage.get(form, ()) for each in parse_part(part)[1].values() for value in each)
        descriptors = mask_of(value.field for value in registers if not isinstance(value, str)) & hidden
        usual |= _cautious_control([word for each in kin for word in examples[each]])
        usual = _legal_control(form, usual & ~form.mask | form.match, body)
        rows.append(
            form.row._replace(
                usual=usual,
                unsettled=unsettled & varying | descriptors,
                parts=[_marked(table.part_texts[name], body, own) for name in form.row.parts],
                usage=usage.get(form, []),
            )
        )
    return rows


def in_order_of_habit(table: SassTable, compiled: Iterable[int]) -> list[Row]:
    """A form goes before a commoner one that would take its text, if compilers never write that one alike."""
    examples = _examples(table, compiled)
    order, texts = (
        list(examples),
        {form: [form_text(form, word, form.size) or "" for word in words] for form, words in examples.items()},
    )

    def takes(form: SassForm, text: str) -> bool:
        return isinstance(table.fit(form, table.split(text).pieces, Scope(0), None), Encoded)

    for form, own in texts.items():
        rivals = order[: order.index(form)] if own else []
        for rival in (each for each in rivals if each.mnemonic == form.mnemonic and takes(each, own[0])):
            if not any(takes(form, text) for text in texts[rival][:_RIVAL_EXAMPLES]):
                order.remove(form)
                order.insert(order.index(rival), form)
                break
    return [
        form.row._replace(
            parts=list(map(table.part_texts.__getitem__, form.row.parts)),
            usage=list(map(table.part_texts.__getitem__, form.row.usage)),
        )
        for form in order
    ]
