"""Runs kernels that Triton compiles, with every check on, and compares their results with NumPy's.

It needs the package `triton`, and no GPU.
"""

import argparse
import time
from collections import Counter
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
import triton
import triton.language as tl
from triton.backends.compiler import GPUTarget
from triton.compiler import ASTSource

import gpuisa


class Backend(NamedTuple):
    gpu: GPUTarget
    file_kind: str
    inputs: tuple[str, ...]
    """The types that it multiplies, under Triton's names."""
    has_scales: bool = False
    has_short_sums: bool = False
    """Its matrix unit sums the products of small floats with only `SHORT_FRACTION_BITS`."""
    shared_bytes: int = 227 * 1024
    """For a block, where some case needs more."""


_COMMON = ("fp16", "bf16", "fp32", "i8")
BACKENDS = {
    "gfx90a": Backend(GPUTarget("hip", "gfx90a", 64), "hsaco", _COMMON),
    "gfx942": Backend(GPUTarget("hip", "gfx942", 64), "hsaco", (*_COMMON, "fp8e4b8", "fp8e5b16")),
    "gfx950": Backend(GPUTarget("hip", "gfx950", 64), "hsaco", (*_COMMON, "fp8e4nv", "fp8e5"), has_scales=True),
    "gfx1100": Backend(GPUTarget("hip", "gfx1100", 32), "hsaco", _COMMON),
    "gfx1201": Backend(GPUTarget("hip", "gfx1201", 32), "hsaco", (*_COMMON, "fp8e4nv", "fp8e5")),
    "sm_75": Backend(GPUTarget("cuda", 75, 32), "cubin", ("fp16", "bf16", "fp32")),
    "sm_80": Backend(GPUTarget("cuda", 80, 32), "cubin", _COMMON),
    "sm_89": Backend(
        GPUTarget("cuda", 89, 32), "cubin", (*_COMMON, "fp8e4nv", "fp8e5"), has_short_sums=True, shared_bytes=99 * 1024
    ),
    "sm_90a": Backend(GPUTarget("cuda", 90, 32), "cubin", (*_COMMON, "fp8e4nv", "fp8e5"), has_short_sums=True),
    "sm_120a": Backend(GPUTarget("cuda", 120, 32), "cubin", (*_COMMON, "fp8e4nv", "fp8e5"), shared_bytes=99 * 1024),
}
SMALL_FLOATS = {"fp8e4nv": (4, 3, 7), "fp8e5": (5, 2, 15), "fp8e4b8": (4, 3, 8), "fp8e5b16": (5, 2, 16)}
"""The bits of the exponent and of the fraction, and the bias."""
SCALED_FORMATS = {"e4m3": "fp8e4nv", "e5m2": "fp8e5"}
FP4_NUMBERS = np.array([0, 0.5, 1, 1.5, 2, 3, 4, 6, 0, -0.5, -1, -1.5, -2, -3, -4, -6])
ALIGNMENT = 16
SHORT_FRACTION_BITS, SHORT_SUM_TERMS = 13, 16


@triton.jit
def softmax(source, result, columns, BLOCK: tl.constexpr):
    within = tl.arange(0, BLOCK)
    places = tl.program_id(0) * columns + within
    row = tl.load(source + places, mask=within < columns, other=-float("inf"))
    powers = tl.exp(row - tl.max(row, axis=0))
    tl.store(result + places, powers / tl.sum(powers, axis=0), mask=within < columns)


@triton.jit
def matmul(a, b, c, m, n, k, TILE: tl.constexpr, DEPTH: tl.constexpr, B_BY_COLUMNS: tl.constexpr):
    rows = tl.program_id(0) * TILE + tl.arange(0, TILE)[:, None]
    columns = tl.program_id(1) * TILE + tl.arange(0, TILE)[None, :]
    sums = tl.zeros((TILE, TILE), c.dtype.element_ty)
    for start in range(0, k, DEPTH):
        along = start + tl.arange(0, DEPTH)
        across, down = along[None, :], along[:, None]
        places = columns * k + down if B_BY_COLUMNS else down * n + columns
        left = tl.load(a + rows * k + across, mask=(rows < m) & (across < k), other=0.0)
        right = tl.load(b + places, mask=(down < k) & (columns < n), other=0.0)
        sums = tl.dot(left, right, sums, input_precision="ieee", out_dtype=c.dtype.element_ty)
    tl.store(c + rows * n + columns, sums, mask=(rows < m) & (columns < n))


@triton.jit
def oblong_matmul(a, b, c, k, M: tl.constexpr, N: tl.constexpr, DEPTH: tl.constexpr, BY_COLUMNS: tl.constexpr):
    """One tile, in the default precision. `BY_COLUMNS` names the factors that are stored so."""
    rows, columns = tl.arange(0, M)[:, None], tl.arange(0, N)[None, :]
    sums = tl.zeros((M, N), c.dtype.element_ty)
    for start in range(0, k, DEPTH):
        along = start + tl.arange(0, DEPTH)
        in_a = along[None, :] * M + rows if BY_COLUMNS == "a" else rows * k + along[None, :]
        in_b = columns * k + along[:, None] if BY_COLUMNS == "b" else along[:, None] * N + columns
        sums = tl.dot(tl.load(a + in_a), tl.load(b + in_b), sums, out_dtype=c.dtype.element_ty)
    tl.store(c + rows * N + columns, sums)


@triton.jit
def attention(q, k, v, result, length, scale, TILE: tl.constexpr, WIDTH: tl.constexpr, IS_CAUSAL: tl.constexpr):
    head = tl.program_id(1) * length * WIDTH
    rows, features = tl.program_id(0) * TILE + tl.arange(0, TILE)[:, None], tl.arange(0, WIDTH)[None, :]
    queries = tl.load(q + head + rows * WIDTH + features, mask=rows < length, other=0.0)
    highest = tl.full((TILE,), -float("inf"), tl.float32)
    total, sums = tl.zeros((TILE,), tl.float32), tl.zeros((TILE, WIDTH), tl.float32)
    for start in range(0, length, TILE):
        others = start + tl.arange(0, TILE)
        places, is_inside = head + others[:, None] * WIDTH + features, others[:, None] < length
        scores = tl.dot(queries, tl.trans(tl.load(k + places, mask=is_inside, other=0.0))) * scale
        is_seen = others[None, :] <= rows if IS_CAUSAL else others[None, :] < length
        scores = tl.where(is_seen, scores, -float("inf"))
        new_highest = tl.maximum(highest, tl.max(scores, axis=1))
        weights, shrinking = tl.exp(scores - new_highest[:, None]), tl.exp(highest - new_highest)
        values = tl.load(v + places, mask=is_inside, other=0.0)
        sums = tl.dot(weights.to(values.dtype), values, sums * shrinking[:, None])
        highest, total = new_highest, total * shrinking + tl.sum(weights, axis=1)
    tl.store(result + head + rows * WIDTH + features, sums / total[:, None], mask=rows < length)


@triton.jit
def scaled_matmul(a, a_scales, b, b_scales, c, A: tl.constexpr, B: tl.constexpr, IS_PACKED_ALONG_K: tl.constexpr):
    """One tile. Two elements of four bits share a byte, with their neighbour along K or across it."""
    TILE: tl.constexpr = 64
    DEPTH: tl.constexpr = 256
    A_PACKING: tl.constexpr = 2 if A == "e2m1" else 1
    B_PACKING: tl.constexpr = 2 if B == "e2m1" else 1
    if IS_PACKED_ALONG_K:
        left, right = load_tile(a, TILE, DEPTH // A_PACKING), load_tile(b, DEPTH // B_PACKING, TILE)
    else:
        left, right = load_tile(a, TILE // A_PACKING, DEPTH), load_tile(b, DEPTH, TILE // B_PACKING)
    left_scales, right_scales = load_tile(a_scales, TILE, DEPTH // 32), load_tile(b_scales, TILE, DEPTH // 32)
    sums = tl.dot_scaled(
        left, left_scales, A, right, right_scales, B, lhs_k_pack=IS_PACKED_ALONG_K, rhs_k_pack=IS_PACKED_ALONG_K
    )
    tl.store(c + tl.arange(0, TILE)[:, None] * TILE + tl.arange(0, TILE)[None, :], sums)


@triton.jit
def load_tile(start, ROWS: tl.constexpr, COLUMNS: tl.constexpr):
    return tl.load(start + tl.arange(0, ROWS)[:, None] * COLUMNS + tl.arange(0, COLUMNS)[None, :])


@triton.jit
def round_trip(source, small, result, BLOCK: tl.constexpr):
    """Through memory, so that the compiler keeps both conversions."""
    places = tl.arange(0, BLOCK)
    tl.store(small + places, tl.load(source + places).to(small.dtype.element_ty))
    tl.debug_barrier()
    tl.store(result + places, tl.load(small + BLOCK - 1 - places).to(source.dtype.element_ty).to(tl.float32))


class Buffer(NamedTuple):
    type: str
    array: np.ndarray


class Case(NamedTuple):
    name: str
    kernel: Any
    grid: tuple[int, ...]
    arguments: list[Buffer | int | float]
    constants: dict[str, int | str]
    result: Buffer
    expected: np.ndarray
    bound: np.ndarray | float
    """The largest error that the rounding in the kernel can explain."""
    warps: int = 4


def random_buffer(rng: np.random.Generator, type: str, shape: tuple[int, ...]) -> tuple[Buffer, np.ndarray]:
    """With the numbers that it holds."""
    if type in SMALL_FLOATS:
        exponent_bits, fraction_bits, bias = SMALL_FLOATS[type]
        sign, fraction = rng.integers(0, 2, shape), rng.integers(0, 1 << fraction_bits, shape)
        power = rng.integers(-3, 3, shape)
        codes = (sign << exponent_bits | power + bias) << fraction_bits | fraction
        return Buffer(type, codes.astype(np.uint8)), (1 - 2 * sign) * (1 + fraction / 2**fraction_bits) * 2.0**power
    if type == "i8":
        array = rng.integers(-128, 128, shape, np.int8)
        return Buffer(type, array), array.astype(float)
    array = rng.standard_normal(shape).astype(np.float16 if type == "fp16" else np.float32)
    if type == "bf16":
        upper = array.view(np.uint32) >> 16
        return Buffer(type, upper.astype(np.uint16)), (upper << 16).view(np.float32).astype(float)
    return Buffer(type, array), array.astype(float)


def softmax_of(x: np.ndarray) -> np.ndarray:
    powers = np.exp(x - x.max(axis=-1, keepdims=True))
    return powers / powers.sum(axis=-1, keepdims=True)


def softmax_cases(rng: np.random.Generator, backend: Backend) -> Iterator[Case]:
    for rows, columns, warps in ((7, 781, 4), (5, 2048, 8), (9, 50, 1)):
        source, x = random_buffer(rng, "fp32", (rows, columns))
        result, expected = Buffer("fp32", np.zeros(x.shape, np.float32)), softmax_of(x)
        arguments, constants = [source, result, columns], {"BLOCK": triton.next_power_of_2(columns)}
        yield Case(
            f"{rows}x{columns}", softmax, (rows,), arguments, constants, result, expected, 4e-6 * expected, warps
        )


def error_of_short_sums(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    """Each term and each sum loses at most the last place of the largest number on the way."""
    sums, largest = np.zeros((2, len(left), right.shape[1]))
    for column, row in zip(left.T, right, strict=True):
        terms = np.outer(column, row)
        sums += terms
        largest = np.maximum(largest, np.maximum(abs(terms), abs(sums)))
    return (len(right) + triton.cdiv(len(right), SHORT_SUM_TERMS)) * 2.0**-SHORT_FRACTION_BITS * largest


def matmul_cases(rng: np.random.Generator, backend: Backend) -> Iterator[Case]:
    shapes = ((128, 128, 256, 64, 64, False), (100, 72, 90, 32, 32, False), (144, 128, 256, 128, 64, True))
    for type in backend.inputs:
        for m, n, k, tile, depth, by_columns in shapes:
            a, left = random_buffer(rng, type, (m, k))
            b, right = random_buffer(rng, type, (n, k) if by_columns else (k, n))
            right = right.T if by_columns else right
            if type == "i8":
                c, bound = Buffer("i32", np.zeros((m, n), np.int32)), 0.0
            else:
                c, bound = Buffer("fp32", np.zeros((m, n), np.float32)), k * 2.0**-24 * (abs(left) @ abs(right))
            if type in SMALL_FLOATS and backend.has_short_sums:
                bound = error_of_short_sums(left, right)
            grid = triton.cdiv(m, tile), triton.cdiv(n, tile)
            constants = {"TILE": tile, "DEPTH": depth, "B_BY_COLUMNS": by_columns}
            yield Case(f"{type} {m}x{n}x{k}", matmul, grid, [a, b, c, m, n, k], constants, c, left @ right, bound)


def oblong_cases(rng: np.random.Generator, backend: Backend) -> Iterator[Case]:
    """The factors are small integers, so every sum is exact."""
    if backend.file_kind != "cubin":
        return
    types = {"fp16": np.float16, "fp32": np.float32, "fp64": np.float64, "i8": np.int8, "i32": np.int32}
    for type, sum_type, m, n, depth, by_columns, warps in (
        ("fp16", "fp32", 128, 256, 16, "", 8),
        ("fp16", "fp16", 64, 16, 32, "a", 4),
        ("fp16", "fp32", 16, 64, 64, "b", 2),
        ("fp32", "fp32", 64, 32, 16, "b", 4),
        ("fp32", "fp32", 32, 16, 32, "a", 1),
        ("fp64", "fp64", 32, 32, 16, "", 4),
        ("i8", "i32", 64, 32, 32, "a", 4),
    ):
        if type == "i8" and type not in backend.inputs:
            continue
        k = 5 * depth
        left, right = rng.integers(-3, 4, (m, k)), rng.integers(-3, 4, (k, n))
        a = Buffer(type, np.ascontiguousarray(left.T if by_columns == "a" else left, types[type]))
        b = Buffer(type, np.ascontiguousarray(right.T if by_columns == "b" else right, types[type]))
        c = Buffer(sum_type, np.zeros((m, n), types[sum_type]))
        name, constants = f"{type} {m}x{n}x{k}", {"M": m, "N": n, "DEPTH": depth, "BY_COLUMNS": by_columns}
        yield Case(name, oblong_matmul, (1,), [a, b, c, k], constants, c, left @ right, 0.0, warps)


def attention_cases(rng: np.random.Generator, backend: Backend) -> Iterator[Case]:
    heads = 2
    for type, last_place in (("fp16", 2.0**-10), ("bf16", 2.0**-7)):
        for length, width, tile, is_causal in ((128, 64, 64, False), (100, 32, 32, True)):
            buffers, (q, k, v) = zip(*(random_buffer(rng, type, (heads, length, width)) for _ in "qkv"), strict=True)
            scores = q @ k.transpose(0, 2, 1) * width**-0.5
            weights = softmax_of(np.where(np.tri(length, dtype=bool), scores, -np.inf) if is_causal else scores)
            result = Buffer("fp32", np.zeros(q.shape, np.float32))
            yield Case(
                f"{type} {length}x{width}" + (" causal" if is_causal else ""),
                attention,
                (triton.cdiv(length, tile), heads),
                [*buffers, result, length, width**-0.5],
                {"TILE": tile, "WIDTH": width, "IS_CAUSAL": is_causal},
                result,
                weights @ v,
                last_place / 2 * (weights @ abs(v)),  # the weights are rounded to the type of the values
            )


def scaled_factor(
    rng: np.random.Generator, format: str, shape: tuple[int, int], packed_axis: int
) -> tuple[Buffer, np.ndarray]:
    if format in SCALED_FORMATS:
        return random_buffer(rng, SCALED_FORMATS[format], shape)
    codes = rng.integers(0, len(FP4_NUMBERS), shape, np.uint8)
    low, high = (codes.take(range(first, shape[packed_axis], 2), packed_axis) for first in (0, 1))
    return Buffer("u8", low | high << 4), FP4_NUMBERS[codes]


def scaled_cases(rng: np.random.Generator, backend: Backend) -> Iterator[Case]:
    if not backend.has_scales:
        return
    tile, depth, scaled_together, bias = 64, 256, 32, 127
    pairs = ("e4m3", "e5m2"), ("e4m3", "e2m1"), ("e2m1", "e5m2"), ("e2m1", "e2m1")
    for first, second, along_k in (*((*pair, True) for pair in pairs), ("e2m1", "e2m1", False)):
        a, left = scaled_factor(rng, first, (tile, depth), packed_axis=1 if along_k else 0)
        b, right = scaled_factor(rng, second, (depth, tile), packed_axis=0 if along_k else 1)
        a_scales, b_scales = rng.integers(bias - 3, bias + 4, (2, tile, depth // scaled_together), np.uint8)
        left = left * 2.0 ** (a_scales.astype(int) - bias).repeat(scaled_together, axis=1)
        right = right * 2.0 ** (b_scales.astype(int) - bias).repeat(scaled_together, axis=1).T
        c = Buffer("fp32", np.zeros((tile, tile), np.float32))
        yield Case(
            f"{first} {second}" + ("" if along_k else " packed across K"),
            scaled_matmul,
            (1,),
            [a, Buffer("u8", a_scales), b, Buffer("u8", b_scales), c],
            {"A": first, "B": second, "IS_PACKED_ALONG_K": along_k},
            c,
            left @ right,
            depth * 2.0**-24 * (abs(left) @ abs(right)),
        )


def conversion_cases(rng: np.random.Generator, backend: Backend) -> Iterator[Case]:
    count = 4096
    for small in (type for type in backend.inputs if type in SMALL_FLOATS):
        _, fraction_bits, bias = SMALL_FLOATS[small]
        for type in ("fp32", "fp16", "bf16"):
            source, x = random_buffer(rng, type, (count,))
            last_place = 2.0 ** (np.maximum(np.frexp(x)[1] - 1, 1 - bias) - fraction_bits)
            expected, result = np.rint(x / last_place) * last_place, Buffer("fp32", np.zeros(count, np.float32))
            arguments = [source, Buffer(small, np.zeros(count, np.uint8)), result]
            yield Case(f"{type} {small}", round_trip, (1,), arguments, {"BLOCK": count}, result, expected[::-1], 0.0)


FAMILIES: dict[str, Callable[[np.random.Generator, Backend], Iterator[Case]]] = {
    "softmax": softmax_cases,
    "matmul": matmul_cases,
    "oblong": oblong_cases,
    "attention": attention_cases,
    "scaled": scaled_cases,
    "conversion": conversion_cases,
}


def compiled(case: Case, backend: Backend, **options: int) -> Any:
    """With what a launch would tell the compiler about alignment."""
    signature, attributes = {}, {}
    for index, (name, argument) in enumerate(zip(case.kernel.arg_names, case.arguments, strict=False)):
        if isinstance(argument, Buffer):
            signature[name] = f"*{argument.type}"
        else:
            signature[name] = "i32" if isinstance(argument, int) else "fp32"
        if isinstance(argument, Buffer) or argument % ALIGNMENT == 0:
            attributes[index,] = [["tt.divisibility", ALIGNMENT]]
    source = ASTSource(case.kernel, signature | dict.fromkeys(case.constants, "constexpr"), case.constants, attributes)
    return triton.compile(source, backend.gpu, {"num_warps": case.warps, **options})


def launch(kernel: gpuisa.Kernel, case: Case, backend: Backend, program: Any) -> None:
    arguments = [argument.array if isinstance(argument, Buffer) else argument for argument in case.arguments]
    scratch_pointers = [None, None]  # Triton adds them to every kernel
    threads = case.warps * backend.gpu.warp_size
    gpuisa.run(kernel, case.grid, threads, arguments + scratch_pointers, program.metadata.shared)


def fault_of(case: Case, backend: Backend) -> tuple[str | None, float]:
    """With the seconds that the run took."""
    program = compiled(case, backend)
    kernel = gpuisa.open(program.asm[backend.file_kind]).kernels[0]
    start = time.perf_counter()
    try:
        launch(kernel, case, backend, program)
    except gpuisa.RunError as error:
        return str(error), time.perf_counter() - start
    seconds = time.perf_counter() - start
    wrong = np.count_nonzero(~(abs(case.result.array - case.expected) <= case.bound))
    return (f"{wrong:,} of {case.expected.size:,} results are wrong" if wrong else None), seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("-t", "--target", action="append", choices=BACKENDS, help="only this; may be repeated")
    parser.add_argument("--only", default="", help="only the cases whose names hold this text")
    options = parser.parse_args()
    for target in options.target or BACKENDS:
        backend, counts, all_seconds = BACKENDS[target], Counter[str](), 0.0
        for family, cases in FAMILIES.items():
            for case in cases(np.random.default_rng(0), backend):
                if options.only not in f"{family} {case.name}":
                    continue
                if compiled(case, backend).metadata.shared > backend.shared_bytes:
                    print(f"{target} {family} {case.name} is left out: the chip has too little shared memory")
                    continue
                fault, seconds = fault_of(case, backend)
                counts.update(cases=1, matching=not fault)
                all_seconds += seconds
                if fault:
                    print(f"{target} {family} {case.name}: {fault}", flush=True)
        print(f"{target}: {counts['matching']} of {counts['cases']} match NumPy, in {all_seconds:.1f} s", flush=True)


if __name__ == "__main__":
    main()
