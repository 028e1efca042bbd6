"""What the analyses need to know of each instruction, worked out once for each distinct word.

A set of registers is an integer. Each register has two bits in it, one for each half.
"""

import re
import threading
from collections.abc import Iterable
from functools import cache, lru_cache
from typing import NamedTuple

from gpuisa.engine.form import Form
from gpuisa.instruction import Instruction
from gpuisa.isa.sass.control import CONTROL, REUSE

_NUMBERED = re.compile(r"([A-Za-z]+)\d+").fullmatch
_HALVES = {"": 3, "l": 1, "h": 2}
_names: list[str] = []
_banks: dict[str, int] = {}
_lock = threading.Lock()
_SCHEDULING = CONTROL.mask | REUSE


@cache
def _first_bit(register: str) -> int:
    with _lock:
        if register not in _names:
            _names.append(register)
        bit, found = 1 << 2 * _names.index(register), _NUMBERED(register)
        bank = found[1] if found else register
        _banks[bank] = _banks.get(bank, 0) | bit
    return bit


@cache
def register_set(name: str) -> int:
    register, _, half = name.partition(".")
    return _first_bit(register) * _HALVES.get(half.lower(), 3)


def set_of(names: Iterable[str]) -> int:
    registers = 0
    for name in names:
        registers |= register_set(name)
    return registers


def names_of(registers: int) -> list[str]:
    names = [name for index, name in enumerate(_names) if registers >> 2 * index & 3]
    return sorted(names, key=lambda name: (name.rstrip("0123456789"), len(name), name))


def count(registers: int, bank: str) -> int:
    return ((registers | registers >> 1) & _banks.get(bank, 0)).bit_count()


def low_halves(registers: int) -> int:
    return registers & sum(_banks.values())


class Guard(NamedTuple):
    register: int
    test: str
    is_negated: bool

    @property
    def opposite(self) -> "Guard":
        return Guard(self.register, self.test, not self.is_negated)


class Facts(NamedTuple):
    mnemonic: str
    reads: int = 0
    writes: int = 0
    flow: str = "next"
    guard: Guard | None = None
    """Without one, each write ends the life of the old value."""
    branches: bool = False
    """It names a destination."""


@lru_cache(1 << 18)
def _facts(form: Form, word: int) -> Facts:
    operands, effects = form.usage(word)
    reads, writes, guard = set_of(effects.reads), set_of(effects.writes), None
    for slot, (access, names) in zip(form.slots, operands, strict=True):
        if names:
            registers = set_of(names)
            reads |= registers * ("r" in access)
            writes |= registers * ("w" in access)
            if slot.name == "guard":
                text = slot.codec.text(word) or ""
                guard = Guard(registers, text.replace("!", ""), "!" in text)
    branches = any(slot.codec.branch for slot in form.slots)
    return Facts(form.mnemonic.partition(" ")[0], reads, writes, effects.flow, guard, branches)


def facts_of(instruction: Instruction) -> Facts:
    form, word = instruction._form, instruction._word
    if not form:
        return Facts(instruction.mnemonic)
    # Words that differ only in their scheduling do the same.
    return _facts(
        form, word & ~_SCHEDULING | form.defaults & _SCHEDULING if instruction._target._table.reuse_bits else word
    )
