"""Terms: values as expressions over registers and constants, in a few primitive operations.

An operator works as its operands' type says: `>>` keeps the sign of a signed value, and `+` of floats rounds.
Integers wrap. A shift takes its count modulo the width. A Python number takes the type of the value beside it.
"""

from collections.abc import Iterator, Sequence
from enum import Enum, auto
from functools import lru_cache
from typing import Any, NamedTuple

from gpuisa.semantics import floats
from gpuisa.semantics.types import BOOL, I32, U32, Rounding, Type, unsigned

UNIFORM, PER_LANE = 0, -1
"""The extents of a value that all lanes share, and of one that each has. Any other is the size of a matrix."""
WORD_BYTES = 4
IS_MIRRORED = True
"""The detail of a comparison that a formula shows the other way round, as it was written."""


class Verb(Enum):
    CONSTANT = auto()
    TABLE = auto()
    REGISTER = auto()
    KEPT = auto()
    NAMED = auto()
    ADD = auto()
    SUBTRACT = auto()
    MULTIPLY = auto()
    DIVIDE = auto()
    AND = auto()
    OR = auto()
    XOR = auto()
    NOT = auto()
    NEGATE = auto()
    ABSOLUTE = auto()
    SHIFT_LEFT = auto()
    SHIFT_RIGHT = auto()
    EQUAL = auto()
    LESS = auto()
    AT_MOST = auto()
    SELECT = auto()
    RARELY = auto()
    MINIMUM = auto()
    MAXIMUM = auto()
    CONVERT = auto()
    FIELD = auto()
    JOIN = auto()
    COUNT_ONES = auto()
    LEADING_ZEROS = auto()
    REVERSE = auto()
    FMA = auto()
    SQRT = auto()
    INTEGRAL = auto()
    SCALE = auto()
    EXP2 = auto()
    LOG2 = auto()
    SINE = auto()
    COSINE = auto()
    LANE_BIT = auto()
    BALLOT = auto()
    FROM_LANE = auto()
    TO_LANE = auto()
    LOAD = auto()
    WORD = auto()
    ELEMENTS = auto()
    PRODUCT = auto()
    ALIGNED_PRODUCT = auto()
    PACKED = auto()

    __hash__ = object.__hash__  # an enum's own is written in Python, and each term is looked up by its verb


class Term:
    __slots__ = ("detail", "extent", "operands", "type", "verb")

    def __init__(
        self,
        verb: Verb,
        type: Type,
        operands: "Sequence[Term]" = (),
        detail: Any = None,
        extent: int | None = None,
    ) -> None:
        self.verb, self.type, self.operands, self.detail = verb, type, operands, detail
        if extent is None:
            extent = UNIFORM
            for operand in operands:
                extent = extent or operand.extent
        self.extent: int = extent

    def like(self, other: "TermLike") -> "Term":
        if not isinstance(other, Term):
            return constant(other, self.type)
        if other.type.bits != self.type.bits or other.type.is_float != self.type.is_float:
            raise TypeError(f"{self.type.name} and {other.type.name} do not go together")
        return other

    def _with(self, verb: Verb, other: "TermLike") -> "Term":
        return Term(verb, self.type, (self, self.like(other)))

    def __add__(self, other: "TermLike") -> "Term":
        return self._with(Verb.ADD, other)

    def __sub__(self, other: "TermLike") -> "Term":
        return self._with(Verb.SUBTRACT, other)

    def __rsub__(self, other: float) -> "Term":
        return self.like(other) - self

    def __mul__(self, other: "TermLike") -> "Term":
        return self._with(Verb.MULTIPLY, other)

    def __truediv__(self, other: "TermLike") -> "Term":
        """Only of floats."""
        return self._with(Verb.DIVIDE, other)

    def __rtruediv__(self, other: float) -> "Term":
        return self.like(other) / self

    def __and__(self, other: "TermLike") -> "Term":
        return self._with(Verb.AND, other)

    def __or__(self, other: "TermLike") -> "Term":
        return self._with(Verb.OR, other)

    def __xor__(self, other: "TermLike") -> "Term":
        return self._with(Verb.XOR, other)

    def __invert__(self) -> "Term":
        return Term(Verb.NOT, self.type, (self,))

    def __neg__(self) -> "Term":
        return Term(Verb.NEGATE, self.type, (self,))

    def __abs__(self) -> "Term":
        return Term(Verb.ABSOLUTE, self.type, (self,))

    def __lshift__(self, count: "Term | int") -> "Term":
        return Term(Verb.SHIFT_LEFT, self.type, (self, _as_value(count, U32)))

    def __rshift__(self, count: "Term | int") -> "Term":
        return Term(Verb.SHIFT_RIGHT, self.type, (self, _as_value(count, U32)))

    def __eq__(self, other: "TermLike") -> "Term":  # type: ignore[override]
        return Term(Verb.EQUAL, BOOL, (self, self.like(other)))

    def __ne__(self, other: "TermLike") -> "Term":  # type: ignore[override]
        return ~(self == other)

    def __lt__(self, other: "TermLike") -> "Term":
        return Term(Verb.LESS, BOOL, (self, self.like(other)))

    def __le__(self, other: "TermLike") -> "Term":
        return Term(Verb.AT_MOST, BOOL, (self, self.like(other)))

    def __gt__(self, other: "TermLike") -> "Term":
        return Term(Verb.LESS, BOOL, (self.like(other), self), IS_MIRRORED)

    def __ge__(self, other: "TermLike") -> "Term":
        return Term(Verb.AT_MOST, BOOL, (self.like(other), self), IS_MIRRORED)

    def __bool__(self) -> bool:
        raise TypeError("a value is known only when it is run: use select()")

    def to(self, type: Type) -> "Term":
        """The same number. An integer wraps. A float that becomes one is cut toward zero and saturates; NaN is 0."""
        return self if type == self.type else Term(Verb.CONVERT, type, (self,))

    def field(self, start: int, type: Type) -> "Term":
        """As many of its bits as that type has, from bit `start` up."""
        return self if type == self.type and not start else Term(Verb.FIELD, type, (self,), start)

    def read_as(self, type: Type) -> "Term":
        """Its lowest bits, taken for that type."""
        return self.field(0, type)

    @property
    def raw(self) -> "Term":
        """Its bits, as an unsigned integer."""
        return self.read_as(unsigned(self.type.bits))

    def parts(self, type: Type) -> "list[Term]":
        """Cut into fields, from the lowest."""
        return [self.field(start, type) for start in range(0, self.type.bits, type.bits)]


TermLike = Term | float


def parts_of(term: Term) -> Iterator[Term]:
    """Itself and all that it is made of, each once, from the top and from the left."""
    seen, waiting = set(), [term]
    while waiting:
        part = waiting.pop()
        if id(part) not in seen:
            seen.add(id(part))
            yield part
            waiting += reversed(part.operands)


def from_bits(bits: int, type: Type) -> Term:
    return Term(Verb.CONSTANT, type, (), bits % (1 << type.bits), UNIFORM)


@lru_cache(1024)
def _float_bits(type: Type, number: str) -> int:
    """By its text, as 0.0 and -0.0 are equal."""
    return floats.encode(type.rounded(Rounding.NEAREST_EVEN), float.fromhex(number))


def constant(number: float, type: Type) -> Term:
    return from_bits(_float_bits(type, float(number).hex()) if type.is_float else int(number), type)


def _as_value(term: TermLike, type: Type) -> Term:
    return term if isinstance(term, Term) else constant(term, type)


def table(numbers: Sequence[int], type: Type = U32, extent: int = PER_LANE) -> Term:
    """An integer for each lane, or for each element of a matrix."""
    return Term(Verb.TABLE, type, (), tuple(numbers), extent)


def register(name: str, extent: int) -> Term:
    """Every register is a word of 32 bits."""
    return Term(Verb.REGISTER, U32, (), name, extent)


def kept(destination: Term) -> Term:
    """A register that is read only so that a part of it stays as it is."""
    return Term(Verb.KEPT, U32, (), destination.detail, destination.extent)


def select(condition: Term, if_true: TermLike, if_false: TermLike) -> Term:
    type = next((term.type for term in (if_true, if_false) if isinstance(term, Term)), U32)
    first = _as_value(if_true, type)
    return Term(Verb.SELECT, type, (condition, first, first.like(if_false)))


def rarely(condition: Term, if_true: Term, if_false: Term) -> Term:
    """As `select`, but `if_true` is computed only when some lane needs it."""
    return Term(Verb.RARELY, if_false.type, (condition, if_false.like(if_true), if_false))


def minimum(a: Term, b: TermLike) -> Term:
    """Of floats, -0 is less than 0, and a NaN gives way to a number."""
    return Term(Verb.MINIMUM, a.type, (a, a.like(b)), a.type.signals)


def maximum(a: Term, b: TermLike) -> Term:
    return Term(Verb.MAXIMUM, a.type, (a, a.like(b)), a.type.signals)


def join(*parts: Term) -> Term:
    """Their bits side by side, the first lowest."""
    if len(parts) == 1:
        return parts[0].raw
    return Term(Verb.JOIN, unsigned(sum(part.type.bits for part in parts)), parts)


def count_ones(a: Term) -> Term:
    return Term(Verb.COUNT_ONES, U32, (a,))


def leading_zeros(a: Term) -> Term:
    """Of 32 or 64 bits, as is the next."""
    return Term(Verb.LEADING_ZEROS, U32, (a,))


def reversed_bits(a: Term) -> Term:
    return Term(Verb.REVERSE, a.type, (a,))


def fma(a: Term, b: TermLike, c: TermLike) -> Term:
    """`a * b + c`, rounded once."""
    return Term(Verb.FMA, a.type, (a, a.like(b), a.like(c)))


def sqrt(a: Term) -> Term:
    return Term(Verb.SQRT, a.type, (a,))


def integral(a: Term, rounding: Rounding) -> Term:
    """A whole number next to a float, as a float."""
    return Term(Verb.INTEGRAL, a.type, (a,), rounding)


def scaled(a: Term, exponent: Term | int) -> Term:
    """`a` times two to that power."""
    return Term(Verb.SCALE, a.type, (a, _as_value(exponent, I32).to(I32)))


def exp2(a: Term) -> Term:
    return Term(Verb.EXP2, a.type, (a,))


def log2(a: Term) -> Term:
    return Term(Verb.LOG2, a.type, (a,))


def sine(turns: Term) -> Term:
    return Term(Verb.SINE, turns.type, (turns,))


def cosine(turns: Term) -> Term:
    return Term(Verb.COSINE, turns.type, (turns,))


# A *mask* is a uniform integer with a bit for each lane.


def lane_bit(mask: Term) -> Term:
    """Each lane's own."""
    return Term(Verb.LANE_BIT, BOOL, (mask,), extent=PER_LANE)


def ballot(condition: Term, type: Type) -> Term:
    """The mask of the lanes in which it holds."""
    return Term(Verb.BALLOT, type, (condition,), extent=UNIFORM)


def from_lane(a: Term, lane: Term) -> Term:
    """What that lane has, modulo their number. It is uniform if `lane` is."""
    return Term(Verb.FROM_LANE, a.type, (a, lane), extent=lane.extent)


def to_lane(a: Term, lane: Term, senders: Term) -> Term:
    """Each lane in a mask sends its value. The highest sender wins, and a lane with none gets 0."""
    return Term(Verb.TO_LANE, a.type, (a, lane, senders), extent=PER_LANE)


def _words(whole: Term, count: int) -> list[Term]:
    return [Term(Verb.WORD, U32, (whole,), index) for index in range(count)]


def load(address: Term, size: int, lanes: Term | None = None) -> list[Term]:
    """So many bytes, as words. The lanes that are not in the mask get 0.

    Without a mask it is one load for the whole wave, and may end beyond its buffer, as compilers widen such loads.
    """
    if lanes is None:
        whole = Term(Verb.LOAD, U32, (address,), size, UNIFORM)
    else:
        whole = Term(Verb.LOAD, U32, (address, lanes), size, PER_LANE)
    return _words(whole, -(-size // WORD_BYTES))


class Cell(NamedTuple):
    """Where an element of a matrix lies: its lane, and its first bit in that lane's registers taken as one number."""

    lane: int
    bit: int


class Dimensions(NamedTuple):
    """Of `blocks` products of an M by K matrix and a K by N one. Elements come block by block, then row by row."""

    m: int
    n: int
    k: int
    blocks: int = 1


class Arrangement:
    """The cell of each element of a matrix. Make each once, as the emulator keeps what it makes of it."""

    def __init__(self, cells: Sequence[Cell]) -> None:
        self.cells = cells


def elements(words: Sequence[Term], arrangement: Arrangement, type: Type) -> Term:
    """A matrix. Every operation that works on one value works on each of its elements."""
    return Term(Verb.ELEMENTS, type, words, arrangement, len(arrangement.cells))


def elements_at(matrix: Term, positions: Term) -> Term:
    """For each position, that element of the matrix, modulo their number."""
    return Term(Verb.FROM_LANE, matrix.type, (matrix, positions), extent=positions.extent)


def product(a: Term, b: Term, c: Term, dimensions: Dimensions) -> Term:
    """`a @ b + c` in f32 or f64, with one `fma` for each term, in the order of K. `c` may be uniform."""
    return Term(Verb.PRODUCT, c.type, (a, b, c), dimensions, dimensions.blocks * dimensions.m * dimensions.n)


class Summation(NamedTuple):
    """How a unit adds up the terms of a product in fixed point, so many at a time, together with the sum so far.

    The exponent of a term is the sum of its factors' exponents, where a denormal has that of the least normal number.
    Each term is cut toward zero, `fraction_bits` below the largest exponent among those that are not 0.
    """

    terms: int
    fraction_bits: int
    least_exponent: int
    """It stands in for a largest exponent that is less."""


def aligned_product(a: Term, b: Term, c: Term, dimensions: Dimensions, summation: Summation, type: Type) -> Term:
    """`a @ b + c`, for floats of at most 32 bits. Each sum is rounded to that type, with at most the terms' precision.

    A sum beyond the type's exponents is infinite in any rounding. One that cancels is +0, and a NaN is positive and
    all ones.
    """
    extent = dimensions.blocks * dimensions.m * dimensions.n
    return Term(Verb.ALIGNED_PRODUCT, type, (a, b, c), (dimensions, summation), extent)


def packed(matrix: Term, arrangement: Arrangement, count: int) -> list[Term]:
    """A matrix as so many words for each lane. The bits that no element takes are 0."""
    return _words(Term(Verb.PACKED, U32, (matrix,), (arrangement, count), PER_LANE), count)
