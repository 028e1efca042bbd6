"""The loops behind `columns.py`, in Python. `_column_loops.c` does the same, and tests hold the two together."""

from array import array
from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache, reduce
from operator import or_
from typing import TYPE_CHECKING, Any, TypeVar

if TYPE_CHECKING:
    from gpuisa.engine.fit import Encoded

WORD_BYTES = 24
_LIMB_BITS = 64
_MOST_ANSWERS = 1 << 18

Value = TypeVar("Value")
Numbers = Sequence[int]
WordColumn = tuple[list[Value], Numbers]
Masks = tuple[bytes, int, Numbers]
Plan = Sequence[tuple[bytes, Callable[[int, int], Any]]]
"""The aspects of one form, each with its bits packed."""
Question = tuple[list[Plan], Numbers, bytes, Numbers]
"""The plan of each form; then for each word its form, its packed bytes and, unless there are none, its context."""

_answers: dict[tuple[object, int, int], Any] = {}
_kept: dict[tuple[object, int, int], Any] = {}


@lru_cache(4)  # several loops may read the same
def _rows(packed: bytes, size: int) -> list[int]:
    return [int.from_bytes(packed[start : start + size], "little") for start in range(0, len(packed), size)]


def _distinct(masks: Masks) -> list[int]:
    rows, row_size, _ = masks
    return _rows(rows, row_size)


def unpacked(masks: Masks) -> list[int]:
    """The mask of each instruction."""
    _, _, numbers = masks
    return spread((_distinct(masks), numbers))


def in_order(count: int) -> bytes:
    return array("I", range(count)).tobytes()


def picked(numbers: Numbers, places: Numbers) -> bytes:
    return array("I", map(numbers.__getitem__, places)).tobytes()


def picked_words(words: bytes, places: Numbers) -> bytes:
    return b"".join([words[place * WORD_BYTES : (place + 1) * WORD_BYTES] for place in places])


def packed_words(code: bytes | memoryview, offsets: Numbers, items: Numbers) -> bytes:
    """The bytes of each of these items, filled up with zeros."""
    return b"".join(bytes(code[offsets[item] : offsets[item + 1]]).ljust(WORD_BYTES, b"\0") for item in items)


def _answers_by_word(plans: list[Plan], forms: Numbers, words: bytes, contexts: Numbers) -> Iterator[list[Any]]:
    aspects = [[(int.from_bytes(bits, "little"), find) for bits, find in plan] for plan in plans]
    if len(_answers) > _MOST_ANSWERS:
        _answers.clear()
    for form, word, context in zip(forms, _rows(words, WORD_BYTES), contexts or [0] * len(forms), strict=True):
        answers = []
        for bits, find in aspects[form]:
            key = find, word & bits, context
            try:
                answers.append(_answers[key])
            except KeyError:
                answers.append(_answers.setdefault(key, find(word, context)))
        yield answers


def values(plans: list[Plan], forms: Numbers, words: bytes, contexts: Numbers) -> list[Any]:
    """For each word, the answer of its one aspect, or None if it has none. Contexts are 0 if none are given."""
    return [answers[0] if answers else None for answers in _answers_by_word(plans, forms, words, contexts)]


def gathered(plans: list[Plan], forms: Numbers, words: bytes, contexts: Numbers) -> list[tuple[Any, ...]]:
    return list(map(tuple, _answers_by_word(plans, forms, words, contexts)))


def joined(plans: list[Plan], forms: Numbers, words: bytes, contexts: Numbers) -> list[str]:
    """For aspects that answer with a text."""
    return list(map("".join, _answers_by_word(plans, forms, words, contexts)))


def united(plans: list[Plan], forms: Numbers, words: bytes, contexts: Numbers, bits: int) -> tuple[bytes, bytes, int]:
    """For aspects that answer with two masks: a row for each word with its first masks, and one with its second.

    The third result is the size of a row, which is whole limbs, and has at least so many bits.
    """
    firsts, seconds = [], []
    for answers in _answers_by_word(plans, forms, words, contexts):
        first = second = 0
        for own_first, own_second in answers:
            first |= own_first
            second |= own_second
        firsts.append(first)
        seconds.append(second)
    longest = max(bits, 1, max([0, *firsts, *seconds]).bit_length())
    size = -(-longest // _LIMB_BITS) * _LIMB_BITS // 8
    first_rows, second_rows = (b"".join([mask.to_bytes(size, "little") for mask in side]) for side in (firsts, seconds))
    return first_rows, second_rows, size


def _keys(plans: list[Plan], forms: Numbers, words: bytes, contexts: Numbers) -> Iterator[tuple[object, int, int]]:
    aspects = [(int.from_bytes(bits, "little"), owner) for ((bits, owner),) in plans]
    for form, word, context in zip(forms, _rows(words, WORD_BYTES), contexts or [0] * len(forms), strict=True):
        bits, owner = aspects[form]
        yield owner, word & bits, context


def recalled(plans: list[Plan], forms: Numbers, words: bytes, contexts: Numbers) -> tuple[list[Any], bytes]:
    """For each word, what was kept under its one aspect, or None; and the places of the latter. No aspect is asked."""
    known = list(map(_kept.get, _keys(plans, forms, words, contexts)))
    return known, array("I", [place for place, value in enumerate(known) if value is None]).tobytes()


def keep(question: Question, new: list[Any]) -> None:
    if len(_kept) > _MOST_ANSWERS:
        _kept.clear()
    _kept.update(zip(_keys(*question), new, strict=True))


def inexact(encodings: list["Encoded | None"], forms: list[Any], form_numbers: Numbers, words: bytes) -> bytes:
    """The places of the words whose encoding is missing, has another form or other bytes, or guessed some bits."""
    places = array("I")
    for place, (encoded, number, word) in enumerate(
        zip(encodings, form_numbers, _rows(words, WORD_BYTES), strict=True)
    ):
        is_same = encoded and encoded.form is forms[number] and int.from_bytes(encoded.data, "little") == word
        if not encoded or not is_same or encoded.guessed:
            places.append(place)
    return places.tobytes()


def found(column: WordColumn[Value | None]) -> dict[int, Value]:
    return {index: value for index, value in enumerate(spread(column)) if value is not None}


def destinations(distances: WordColumn[Any], ends: Numbers, address: int) -> dict[int, list[int]]:
    return {
        index: [address + ends[index] + distance if is_relative else distance for distance, is_relative in own]
        for index, own in found(distances).items()
    }


def spread(column: WordColumn[Value]) -> list[Value]:
    by_word, numbers = column
    return list(map(by_word.__getitem__, numbers))


def union(masks: Masks) -> int:
    return reduce(or_, _distinct(masks), 0)


def meeting(masks: Masks, wanted: int) -> list[int]:
    return [index for index, mask in enumerate(unpacked(masks)) if mask & wanted]


def flags(masks: Masks, tests: list[int]) -> bytes:
    rows, any_test = _distinct(masks), reduce(or_, tests, 0)
    met = (sum(1 << bit for bit, test in enumerate(tests) if row & test) if row & any_test else 0 for row in rows)
    return array("I", met).tobytes()


def counts(masks: Masks, bank: int) -> bytes:
    _, row_size, _ = masks
    low_halves = int.from_bytes(b"\x55" * row_size, "little") & bank
    return array("I", [((mask | mask >> 1) & low_halves).bit_count() for mask in unpacked(masks)]).tobytes()
