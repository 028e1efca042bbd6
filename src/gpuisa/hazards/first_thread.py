"""One run of the first thread of a wave, with made-up arguments and memory.

Only what is asked for is computed. A register's value is traced back along the path to the instruction that wrote it.
"""

from bisect import bisect_left
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from gpuisa.hazards.lane_values import Bits, LaneValues
from gpuisa.hazards.thread_code import Input, ThreadCode, WordMeaning
from gpuisa.semantics import actions
from gpuisa.semantics.actions import (
    PRIVATE_START,
    SHARED_START,
    Departure,
    Fork,
    Jump,
    RegisterWrite,
    Signal,
)
from gpuisa.semantics.types import U32
from gpuisa.semantics.values import WORD_BYTES

Changes = Mapping[Input, int]
_FIRST_BUFFER = 1 << 32
"""The arguments lie below it, and a pointer whose words are not 0 leads beyond."""
_CODE_START = 3 << 48
"""Beyond what a pointer among the inputs can reach, so that a table beside the code is not made up."""
_MOST_BLOCKS_PASSED = 32
_DEEPEST = 24
"""So many instructions may wait for each other's results before Python's stack is in danger."""
_NEXT_LOW, _NEXT_HIGH = (half.detail for half in actions.NEXT.operands)
THREAD: str = actions.THREAD_X.detail
"""The input that says which thread runs. It must be the first of a wave."""
_INDICES = frozenset(index.detail for index in (actions.THREAD_X, actions.BLOCK_X, actions.BLOCK_Y, actions.BLOCK_Z))
_MACHINE_VALUES = {
    **{index.detail: 0 for index in (actions.THREAD_Y, actions.THREAD_Z, actions.WAVE)},
    **{half.detail: U32.highest for mask in (actions.PRESENT, actions.ACTIVE, actions.ALIVE) for half in mask.operands},
}


class Moment(NamedTuple):
    """Just before an instruction runs."""

    visit: int
    """The place of its block in the path."""
    instruction: int


class _Traced(NamedTuple):
    bits: Bits
    inputs: frozenset[Input]
    """Those that it depends on."""
    sources: frozenset[Input]
    """Those of them that it is computed from. The others only decide, as a branch would, which lanes are on."""


_NOT_KNOWN = _Traced(None, frozenset(), frozenset())


class _TooDeep(Exception):
    def __init__(self, moment: Moment, register: str) -> None:
        self.moment, self.register = moment, register


class _UnknownWay(Exception):
    """A branch depends on what other threads have, or on an instruction without semantics."""


class Instant(LaneValues):
    """The values that one instruction of a run sees."""

    def __init__(self, run: "ThreadRun", moment: Moment) -> None:
        super().__init__(run.code.semantics.lanes)
        self._run, self._moment = run, moment
        self.inputs: set[Input] = set()
        """Those on which the values so far depend."""
        self.sources: set[Input] = set()
        """The same, without those that come only through the mask of the lanes that are on."""

    def register(self, name: str) -> Bits:
        if name in _MACHINE_VALUES:
            return _MACHINE_VALUES[name]
        if name in (_NEXT_LOW, _NEXT_HIGH):
            code = self._run.function.decoded
            high, low = divmod(_CODE_START + code.address + code.ends[self._moment.instruction], 1 << U32.bits)
            return low if name == _NEXT_LOW else high
        bits, inputs, sources = self._run.register(name, self._moment)
        self.inputs |= inputs
        if name not in self._run.code.running_mask:
            self.sources |= sources
        return bits

    def memory(self, address: int, size: int) -> Bits:
        skipped = address % WORD_BYTES // size * size  # a made-up pointer need not be aligned
        if PRIVATE_START <= address < _CODE_START and size == WORD_BYTES:
            return self._spilled(address)
        # Where warps have parts of their own, one tells the others through shared memory what to work on.
        end_of_inputs = PRIVATE_START if self._run.code.barrier_tests else SHARED_START
        if address >= end_of_inputs or skipped + size > WORD_BYTES:
            return None
        if _FIRST_BUFFER <= address < SHARED_START:
            self._run.code.pointers |= self.inputs
        start = address - address % WORD_BYTES
        self.inputs.add(start)
        self.sources.add(start)
        return self._run.word_of(start) >> 8 * skipped & (1 << 8 * size) - 1

    def _spilled(self, address: int) -> Bits:
        """The word that was last stored there."""
        for moment in self._run.before(self._moment, self._run.code.spills):
            earlier = Instant(self._run, moment)
            earlier.inputs, earlier.sources = self.inputs, self.sources
            meaning = earlier.meaning()
            if not meaning.computation or (meaning.stores and moment.visit in self._run.uncertain):
                return None
            for store in meaning.stores:
                is_stored, start = earlier.is_among(store.lanes), earlier.of(store.address)
                if is_stored is None or start is None:
                    return None
                if is_stored and start < address + WORD_BYTES and address < start + store.size:
                    place, skipped = divmod(address - start, WORD_BYTES)
                    return None if skipped or store.size < WORD_BYTES else earlier.of(store.words[place])
        return None

    def meaning(self) -> WordMeaning:
        return self._run.code.meaning(self._moment.instruction, self.register)


class Decision(NamedTuple):
    """A way on that a run did not take."""

    visit: int
    block: int
    successor: int
    inputs: frozenset[Input]

    @property
    def edge(self) -> tuple[int, int]:
        return self.block, self.successor


class ThreadRun:
    def __init__(self, code: ThreadCode, usual_word: int, changes: Changes, model: "ThreadRun | None" = None) -> None:
        """`usual_word` is in all memory. With a model, it has that one's inputs but for some changes."""
        self.code, self.function, self._starts = code, code.function, code.function.graph.starts
        self._usual_word = usual_word
        self.inputs: Changes = {**model.inputs, **changes} if model else changes
        """Those that differ from the usual."""
        self._model, self._changed = model, frozenset(changes)
        self.path = [0]
        """The blocks so far."""
        self.uncertain: set[int] = set()
        """The places in the path of the blocks that may have run, or not."""
        self.decisions: list[Decision] = []
        if model:
            affected = (own.visit for own in model.decisions if not self._changed.isdisjoint(own.inputs))
            self.path = model.path[: next(affected, len(model.path) - 1) + 1]
            self.decisions = [own for own in model.decisions if own.visit < len(self.path) - 1]
            self.uncertain = {visit for visit in model.uncertain if visit < len(self.path)}
        self.common_visits = len(self.path) if model else 0
        """For so long it has gone the model's way."""
        self._written: dict[tuple[Moment, str], _Traced] = {}
        self._writer_before: dict[tuple[int, str], Moment | None] = {}
        self._depth = 0

    def with_changes(self, changes: Changes) -> "ThreadRun":
        """It begins where they first matter, and takes over the values that they leave as they were."""
        return ThreadRun(self.code, self._usual_word, changes, self)

    def word_of(self, name: Input) -> int:
        if name in self.inputs:
            return self.inputs[name]
        if isinstance(name, str):
            return 0  # it may be the index of the block
        # A buffer that steers a kernel mostly has a flag that is clear, or where the first part begins and ends.
        return 0 if name >= _FIRST_BUFFER and not name // WORD_BYTES % 2 else self._usual_word

    def _inherited(self, writer: Moment, name: str) -> _Traced | None:
        if not self._model or writer.visit >= self.common_visits:
            return None
        result = self._model._written.get((writer, name)) or self._model._inherited(writer, name)
        return result if result and self._changed.isdisjoint(result.inputs) else None

    def _writer(self, name: str, moment: Moment) -> Moment | None:
        """The latest before that."""
        indices, (visit, end), passed = self.code.writers(name), moment, []
        found = None
        while indices:
            place = bisect_left(indices, end) - 1
            if place >= 0 and indices[place] >= self._starts[self.path[visit]]:
                found = Moment(visit, indices[place])
                break
            if not visit or (visit, name) in self._writer_before:
                found = self._writer_before.get((visit, name))
                break
            passed.append((visit, name))
            visit -= 1
            end = self._starts[self.path[visit] + 1]
        self._writer_before.update(dict.fromkeys(passed, found))
        return found

    def before(self, moment: Moment, indices: list[int]) -> Iterator[Moment]:
        """When any of some instructions ran, the latest first."""
        for visit in range(moment.visit, -1, -1):
            block = self.path[visit]
            end = moment.instruction if visit == moment.visit else self._starts[block + 1]
            for index in reversed(indices[bisect_left(indices, self._starts[block]) : bisect_left(indices, end)]):
                yield Moment(visit, index)

    def register(self, name: str, moment: Moment) -> _Traced:
        writer = self._writer(name, moment)
        if not writer:
            if name in _INDICES or name in self.code.semantics.given_registers:
                return _Traced(self.word_of(name), frozenset([name]), frozenset([name]))
            return _Traced(self.code.semantics.first_thread_values.get(name), frozenset(), frozenset())
        if writer.visit in self.uncertain:
            return _NOT_KNOWN
        if writer.instruction in self.code.barrier_tests and self.code.semantics.is_predicate(name):
            return _Traced(U32.highest, frozenset(), frozenset())  # the other warps have done their part
        if (writer, name) not in self._written:
            if inherited := self._inherited(writer, name):
                return inherited
            if self._depth == _DEEPEST:
                raise _TooDeep(writer, name)
            if self._depth:
                self._evaluate(writer, name)
            else:
                self._evaluate_chain(writer, name)
        return self._written[writer, name]

    def _evaluate_chain(self, writer: Moment, name: str) -> None:
        """A long chain of results is worked out in pieces, from its far end."""
        waiting = [(writer, name)]
        while waiting:
            try:
                self._evaluate(*waiting[-1])
                waiting.pop()
            except _TooDeep as deeper:
                waiting.append((deeper.moment, deeper.register))

    def _evaluate(self, writer: Moment, name: str) -> None:
        instant, bits = Instant(self, writer), None
        self._depth += 1
        try:
            for action in instant.meaning().actions:
                if isinstance(action, RegisterWrite) and action.register.detail == name:
                    is_written = instant.is_among(action.lanes)
                    if is_written is not None:
                        bits = instant.of(action.value) if is_written else instant.register(name)
        finally:
            self._depth -= 1
        self._written[writer, name] = _Traced(bits, frozenset(instant.inputs), frozenset(instant.sources))

    def _next_index(self, instant: Instant, last: int) -> int | None:
        """None if the thread ends, or leaves the function. Raises `_UnknownWay`."""
        meaning = instant.meaning()
        if not meaning.computation:
            return None
        for action in meaning.actions:
            if action in (Signal.END, Signal.TRAP):
                return None
            if not isinstance(action, Jump | Fork | Departure):
                continue
            goes = instant.of(action.condition) if isinstance(action, Jump) else instant.is_among(action.lanes)
            if goes is None:
                raise _UnknownWay
            if goes:
                destination = None if isinstance(action, Departure) else instant.of(action.destination)
                return None if destination is None else self.function.decoded.index_of(destination - _CODE_START)
        return last + 1

    def _enter(self, block: int) -> None:
        visit, model = len(self.path), self._model
        if model and self.common_visits == visit and model.path[visit : visit + 1] == [block]:
            self.common_visits += (visit in model.uncertain) == (visit in self.uncertain)
        self.path.append(block)

    def _pass_over(self, block: int) -> int | None:
        """Past a branch that may go either way. Returns the block in which its ways meet, if they only lead on."""
        graph, between, meeting = self.function.graph, list[int](), block + 1
        for own in range(block, block + _MOST_BLOCKS_PASSED):
            if own == meeting:
                for passed in between[1:]:
                    self.uncertain.add(len(self.path))
                    self._enter(passed)
                return meeting
            if own >= len(graph.successors) or own in graph.returning or own in graph.unresolved:
                break
            if any(successor <= own for successor in graph.successors[own]):
                break
            meeting = max([meeting, *graph.successors[own]])
            between += [own, *(graph.reached_from(graph.callees[own]) if own in graph.callees else ())]
        return None

    def _next_block(self) -> int | None:
        graph, block, visit = self.function.graph, self.path[-1], len(self.path) - 1
        last = graph.last_of(block)
        if self.function.decoded.flow_at(last) == "next":
            return next(iter(graph.successors[block]), None)
        instant, following = Instant(self, Moment(visit, last)), None
        try:
            index = self._next_index(instant, last)
        except _UnknownWay:
            following = self._pass_over(block)
        else:
            if index is not None and index < self._starts[-1] and index == self._starts[graph.block_of(index)]:
                following = graph.block_of(index)
        inputs = frozenset(instant.inputs)
        others = (other for other in graph.successors[block] if other != following)
        self.decisions += [Decision(visit, block, other, inputs) for other in others]
        return following

    def advance(self) -> bool:
        """False if it can go no further."""
        block = self._next_block()
        if block is not None:
            self._enter(block)
        return block is not None
