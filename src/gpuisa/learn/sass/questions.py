"""Which words to ask nvdisasm about next."""

from collections.abc import Iterator
from itertools import combinations, product
from typing import TYPE_CHECKING

from gpuisa.engine.fields import set_bits
from gpuisa.isa.sass.control import SCHEDULING
from gpuisa.isa.sass.parts import OTHER, POWER_OF_TWO, Key, Selector
from gpuisa.isa.sass.values import REGISTER_FILES, Value
from gpuisa.learn.sass.fields import ALL_BITS

if TYPE_CHECKING:
    from gpuisa.learn.sass.forms import FormStudy

_MOST_EXAMPLES = 1200


def missing_keys(study: "FormStudy") -> Iterator[int]:
    """A word for each entry of each part's table that is still empty, and has not been asked about."""
    for part in study.parts:
        if len(part.entries) < part.selector.size:
            for key in part.selector.every_key():
                if key not in part.entries and key not in part.asked:
                    part.asked.add(key)
                    yield _word_for(study, part.selector, key, part.contexts[-1] if part.contexts else study.base)


def _word_for(study: "FormStudy", selector: Selector, key: Key, context: int) -> int:
    word = context
    for (field, _), case in zip(selector.cases.items(), key[1:], strict=True):
        word = field.replace(word, field.get(study.base) if case == OTHER else 8 if case == POWER_OF_TWO else case)
    return word & ~selector.mask | key[0]


def _edge_value(study: "FormStudy", value: Value) -> int:
    limit, choose = value.field.limit, study.random.choice
    if value.kind in REGISTER_FILES:
        return choose((limit - 1, limit - 1, study.random.randrange(limit)))
    return choose(
        (0, 0, 1, limit - 1, 1 << study.random.randrange(len(value.field.bits)), study.random.randrange(limit))
    )


def _untried_pairs(study: "FormStudy") -> Iterator[int]:
    """Two modifiers print in a known order only once they have been seen together."""
    together = {pair for tokens in study.modifier_lists for pair in combinations(tokens, 2)}
    witnesses = [
        (group, part.selector.mask, next(word for template, word in part.entries.values() if template))
        for group, part in study.modifiers.items()
        if any(template for template, _ in part.entries.values())
    ]
    for (first, first_mask, first_word), (second, mask, word) in combinations(witnesses, 2):
        if not (first_word ^ word) & first_mask & mask and together.isdisjoint(product(first, second)):
            yield first_word & ~mask | word & mask


def trials(study: "FormStudy", is_first: bool) -> Iterator[int]:
    """Words on which the parts may turn out wrong."""
    choose, free = study.random.choice, set_bits(ALL_BITS & ~study.region.mask & ~SCHEDULING)
    examples = study.region.compiled
    if is_first:
        # Compiled words that differ only in ordinary values and in scheduling teach the same.
        def signature(word: int) -> tuple[int, ...]:
            numbers = ((value.field.get(word), value.field.limit) for value in study.values)
            cases = (
                -1 if number == limit - 1 else 0 if limit <= 256 else number if number.bit_count() < 2 else 3
                for number, limit in numbers
            )
            return word & ~study.field_bits & ~SCHEDULING, *cases

        yield from list({signature(word): word for word in examples}.values())[:_MOST_EXAMPLES]
        yield from study.region.seeds[:8]
        for value in study.values:
            top = value.field.limit - 1
            edges = (top, top - 1, 0) if value.kind in REGISTER_FILES else (0, 1, top, 2, 4, top // 2 + 1)
            yield from (value.field.replace(study.base, number) for number in edges)
    for part in study.parts:
        for field, cases in part.selector.cases.items():
            # Each power of two may be an exception.
            for key, (_, word) in list(part.entries.items()) if POWER_OF_TWO in cases else ():
                if POWER_OF_TWO in key[1:]:
                    yield from (field.replace(word, 1 << bit) for bit in range(len(field.bits)))
    for part in (*study.operands, *study.modifiers.values(), *study.checks):
        # A key may be missing only because the rest of the word made it illegal.
        missing = [key for key in part.asked if key not in part.entries]
        for key in study.random.sample(sorted(missing), min(len(missing), 24)):
            yield from (
                _word_for(study, part.selector, key, choose(each)) for each in (study.order, examples or study.order)
            )
    yield from _untried_pairs(study)
    # Bits that seem to do nothing may count under some modifier. If they never do, changing all at once is harmless.
    idle = ALL_BITS & ~(study.region.mask | study.field_bits | study.active_bits())
    witnesses = list(dict.fromkeys(word for part in study.modifiers.values() for _, word in part.entries.values()))
    for word in (*study.random.sample(witnesses, min(len(witnesses), 40)), *study.random.choices(study.order, k=10)):
        yield word ^ study.random.getrandbits(128) & idle
    active = set_bits(study.active_bits()) or free
    for _ in range(200 if examples else 100):
        # Steps from words known to be legal stay legal far more often than wholly random words do.
        word = choose(study.order)
        for _ in range(study.random.randint(1, 4)):
            word ^= 1 << choose(choose((active, active, free)))
        for value in study.values:
            if study.random.random() < 0.3:
                word = value.field.replace(word, _edge_value(study, value))
        yield word
    for _ in range(min(200, 30 * len(examples))):
        word = choose(examples)
        for _ in range(study.random.randint(0, 3)):
            word ^= 1 << choose(free)
        yield word
