"""Arithmetic of every type, in primitives that know only 32 and 64 bits.

A narrow integer is held extended to 32 bits, as its sign says. A small float is held as its bits, and computed in
f64, which is wide enough for the second rounding to do no harm, but to a fused sum of bf16.
"""

from gpuisa.microcode.micro_code import Located, MicroCode, number
from gpuisa.microcode.steps import Primitive, format_detail
from gpuisa.semantics import floats
from gpuisa.semantics.types import F32, F64, I64, Rounding, Type


def is_wide(type: Type) -> bool:
    return type.bits > 32


def is_small(type: Type) -> bool:
    return type.bits not in (32, 64)


def bits_of(bits: int, type: Type) -> Located:
    if type.is_signed and bits & type.sign_bit:
        bits -= 1 << type.bits
    return number(bits, is_wide(type))


class Numbers(MicroCode):
    def fitted(self, held: Located, type: Type) -> Located:
        """Its lowest bits, as that type is held."""
        if held.is_wide != is_wide(type):
            held = self.apply(Primitive.LOW if held.is_wide else Primitive.WIDEN, held)
        if not is_small(type):
            return held
        if not type.is_signed:
            return self.apply(Primitive.AND, held, number((1 << type.bits) - 1, held.is_wide))
        spare = number((64 if held.is_wide else 32) - type.bits)
        return self.apply(Primitive.SHIFT_SIGNED, self.apply(Primitive.SHIFT_LEFT, held, spare), spare)

    def field(self, held: Located, source: Type, start: int, type: Type) -> Located:
        if not start and type.bits == source.bits and type.is_signed == source.is_signed:
            return held
        if held.is_wide and start >= 32:
            held, start = self.apply(Primitive.HIGH, held), start - 32
        return self.fitted(self.apply(Primitive.SHIFT_RIGHT, held, number(start)), type)

    def flushed(self, held: Located, type: Type) -> Located:
        if not is_small(type):
            return self.apply(Primitive.FLUSH, held)
        exponent = self.apply(Primitive.AND, held, number(floats.infinity(type)))
        return self.apply(Primitive.SELECT, exponent, held, self.apply(Primitive.AND, held, number(type.sign_bit)))

    def as_input(self, held: Located, type: Type) -> Located:
        return self.flushed(held, type) if type.flushes_inputs else held

    def as_result(self, held: Located, type: Type) -> Located:
        return self.flushed(held, type) if type.flushes_results else held

    def to_double(self, held: Located, type: Type) -> Located:
        held = self.as_input(held, type)
        if is_small(type):
            return self.apply(Primitive.SMALL_TO_DOUBLE, held, detail=format_detail(type))
        return held if held.is_wide else self.apply(Primitive.SINGLE_TO_DOUBLE, held)

    def from_double(self, held: Located, type: Type) -> Located:
        if is_small(type):
            held = self.apply(Primitive.DOUBLE_TO_SMALL, held, detail=format_detail(type))
        elif type.bits == F32.bits:
            held = self.apply(Primitive.DOUBLE_TO_SINGLE, held, detail=type.rounding)
        return self.as_result(held, type)

    def float_operand(self, held: Located, type: Type) -> Located:
        return self.to_double(held, type) if is_small(type) else self.as_input(held, type)

    def float_result(self, held: Located, type: Type) -> Located:
        return self.from_double(held, type) if is_small(type) else self.as_result(held, type)

    def fused_to_odd(self, a: Located, b: Located, c: Located) -> Located:
        """In f64. An inexact result gets an odd last bit, so that it cannot pass for a tie when it is rounded again."""
        below, above = (self.apply(Primitive.FMA, a, b, c, detail=way) for way in (Rounding.DOWN, Rounding.UP))
        is_odd = self.apply(Primitive.AND, self.apply(Primitive.LOW, below), number(1))
        return self.apply(Primitive.SELECT, is_odd, below, above)

    def converted(self, held: Located, source: Type, type: Type) -> Located:
        if source.is_float:
            double = self.to_double(held, source)
            return self.from_double(double, type) if type.is_float else self._to_integer(double, type)
        if type.is_float:
            primitive = Primitive.FROM_SIGNED if source.is_signed else Primitive.FROM_UNSIGNED
            whole = self.converted(held, source, I64)
            result = self.apply(primitive, whole, detail=type.rounding, is_wide=type.bits != F32.bits)
            return self.from_double(result, type) if is_small(type) else result
        if is_wide(type) and not held.is_wide and source.is_signed:
            held = self.apply(Primitive.WIDEN_SIGNED, held)
        return self.fitted(held, type)

    def _to_integer(self, double: Located, type: Type) -> Located:
        if type.bits < 64:
            lowest, highest = (number(floats.encode(F64, float(end)), True) for end in (type.lowest, type.highest))
            double = self.apply(Primitive.SELECT, self.apply(Primitive.FLOAT_LESS, double, lowest), lowest, double)
            double = self.apply(Primitive.SELECT, self.apply(Primitive.FLOAT_LESS, highest, double), highest, double)
        whole = self.apply(Primitive.TO_SIGNED if type.is_signed else Primitive.TO_UNSIGNED, double)
        return self.fitted(whole, type)

    def approximated(self, primitive: Primitive, held: Located, type: Type) -> Located:
        """By the host's library in f64, and rounded to nearest in any mode."""
        result = self.apply(primitive, self.to_double(held, type))
        return self.from_double(result, type.rounded(Rounding.NEAREST_EVEN))

    def less(self, a: Located, b: Located, type: Type) -> Located:
        return self.apply(Primitive.LESS_SIGNED if type.is_signed else Primitive.LESS, a, b)
