"""What `run` prints: a trace, and how often each instruction ran."""

import struct
from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import groupby

from gpuisa.emulator.code import LoadedCode
from gpuisa.emulator.timing import MARKS
from gpuisa.emulator.translation import Translation
from gpuisa.isa.decoded import Decoded
from gpuisa.microcode.lowering import RegisterLayout
from gpuisa.semantics.actions import ACTIVE

_TEXT_WIDTH = 56
_LANES_IN_A_ROW = 8
_MARK_NAMES = frozenset(mark.detail for mark in MARKS)
_WORD_BITS = 32
_INDENT = " " * 10


class TracePrinter:
    """Each step, with the registers that it changed. With a lane, only that lane's part of them."""

    def __init__(self, layout: RegisterLayout, lane: int | None, write: Callable[[str], object]) -> None:
        self._layout, self._lane, self._write = layout, lane, write
        self._is_here = True
        """Where lanes have their own addresses, the lane is among those that run the next step."""
        self._values: dict[int, Sequence[int]] = {}

    def _words(self, number: int, is_per_lane: bool, registers: memoryview) -> Sequence[int]:
        count = self._layout.lanes if is_per_lane else 1
        words = struct.unpack_from(f"<{count}I", registers, self._layout.offset(number, is_per_lane))
        return words[self._lane : self._lane + 1] if is_per_lane and self._lane is not None else words

    def __call__(self, instruction: Decoded | None, translation: Translation, registers: memoryview) -> None:
        was_here = self._is_here
        (active,) = self._words(self._layout.numbers[ACTIVE.operands[0].detail], False, registers)
        self._is_here = self._lane is None or self._layout.lanes > _WORD_BITS or bool(active >> self._lane & 1)
        if was_here:
            self._show(instruction, translation, registers)

    def _show(self, instruction: Decoded | None, translation: Translation, registers: memoryview) -> None:
        beside, below = [], []
        for register in translation.written:
            name, number = register.detail, self._layout.numbers[register.detail]
            if name in _MARK_NAMES or (name in self._layout.unnamed and not instruction):
                continue
            words = self._words(number, bool(register.extent), registers)
            if self._values.get(number) == words:
                continue
            self._values[number] = words
            if len(set(words)) == 1:
                beside.append(f"{name}={words[0]:#x}")
                continue
            for first in range(0, len(words), _LANES_IN_A_ROW):
                row = " ".join(f"{word:08x}" for word in words[first : first + _LANES_IN_A_ROW])
                below.append(f"{_INDENT}{'' if first else name:5} {first:2}: {row}\n")
        head = f"{instruction.address:8x}  {instruction.text}" if instruction else f"{'':8}  (start)"
        self._write(f"{head:{len(_INDENT) + _TEXT_WIDTH}} {' '.join(beside)}".rstrip() + "\n" + "".join(below))


def count_lines(code: LoadedCode, counts: Mapping[int, int]) -> Iterator[str]:
    """Of the instructions that ran, by function."""
    sites = [(site, counts[address]) for address in sorted(counts) if (site := code.site_at(address))]
    width = len(f"{max(counts.values(), default=0):,}")
    for name, own in groupby(sites, key=lambda pair: pair[0].region.name):
        yield f"{name}:"
        yield from (
            f"  {count:{width},}  {site.instruction.address:8x}  {site.instruction.text}" for site, count in own
        )
