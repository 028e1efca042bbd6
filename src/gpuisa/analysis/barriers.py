"""SASS's scoreboard barriers.

An instruction of variable latency names a barrier that stays set until its result is written, and one until its sources
are read. Each queue does its work in order, so the compiler leaves out a barrier where a later instruction's will do.
"""

import re
from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

from gpuisa.analysis.facts import Guard, set_of
from gpuisa.analysis.function import Function
from gpuisa.analysis.pending import Hazard, Tracker
from gpuisa.isa.sass.control import NO_BARRIER, READ_BARRIER, WAIT, WRITE_BARRIER

_OLDEST = 64
_FENCES = ("BAR", "MEMBAR")
"""They go through the queue of loads and stores, so those before them have read their sources."""
_RESULT_QUEUES = {
    "shared": r"LDS|LDSM|ATOMS|STS|STSM",
    "shuffle": r"SHFL",
    "math": r"MUFU|F2F|F2I|I2F|I2I|FRND|POPC|FLO|BREV",
    "double": r"DADD|DMUL|DFMA|DSETP|DMNMX|DSET",
    "constant": r"LDC",
    "special": r"S2R",
    "memory": r"LDG|LDL|LD|STG|STL|ST",
}
_SOURCE_QUEUES = {"memory": r"LD[GLS]?|LDSM|ST[GLS]?|STSM|ATOM[GS]?|REDG?|SHFL|LDGSTS"}
_PREDICATES = set_of(f"{prefix}{number}" for prefix in ("P", "UP") for number in range(7))
_CONVERGENCE = set_of(f"B{number}" for number in range(16))
_NOT_HELD = (
    _PREDICATES
    | _CONVERGENCE
    | set_of(["CC", *(f"UR{number}" for number in range(256)), *(f"SB{number}" for number in range(6))])
)
"""Sources that are read at once."""
_DEPENDENCY = re.compile(r"(?:@\S+ )?DEPBAR(?:\.LE SB(\d), (0x\w+))?(?:,? \{(.*)\})?").fullmatch


@cache
def _is_queued(mnemonic: str) -> bool:
    return any(re.fullmatch(pattern, mnemonic) for pattern in (*_RESULT_QUEUES.values(), *_SOURCE_QUEUES.values()))


@cache
def _is_always_late(mnemonic: str, is_source: bool) -> bool:
    """Whether it needs a barrier on every chip. Arithmetic on doubles has a fixed latency on some."""
    return _queue(mnemonic, False) != "double_" and (not is_source or _queue(mnemonic, True) == "memory")


@cache
def _queue(mnemonic: str, is_source: bool) -> str:
    queues = (_SOURCE_QUEUES if is_source else {}) | {name + "_": each for name, each in _RESULT_QUEUES.items()}
    return next((name for name, pattern in queues.items() if re.fullmatch(pattern, mnemonic)), mnemonic)


@cache
def _writes_late_enough(mnemonic: str, earlier: str, is_source: bool) -> bool:
    """Whether it may overwrite a register of an earlier instruction without a wait, as the compiler has it do."""
    if is_source and mnemonic == "SHFL":
        return _queue(earlier, True) == "memory"
    return _queue(mnemonic, False) == _queue(earlier, False) and not earlier.startswith("ST")


class Pending(NamedTuple):
    origin: int
    is_source: bool
    barriers: int
    """A wait for any of these covers it."""
    guard: Guard | None
    """That of its instruction, until the predicate is written."""


class Barriers(Tracker[Pending]):
    def __init__(self, function: Function) -> None:
        super().__init__(function)
        known: dict[int, tuple[int, int, int]] = {}
        self._controls = []
        for control in (
            each._word & (WAIT.mask | READ_BARRIER.mask | WRITE_BARRIER.mask) if each._form else -1
            for each in function.instructions
        ):
            if control not in known:
                barriers = (
                    0 if (number := each.get(control)) == NO_BARRIER else 1 << number
                    for each in (WRITE_BARRIER, READ_BARRIER)
                )
                known[control] = (WAIT.get(control) * (control >= 0), next(barriers), next(barriers))
            self._controls.append(known[control])

    def step(self, state: dict[Pending, int], index: int) -> Iterator[Hazard]:
        facts, (waits, written, read) = self.facts[index], self._controls[index]
        if state:
            if waits or facts.mnemonic in ("DEPBAR", *_FENCES):
                self._wait(state, index, waits)
            yield from self._conflicts(state, index)
            if facts.writes & _PREDICATES:
                stale = [each for each in state if each.guard and each.guard.register & facts.writes]
                _change(state, {each: each._replace(guard=None) for each in stale})
        if written or read or _is_queued(facts.mnemonic):
            self._start(state, index, written, read)

    def _wait(self, state: dict[Pending, int], index: int, waits: int) -> None:
        counted, most = 0, 0
        if found := _DEPENDENCY(self.function.instructions[index].text):
            counted, most = 1 << int(found[1]) if found[1] else 0, int(found[2] or "0", 16)
            waits |= sum(1 << int(each) for each in re.findall(r"\d", found[3] or ""))
        is_fence = self.facts[index].mnemonic in _FENCES
        for each, age in list(state.items()):
            is_drained = is_fence and each.is_source and _queue(self.facts[each.origin].mnemonic, True) == "memory"
            if is_drained or each.barriers & waits or (each.barriers & counted and age >= most):
                del state[each]

    def _conflicts(self, state: dict[Pending, int], index: int) -> Iterator[Hazard]:
        facts = self.facts[index]
        for each in list(state):
            other = self.facts[each.origin]
            held = other.reads & ~_NOT_HELD if each.is_source else other.writes & ~_CONVERGENCE
            if not held & (facts.reads | facts.writes) or (each.guard and each.guard.opposite == facts.guard):
                continue
            is_behind = _writes_late_enough(facts.mnemonic, other.mnemonic, each.is_source)
            reads, writes = held & facts.reads * (not each.is_source), held & facts.writes * (not is_behind)
            if (reads or writes) and not each.barriers and not _is_always_late(other.mnemonic, each.is_source):
                del state[each]
            elif reads or writes:
                del state[each]
                yield Hazard(index, each.origin, reads or writes, bool(reads), each.is_source, _fix(each))

    def _start(self, state: dict[Pending, int], index: int, written: int, read: int) -> None:
        facts, covered = self.facts[index], {}
        for each in state if written or read else ():
            own = self._controls[each.origin][1] | self._controls[each.origin][2] * each.is_source
            state[each] = min(state[each] + bool((own or each.barriers) & (written | read)), _OLDEST)
            barriers = written | read * each.is_source
            is_behind = _queue(facts.mnemonic, each.is_source) == _queue(
                self.facts[each.origin].mnemonic, each.is_source
            )
            # The compiler does not count on the order of loads from memory that have barriers of their own.
            is_behind &= each.is_source or not own or _queue(facts.mnemonic, False) != "memory_"
            if is_behind and barriers & ~each.barriers:
                covered[each] = each._replace(barriers=each.barriers | barriers)
        _change(state, covered)
        guard = facts.guard if facts.guard and not facts.guard.register & facts.writes else None
        if facts.writes and (written or _is_queued(facts.mnemonic)):
            state[Pending(index, False, written, guard)] = 0
        if facts.reads & ~_NOT_HELD:
            state[Pending(index, True, written | read, guard)] = 0


def _change(state: dict[Pending, int], changes: dict[Pending, Pending]) -> None:
    for old, new in changes.items():
        age = state.pop(old)
        state[new] = min(age, state.get(new, age))


def _fix(pending: Pending) -> str:
    if pending.barriers:
        return f"add barrier {(pending.barriers & -pending.barriers).bit_length() - 1} to the wait mask"
    return f"give that a {'read' if pending.is_source else 'write'} barrier, and wait for it here"
