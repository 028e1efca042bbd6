"""Terms with the same value and fewer parts. Equal ones become one object."""

from collections.abc import Callable, Hashable, Mapping, Sequence

from gpuisa.microcode.lowering import folded
from gpuisa.semantics.actions import ALWAYS, NEVER
from gpuisa.semantics.types import BOOL, F64, Sort, unsigned
from gpuisa.semantics.values import Term, Verb, from_bits, lane_bit

_ACROSS_LANES = (Verb.LANE_BIT, Verb.BALLOT, Verb.TO_LANE, Verb.LOAD, Verb.WORD, Verb.ELEMENTS, Verb.PACKED)
_BITWISE = (Verb.AND, Verb.OR, Verb.XOR, Verb.NOT)
_SHIFTS = (Verb.SHIFT_LEFT, Verb.SHIFT_RIGHT)
_WRAPPING = (Verb.ADD, Verb.SUBTRACT, Verb.MULTIPLY)


def is_bits(term: Term, bits: int) -> bool:
    return term.verb is Verb.CONSTANT and term.detail == bits % (1 << term.type.bits)


class Simplifier:
    def __init__(self, lanes: int, replaced: Mapping[int, Term], in_effect: Sequence[Term] = ()) -> None:
        """`replaced` is by `id`. The lane that a formula speaks of is in each mask of `in_effect`."""
        self._lanes, self._replaced, self._in_effect = lanes, replaced, in_effect
        self._results: dict[int, tuple[Term, Term]] = {}
        """Each keeps its term alive, so that no other gets its `id`."""
        self._unique: dict[Hashable, Term] = {}
        self.has_replaced = False

    def __call__(self, term: Term) -> Term:
        if id(term) not in self._results:
            self._results[id(term)] = term, self._simplified(term)
        return self._results[id(term)][1]

    def in_lane(self, mask: Term, is_in_effect: Term = ALWAYS) -> Term:
        """Whether a lane is in a mask."""
        return self(self._bit_of(mask, is_in_effect))

    def _bit_of(self, mask: Term, is_in_effect: Term) -> Term:
        if any(mask is own for own in self._in_effect):
            return is_in_effect
        if mask.verb is Verb.BALLOT:
            return mask.operands[0]
        if mask.verb in _BITWISE:
            return Term(mask.verb, BOOL, [self._bit_of(operand, is_in_effect) for operand in mask.operands])
        if mask.verb is Verb.SELECT:
            condition, *masks = mask.operands
            return Term(Verb.SELECT, BOOL, [condition, *(self._bit_of(own, is_in_effect) for own in masks)])
        return lane_bit(mask)

    def _simplified(self, term: Term) -> Term:
        if id(term) in self._replaced:
            self.has_replaced = True
            return self(self._replaced[id(term)])
        operands = list(map(self, term.operands))
        if term.verb is Verb.LOAD and len(operands) > 1:
            operands[1] = self.in_lane(term.operands[1])
        verb = Verb.SELECT if term.verb is Verb.RARELY else term.verb
        rebuilt = Term(verb, term.type, operands, term.detail, term.extent)
        shorter = self._shorter(rebuilt)
        if shorter is not None:
            return self(shorter)
        key = verb, term.type, term.detail, *map(id, operands)
        result = self._unique.setdefault(key, rebuilt)
        self._results[id(result)] = result, result
        return result

    def _shorter(self, term: Term) -> Term | None:
        if term.verb is Verb.NAMED:
            return _without_name(term)
        is_fixed = term.operands and all(operand.verb is Verb.CONSTANT for operand in term.operands)
        if is_fixed and term.verb not in _ACROSS_LANES and (constant := folded(term)) is not None:
            return constant
        if term.verb is Verb.LANE_BIT:
            return self._lane_bit(term.operands[0])
        rule = _RULES.get(term.verb)
        return rule(term, *term.operands) if rule else None

    def _lane_bit(self, mask: Term) -> Term | None:
        if mask.verb is Verb.CONSTANT and mask.detail % (1 << self._lanes) in (0, (1 << self._lanes) - 1):
            return ALWAYS if mask.detail & 1 else NEVER
        if mask.verb is Verb.NOT:
            return ~lane_bit(mask.operands[0])
        return None


def _without_name(term: Term) -> Term | None:
    body, *arguments = term.operands
    is_chosen = term.detail.cases and arguments[-1].verb is Verb.CONSTANT
    is_plain = (body.operands[0] if body.verb is Verb.FIELD else body).verb is Verb.REGISTER
    return body if is_chosen or is_plain or body.verb is Verb.CONSTANT or not term.detail.template else None


def _with_neutral(term: Term, a: Term, b: Term) -> Term | None:
    """For the operators of which one constant changes nothing, and perhaps another decides the result."""
    if term.type.is_float:
        return None
    neutral = {Verb.AND: -1, Verb.MULTIPLY: 1}.get(term.verb, 0)
    deciding = {Verb.AND: 0, Verb.MULTIPLY: 0, Verb.OR: -1}.get(term.verb)
    for known, other in ((b, a), (a, b)):
        if is_bits(known, neutral):
            return other.read_as(term.type)
        if deciding is not None and is_bits(known, deciding):
            return known.read_as(term.type)
    if a is b and term.verb in (Verb.AND, Verb.OR):
        return a
    return None


def _subtraction(term: Term, a: Term, b: Term) -> Term | None:
    return a if is_bits(b, 0) and not term.type.is_float else None


def _shift(term: Term, a: Term, count: Term) -> Term | None:
    return a if is_bits(count, 0) or is_bits(a, 0) else None


def _twice(term: Term, a: Term) -> Term | None:
    return a.operands[0] if a.verb is term.verb else None


def _is_flag(term: Term) -> bool:
    """An integer that is a truth, as 0 or 1."""
    return term.verb is Verb.CONVERT and term.operands[0].type.sort is Sort.TRUTH and not term.type.is_float


def _equality(term: Term, a: Term, b: Term) -> Term | None:
    if is_bits(b, 0) and _is_flag(a):
        return ~a.operands[0]
    return None


def _less(term: Term, a: Term, b: Term) -> Term | None:
    if _is_flag(b) and (is_bits(a, 0) or is_bits(a, 1)):
        return NEVER if a.detail else b.operands[0]
    is_never = a is b or (is_bits(b, 0) and a.type.sort is Sort.UNSIGNED)
    return NEVER if is_never else None


def _selection(term: Term, condition: Term, if_true: Term, if_false: Term) -> Term | None:
    if condition.verb is Verb.CONSTANT:
        return (if_true if condition.detail else if_false).read_as(term.type)
    if if_true is if_false:
        return if_true
    if term.type.sort is Sort.TRUTH and is_bits(if_true, 1) and is_bits(if_false, 0):
        return condition
    return None


def _conversion(term: Term, a: Term) -> Term | None:
    type = term.type
    if type.is_float and a.verb is Verb.CONVERT and a.type == F64 and a.operands[0].type.is_float:
        narrow = a.operands[0]  # it was widened exactly
        return narrow.to(type) if narrow.type.name not in (type.name, F64.name) else None
    if type.is_float or a.type.is_float:
        return None
    if type.bits <= a.type.bits:
        return a.read_as(type)
    if a.verb is Verb.CONVERT and a.operands[0].type.sort in (Sort.UNSIGNED, Sort.TRUTH):
        return a.operands[0].to(type)
    return None


def _is_of_widened(term: Term) -> bool:
    """As a sum is, so that it has a carry. Its low bits need none of that."""
    is_wrapping = term.verb in _WRAPPING and not term.type.is_float
    return is_wrapping and all(operand.verb in (Verb.CONVERT, Verb.CONSTANT, *_WRAPPING) for operand in term.operands)


def _field(term: Term, a: Term) -> Term | None:
    start, type = term.detail, term.type
    end = start + type.bits
    if not start and type == a.type:
        return a
    if a.verb is Verb.FIELD and end <= a.type.bits:
        return a.operands[0].field(a.detail + start, type)
    if a.verb is Verb.SHIFT_RIGHT and a.operands[1].verb is Verb.CONSTANT:
        distance = a.operands[1].detail % a.type.bits
        return a.operands[0].field(start + distance, type) if distance + end <= a.type.bits else None
    if a.verb is Verb.CONVERT and not a.type.is_float and not a.operands[0].type.is_float:
        narrow = a.operands[0]
        if end <= narrow.type.bits:
            return narrow.field(start, type)
        if not start and not type.is_float and end <= a.type.bits:
            return narrow.to(type)
        return from_bits(0, type) if start >= narrow.type.bits and not narrow.type.is_signed else None
    if not start and type.bits < a.type.bits and not type.is_float and _is_of_widened(a):
        return Term(a.verb, type, [operand.read_as(type) for operand in a.operands])
    if a.verb is Verb.JOIN:
        for part in a.operands:
            if start >= 0 and start + type.bits <= part.type.bits:
                return part.field(start, type)
            start -= part.type.bits
    return None


def field_of(term: Term) -> tuple[Term, int]:
    """What it is a part of, and from which bit."""
    return (term.operands[0], term.detail) if term.verb is Verb.FIELD else (term, 0)


def _joint(term: Term, *parts: Term) -> Term | None:
    whole, start = field_of(parts[0])
    end = start
    for part in parts:
        owner, own_start = field_of(part)
        if owner is not whole or own_start != end:
            break
        end += part.type.bits
    else:
        return whole.field(start, unsigned(end - start))
    if all(is_bits(part, 0) for part in parts[1:]):
        return parts[0].raw.to(term.type)
    return None


def _from_lane(term: Term, a: Term, lane: Term) -> Term | None:
    return a if a.verb is Verb.CONSTANT else None


_RULES: Mapping[Verb, Callable[..., Term | None]] = {
    **dict.fromkeys((Verb.ADD, Verb.MULTIPLY, Verb.AND, Verb.OR, Verb.XOR), _with_neutral),
    **dict.fromkeys(_SHIFTS, _shift),
    Verb.SUBTRACT: _subtraction,
    Verb.NOT: _twice,
    Verb.NEGATE: _twice,
    Verb.EQUAL: _equality,
    Verb.LESS: _less,
    Verb.SELECT: _selection,
    Verb.CONVERT: _conversion,
    Verb.FIELD: _field,
    Verb.JOIN: _joint,
    Verb.FROM_LANE: _from_lane,
}
