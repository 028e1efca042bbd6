"""The primitives that work on each element alone, from bits to bits. `native/arithmetic.h` is their twin in C.

An operation on a NaN gives the first NaN among its operands, quieted. An invalid one gives the negative quiet NaN.
"""

import math
from collections.abc import Callable
from fractions import Fraction
from typing import NamedTuple

from gpuisa.microcode.steps import ONE_NAN, Primitive, format_in
from gpuisa.semantics.floats import decode, encode, infinity, not_a_number, quiet_bit
from gpuisa.semantics.types import F32, F64, I64, U64, Rounding, Specials, Type

Exact = Fraction | float
"""A float only where a fraction cannot say it: zero with its sign, infinity, NaN."""
_FURTHEST_SCALE = 4096
_OVERFLOWING_POWER = 1024
_ROOT_BITS = 1200
"""Enough to round the root of the least denormal."""


class Manner(NamedTuple):
    """The width and the detail of a micro-operation."""

    bits: int
    detail: int

    @property
    def format(self) -> Type:
        return F64 if self.bits == 64 else F32

    @property
    def rounded_format(self) -> Type:
        return self.format._replace(rounding=Rounding(self.detail % ONE_NAN), has_one_nan=self.detail >= ONE_NAN)


class Definition(NamedTuple):
    widths: str
    """Of the result and of each operand: `n` for 32 bits, `w` for 64, and `=` for the micro-operation's own."""
    compute: Callable[..., int]
    """Takes the `Manner`, then the operands. The result is cut to its width."""


def _signed(bits: int, width: int) -> int:
    return bits - (bits >> width - 1 << width)


def _is_nan(format: Type, bits: int) -> bool:
    return bits & format.sign_bit - 1 > infinity(format)


def _arithmetic(compute: Callable[..., Exact]) -> Callable[..., int]:
    """`compute` takes the format, then floats none of which is NaN."""

    def primitive(manner: Manner, *operands: int) -> int:
        return _on_numbers(manner.rounded_format, compute, *operands)

    return primitive


def _on_numbers(format: Type, compute: Callable[..., Exact], *operands: int) -> int:
    nan = next((operand | quiet_bit(format) for operand in operands if _is_nan(format, operand)), None)
    if nan is None:
        result = compute(format, *(decode(format, operand) for operand in operands))
        if not (isinstance(result, float) and math.isnan(result)):
            return encode(format, result)
        nan = not_a_number(format, format.sign_bit)
    return format.sign_bit - 1 if format.has_one_nan else nan


def _product(_: Type, a: float, b: float) -> Exact:
    return Fraction(a) * Fraction(b) if a and b and math.isfinite(a) and math.isfinite(b) else a * b


def _sum(format: Type, a: Exact, b: Exact) -> Exact:
    infinite = [term for term in (a, b) if isinstance(term, float) and not math.isfinite(term)]
    if infinite:
        return sum(infinite)
    if total := Fraction(a) + Fraction(b):
        return total
    if not a and math.copysign(1, a) == math.copysign(1, b):
        return a
    return -0.0 if format.rounding is Rounding.DOWN else 0.0


def _quotient(_: Type, a: float, b: float) -> Exact:
    if not b:
        return a * math.copysign(math.inf, b)
    return Fraction(a) / Fraction(b) if a and math.isfinite(a) and math.isfinite(b) else a / b


def _root(_: Type, a: float) -> Exact:
    if a < 0:
        return math.nan
    if not a or math.isinf(a):
        return a
    square = int(Fraction(a) * (1 << 2 * _ROOT_BITS))
    root = math.isqrt(square)
    is_inexact = root * root != square
    return Fraction(2 * root + is_inexact, 2 << _ROOT_BITS)


def _scale(manner: Manner, a: int, exponent: int) -> int:
    power = max(-_FURTHEST_SCALE, min(_signed(exponent, 32), _FURTHEST_SCALE))

    def compute(_: Type, number: float) -> Exact:
        return Fraction(number) * Fraction(2) ** power if number and math.isfinite(number) else number

    return _on_numbers(manner.rounded_format, compute, a)


def _integral(format: Type, a: float) -> float:
    if math.isinf(a):
        return a
    whole: Callable[[float], int] = (round, math.ceil, math.floor, math.trunc)[format.rounding]
    return math.copysign(whole(a), a)


def _log2(_: Type, a: float) -> float:
    if a > 0:
        return math.log2(a)
    return math.nan if a else -math.inf


def _sine(turns: float, quarters_ahead: int) -> float:
    """It is exact at each quarter of a turn."""
    if math.isinf(turns):
        return math.nan
    if not turns and not quarters_ahead:
        return turns
    within = math.fmod(turns, 1)
    quarters = round(4 * within)
    angle, quadrant = math.tau * (within - quarters / 4), (quarters + quarters_ahead) % 4
    result = math.cos(angle) if quadrant % 2 else math.sin(angle)
    return 0.0 - result if quadrant >= 2 else 0.0 + result


def _extreme(is_maximum: bool) -> Callable[..., int]:
    def primitive(manner: Manner, a: int, b: int) -> int:
        format = manner.format
        for operand in (a, b):
            if manner.detail and _is_nan(format, operand) and not operand & quiet_bit(format):
                return operand | quiet_bit(format)
        if _is_nan(format, a):
            return a | quiet_bit(format) if _is_nan(format, b) else b
        if _is_nan(format, b):
            return a
        in_order = sorted((a, b), key=lambda bits: (decode(format, bits), not bits & format.sign_bit))
        return in_order[is_maximum]

    return primitive


def _flush(manner: Manner, a: int) -> int:
    return a if a & infinity(manner.format) else a & manner.format.sign_bit


def _to_integer(type: Type, a: int) -> int:
    number = decode(F64, a)
    return 0 if math.isnan(number) else int(max(type.lowest, min(number, type.highest)))


def _converted(source: Type, result: Type, a: int) -> int:
    """A NaN keeps its sign, and the top of its payload where both formats have one."""
    number = decode(source, a)
    if not math.isnan(number):
        return encode(result, number)
    nan = not_a_number(result, result.sign_bit if a & source.sign_bit else 0)
    if source.specials is not Specials.IEEE or result.specials is not Specials.IEEE:
        return nan
    return nan | a % (1 << source.fraction_bits) << result.fraction_bits >> source.fraction_bits


DEFINITIONS = {
    Primitive.COPY: Definition("==", lambda _, a: a),
    Primitive.ADD: Definition("===", lambda _, a, b: a + b),
    Primitive.SUBTRACT: Definition("===", lambda _, a, b: a - b),
    Primitive.MULTIPLY: Definition("===", lambda _, a, b: a * b),
    Primitive.AND: Definition("===", lambda _, a, b: a & b),
    Primitive.OR: Definition("===", lambda _, a, b: a | b),
    Primitive.XOR: Definition("===", lambda _, a, b: a ^ b),
    Primitive.SHIFT_LEFT: Definition("==n", lambda m, a, b: a << b % m.bits),
    Primitive.SHIFT_RIGHT: Definition("==n", lambda m, a, b: a >> b % m.bits),
    Primitive.SHIFT_SIGNED: Definition("==n", lambda m, a, b: _signed(a, m.bits) >> b % m.bits),
    Primitive.EQUAL: Definition("n==", lambda _, a, b: a == b),
    Primitive.LESS: Definition("n==", lambda _, a, b: a < b),
    Primitive.LESS_SIGNED: Definition("n==", lambda m, a, b: _signed(a, m.bits) < _signed(b, m.bits)),
    Primitive.SELECT: Definition("=n==", lambda _, condition, a, b: a if condition else b),
    Primitive.COUNT_ONES: Definition("n=", lambda _, a: a.bit_count()),
    Primitive.LEADING_ZEROS: Definition("n=", lambda m, a: m.bits - a.bit_length()),
    Primitive.REVERSE: Definition("==", lambda m, a: int(f"{a:0{m.bits}b}"[::-1], 2)),
    Primitive.WIDEN: Definition("wn", lambda _, a: a),
    Primitive.WIDEN_SIGNED: Definition("wn", lambda _, a: _signed(a, 32)),
    Primitive.LOW: Definition("nw", lambda _, a: a),
    Primitive.HIGH: Definition("nw", lambda _, a: a >> 32),
    Primitive.JOIN: Definition("wnn", lambda _, low, high: low | high << 32),
    Primitive.FLOAT_EQUAL: Definition("n==", lambda m, a, b: decode(m.format, a) == decode(m.format, b)),
    Primitive.FLOAT_LESS: Definition("n==", lambda m, a, b: decode(m.format, a) < decode(m.format, b)),
    Primitive.FLOAT_AT_MOST: Definition("n==", lambda m, a, b: decode(m.format, a) <= decode(m.format, b)),
    Primitive.MINIMUM: Definition("===", _extreme(is_maximum=False)),
    Primitive.MAXIMUM: Definition("===", _extreme(is_maximum=True)),
    Primitive.FLUSH: Definition("==", _flush),
    Primitive.INTEGRAL: Definition("==", _arithmetic(_integral)),
    Primitive.EXP2: Definition("ww", _arithmetic(lambda _, a: math.exp2(a) if a < _OVERFLOWING_POWER else math.inf)),
    Primitive.LOG2: Definition("ww", _arithmetic(_log2)),
    Primitive.SINE: Definition("ww", _arithmetic(lambda _, a: _sine(a, 0))),
    Primitive.COSINE: Definition("ww", _arithmetic(lambda _, a: _sine(a, 1))),
    Primitive.TO_SIGNED: Definition("ww", lambda _, a: _to_integer(I64, a)),
    Primitive.TO_UNSIGNED: Definition("ww", lambda _, a: _to_integer(U64, a)),
    Primitive.SINGLE_TO_DOUBLE: Definition("wn", lambda _, a: _converted(F32, F64, a)),
    Primitive.SMALL_TO_DOUBLE: Definition("wn", lambda m, a: _converted(format_in(m.detail), F64, a)),
    Primitive.DOUBLE_TO_SMALL: Definition("nw", lambda m, a: _converted(F64, format_in(m.detail), a)),
    Primitive.FLOAT_ADD: Definition("===", _arithmetic(_sum)),
    Primitive.FLOAT_SUBTRACT: Definition("===", _arithmetic(lambda format, a, b: _sum(format, a, -b))),
    Primitive.FLOAT_MULTIPLY: Definition("===", _arithmetic(_product)),
    Primitive.FLOAT_DIVIDE: Definition("===", _arithmetic(_quotient)),
    Primitive.FMA: Definition("====", _arithmetic(lambda format, a, b, c: _sum(format, _product(format, a, b), c))),
    Primitive.SQRT: Definition("==", _arithmetic(_root)),
    Primitive.SCALE: Definition("==n", _scale),
    Primitive.FROM_SIGNED: Definition("=w", lambda m, a: encode(m.rounded_format, Fraction(_signed(a, 64)))),
    Primitive.FROM_UNSIGNED: Definition("=w", lambda m, a: encode(m.rounded_format, Fraction(a))),
    Primitive.DOUBLE_TO_SINGLE: Definition("nw", lambda m, a: _converted(F64, F32.rounded(Rounding(m.detail)), a)),
}


def is_wide_in(width: str, is_wide: bool) -> bool:
    """For one letter of a definition's `widths`."""
    return is_wide if width == "=" else width == "w"


def evaluate(primitive: Primitive, is_wide: bool, detail: int, *operands: int) -> int:
    widths, compute = DEFINITIONS[primitive]
    result_bits = 64 if is_wide_in(widths[0], is_wide) else 32
    return compute(Manner(64 if is_wide else 32, detail), *operands) % (1 << result_bits)
