"""Binary floating-point formats."""

import math
import struct
from typing import NamedTuple

from gpuisa.engine.codec import Mismatch


class FloatFormat(NamedTuple):
    name: str
    exponent_bits: int
    fraction_bits: int

    @property
    def width(self) -> int:
        return 1 + self.exponent_bits + self.fraction_bits

    def encode(self, value: float) -> int:
        """Round to nearest even. Losing precision is fine; overflow and inexact underflow are not."""
        if math.isinf(value):
            raise Mismatch(f"the number is too large for {self.name}")
        sign = (math.copysign(1, value) < 0) << self.width - 1
        bias = (1 << self.exponent_bits - 1) - 1
        exponent = max(math.frexp(value)[1] - 1, 1 - bias) if value else 1 - bias
        exact = math.ldexp(abs(value), self.fraction_bits - exponent)
        # The hidden bit of the significand carries into the exponent, which also covers subnormals and rounding up.
        bits = (exponent + bias - 1 << self.fraction_bits) + round(exact)
        if bits >> self.fraction_bits > 2 * bias:
            raise Mismatch(f"{value} is too large for {self.name}")
        if not bits >> self.fraction_bits and exact != round(exact):
            raise Mismatch(f"{value} is too small for {self.name}")
        return sign | bits

    def decode(self, bits: int) -> float:
        code, shift = {"f16": ("<e", 0), "bf16": ("<f", 16), "f32": ("<f", 0), "f64": ("<d", 0)}[self.name]
        return float(
            struct.unpack(code, (bits % (1 << self.width) << shift).to_bytes(struct.calcsize(code), "little"))[0]
        )
