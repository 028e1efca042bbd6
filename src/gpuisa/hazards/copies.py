"""Reads of shared memory that come before the wait for a copy into it.

A pipelined kernel rightly reads one buffer while it fills another. The rules here hold for every thread, and find a
read that no choice of addresses would make sense of. `copy_races.py` works out the addresses of one thread.
"""

from bisect import bisect_left
from collections.abc import Collection, Iterable, Iterator
from typing import NamedTuple

from gpuisa.code.function import Function
from gpuisa.code.nesting import Loop
from gpuisa.hazards.copy_races import CopyRaces
from gpuisa.hazards.copy_waits import CopyWaits, Successors
from gpuisa.hazards.faults import Fault, quoted_at
from gpuisa.isa.queues import Scoreboard
from gpuisa.isa.roles import Role


class _After:
    """The instructions that may run after any of some others."""

    def __init__(self, function: Function, indices: Collection[int], successors: Successors) -> None:
        self._graph = graph = function.graph
        self._first = {graph.block_of(index): index for index in sorted(indices, reverse=True)}
        self._entered: dict[int, int] = {}
        """By block, one of those from which it can be entered."""
        agenda = list(self._first.items())
        while agenda:
            block, origin = agenda.pop()
            for successor in successors[block]:
                if successor not in self._entered:
                    self._entered[successor] = origin
                    agenda.append((successor, origin))

    def origin(self, index: int) -> int | None:
        """One of those after which it may run."""
        block = self._graph.block_of(index)
        if self._first.get(block, index) < index:
            return self._first[block]
        return self._entered.get(block)


class _EarlyRead(NamedTuple):
    read: int
    copy: int
    complaint: str
    """`{}` stands for the copy."""


class _Pipeline:
    def __init__(self, function: Function, copies: list[int]) -> None:
        self._function, self._graph, self._copies = function, function.graph, copies
        self.waits = CopyWaits(function)
        self._completing = self._completions(self._graph.successors)
        self._after_copy = _After(function, copies, self._graph.successors)
        ranks = {block: rank for rank, block in enumerate(self._graph.reachable)}
        # Compilers put loads without a result between copies, only to keep those apart.
        reads = [index for index in function.with_role(Role.READS_SHARED) if function.code.writes.at(index)]
        reads = [index for index in reads if self._graph.block_of(index) in ranks]
        self._reads = sorted(reads, key=lambda index: ranks[self._graph.block_of(index)])
        """In the order in which they first run."""
        self._innermost = {block: loop for loop in self._graph.loops for block in loop.own_blocks}

    def _completions(self, successors: Successors) -> list[int]:
        """A barrier in memory, or a callee, may wait for anything."""
        return [
            *self.waits.completing(successors),
            *self._function.decoded.with_role(Role.MAY_WAIT_FOR_COPIES, Role.CALL),
        ]

    def _loops_around(self, index: int) -> Iterator[Loop]:
        loop = self._innermost.get(self._graph.block_of(index))
        while loop:
            yield loop
            loop = loop.parent

    def _first_in_loops(self, indices: Iterable[int]) -> dict[Loop, int]:
        found: dict[Loop, int] = {}
        for index in indices:
            for loop in self._loops_around(index):
                found.setdefault(loop, index)
        return found

    def _reads_after_copies(self) -> Iterator[tuple[int, int]]:
        return ((read, copy) for read in self._reads if (copy := self._after_copy.origin(read)) is not None)

    def _after_filling(self, completing: list[int], successors: Successors) -> _After:
        return _After(self._function, [*completing, *self._function.with_role(Role.WRITES_SHARED)], successors)

    def _runs_in_every_round(self, index: int, loop: Loop) -> bool:
        block, successors = self._graph.block_of(index), list(self._graph.successors)
        if block == loop.header:
            return True
        successors[block] = []
        inside = {own for own in self._innermost if loop in self._loops_around(self._graph.starts[own])}
        successors = [[other for other in own if other in inside] for own in successors]
        header = self._graph.starts[loop.header]
        return _After(self._function, [header], successors).origin(header) is None

    def _never_awaited(self) -> Iterator[_EarlyRead]:
        if not self._completing:
            for read, copy in self._reads_after_copies():
                yield _EarlyRead(read, copy, "reads shared memory, and nothing ever waits for {}")

    def _group_never_awaited(self) -> Iterator[_EarlyRead]:
        """Other warps may do the reading, and learn through a barrier in memory that the wait is over."""
        function, grouped = (
            self._function,
            [index for index, use in sorted(self.waits.uses.items()) if use.covering and not use.is_outward],
        )
        reachable = set(self._graph.reachable)
        ends = [end for end in function.with_role(Role.ENDS_GROUP_OF_COPIES) if self._graph.block_of(end) in reachable]
        if not (ends and grouped and self._reads) or any(True for _ in self.waits.completing(self._graph.successors)):
            return
        handovers = function.decoded.with_role(Role.HANDS_OVER_COPIES, Role.CALL)
        for end in ends:
            copy = grouped[bisect_left(grouped, end) - 1]
            is_in_group = self._graph.starts[self._graph.block_of(end)] <= copy < end
            if is_in_group and not any(copy < index < end for index in handovers):
                yield _EarlyRead(end, copy, "ends the group of {}, and nothing ever waits for that")

    def _before_any_arrival(self) -> Iterator[_EarlyRead]:
        filled = self._after_filling(self._completing, self._graph.successors)
        for read, copy in self._reads_after_copies():
            if filled.origin(read) is None:
                yield _EarlyRead(read, copy, "reads shared memory before {} or any other copy has filled it")

    def _in_first_round(self) -> Iterator[_EarlyRead]:
        """A wait may be strong enough only for later rounds, by which time more copies have followed."""
        read = next((read for read, _ in self._reads_after_copies()), None)
        if read is None or self._function.decoded.guards.at(read):
            return
        successors = list(self._graph.successors)
        for loop in self._loops_around(read):
            if not self._runs_in_every_round(read, loop):
                return
            for latch in loop.latches:
                successors[latch] = [block for block in successors[latch] if block != loop.header]
        copy = _After(self._function, self._copies, successors).origin(read)
        if copy is not None and self._after_filling(self._completions(successors), successors).origin(read) is None:
            yield _EarlyRead(
                read, copy, "reads shared memory in its first round before {} or any other copy has filled it"
            )

    def _in_loop_without_wait(self) -> Iterator[_EarlyRead]:
        """A loop that has no barrier may only be gathering, by indices that it reads from shared memory."""
        copying, waiting = self._first_in_loops(self._copies), self._first_in_loops(self._completing)
        meeting = self._first_in_loops(self._function.with_role(Role.BARRIER))
        for loop, read in self._first_in_loops(self._reads).items():
            if loop in copying and loop in meeting and loop not in waiting:
                yield _EarlyRead(read, copying[loop], "reads shared memory in a loop that never waits for {}")

    def early_reads(self) -> Iterator[_EarlyRead]:
        yield from self._never_awaited()
        yield from self._group_never_awaited()
        yield from self._before_any_arrival()
        yield from self._in_first_round()
        yield from self._in_loop_without_wait()


def copy_faults(function: Function) -> Iterator[Fault]:
    """One wait may serve many reads, so few of them are reported."""
    waiting = function.model.waiting
    # The caller of a function may have filled the memory.
    if not waiting or function.region.kind not in ("kernel", "raw"):
        return
    if isinstance(waiting, Scoreboard) and not function.shows_control:
        return
    pipeline = _Pipeline(function, function.with_role(Role.COPIES_TO_SHARED))
    uses = pipeline.waits.uses
    if early := next(pipeline.early_reads(), None):
        complaint = early.complaint.format(quoted_at(function, early.copy))
        advice = waiting.copy_advice(uses.get(early.copy))
        yield Fault(early.read, "missing-wait", f"{complaint}; {advice}", function.code.address_of(early.copy))
        return
    for race in CopyRaces(function, uses).races():
        use, copy = uses[race.copy], quoted_at(function, race.copy)
        access = f"{'writes' if race.is_write else 'reads'} shared memory at {race.offset:#x} in thread {race.thread}"
        complaint = f"{access}, while {copy} may still be {'reading' if use.is_outward else 'filling'} it"
        advice = waiting.copy_advice(use)
        yield Fault(race.access, "missing-wait", f"{complaint}; {advice}", function.code.address_of(race.copy))
