"""The registers of an architecture, each with a fixed number.

A set of registers is an integer, a *mask*. Register number N has bits 2N and 2N + 1 in it, one for each half.
"""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

LOW_HALF, HIGH_HALF, BOTH_HALVES = 0b01, 0b10, 0b11


class RegisterBank(NamedTuple):
    """A register file: registers that are named by a prefix and an index."""

    prefix: str
    size: int
    """How many an operand can name. A tuple at the end of a file may name some that the chip lacks."""


class Registers:
    """The `named` ones are numbered first, then each bank in turn. `halves` are the suffixes of a 16-bit half."""

    def __init__(self, named: Sequence[str], banks: Sequence[RegisterBank], halves: Sequence[str] = ()) -> None:
        self.banks = {bank.prefix: bank for bank in banks}
        self._names = list(named)
        self._first: dict[str, int] = {}
        for bank in banks:
            self._first[bank.prefix] = len(self._names)
            self._names += [f"{bank.prefix}{index}" for index in range(bank.size)]
        self._numbers = {name: number for number, name in enumerate(self._names)}
        self._halves = dict(zip(halves, (LOW_HALF, HIGH_HALF), strict=False))
        self._low_halves = int("01" * len(self._names) or "0", 2)
        self._masks: dict[str, int] = {}
        self._bank_masks = {bank.prefix: (1 << 2 * bank.size) - 1 << 2 * self._first[bank.prefix] for bank in banks}
        self.every_register = (1 << 2 * len(self._names)) - 1

    def _split(self, name: str) -> tuple[str, int]:
        """The whole register, and which of its halves the name means."""
        if name not in self._numbers:
            for suffix, half in self._halves.items():
                if name.endswith(suffix):
                    return name.removesuffix(suffix), half
        return name, BOTH_HALVES

    def has(self, name: str) -> bool:
        return name in self._numbers

    def number(self, name: str) -> int:
        return self._numbers[self._split(name)[0]]

    def locate(self, name: str) -> tuple[str, int] | None:
        """The prefix of its bank and its index there; None for one such as `vcc_lo`."""
        number = self.number(name)
        for prefix, first in self._first.items():
            if 0 <= number - first < self.banks[prefix].size:
                return prefix, number - first
        return None

    def mask(self, names: Iterable[str]) -> int:
        mask = 0
        for name in names:
            if name not in self._masks:
                whole, halves = self._split(name)
                self._masks[name] = halves << 2 * self._numbers[whole]
            mask |= self._masks[name]
        return mask

    def bank_mask(self, prefix: str) -> int:
        return self._bank_masks.get(prefix, 0)

    def low_halves(self, mask: int) -> int:
        return mask & self._low_halves

    def _whole(self, mask: int) -> int:
        """One bit for each register of which the mask has any half."""
        return (mask | mask >> 1) & self._low_halves

    def in_granules(self, mask: int, granule: int) -> int:
        """With all of each aligned group of so many registers that it has a part of."""
        if granule == 1:
            return mask
        whole_granule, result = (1 << 2 * granule) - 1, 0
        while mask:
            number = (mask.bit_length() - 1) // 2
            first = max((start for start in self._first.values() if start <= number), default=0)
            result |= whole_granule << 2 * (number - (number - first) % granule)
            mask &= ~result
        return result

    def names(self, mask: int) -> list[str]:
        """Of whole registers, sorted as people would: by prefix, then by index."""
        names, rest = [], self._whole(mask)
        while rest:
            highest = rest.bit_length() - 1
            names.append(self._names[highest // 2])
            rest ^= 1 << highest
        return sorted(names, key=lambda name: (name.rstrip("0123456789"), len(name), name))

    def count(self, mask: int, prefix: str) -> int:
        """How many registers of a bank are in the mask."""
        return (self._whole(mask) & self.bank_mask(prefix)).bit_count()

    def needed(self, mask: int, name: str) -> int:
        """How many of a bank must be allotted: one more than the highest index. For a named register, 1 or 0."""
        if name in self.banks:
            own = (mask & self.bank_mask(name)) >> 2 * self._first[name]
            return (own.bit_length() + 1) // 2
        if name in self._numbers and mask & self.mask([name]):
            return 1
        return 0
