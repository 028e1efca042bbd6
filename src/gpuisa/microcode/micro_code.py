"""Writing the micro-operations of one step: where each value lies, and what need not be computed at all."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple

from gpuisa.microcode.primitives import DEFINITIONS, evaluate, is_wide_in
from gpuisa.microcode.steps import AREA_BITS, MICRO, TEMPORARY_BYTES, Area, Micro, Primitive
from gpuisa.semantics.actions import Unrunnable

_ALIGNMENT = 32
"""Loops run fastest on whole vectors of the host."""
_UNCHANGED_BY_ZERO = frozenset(
    (
        Primitive.ADD,
        Primitive.SUBTRACT,
        Primitive.OR,
        Primitive.XOR,
        Primitive.SHIFT_LEFT,
        Primitive.SHIFT_RIGHT,
        Primitive.SHIFT_SIGNED,
    )
)
_COMMUTATIVE = (Primitive.ADD, Primitive.MULTIPLY, Primitive.AND, Primitive.OR, Primitive.XOR)
_HALF_OFFSETS = {Primitive.LOW: 0, Primitive.HIGH: 4}
"""A half of one element is read where it lies."""


class Located(NamedTuple):
    """So many elements at a location; or, with no location, one `number` for all."""

    location: int | None
    length: int
    is_wide: bool
    number: int = 0

    @property
    def size(self) -> int:
        return self.length * (8 if self.is_wide else 4)

    def is_number(self, number: int) -> bool:
        return self.location is None and self.number == number


def location_in(area: Area, offset: int) -> int:
    return offset << AREA_BITS | area


def number(bits: int, is_wide: bool = False) -> Located:
    return Located(None, 1, is_wide, bits % (1 << (64 if is_wide else 32)))


class MicroCode:
    def __init__(self) -> None:
        self.micros, self.constants = bytearray(), bytearray()
        self._temporary_bytes = 0
        self._pooled: dict[bytes, int] = {}
        self._computed: dict[tuple[object, ...], Located] = {}

    def add(self, micro: Micro) -> None:
        self.micros += MICRO.pack(*micro)

    def reserve(self, size: int) -> int:
        offset = self._temporary_bytes
        self._temporary_bytes += size + -size % _ALIGNMENT
        assert self._temporary_bytes <= TEMPORARY_BYTES
        return location_in(Area.TEMPORARIES, offset)

    def pool(self, data: bytes) -> int:
        if data not in self._pooled:
            self._pooled[data] = location_in(Area.CONSTANTS, len(self.constants))
            self.constants += data + bytes(-len(data) % _ALIGNMENT)
        return self._pooled[data]

    def place(self, held: Located, count: int) -> int:
        """The location of so many elements. One that is alone is repeated."""
        if held.location is None:
            return self.pool(held.number.to_bytes(held.size, "little") * count)
        if held.length == count:
            return held.location
        if held.length != 1:
            raise Unrunnable("an operand that must be the same in all lanes is not")
        return self.place(self.emit(Primitive.SPREAD, held.is_wide, count, held.is_wide, (held.location,)), count)

    def emit(
        self,
        primitive: Primitive,
        is_wide: bool,
        count: int,
        gives_wide: bool,
        locations: tuple[int, ...],
        detail: int = 0,
    ) -> Located:
        key = primitive, is_wide, count, locations, detail
        if key not in self._computed:
            result = self.reserve(count * (8 if gives_wide else 4))
            a, b, c = (*locations, 0, 0)[:3]
            self.add(Micro(primitive, is_wide, count, result, a, b, c, detail))
            self._computed[key] = Located(result, count, gives_wide)
        return self._computed[key]

    def apply(self, primitive: Primitive, *operands: Located, detail: int = 0, is_wide: bool | None = None) -> Located:
        """One that works on each element alone. Its width is that of its operands, if they can tell it."""
        widths = DEFINITIONS[primitive].widths
        if is_wide is None:
            own_width = widths.find("=", 1)
            is_wide = operands[own_width - 1].is_wide if own_width > 0 else "w" in widths
        gives_wide = is_wide_in(widths[0], is_wide)
        if all(operand.location is None for operand in operands):
            bits = evaluate(primitive, is_wide, detail, *(operand.number for operand in operands))
            return number(bits, gives_wide)
        if primitive in _COMMUTATIVE and operands[0].location is None:
            operands = operands[::-1]
        if primitive in _UNCHANGED_BY_ZERO and operands[1].is_number(0):
            return operands[0]
        if primitive in (Primitive.AND, Primitive.MULTIPLY) and operands[1].is_number(0):
            return operands[1]
        if primitive is Primitive.MULTIPLY and operands[1].is_number(1):
            return operands[0]
        if primitive is Primitive.SELECT and operands[0].location is None:
            return operands[1] if operands[0].number else operands[2]
        if primitive in _HALF_OFFSETS and operands[0].length == 1:
            return Located(self.place(operands[0], 1) + (_HALF_OFFSETS[primitive] << AREA_BITS), 1, False)
        count = max(operand.length for operand in operands)
        locations = tuple(self.place(operand, count) for operand in operands)
        return self.emit(primitive, is_wide, count, gives_wide, locations, detail)

    @contextmanager
    def unless_zero(self, mask: Located) -> Iterator[None]:
        """What is added within may be skipped, so nothing later can use its results again."""
        start, computed_before = len(self.micros), dict(self._computed)
        yield
        skip = Micro(Primitive.SKIP, a=self.place(mask, mask.length), detail=(len(self.micros) - start) // MICRO.size)
        self.micros[start:start] = MICRO.pack(*skip)
        self._computed = computed_before

    def side_by_side(self, words: Sequence[Located], count: int) -> int:
        """Each with so many elements, one after the other."""
        if len(words) == 1:
            return self.place(words[0], count)
        stride = 4 * count
        start = self.reserve(stride * len(words))
        for index, word in enumerate(words):
            source = self.place(word, count)
            self.add(Micro(Primitive.COPY, False, count, start + (index * stride << AREA_BITS), source))
        return start
