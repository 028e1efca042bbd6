"""The value of a term in the first lane of a wave, as far as it can be told without the others.

A mask is that of a wave in which every lane does as the first.
"""

import operator
from collections.abc import Callable, Mapping

from gpuisa.microcode.lowering import folded
from gpuisa.semantics.actions import Unrunnable
from gpuisa.semantics.types import Type
from gpuisa.semantics.values import UNIFORM, WORD_BYTES, Term, Verb, from_bits

Bits = int | None
"""Without a sign. None is not known."""


_ON_INTEGERS: Mapping[Verb, Callable[..., int]] = {
    Verb.ADD: operator.add,
    Verb.SUBTRACT: operator.sub,
    Verb.MULTIPLY: operator.mul,
    Verb.XOR: operator.xor,
    Verb.NOT: operator.invert,
    Verb.NEGATE: operator.neg,
    Verb.ABSOLUTE: abs,
    Verb.EQUAL: operator.eq,
    Verb.LESS: operator.lt,
    Verb.AT_MOST: operator.le,
    Verb.MINIMUM: min,
    Verb.MAXIMUM: max,
    Verb.CONVERT: int,
}
_WITH_OTHER_LANES = (Verb.TO_LANE, Verb.LOAD, Verb.ELEMENTS, Verb.PRODUCT, Verb.ALIGNED_PRODUCT, Verb.PACKED)


def _ones(type: Type) -> int:
    return (1 << type.bits) - 1


def _number(bits: int, type: Type) -> int:
    return bits - (1 << type.bits) if type.is_signed and bits & type.sign_bit else bits


class LaneValues:
    """For the terms of one instruction, at one time. A subclass says what registers and memory hold."""

    def __init__(self, lane_count: int) -> None:
        self._every_lane = (1 << lane_count) - 1
        self._known: dict[int, Bits] = {}

    def register(self, name: str) -> Bits:
        raise NotImplementedError

    def memory(self, address: int, size: int) -> Bits:
        """At most a word."""
        raise NotImplementedError

    def of(self, term: Term) -> Bits:
        if term.verb is Verb.CONSTANT:
            bits: int = term.detail
            return bits
        key = id(term)
        if key not in self._known:
            self._known[key] = _METHODS.get(term.verb, LaneValues._arithmetic)(self, term)
        return self._known[key]

    def is_among(self, lanes: Term | None) -> bool | None:
        """Whether the first lane is in a mask. Without a mask, all are."""
        mask = 1 if lanes is None else self.of(lanes)
        return None if mask is None else bool(mask & 1)

    def _arithmetic(self, term: Term) -> Bits:
        numbers, has_float = [], term.type.is_float
        for operand in term.operands:
            bits = self.of(operand)
            if bits is None:
                return None
            numbers.append(_number(bits, operand.type))
            has_float |= operand.type.is_float
        if not has_float and term.verb in _ON_INTEGERS:
            return _ON_INTEGERS[term.verb](*numbers) & _ones(term.type)
        constants = [from_bits(number, operand.type) for number, operand in zip(numbers, term.operands, strict=True)]
        try:
            result = folded(Term(term.verb, term.type, constants, term.detail))
        except Unrunnable:
            return None
        return None if result is None else result.detail

    def _with_deciding(self, term: Term) -> Bits:
        """For `&` and `|`. Where one operand decides, the other need not be known."""
        deciding = 0 if term.verb is Verb.AND else _ones(term.type)
        first = self.of(term.operands[0])
        second = deciding if first == deciding else self.of(term.operands[1])
        if second == deciding:
            return deciding
        if first is None or second is None:
            return None
        return first & second if term.verb is Verb.AND else first | second

    def _shift(self, term: Term) -> Bits:
        bits, count = map(self.of, term.operands)
        if bits is None or count is None:
            return None
        number, count = _number(bits, term.type), count % term.type.bits
        return (number << count if term.verb is Verb.SHIFT_LEFT else number >> count) & _ones(term.type)

    def _selection(self, term: Term) -> Bits:
        condition, if_true, if_false = term.operands
        holds = self.of(condition)
        return None if holds is None else self.of(if_true if holds else if_false)

    def _field(self, term: Term) -> Bits:
        (whole,) = term.operands
        bits = self.of(whole)
        return None if bits is None else _number(bits, whole.type) >> term.detail & _ones(term.type)

    def _join(self, term: Term) -> Bits:
        joined = 0
        for part in reversed(term.operands):
            bits = self.of(part)
            if bits is None:
                return None
            joined = joined << part.type.bits | bits
        return joined

    def _register(self, term: Term) -> Bits:
        return self.register(term.detail)

    def _named(self, term: Term) -> Bits:
        return self.of(term.operands[0])

    def _table(self, term: Term) -> Bits:
        first: int = term.detail[0]
        return first & _ones(term.type)

    def _lane_bit(self, term: Term) -> Bits:
        return self.is_among(term.operands[0])

    def _ballot(self, term: Term) -> Bits:
        holds = self.of(term.operands[0])
        return holds and self._every_lane

    def _from_lane(self, term: Term) -> Bits:
        value, lane = term.operands
        return self.of(value) if value.extent == UNIFORM or self.of(lane) == 0 else None

    def _word(self, term: Term) -> Bits:
        (whole,) = term.operands
        if whole.verb is not Verb.LOAD:
            return None
        address, *lanes = whole.operands
        is_loaded = self.is_among(lanes[0] if lanes else None)
        if not is_loaded:
            return None if is_loaded is None else 0
        start, offset = self.of(address), term.detail * WORD_BYTES
        if start is None:
            return None
        return self.memory(start + offset, min(whole.detail - offset, WORD_BYTES))

    def _unknown(self, term: Term) -> Bits:
        return None


_METHODS: Mapping[Verb, Callable[[LaneValues, Term], Bits]] = {
    **dict.fromkeys((Verb.REGISTER, Verb.KEPT), LaneValues._register),
    **dict.fromkeys((Verb.AND, Verb.OR), LaneValues._with_deciding),
    **dict.fromkeys((Verb.SHIFT_LEFT, Verb.SHIFT_RIGHT), LaneValues._shift),
    **dict.fromkeys((Verb.SELECT, Verb.RARELY), LaneValues._selection),
    **dict.fromkeys(_WITH_OTHER_LANES, LaneValues._unknown),
    Verb.FIELD: LaneValues._field,
    Verb.JOIN: LaneValues._join,
    Verb.NAMED: LaneValues._named,
    Verb.TABLE: LaneValues._table,
    Verb.LANE_BIT: LaneValues._lane_bit,
    Verb.BALLOT: LaneValues._ballot,
    Verb.FROM_LANE: LaneValues._from_lane,
    Verb.WORD: LaneValues._word,
}
