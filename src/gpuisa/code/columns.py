"""What is known of a function's instructions, as columns, so that no object is made for any one of them.

Code repeats itself, and operands do so far more. So a column has a value for each distinct word, which is put together
from *aspects*, and Python works out an aspect only once for each value of the few bits that it depends on.
"""

import struct
from array import array
from collections.abc import Callable, Collection, Mapping, Sequence
from operator import itemgetter
from typing import TYPE_CHECKING, Any, Generic, NamedTuple, TypeVar

from gpuisa.engine.columns import Columns
from gpuisa.engine.form import Form
from gpuisa.engine.once import cache
from gpuisa.engine.twins import fastest
from gpuisa.isa.aspects import Aspect

if TYPE_CHECKING:
    from gpuisa.code import column_loops as loops
    from gpuisa.engine.encode import Encoder
else:
    loops = fastest("gpuisa.code.column_loops")

Value = TypeVar("Value")
Numbers = Sequence[int]
"""A buffer of 32-bit numbers."""
_EVERY_BIT = (1 << 8 * loops.WORD_BYTES) - 1


def as_numbers(data: bytes) -> Numbers:
    return memoryview(data).cast("I")


NO_NUMBERS = as_numbers(b"")


def in_order(count: int) -> Numbers:
    """0, 1, 2 and so on."""
    return as_numbers(loops.in_order(count))


class WordColumn(NamedTuple, Generic[Value]):
    """`numbers` has, for each instruction, the place of its value."""

    values: list[Value]
    numbers: Numbers

    def at(self, index: int) -> Value:
        return self.values[self.numbers[index]]

    def spread(self) -> list[Value]:
        """The value of each instruction."""
        return loops.spread(self)


def found(column: WordColumn[Value | None]) -> dict[int, Value]:
    """The values that are not None, by index."""
    return loops.found(column)


def destinations(distances: WordColumn[Any], ends: Numbers, address: int) -> dict[int, list[int]]:
    """By index. Each distance is a number of bytes, and whether those count from the end of the instruction."""
    return loops.destinations(distances, ends, address)


class Masks(NamedTuple):
    """A column of masks of registers, packed in rows of `row_size` bytes."""

    rows: bytes
    row_size: int
    numbers: Numbers

    def at(self, index: int) -> int:
        start = self.numbers[index] * self.row_size
        return int.from_bytes(self.rows[start : start + self.row_size], "little")

    def spread(self) -> list[int]:
        return list(map(self.at, range(len(self.numbers))))

    def narrowed(self, mask: int) -> int:
        """Without the registers that its rows have no room for. A native loop takes no other."""
        return mask & (1 << 8 * self.row_size) - 1

    def with_rows(self, masks: Mapping[int, int]) -> "Masks":
        """With other masks in the rows at these places."""
        rows, size = bytearray(self.rows), self.row_size
        for place, mask in masks.items():
            rows[place * size : (place + 1) * size] = mask.to_bytes(size, "little")
        return self._replace(rows=bytes(rows))

    def union(self) -> int:
        return loops.union(self)

    def meeting(self, wanted: int) -> list[int]:
        """The indices of the instructions that have any of these registers."""
        return loops.meeting(self, self.narrowed(wanted))

    def flags(self, tests: Sequence[int]) -> Numbers:
        """For each row, a bit for each of up to 32 masks, which is set if the two meet."""
        return as_numbers(loops.flags(self, list(map(self.narrowed, tests))))

    def counts(self, bank: int) -> Numbers:
        """For each instruction, how many of these registers it has."""
        return as_numbers(loops.counts(self, self.narrowed(bank)))


class ByForm(dict[Form | None, Value]):
    """The results of a function of forms, which is called once for each."""

    def __init__(self, value_of: Callable[[Form | None], Value]) -> None:
        self._value_of = value_of

    def __missing__(self, form: Form | None) -> Value:
        return self.setdefault(form, self._value_of(form))


@cache
def remembered(value_of: Callable[[Form], Value]) -> Callable[[Form | None], Value | None]:
    """A function of forms that gives None for data, and is as quick as a dictionary. Give it a method, not a lambda."""
    return ByForm(lambda form: value_of(form) if form else None).__getitem__


class WordQuery(Generic[Value]):
    """Something to ask of every word, given by the aspects of each form. Make it once, as its answers are kept."""

    def __init__(self, aspects_of: Callable[[Form | None], Sequence[Aspect[Value]]]) -> None:
        self._aspects_of = aspects_of
        self.plans = ByForm(self._plan)

    def _plan(self, form: Form | None) -> "loops.Plan":
        aspects = self._aspects_of(form)
        return tuple(((bits & _EVERY_BIT).to_bytes(loops.WORD_BYTES, "little"), find) for bits, find in aspects)


class Words(NamedTuple):
    """The distinct words of some code."""

    forms: list[Form | None]
    form_numbers: Numbers
    """For each word, its place in `forms`."""
    packed: bytes
    numbers: Numbers
    """For each instruction, the place of its word."""

    @staticmethod
    def of(code: bytes | memoryview, columns: Columns) -> "Words":
        """Those of all items, without their shares of any header."""
        form_numbers = as_numbers(loops.picked(columns.form_numbers, columns.first_items))
        packed = loops.packed_words(code, columns.offsets, columns.first_items)
        return Words(columns.forms, form_numbers, packed, columns.word_numbers)

    @staticmethod
    def listed(instructions: Collection[tuple[Form, bytes]]) -> "Words":
        """A word for each."""
        places: dict[Form | None, int] = {}
        form_numbers = array("I", [places.setdefault(form, len(places)) for form, _ in instructions])
        packed = b"".join([data.ljust(loops.WORD_BYTES, b"\0") for _, data in instructions])
        return Words(list(places), form_numbers, packed, array("I", range(len(instructions))))

    def with_words(self, words: Sequence[int]) -> "Words":
        return self._replace(packed=b"".join(word.to_bytes(loops.WORD_BYTES, "little") for word in words))

    def chosen(self, places: Numbers, numbers: Numbers) -> "Words":
        """The words at these places, which may repeat, with a new number for each instruction."""
        packed = loops.picked_words(self.packed, places)
        return Words(self.forms, as_numbers(loops.picked(self.form_numbers, places)), packed, numbers)

    def form_at(self, index: int) -> Form | None:
        return self.forms[self.form_numbers[self.numbers[index]]]

    def keys(self) -> list[tuple[Form | None, bytes]]:
        """For each word, its form and its packed bytes. But for data, that tells words apart in any code."""
        rows = map(itemgetter(0), struct.iter_unpack(f"{loops.WORD_BYTES}s", self.packed))
        return list(zip(map(self.forms.__getitem__, self.form_numbers), rows, strict=True))

    def inexact(self, encoder: "Encoder", lines: list[str]) -> Numbers:
        """Given a line for each word: the places of those that the encoder's short cut does not give back."""
        encodings = list(map(encoder.encode_usual, lines))
        return as_numbers(loops.inexact(encodings, self.forms, self.form_numbers, self.packed))

    def word(self, place: int) -> int:
        return int.from_bytes(self.packed[place * loops.WORD_BYTES : (place + 1) * loops.WORD_BYTES], "little")

    def by_form(self, value_of: Callable[[Form | None], Value]) -> WordColumn[Value]:
        """For what depends on the form alone. The column has each value once."""
        values = list(map(value_of, self.forms))
        places = {value: place for place, value in enumerate(dict.fromkeys(values))}
        by_form = array("I", map(places.__getitem__, values))
        by_word = as_numbers(loops.picked(by_form, self.form_numbers))
        return WordColumn(list(places), as_numbers(loops.picked(by_word, self.numbers)))

    def question(self, query: WordQuery[Any], contexts: Numbers) -> "loops.Question":
        return list(map(query.plans.__getitem__, self.forms)), self.form_numbers, self.packed, contexts

    def may_answer(self, query: WordQuery[Any]) -> bool:
        """Whether any form has an aspect."""
        return any(map(query.plans.__getitem__, self.forms))

    def ask(self, query: WordQuery[Value], contexts: Numbers = NO_NUMBERS) -> WordColumn[Value | None]:
        """Each form has one aspect, or none, which gives None. `contexts` may have a number for each word."""
        return WordColumn(loops.values(*self.question(query, contexts)), self.numbers)

    def ask_all(self, query: WordQuery[Value], contexts: Numbers = NO_NUMBERS) -> WordColumn[tuple[Value, ...]]:
        """The answers of all of a word's aspects."""
        return WordColumn(loops.gathered(*self.question(query, contexts)), self.numbers)

    def ask_texts(self, query: WordQuery[str], contexts: Numbers = NO_NUMBERS) -> WordColumn[str]:
        """The texts of a word's aspects are joined."""
        return WordColumn(loops.joined(*self.question(query, contexts)), self.numbers)

    def ask_masks(self, query: WordQuery[tuple[int, int]], contexts: Numbers, needed: int = 0) -> tuple[Masks, Masks]:
        """Each aspect gives two masks, and those of a word are united. Rows have room for those, and for `needed`."""
        first, second, row_size = loops.united(*self.question(query, contexts), needed.bit_length())
        return Masks(first, row_size, self.numbers), Masks(second, row_size, self.numbers)


class KnownWords(Generic[Value]):
    """A value for each form, word and context, for values that are quicker to make many at a time.

    `make` is given words that are new, with their contexts. It must not give None.
    """

    def __init__(self, make: Callable[[Words, Numbers], list[Value]]) -> None:
        self._make = make
        # Only the identity of an aspect's function counts here, so each form gets its own.
        self._query = WordQuery(lambda form: [Aspect(_EVERY_BIT, lambda word, context: None)])

    def of(self, words: Words, contexts: Numbers = NO_NUMBERS) -> list[Value]:
        """For each word."""
        values, packed_places = loops.recalled(*words.question(self._query, contexts))
        if missing := as_numbers(packed_places):
            new_words = words.chosen(missing, NO_NUMBERS)
            new_contexts = as_numbers(loops.picked(contexts, missing)) if contexts else NO_NUMBERS
            new = self._make(new_words, new_contexts)
            loops.keep(new_words.question(self._query, new_contexts), new)
            for place, value in zip(missing, new, strict=True):
                values[place] = value
        return values
