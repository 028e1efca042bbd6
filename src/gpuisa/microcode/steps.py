"""A *step* is one instruction as the machine runs it: a list of *micro-operations*.

`native/step.h` has the same layout.
"""

import struct
from enum import IntEnum, auto
from typing import NamedTuple

from gpuisa.semantics.types import Rounding, Sort, Specials, Type

MOST_LANES = 64
WORD_BYTES = 4
VECTOR_BYTES = MOST_LANES * WORD_BYTES
TEMPORARY_BYTES = 1 << 20
NO_QUEUE = -1
MOST_QUEUES = 32
"""Counter N has queue 2N for what finishes in order, and 2N + 1 for the rest."""


class Primitive(IntEnum):
    """What a micro-operation does. `primitives.py` defines those that work on each element alone."""

    COPY = 0
    ADD = auto()
    SUBTRACT = auto()
    MULTIPLY = auto()
    AND = auto()
    OR = auto()
    XOR = auto()
    SHIFT_LEFT = auto()
    SHIFT_RIGHT = auto()
    SHIFT_SIGNED = auto()
    EQUAL = auto()
    LESS = auto()
    LESS_SIGNED = auto()
    SELECT = auto()
    COUNT_ONES = auto()
    LEADING_ZEROS = auto()
    REVERSE = auto()
    WIDEN = auto()
    WIDEN_SIGNED = auto()
    LOW = auto()
    HIGH = auto()
    JOIN = auto()
    FLOAT_EQUAL = auto()
    FLOAT_LESS = auto()
    FLOAT_AT_MOST = auto()
    MINIMUM = auto()
    MAXIMUM = auto()
    FLUSH = auto()
    INTEGRAL = auto()
    EXP2 = auto()
    LOG2 = auto()
    SINE = auto()
    COSINE = auto()
    TO_SIGNED = auto()
    TO_UNSIGNED = auto()
    SINGLE_TO_DOUBLE = auto()
    SMALL_TO_DOUBLE = auto()
    DOUBLE_TO_SMALL = auto()
    # These round as their detail says.
    FLOAT_ADD = auto()
    FLOAT_SUBTRACT = auto()
    FLOAT_MULTIPLY = auto()
    FLOAT_DIVIDE = auto()
    FMA = auto()
    SQRT = auto()
    SCALE = auto()
    FROM_SIGNED = auto()
    FROM_UNSIGNED = auto()
    DOUBLE_TO_SINGLE = auto()
    # These move values between lanes or elements.
    SPREAD = auto()
    LANE_BIT = auto()
    BALLOT = auto()
    GATHER = auto()
    SCATTER = auto()
    UNPACK = auto()
    PACK = auto()
    PRODUCT = auto()
    ALIGNED_PRODUCT = auto()
    # These reach outside the step, or steer it.
    SKIP = auto()
    LOAD = auto()
    STORE = auto()
    SET = auto()
    SET_LANES = auto()
    JUMP = auto()
    WAIT = auto()
    END_GROUP = auto()
    ARRIVE = auto()
    AWAIT = auto()
    END = auto()
    TRAP = auto()
    SYNCHRONISE = auto()
    # These are for a chip whose lanes have their own addresses.
    BRANCH = auto()
    MEET = auto()
    GIVE_WAY = auto()
    PUSH = auto()
    UNWIND = auto()
    LEAVE = auto()


class Area(IntEnum):
    """A *location* is an offset in bytes times four, plus its area."""

    REGISTERS = 0
    TEMPORARIES = 1
    CONSTANTS = 2


AREA_BITS = 2


class Micro(NamedTuple):
    """It works on `length` elements, of 64 bits if it `is_wide`, and else of 32. The next four are locations.

    Those that reach outside the step use some of them for plain numbers; `lowering.py` shows which.
    """

    primitive: int
    is_wide: int = 0
    length: int = 1
    result: int = 0
    a: int = 0
    b: int = 0
    c: int = 0
    detail: int = 0


MICRO = struct.Struct("<8i")
CONDITION = struct.Struct("<3I")
"""The number of a uniform register, a mask, and the bits that it must have there."""
# A *use* of a register is its number, shifted, with these flags.
USE_PER_LANE, USE_KEPT, USE_SHIFT = 1, 2, 2
ALL_LANES = -1
ONE_NAN = 4
"""In the detail of float arithmetic, above its rounding: every NaN that it gives is positive and all ones."""
SIDE_BITS = 10
"""The detail of a `PRODUCT` has M, N and K, each in so many bits."""


class ProductPlan(NamedTuple):
    """The words at the location that is the detail of an `ALIGNED_PRODUCT`. Its operands are in f64."""

    m: int
    n: int
    k: int
    terms: int
    fraction_bits: int
    least_exponent: int
    least_exponent_of_a: int
    least_exponent_of_b: int
    least_exponent_of_c: int
    format: int
    """Of the result, less its lowest `spare_bits`, which are 0."""
    spare_bits: int


PRODUCT_PLAN = struct.Struct(f"<{len(ProductPlan._fields)}i")


class Turns(IntEnum):
    NONE = 0
    UPDATE = 1
    COMPARE_AND_SWAP = 2


class MachineStep(NamedTuple):
    size: int
    lanes: int
    """The location of the mask outside which no lane matters, or `ALL_LANES`."""
    turns: int
    queue: int
    other_queue: int
    conditions: bytes
    """It is the instruction's meaning only while these hold."""
    reads: bytes
    writes: bytes
    micros: bytes
    constants: bytes


def format_detail(format: Type) -> int:
    """A small float format as one integer: a byte each for its width, fraction and bias, and then how it rounds."""
    manner = format.specials | format.rounding << 2 | format.saturates << 4
    return int.from_bytes(bytes((format.bits, format.fraction_bits, format.bias, manner)), "little")


def format_in(detail: int) -> Type:
    bits, fraction_bits, bias, manner = detail.to_bytes(4, "little")
    specials, rounding = Specials(manner & 3), Rounding(manner >> 2 & 3)
    return Type("", Sort.FLOAT, bits, fraction_bits, bias, specials, rounding, saturates=bool(manner >> 4))
