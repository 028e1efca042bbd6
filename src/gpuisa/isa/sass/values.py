"""The numbers in SASS text: registers, integers, branch targets and floats, each read from one field."""

import math
import struct
from functools import cache
from typing import NamedTuple

from gpuisa.engine.fields import Field, parse_bits

REGISTER_FILES = {"R": "Z", "UR": "Z", "P": "T", "UP": "T", "B": "", "SB": ""}
"""Each prefix, and what the highest number prints as."""
INTEGERS = ("hex", "signed", "pc")
# The struct code, how far the field's bits are from the top of that type, and the place of the quiet bit in the field.
FLOATS = {"f16": ("e", 0, 9), "bf16": ("f", 16, 6), "f32": ("f", 0, 22), "f64": ("d", 32, 19)}
FLOAT_WIDTHS = {"f16": 16, "bf16": 16, "f32": 32, "f64": 32}
WORD_SIZE = 16


def spell_bits(bits: tuple[int, ...]) -> str:
    runs: list[list[int]] = []
    for bit in bits:
        if runs and runs[-1][-1] == bit - 1:
            runs[-1].append(bit)
        else:
            runs.append([bit])
    return ",".join(f"{run[0]}-{run[-1]}" if len(run) > 1 else str(run[0]) for run in runs)


def spell_field(field: Field) -> str:
    return spell_bits(field.bits) + (f"^{field.flip:#x}" if field.flip else "")


@cache
def field_at(text: str) -> Field:
    """Fields are named after their lowest bit, and shared, so that two operands can tell they have the same one."""
    bits, _, flip = text.partition("^")
    places = parse_bits(bits)
    return Field(f"{'bit' if len(places) == 1 else 'at'}{min(places)}", places, int(flip or "0", 0))


def float_value(kind: str, bits: int) -> float:
    code, shift, _ = FLOATS[kind]
    return float(struct.unpack(f"<{code}", (bits << shift).to_bytes(struct.calcsize(code), "little"))[0])


def _show_float(kind: str, bits: int) -> str:
    value, sign = float_value(kind, bits), "+-"[bits >> FLOAT_WIDTHS[kind] - 1]
    if math.isnan(value):
        return f"{sign}{'Q' if bits >> FLOATS[kind][2] & 1 else 'S'}NAN"
    if math.isinf(value):
        return f"{sign}INF"
    if not value and sign == "-":
        return "-0.0"
    return f"{value:.20e}" if abs(value) >= 1e9 else f"{value:.20g}"


class Value(NamedTuple):
    """A field, shifted left by `shift`, printed as `kind`. A template writes it `<R 16-23>` or `<hex 40-53*4>`."""

    kind: str
    field: Field
    shift: int = 0

    @staticmethod
    def parse(text: str) -> "Value":
        kind, _, place = text.partition(" ")
        bits, _, scale = place.partition("*")
        return Value(kind, field_at(bits), int(scale or 1).bit_length() - 1)

    def __str__(self) -> str:
        return f"<{self.kind} {spell_field(self.field)}{f'*{1 << self.shift}' if self.shift else ''}>"

    def number(self, word: int) -> int:
        """For `pc`, the destination of an instruction at address 0."""
        if self.kind in ("signed", "pc"):
            return (self.field.get_signed(word) << self.shift) + WORD_SIZE * (self.kind == "pc")
        return self.field.get(word) << self.shift

    def show(self, word: int) -> str:
        number = self.number(word)
        if self.kind in REGISTER_FILES:
            return f"{self.kind}{(number == self.field.limit - 1 and REGISTER_FILES[self.kind]) or number}"
        return _show_float(self.kind, number) if self.kind in FLOATS else hex(number)
