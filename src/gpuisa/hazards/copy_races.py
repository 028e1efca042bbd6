"""Accesses to bytes of shared memory that a copy may still be filling or reading.

They are looked for in runs of the first thread of a wave, so each really happens with some inputs.
"""

from bisect import bisect_left
from collections import Counter
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from gpuisa.code.function import Function
from gpuisa.engine.once import cached_property
from gpuisa.hazards.first_thread import THREAD, Instant, Moment, ThreadRun
from gpuisa.hazards.thread_code import Input, ThreadCode
from gpuisa.hazards.thread_search import ThreadSearch, closure
from gpuisa.isa.queues import CopyUse
from gpuisa.isa.roles import Role
from gpuisa.semantics.actions import PRIVATE_START, SHARED_START

_ROUNDS_EXAMINED = 3
"""A wait that is too weak shows as soon as a loop reads what the one before it should have completed."""
_MOST_PENDING = 256
_LEAST_BULK_COPY = 16
_NO_USE = CopyUse()


class Race(NamedTuple):
    access: int
    copy: int
    is_write: bool
    offset: int
    """In shared memory, of a byte that both touch."""
    thread: int


class _SharedBytes(NamedTuple):
    start: int
    end: int
    sources: set[Input]
    """The made-up inputs from which its address is computed."""
    is_write: bool
    is_copy: bool

    def meets(self, other: "_SharedBytes") -> bool:
        """A host may pass two arguments that must agree, so two addresses are compared only if they follow the same."""
        return self.start < other.end and other.start < self.end and self.sources == other.sources


def _places(run: ThreadRun, moment: Moment) -> Iterator[_SharedBytes]:
    """In shared memory, what the thread is known to touch."""
    instant = Instant(run, moment)
    for access in () if moment.visit in run.uncertain else instant.meaning().accesses:
        if instant.is_among(access.lanes):
            addressing = Instant(run, moment)
            address = addressing.of(access.address)
            if address is not None and SHARED_START <= address < PRIVATE_START:
                start, sources = address - SHARED_START, addressing.sources - {THREAD}
                yield _SharedBytes(start, start + access.size, sources, access.is_write, access.is_copy)


def _runs(run: ThreadRun, moment: Moment) -> bool | None:
    """None if that is not known."""
    if moment.visit in run.uncertain:
        return None
    guard = run.function.decoded.guards.at(moment.instruction)
    if not guard:
        return True
    (name,) = run.function.model.registers.names(guard.register)
    bits = Instant(run, moment).register(name)
    return None if bits is None else bool(bits & 1) != guard.is_negated


def _source_of(run: ThreadRun, moment: Moment) -> Iterator[_SharedBytes]:
    """The first bytes of a copy from shared memory. Its length is in a descriptor, which only a launch has."""
    operands = run.function.code.instruction(moment.instruction).operands
    base = next((operand.base for operand in operands if operand.kind == "memory"), ())
    instant = Instant(run, moment)
    start = instant.register(base[0]) if len(base) == 1 else None
    if start is not None and _runs(run, moment):
        yield _SharedBytes(start, start + _LEAST_BULK_COPY, instant.sources - {THREAD}, is_write=False, is_copy=True)


class _Copy:
    """One that has begun."""

    def __init__(self, run: ThreadRun, moment: Moment, use: CopyUse, counts: Mapping[str, int]) -> None:
        self._run, self.moment, self.is_outward = run, moment, use.is_outward
        self.counts = {counter: counts[counter] for counter in use.covering}
        """Those of the counters that cover it, as they were before it."""

    @cached_property
    def places(self) -> list[_SharedBytes]:
        if self.is_outward:
            return list(_source_of(self._run, self.moment))
        return [place for place in _places(self._run, self.moment) if place.is_copy]

    def is_done(self, counter: str, count: int, most: int) -> bool:
        """After a wait for a counter that has been raised so often in all."""
        return counter in self.counts and count - self.counts[counter] > most


class CopyRaces:
    def __init__(self, function: Function, uses: Mapping[int, CopyUse]) -> None:
        self._function, self._graph = function, function.graph
        raised = {name for use in uses.values() for name in use.raised}
        self._counters = raised & {name for use in uses.values() for name in use.covering}
        self._uses = {index: use for index, use in uses.items() if self._concerns_copies(use)}
        self._handovers = set(function.with_role(Role.HANDS_OVER_COPIES))
        self._reads = set(filter(function.code.writes.at, function.with_role(Role.READS_SHARED)))
        self._accesses = self._reads.union(function.with_role(Role.WRITES_SHARED))
        self._events = sorted({*self._uses, *self._handovers, *self._accesses})
        self._copying = {self._graph.block_of(index) for index, use in self._uses.items() if use.covering}
        loops = [loop for loop in self._graph.loops if not self._copying.isdisjoint(loop.own_blocks)]
        self._loop_blocks = {block for loop in loops for block in loop.own_blocks}
        self._after_loops = closure(self._loop_blocks, self._graph.successors)
        self._with_tail: ThreadRun | None = None
        """A run that reads shared memory after a loop, whose last copies are not done."""

    def _concerns_copies(self, use: CopyUse) -> bool:
        return not self._counters.isdisjoint([*use.covering, *use.raised, *(name for name, _ in use.waits)])

    def _events_in(self, block: int) -> list[int]:
        start, end = (bisect_left(self._events, self._graph.starts[own]) for own in (block, block + 1))
        return self._events[start:end]

    def _ends_all_copies(self, index: int) -> bool:
        waits = self._uses.get(index, _NO_USE).waits
        return index in self._handovers or any(name in self._counters and not most for name, most in waits)

    def _exposed(self) -> set[int]:
        """The accesses that may run while some copy is not done."""
        exposed, entered = set[int](), set[int]()
        agenda = [(block, False) for block in self._copying]
        while agenda:
            block, is_pending = agenda.pop()
            for index in self._events_in(block):
                is_pending = is_pending and not self._ends_all_copies(index)
                if is_pending and index in self._accesses:
                    exposed.add(index)
                is_pending = is_pending or bool(self._uses.get(index, _NO_USE).covering)
            if is_pending:
                fresh = set(self._graph.successors[block]) - entered
                entered |= fresh
                agenda += [(successor, True) for successor in fresh]
        return exposed

    def _clash(self, run: ThreadRun, moment: Moment, pending: list[_Copy]) -> Race | None:
        for place in _places(run, moment):
            for copy in pending:
                for filled in copy.places if place.is_write or not copy.is_outward else ():
                    if place.meets(filled):
                        offset, thread = max(place.start, filled.start), run.word_of(THREAD)
                        return Race(moment.instruction, copy.moment.instruction, place.is_write, offset, thread)
        return None

    def _races_in(self, run: ThreadRun, with_loops: bool) -> Iterator[Race]:
        pending, counts, rounds = list[_Copy](), Counter[str](), Counter[int]()
        last_round = max((visit for visit, block in enumerate(run.path) if block in self._loop_blocks), default=0)
        for visit, block in enumerate(run.path):
            rounds[block] += 1
            is_examined = block not in self._loop_blocks or (with_loops and rounds[block] <= _ROUNDS_EXAMINED)
            for index in self._events_in(block):
                moment, use = Moment(visit, index), self._uses.get(index, _NO_USE)
                if index in self._handovers:
                    pending = []
                for counter, most in use.waits:
                    if pending and counter in self._counters:  # a guard does not switch off a wait mask
                        pending = [copy for copy in pending if not copy.is_done(counter, counts[counter], most)]
                if pending and is_examined and index in self._accesses:
                    if visit > last_round and block in self._after_loops and index in self._reads:
                        self._with_tail = self._with_tail or run
                    if race := self._clash(run, moment, pending):
                        yield race
                        pending = []  # as if it had waited
                if use.covering:
                    pending.append(_Copy(run, moment, use, counts))
                    del pending[:-_MOST_PENDING]
                if use.raised and _runs(run, moment) is not False:
                    counts.update(use.raised)

    def _every_race(self) -> Iterator[Race]:
        exposed = self._exposed()
        semantics = self._function.architecture.semantics if exposed else None
        if not semantics or self._function.code.is_renamed:
            return
        # What is written is read soon after, and some instructions that may write shared memory seldom do.
        wanted, of_interest = (set(map(self._graph.block_of, own)) for own in (exposed & self._reads, exposed))
        if any(use.is_outward for use in self._uses.values()):
            wanted = of_interest
        search = ThreadSearch(ThreadCode(self._function, semantics), wanted | self._copying, of_interest)
        for run in search.runs():
            yield from self._races_in(run, with_loops=True)
        # Which buffer the last copies fill depends on the number of rounds.
        for run in search.other_lengths(self._with_tail, self._loop_blocks) if self._with_tail else ():
            yield from self._races_in(run, with_loops=False)

    def races(self) -> list[Race]:
        """The first for the copies of each block."""
        by_block: dict[int, Race] = {}
        for race in self._every_race():
            by_block.setdefault(self._graph.block_of(race.copy), race)
        return list({race.access: race for race in by_block.values()}.values())
