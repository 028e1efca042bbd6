"""Words to start from: a sweep over every opcode, and the instructions of compiled code."""

import random
import struct
from collections import defaultdict
from collections.abc import Iterable, Iterator

from gpuisa.engine.fields import set_bits
from gpuisa.isa.sass import control
from gpuisa.isa.sass.table import OPCODE
from gpuisa.learn.sass.fields import Study
from gpuisa.learn.sass.nvdisasm import Answer, Nvdisasm
from gpuisa.learn.sass.reading import FLAW

_PLAIN_CONTROL = (
    control.STALL.put(1) | control.READ_BARRIER.put(7) | control.WRITE_BARRIER.put(7) | control.YIELD.put(0)
)
_ALWAYS = 7 << 12
_REGISTER_BYTES = (16, 24, 32, 64)
_FILLS = 14
_REPAIRS = 5
_PER_PATTERN = 3
# What tells one use of an opcode from another, for sampling: neither registers, nor constants, nor scheduling.
_PATTERN = 0xFFF | 3 << 62 | (1 << 105) - (1 << 72)


def sweep(oracle: Nvdisasm) -> dict[int, list[tuple[int, str]]]:
    """For each opcode that nvdisasm knows, words that it prints, with their text. Many need some modifier bit set."""
    rng = random.Random(0)
    fills = [0, sum(0xFF << at for at in _REGISTER_BYTES), 0x3FF << 81]
    fills += [
        (rng.getrandbits(33) & (rng.getrandbits(33) if index % 2 else -1)) << 72 for index in range(_FILLS - len(fills))
    ]
    found: dict[int, list[tuple[int, str]]] = defaultdict(list)
    words = [
        OPCODE.replace(fill | _ALWAYS | _PLAIN_CONTROL, opcode) for fill in fills for opcode in range(OPCODE.limit)
    ]
    for word, answer in zip(words, oracle.ask(words), strict=True):
        if answer:
            found[word & OPCODE.mask].append((word, answer[0]))
    return found


def _flaws(answer: Answer) -> int:
    return len(FLAW.findall(answer[0])) if answer else 99


def repair(printed: list[tuple[int, str]]) -> Study[list[int]]:
    """Legal words near those that print with `INVALID` or `???`."""
    ranked = sorted((_flaws((text, 0)), word) for word, text in printed)
    flaws, word = ranked[0]
    if not flaws:
        return [word for count, word in ranked if not count]
    bits = set_bits((1 << 105) - 1 & ~OPCODE.mask)
    for _ in range(_REPAIRS):
        steps = [word ^ pattern << bit for bit in bits for pattern in (1, 3, 5, 7) if pattern == 1 or 72 <= bit < 102]
        steps = [OPCODE.replace(step, OPCODE.get(word)) for step in steps] + [
            word | 0xFF << at for at in _REGISTER_BYTES
        ]
        ranked = sorted(zip(map(_flaws, (yield steps)), steps, strict=True))
        if ranked[0][0] >= flaws:
            break
        flaws, word = ranked[0]
        if not flaws:
            return [word]
    return []


def words_of(code: bytes | memoryview) -> Iterator[int]:
    return (low | high << 64 for low, high in struct.iter_unpack("<QQ", code[: len(code) // 16 * 16]))


def sample_compiled(codes: Iterable[bytes | memoryview]) -> dict[int, list[int]]:
    """By opcode: a few words of each pattern, and more of those that have edge values."""
    patterns: dict[int, set[int]] = defaultdict(set)
    for code in codes:
        for low, high in set(struct.iter_unpack("<QQ", code[: len(code) // 16 * 16])):
            constant = low >> 32
            edges = (
                (low >> 24 & 255 == 255)
                | (high & 255 == 255) << 1
                | (constant if not constant & constant - 1 else 3) << 2
            )
            kept = patterns[(low | high << 64) & _PATTERN | edges << 128]
            if len(kept) < _PER_PATTERN:
                kept.add(low | high << 64)
    compiled: dict[int, list[int]] = defaultdict(list)
    for word in sorted(word for kept in patterns.values() for word in kept):
        compiled[word & OPCODE.mask].append(word)
    return compiled
