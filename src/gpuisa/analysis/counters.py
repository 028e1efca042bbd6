"""AMD's wait counters.

Operations of one queue finish in order, so a wait for at most N covers each that has N or more of its queue after it.
Scalar loads and messages finish in any order, and only a wait for 0 covers them.
"""

import re
from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

from gpuisa.analysis.facts import Facts, low_halves, register_set
from gpuisa.analysis.function import Function
from gpuisa.analysis.pending import Hazard, Tracker
from gpuisa.containers.amd_target import AmdTarget
from gpuisa.instruction import Instruction

_OLDEST = 64  # no counter holds more
_MEMORY = r"(buffer|tbuffer|flat|global|scratch|image|cluster)_"
_CACHES = r"_(inv|wb|wbinv|wbl2|invl2|wbinvl1\w*|gl\d_inv)$"
_COUNTS = re.compile(r"(vm|exp|lgkm)cnt\((\d+)\)").findall


class Queue(NamedTuple):
    counter: str
    is_ordered: bool = True
    unit: str = ""
    """Two results for one register arrive in order only if they come from the same unit."""


@cache
def _queue(mnemonic: str, returns: bool, major: int) -> Queue | None:
    is_split = major >= 12
    if re.match(r"lds_(param|direct)_load|ds_(param|direct)_load", mnemonic):
        return Queue("exp", unit="parameters")
    if mnemonic in ("exp", "export"):
        return Queue("exp")
    if mnemonic.startswith("ds_"):
        return Queue("ds" if is_split else "lgkm")
    if returns and re.match(
        r"s_((buffer_|scratch_)?(load|atomic)|mem(real)?time|sendmsg_rtn|get_barrier_state)", mnemonic
    ):
        return Queue("km" if is_split else "lgkm", is_ordered=False)
    if not re.match(_MEMORY, mnemonic) or re.search("prefetch|async", mnemonic):
        return None
    unit = (
        "bvh" if "bvh" in mnemonic else "sample" if re.match("image_(sample|gather|get_lod|msaa)", mnemonic) else "load"
    )
    is_load = returns or "_load" in mnemonic or mnemonic == "global_inv"
    if major >= 10 and not is_load:
        return None  # a store has a counter of its own, and no result
    return Queue(unit) if is_split else Queue("vm", unit=unit if major >= 10 else "")


def _waits(instruction: Instruction) -> dict[str, int]:
    """The most that each counter may be after it."""
    mnemonic, number = instruction.mnemonic, instruction._word & 0xFFFF
    if mnemonic == "s_waitcnt":
        return {name: int(count) for name, count in _COUNTS(instruction.text)}
    if found := re.fullmatch(r"s_wait_(load|store)cnt_dscnt", mnemonic):
        return {found[1]: number >> 8 & 63, "ds": number & 63}
    if found := re.fullmatch(r"s_wait(?:cnt)?_(\w+)cnt", mnemonic):
        return {found[1]: number}
    return {"exp": instruction.fields["wait_exp"]} if "wait_exp" in instruction.text else {}


class Counters(Tracker[int]):
    def __init__(self, function: Function) -> None:
        super().__init__(function)
        self._major = AmdTarget.named(function.target.name).major
        self._queues = [_queue(each.mnemonic, bool(each.writes), self._major) for each in self.facts]
        self._held = {index: self._registers(self.facts[index]) for index, each in enumerate(self._queues) if each}

    def _registers(self, facts: Facts) -> int:
        """Those that it will write; for an export, those that it will read."""
        if facts.mnemonic in ("exp", "export"):
            return facts.reads & ~(register_set("exec_lo") | register_set("exec_hi"))
        if "d16" in facts.mnemonic and facts.reads & facts.writes and facts.writes.bit_count() == 2:
            return low_halves(facts.writes) << ("_hi" in facts.mnemonic)
        return facts.writes

    def _fix(self, queue: Queue, age: int) -> str:
        if self._major >= 12:
            return f"put s_wait_{queue.counter}cnt {age} before it"
        return f"put s_waitcnt {queue.counter}cnt({min(age, 6 if queue.counter == 'exp' else 14)}) before it"

    def step(self, state: dict[int, int], index: int) -> Iterator[Hazard]:
        facts, own = self.facts[index], self._queues[index]
        if state:
            if facts.mnemonic.startswith(("s_wait", "v_interp")):
                self._wait(state, index)
            yield from self._conflicts(state, index)
        if facts.flow == "call":
            state.clear()  # by the calling convention, a function begins by waiting for everything
        if own:
            for origin, age in state.items() if own.is_ordered else ():
                state[origin] = min(age + (self._queues[origin][:2] == own[:2]), _OLDEST)  # type: ignore[index]
            state.update({index: 0} if self._held[index] else {})

    def _wait(self, state: dict[int, int], index: int) -> None:
        waits, is_total = _waits(self.function.instructions[index]), self.facts[index].mnemonic == "s_wait_idle"
        for origin, age in list(state.items()):
            queue = self._queues[origin]
            if is_total or (queue and age >= waits.get(queue.counter, _OLDEST + 1)):
                del state[origin]

    def _conflicts(self, state: dict[int, int], index: int) -> Iterator[Hazard]:
        facts, own, held = self.facts[index], self._queues[index], self._held
        is_return = (
            facts.flow == "indirect" and self.function.instructions[index].address not in self.function.indirect_targets
        )
        used = -1 if is_return else facts.reads | facts.writes
        for origin in [each for each in state if held[each] & used]:
            queue, is_source = self._queues[origin], not self.facts[origin].writes
            assert queue
            # A load into half of a register counts as reading it, but only merges with what arrives before it.
            reads = facts.reads & ~facts.writes if own == queue and "d16" in facts.mnemonic else facts.reads
            reads = 0 if is_source else (-1 if is_return else reads) & held[origin]
            writes = (
                0 if own == queue and queue.is_ordered else held.get(index, facts.writes) & facts.writes & held[origin]
            )
            if reads or writes:
                yield Hazard(
                    index, origin, reads or writes, bool(reads), is_source, self._fix(queue, state.pop(origin))
                )
