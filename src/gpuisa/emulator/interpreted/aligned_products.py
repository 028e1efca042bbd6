"""Products whose terms are added in fixed point, as in `native/aligned_products.h`."""

import math
import struct
from collections.abc import Sequence

from gpuisa.emulator.interpreted.records import Areas, place_in
from gpuisa.microcode.steps import PRODUCT_PLAN, Micro, ProductPlan, format_in
from gpuisa.semantics.floats import decode, encode


def _numbers(areas: Areas, location: int, count: int) -> Sequence[float]:
    return struct.unpack_from(f"<{count}d", *place_in(areas, location))


def _exponent(number: float, least: int) -> int:
    return max(math.frexp(number)[1] - 1, least)


def _sum(plan: ProductPlan, so_far: float, least_exponent: int, factors: Sequence[tuple[float, float]]) -> float:
    """It is exact, as is each term."""
    terms = [so_far, *(a * b for a, b in factors)]
    if not all(map(math.isfinite, terms)):
        return sum(terms)
    exponents = [plan.least_exponent]
    if so_far:
        exponents.append(_exponent(so_far, least_exponent))
    for a, b in factors:
        if a and b:
            exponents.append(_exponent(a, plan.least_exponent_of_a) + _exponent(b, plan.least_exponent_of_b))
    last_place = 2.0 ** (max(exponents) - plan.fraction_bits)
    return sum(int(term / last_place) for term in terms) * last_place


def _element(plan: ProductPlan, row: Sequence[float], column: Sequence[float], total: float) -> int:
    format, least_exponent = format_in(plan.format), plan.least_exponent_of_c
    factors = list(zip(row, column, strict=True))
    for start in range(0, plan.k, plan.terms):
        total = _sum(plan, total, least_exponent, factors[start : start + plan.terms])
        if abs(total) >= 2.0 ** (format.bias + 1):
            total *= math.inf
        bits = encode(format, total)
        total, least_exponent = decode(format, bits), 1 - format.bias
    if math.isnan(total):
        return (format.sign_bit << plan.spare_bits) - 1
    return bits << plan.spare_bits


def aligned_product(micro: Micro, areas: Areas) -> list[int]:
    plan = ProductPlan._make(PRODUCT_PLAN.unpack_from(*place_in(areas, micro.detail)))
    rows, block_size = micro.length // plan.n, plan.k * plan.n
    a, b = _numbers(areas, micro.a, rows * plan.k), _numbers(areas, micro.b, rows // plan.m * block_size)
    result = []
    for index, addend in enumerate(_numbers(areas, micro.c, micro.length)):
        row, column = divmod(index, plan.n)
        block = row // plan.m * block_size
        left, right = a[row * plan.k : (row + 1) * plan.k], b[block + column : block + block_size : plan.n]
        result.append(_element(plan, left, right, addend))
    return result
