"""Which words to ask nvdisasm about next."""

from collections.abc import Iterator
from itertools import combinations, product
from typing import TYPE_CHECKING

from gpuisa.engine.fields import set_bits
from gpuisa.isa.sass.control import NO_BARRIER, READ_BARRIER, SCHEDULING, WRITE_BARRIER
from gpuisa.isa.sass.parts import OTHER, POWER_OF_TWO, Key, Selector
from gpuisa.isa.sass.values import REGISTER_FILES, Value

if TYPE_CHECKING:
    from gpuisa.learn.sass.forms import FormStudy

_MOST_EXAMPLES, _MOST_SEEDS, _MOST_WITNESSES = 1200, 16, 40
_MOST_COMBINATIONS, _NEIGHBOURHOOD = 512, 8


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


def _restricted_settings(study: "FormStudy") -> Iterator[int]:
    """Where few settings of some bits are legal, they may lie too far apart for small steps to find them all."""
    switches, mask = study.active_bits() & study.region.generation.body & ~study.field_bits, 0
    for part in (*study.checks, *study.modifiers.values(), *study.operands):
        if len(part.entries) < part.selector.size:
            mask |= part.selector.mask & switches
    while mask.bit_count() < _NEIGHBOURHOOD and (neighbours := (mask << 1 | mask >> 1) & switches & ~mask):
        mask |= neighbours & -neighbours
    if 1 << mask.bit_count() <= _MOST_COMBINATIONS:
        yield from (study.base & ~mask | setting for (setting,) in Selector(mask).every_key())
    else:
        yield from (study.base ^ study.random.getrandbits(128) & mask for _ in range(_MOST_COMBINATIONS))


def _witnesses(study: "FormStudy") -> list[int]:
    """A word for each of some modifiers."""
    words = list(dict.fromkeys(word for part in study.modifiers.values() for _, word in part.entries.values()))
    return study.random.sample(words, min(len(words), _MOST_WITNESSES))


def timing_trials(study: "FormStudy") -> Iterator[int]:
    """A modifier may decide whether an instruction takes a fixed time, and so whether it may set barriers."""
    switches = study.active_bits()
    for barrier in (WRITE_BARRIER, READ_BARRIER):
        yield from (barrier.replace(word, 0) for word in _witnesses(study)[: _MOST_WITNESSES // 2])
        examples = (word for word in study.region.compiled if barrier.get(word) != NO_BARRIER)
        yield from list({word & switches: word for word in examples}.values())[:_MOST_WITNESSES]


def trials(study: "FormStudy", is_first: bool) -> Iterator[int]:
    """Words on which the parts may turn out wrong."""
    choose, free = study.random.choice, set_bits(study.region.free & ~SCHEDULING)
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
        yield from study.region.seeds[:_MOST_SEEDS]
        for value in study.values:
            top = value.field.limit - 1
            edges = (top, top - 1, 0) if value.kind in REGISTER_FILES else (0, 1, top, 2, 4, top // 2 + 1)
            yield from (value.field.replace(study.base, number) for number in edges)
            # Beside RZ, an offset may print otherwise.
            for other in study.values if value.kind in ("R", "UR") else ():
                numbers = (0, other.field.limit - 2) if other.kind in ("hex", "signed") else ()
                yield from (other.field.replace(value.field.replace(study.base, top), number) for number in numbers)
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
    yield from _restricted_settings(study)
    # Bits that seem to do nothing may count under some modifier. If they never do, changing all at once is harmless.
    idle = study.region.free & ~(study.field_bits | study.active_bits())
    # Likewise, a modifier may decide whether a number has a sign.
    signs = sum(1 << value.field.bits[-1] for value in study.values if value.kind in ("hex", "signed"))
    for word in (*_witnesses(study), *study.random.choices(study.order, k=10)):
        yield (word | signs) ^ study.random.getrandbits(128) & idle
    switches = study.active_bits() & study.region.generation.body & ~study.field_bits
    for _ in range(32):
        yield study.base ^ study.random.getrandbits(128) & (idle | switches)
    for check in study.checks if is_first else ():
        # An illegal bit may begin a list of names that takes the place of a field.
        yield from (value.field.replace(word, 0) for word in check.culprits[:1] for value in study.values)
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
