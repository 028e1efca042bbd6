"""The native primitives give the bits of those in Python, and those the bits of NumPy."""

import random
import struct

import numpy as np
import pytest

from gpuisa.emulator.state import MachineSettings, Mapped
from gpuisa.emulator.translation import translator_for
from gpuisa.engine.twins import compiled
from gpuisa.isa.instruction_sets import architecture
from gpuisa.microcode.lowering import Lowering
from gpuisa.microcode.micro_code import Located
from gpuisa.microcode.primitives import DEFINITIONS, evaluate, is_wide_in
from gpuisa.microcode.steps import NO_QUEUE, ONE_NAN, Micro, Primitive, format_detail
from gpuisa.semantics import floats, types
from gpuisa.semantics.actions import WINDOW_BITS, Computation, Signal
from gpuisa.semantics.types import Rounding

LANES = 64
SMALL_FORMATS = [getattr(types, name) for name in "F16 BF16 E4M3 E5M2 E4M3_FNUZ E5M2_FNUZ E2M3 E3M2 E2M1".split()]


def sample(rng, is_wide):
    format = types.F64 if is_wide else types.F32
    infinity, sign = floats.infinity(format), rng.choice((0, format.sign_bit))
    edges = (
        0,
        1,
        37,
        infinity - 1,
        infinity,
        infinity + 1,
        infinity | floats.quiet_bit(format) | 5,
        1 << format.fraction_bits,
    )
    near_one = floats.encode(format, rng.choice((rng.random(), rng.randrange(64) / 8)) * 2.0 ** rng.randint(-20, 17))
    return rng.choice((sign | rng.choice(edges), rng.getrandbits(format.bits), sign | near_one, sign | near_one))


def details_of(primitive):
    if primitive in (Primitive.SMALL_TO_DOUBLE, Primitive.DOUBLE_TO_SMALL):
        formats = [own._replace(saturates=saturates) for own in SMALL_FORMATS for saturates in (False, True)]
        return [format_detail(format.rounded(rounding)) for format in formats for rounding in Rounding]
    if Primitive.FLOAT_ADD <= primitive <= Primitive.SCALE:
        return range(2 * ONE_NAN)
    if primitive is Primitive.INTEGRAL or primitive >= Primitive.FLOAT_ADD:
        return [*Rounding] * 2
    return [0, 1] * 2 if primitive in (Primitive.MINIMUM, Primitive.MAXIMUM) else [0] * 3


def table(code, numbers, is_wide):
    return Located(code.pool(struct.pack(f"<{LANES}{'Q' if is_wide else 'I'}", *numbers)), LANES, is_wide)


def natively(primitive, is_wide, detail, operands, gives_wide):
    """A wave's first step computes the primitive, stores all its bytes word by word, and ends."""
    chip = architecture("gfx900")
    layout = translator_for(chip, chip.semantics, ()).layout
    code, start, out = Lowering(layout), 1 << WINDOW_BITS, bytearray(LANES * (8 if gives_wide else 4))
    result = code.apply(primitive, *(table(code, *own) for own in operands), detail=detail, is_wide=is_wide)
    for offset in range(0, len(out), 4 * LANES):
        addresses = table(code, [start + offset + 4 * lane for lane in range(LANES)], True).location
        every_lane = code.pool(b"\xff" * 8)
        code.add(Micro(Primitive.STORE, 0, LANES, NO_QUEUE, addresses, every_lane, result.location + 4 * offset, 4))
    sizes = LANES, len(layout.names), layout.vectors_start
    settings = MachineSettings(*sizes, 0, 1, 1, 0, 0, 1, 1, 1, LANES, 1, 1, 0, 0, 0, False, 1, 0)
    windows = [Mapped("", 0, memoryview(b"")), Mapped("", start, memoryview(out))]
    compiled("gpuisa.emulator._machine").Machine(
        None, settings, windows, code.step(Computation([Signal.END]), 0, {})
    ).work(0)
    return list(struct.unpack(f"<{LANES}{'Q' if gives_wide else 'I'}", out))


@pytest.mark.skipif(not compiled("gpuisa.emulator._machine"), reason="there is no native machine")
@pytest.mark.parametrize("primitive", DEFINITIONS, ids=lambda primitive: primitive.name)
def test_the_twins_agree(primitive):
    rng, widths = random.Random(primitive.value), DEFINITIONS[primitive].widths
    for is_wide in (False, True) if "=" in widths else (True,):
        gives_wide, *takes_wide = (is_wide_in(width, is_wide) for width in widths)
        for detail in details_of(primitive):
            operands = [[sample(rng, wide) for _ in range(LANES)] for wide in takes_wide]
            if primitive is Primitive.SMALL_TO_DOUBLE:
                operands = [[rng.getrandbits(detail & 0xFF) for _ in range(LANES)]]
            if primitive is Primitive.SCALE:
                operands[1] = [rng.choice((rng.randint(-200, 200), 1 << 31)) % (1 << 32) for _ in range(LANES)]
            expected = [evaluate(primitive, is_wide, detail, *own) for own in zip(*operands, strict=True)]
            assert natively(primitive, is_wide, detail, zip(operands, takes_wide, strict=True), gives_wide) == expected


@pytest.mark.parametrize(
    ("primitive", "function"),
    [
        (Primitive.FLOAT_ADD, np.add),
        (Primitive.FLOAT_MULTIPLY, np.multiply),
        (Primitive.FLOAT_DIVIDE, np.divide),
        (Primitive.SQRT, np.sqrt),
        (Primitive.INTEGRAL, np.rint),
    ],
)
@pytest.mark.parametrize("size", [4, 8])
def test_numpy_agrees(primitive, function, size):
    rng = random.Random(size)
    operands = np.array([[sample(rng, size == 8) for _ in range(300)] for _ in range(function.nin)], f"u{size}")
    ours = np.array([evaluate(primitive, size == 8, 0, *own) for own in operands.T.tolist()], f"u{size}").view(
        f"f{size}"
    )
    with np.errstate(all="ignore"):
        theirs = function(*operands.view(f"f{size}"))
    assert (np.isnan(ours) == np.isnan(theirs)).all()
    assert ours[~np.isnan(ours)].tobytes() == theirs[~np.isnan(theirs)].tobytes()


@pytest.mark.parametrize(
    ("format", "largest"),
    list(zip(SMALL_FORMATS, (65504, 255 * 2.0**120, 448, 57344, 240, 57344, 7.5, 28, 6), strict=True)),
)
def test_the_largest_of_each_small_format(format, largest):
    assert floats.decode(format, floats.largest(format)) == largest
    assert floats.encode(format._replace(saturates=True), 1e300) == floats.largest(format)
