"""Looking for inputs with which the first thread of a wave comes to some blocks.

Each run is an earlier one with a change to the inputs on which one of its branches depended. The choices are seeded, so
the same code always gets the same runs.
"""

import random
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from itertools import chain, pairwise

from gpuisa.hazards.first_thread import THREAD, Changes, Decision, ThreadRun
from gpuisa.hazards.thread_code import Input, ThreadCode

_USUAL_WORDS = (256, 1)
"""In all memory, for a first run. One gives most loops a few rounds, and the other makes a problem of one part."""
_MOST_RUNS, _MOST_TRIES_OF_AN_EDGE, _TRIES_IN_A_ROW = 64, 18, 3
_LEAST_WORK, _WORK_FOR_AN_INSTRUCTION = 20_000, 4
"""In instructions worked out. Nine kernels in ten need less, and a few would take ten times as much."""
_MOST_CHANGES = 3
_MOST_THREADS = 512
_MOST_ROUNDS = 20
"""A run is given up when it comes to one block more often."""
_OTHER_WORDS = (0, 0, 0, 1, 1, 2, 16, 64, 1024, 1 << 16)
_SMALL_AND_LARGE = (1, 1024)
_SIZES = (1, 2, 3, 4, 5, 8, 16, 24, 32, 48, 64, 80, 96, 128, 160, 192, 224, 320, 384, 448, 640, 768)
_MOST_SIZES_TRIED, _MOST_LENGTHS = 32, 8

Edge = tuple[int, int]


def closure(blocks: Collection[int], neighbours: Sequence[Sequence[int]]) -> set[int]:
    """Those, their neighbours, and so on."""
    found, agenda = set(blocks), list(blocks)
    while agenda:
        fresh = set(neighbours[agenda.pop()]) - found
        found |= fresh
        agenda += fresh
    return found


class ThreadSearch:
    def __init__(self, code: ThreadCode, wanted: Collection[int], of_interest: Collection[int]) -> None:
        """Both are blocks. A run ends once it cannot come to any that is of interest."""
        self._code, self._graph, self._rng = code, code.function.graph, random.Random(0)
        self._worth_entering = self._leading_to(of_interest)
        if not self._worth_entering.isdisjoint(self._graph.callees):
            self._worth_entering |= closure(self._graph.callees.values(), self._graph.successors)
        self._blocks_left = self._worth_entering.intersection(wanted)
        loops = [loop for loop in self._graph.loops if not self._blocks_left.isdisjoint(loop.own_blocks)]
        self._edges_left = {(latch, loop.header) for loop in loops for latch in loop.latches}
        """A loop must go round, as its first round may differ from the rest."""
        self._tries = Counter[Edge]()
        self._open: list[tuple[ThreadRun, list[Decision]]] = []
        """The runs that went a new way, each with the ways that it left untried. The latest come first."""

    def _is_spent(self) -> bool:
        return self._code.work > _LEAST_WORK + _WORK_FOR_AN_INSTRUCTION * len(self._code.function.decoded)

    def _leading_to(self, blocks: Collection[int]) -> set[int]:
        return closure(blocks, self._graph.predecessors)

    def _finished(self, run: ThreadRun, turn: Decision | None = None) -> ThreadRun | None:
        """None if it was to take that turn, but still goes its model's way there."""
        visits = Counter(run.path)
        while not self._is_spent() and run.advance():
            block = run.path[-1]
            if turn and run.common_visits > turn.visit + 1:
                return None
            visits[block] += 1
            if visits[block] > _MOST_ROUNDS or block not in self._worth_entering:
                break
        return run

    def _keep(self, run: ThreadRun) -> None:
        taken, fixed = set(pairwise(run.path)), set() if self._code.barrier_tests else {THREAD}
        latest = {own.edge: own for own in run.decisions if own.inputs - fixed and own.edge not in taken}
        self._open.insert(0, (run, sorted(latest.values(), reverse=True)))

    def _next_turn(self, leading: set[int]) -> tuple[ThreadRun, Decision] | None:
        """One after which a run could no longer come to what is left goes first; then one that was seldom tried."""

        def rank(choice: tuple[ThreadRun, Decision]) -> tuple[bool, int]:
            run, decision = choice
            is_astray = decision.visit + 2 >= len(run.path) or run.path[decision.visit + 1] not in leading
            return not is_astray, self._tries[decision.edge] // _TRIES_IN_A_ROW

        choices = (
            (run, decision)
            for run, decisions in self._open
            for decision in decisions
            if decision.successor in leading and self._tries[decision.edge] < _MOST_TRIES_OF_AN_EDGE
        )
        return min(choices, key=rank, default=None)

    def _some_of(self, inputs: list[Input]) -> list[Input]:
        return self._rng.sample(inputs, self._rng.randint(1, min(len(inputs), _MOST_CHANGES)))

    def _changes_for(self, model: ThreadRun, turn: Decision) -> Changes:
        """Three kinds of change take turns."""
        inputs, kind = sorted(turn.inputs - {THREAD}, key=str), self._tries[turn.edge] % _TRIES_IN_A_ROW
        # Arguments that may be null pointers are many, and often all must be before a size has any effect.
        nulls = {name: 0 for name in inputs if name in self._code.pointers and model.word_of(name)}
        if kind == 0 and nulls:
            return nulls
        if kind == 1:  # a count of rounds is often a large size over a small one
            return {name: self._rng.choice(_SMALL_AND_LARGE) for name in inputs if model.word_of(name)} | nulls
        return {name: self._rng.choice(_OTHER_WORDS) for name in self._some_of(inputs)}

    def _in_other_thread(self, model: ThreadRun, turn: Decision) -> ThreadRun | None:
        """The lowest that takes the turn. The branch would be of no use if the block did not have it."""
        for thread in range(0, _MOST_THREADS, self._code.semantics.lanes):
            run = self._finished(model.with_changes({THREAD: thread}), turn)
            if run and turn.edge in pairwise(run.path):
                return run
        return None

    def _attempt(self, model: ThreadRun, turn: Decision) -> ThreadRun | None:
        if turn.inputs == {THREAD}:
            self._tries[turn.edge] = _MOST_TRIES_OF_AN_EDGE
            return self._in_other_thread(model, turn)
        run = self._finished(model.with_changes(self._changes_for(model, turn)), turn)
        self._tries[turn.edge] += 1
        return run

    def _has_news(self, run: ThreadRun) -> bool:
        blocks, edges = self._blocks_left.intersection(run.path), self._edges_left.intersection(pairwise(run.path))
        self._blocks_left -= blocks
        self._edges_left -= edges
        return bool(blocks or edges)

    def runs(self) -> Iterator[ThreadRun]:
        """Each comes to a wanted block, or goes round its loop, as none before it did."""
        for word in _USUAL_WORDS:
            if (self._blocks_left or self._edges_left) and not self._is_spent():
                self._tries.clear()
                self._open.clear()
                yield from self._runs_from(ThreadRun(self._code, word, {}))

    def _runs_from(self, first: ThreadRun) -> Iterator[ThreadRun]:
        run, leading = self._finished(first), set[int]()
        self._keep(first)
        for _ in range(_MOST_RUNS):
            if run and self._has_news(run):
                yield run
                leading = set()
            leading = leading or self._leading_to(self._blocks_left | {latch for latch, _ in self._edges_left})
            choice = self._next_turn(leading)
            if not choice or self._is_spent():
                return
            model, turn = choice
            run = self._attempt(model, turn)
            if run and turn.edge in pairwise(run.path):
                self._keep(run)

    def other_lengths(self, model: ThreadRun, loop_blocks: Collection[int]) -> Iterator[ThreadRun]:
        """Runs like that one, each with another number of rounds in some loops."""
        before_loops = self._leading_to(loop_blocks)
        leaving = [decision for decision in model.decisions if decision.successor in before_loops][-1:]
        in_loops = [decision for decision in model.decisions if decision.block in loop_blocks]
        inputs = {name for decision in (*in_loops, *leaving) for name in decision.inputs if name != THREAD}
        sizes = sorted((name for name in inputs if model.word_of(name) or name in model.inputs), key=str)
        lengths = {sum(block in loop_blocks for block in model.path)}

        def with_new_length(changed: list[Input], size: int) -> ThreadRun | None:
            run = model.with_changes(dict.fromkeys(changed, size))
            self._finished(run)
            length = sum(block in loop_blocks for block in run.path)
            if length in lengths or run.path[-1] in loop_blocks or len(lengths) == _MOST_LENGTHS:
                return None
            lengths.add(length)
            return run

        # First it finds inputs that have a say, and then gives those each size.
        several = (self._some_of(sizes) for _ in range(_MOST_SIZES_TRIED if sizes else 0))
        for changed in chain(([name] for name in sizes[:_MOST_SIZES_TRIED]), several):
            if run := with_new_length(changed, self._rng.choice(_SIZES)):
                yield run
                yield from filter(None, (with_new_length(changed, size) for size in _SIZES))
            if len(lengths) == _MOST_LENGTHS or self._is_spent():
                return
