"""The micro-operations that touch nothing but their step's own values, as in `native/compute.h`."""

from collections.abc import Iterator

from gpuisa.emulator.interpreted.aligned_products import aligned_product
from gpuisa.emulator.interpreted.records import Areas, lanes_in, read, write
from gpuisa.microcode.primitives import DEFINITIONS, evaluate, is_wide_in
from gpuisa.microcode.steps import SIDE_BITS, WORD_BYTES, Micro, Primitive
from gpuisa.semantics.floats import infinity, not_a_number
from gpuisa.semantics.types import F32, F64


def _cells(micro: Micro, areas: Areas) -> Iterator[tuple[int, int, int]]:
    """The lane, word and first bit of each element."""
    for cell in read(areas, micro.b, micro.length):
        bit, lane = divmod(cell, 1 << 16)
        yield lane, *divmod(bit, 32)


def _unpack(micro: Micro, areas: Areas) -> list[int]:
    (lanes,), elements = read(areas, micro.c, 1), []
    for lane, word, start in _cells(micro, areas):
        words = read(areas, micro.a, lanes * (word + (2 if start + micro.detail > 32 else 1)))[
            word * lanes + lane :: lanes
        ]
        elements.append(((words[0] | words[-1] << 32) >> start) % (1 << micro.detail))
    return elements


def _pack(micro: Micro, areas: Areas) -> list[int]:
    lanes, size = read(areas, micro.c, 2)
    words, elements = [0] * (size // WORD_BYTES), read(areas, micro.a, micro.length, bool(micro.is_wide))
    for element, (lane, word, start) in zip(elements, _cells(micro, areas), strict=True):
        high, low = divmod(element % (1 << micro.detail) << start, 1 << 32)
        words[word * lanes + lane] |= low
        if high:
            words[(word + 1) * lanes + lane] |= high
    return words


def _product(micro: Micro, areas: Areas) -> list[int]:
    m, n, k = ((micro.detail >> index * SIDE_BITS) % (1 << SIDE_BITS) for index in range(3))
    rows, is_wide = micro.length // n, bool(micro.is_wide)
    a, b = read(areas, micro.a, rows * k, is_wide), read(areas, micro.b, rows // m * k * n, is_wide)
    sums, format = list(read(areas, micro.c, micro.length, is_wide)), F64 if is_wide else F32
    for index in range(micro.length):
        row, column = divmod(index, n)
        for term in range(k):
            factors = a[row * k + term], b[(row // m * k + term) * n + column]
            sums[index] = evaluate(Primitive.FMA, is_wide, 0, *factors, sums[index])
        if sums[index] & ~format.sign_bit > infinity(format):
            sums[index] = not_a_number(format, format.sign_bit)
    return sums


def _across_lanes(micro: Micro, areas: Areas) -> tuple[list[int], bool]:
    """With whether the result is wide."""
    primitive, count, is_wide = micro.primitive, micro.length, bool(micro.is_wide)
    if primitive == Primitive.SPREAD:
        return [*read(areas, micro.a, 1, is_wide)] * count, is_wide
    if primitive == Primitive.LANE_BIT:
        (mask,) = read(areas, micro.a, 1, is_wide=True)
        return [mask >> lane & 1 for lane in range(count)], False
    if primitive == Primitive.BALLOT:
        return [sum(holds << lane for lane, holds in enumerate(read(areas, micro.a, count)))], True
    if primitive == Primitive.GATHER:
        values = read(areas, micro.a, micro.detail, is_wide)
        return [values[lane % micro.detail] for lane in read(areas, micro.b, count)], is_wide
    if primitive == Primitive.SCATTER:
        values, receivers, result = read(areas, micro.a, count, is_wide), read(areas, micro.b, count), [0] * count
        for lane in lanes_in(read(areas, micro.c, 1, is_wide=True)[0] % (1 << count)):
            result[receivers[lane] % count] = values[lane]
        return result, is_wide
    if primitive == Primitive.PACK:
        return _pack(micro, areas), False
    if primitive == Primitive.ALIGNED_PRODUCT:
        return aligned_product(micro, areas), False
    return (_unpack if primitive == Primitive.UNPACK else _product)(micro, areas), is_wide


def compute(micro: Micro, areas: Areas) -> None:
    primitive, is_wide = Primitive(micro.primitive), bool(micro.is_wide)
    if primitive not in DEFINITIONS:
        write(areas, micro.result, *_across_lanes(micro, areas))
        return
    gives_wide, *takes_wide = (is_wide_in(width, is_wide) for width in DEFINITIONS[primitive].widths)
    locations = zip((micro.a, micro.b, micro.c), takes_wide, strict=False)
    elements = list(zip(*(read(areas, location, micro.length, wide) for location, wide in locations), strict=True))
    # Many lanes have the same operands.
    results = {operands: evaluate(primitive, is_wide, micro.detail, *operands) for operands in set(elements)}
    write(areas, micro.result, [results[operands] for operands in elements], gives_wide)
