"""Results that are used too soon, on a chip whose code schedules itself.

The rules for barriers and stall counts are those of `check`. A finding of those becomes a fault when a wave comes to
its instruction, and has run the one that it should have waited for. That one sets a *mark* in a hidden register.
"""

from collections import defaultdict
from dataclasses import dataclass, field

from gpuisa.code.function import Function
from gpuisa.semantics.actions import RegisterWrite
from gpuisa.semantics.types import U32
from gpuisa.semantics.values import UNIFORM, Term, constant, register

MARKS = [register(f"mark{number}", UNIFORM) for number in range(8)]
_MARK_BITS = 32
_RULES = ("missing-wait", "short-stall", "stale-reuse")


@dataclass
class Marks:
    """Those of one instruction."""

    tested: list[tuple[Term, int, str]] = field(default_factory=list)
    """Each a register, a bit of it, and what is wrong if that is set."""
    set: dict[int, int] = field(default_factory=dict)
    """The bits, by the index of their register."""

    def writes(self) -> list[RegisterWrite]:
        return [RegisterWrite(MARKS[index], MARKS[index] | bits) for index, bits in self.set.items()]


def first_marks() -> list[RegisterWrite]:
    return [RegisterWrite(mark, constant(0, U32)) for mark in MARKS]


def marks_in(function: Function) -> dict[int, Marks]:
    """By address. Where there are very many findings, some share a bit."""
    from gpuisa.hazards.check import faults_apart_from_copies

    marks = defaultdict[int, Marks](Marks)
    bits: dict[int, tuple[int, int]] = {}
    for fault in sorted(faults_apart_from_copies(function), key=lambda fault: fault.instruction):
        if fault.rule not in _RULES or fault.other is None:
            continue
        index, place = bits.setdefault(fault.other, divmod(len(bits) % (len(MARKS) * _MARK_BITS), _MARK_BITS))
        marks[fault.other].set[index] = 1 << place
        user = function.code.address_of(fault.instruction)
        marks[user].tested.append((MARKS[index], 1 << place, f"it {fault.complaint}"))
    return dict(marks)
