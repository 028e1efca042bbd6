"""The waits that are strong enough to complete a copy into shared memory, on some path."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from gpuisa.code.columns import WordQuery, found
from gpuisa.code.function import Function
from gpuisa.code.queries import query_of
from gpuisa.engine.form import Form
from gpuisa.engine.once import cache
from gpuisa.isa.aspects import ALL_BITS, Aspect
from gpuisa.isa.model import Model
from gpuisa.isa.queues import CopyUse
from gpuisa.isa.roles import Role

Successors = Sequence[Sequence[int]]
_ANY_NUMBER = 1 << 32
"""What a counter may reach in a loop that raises it."""


@cache
def _use_query(model: Model) -> WordQuery[CopyUse | None]:
    waiting = model.waiting
    assert waiting

    def aspect(form: Form) -> Aspect[CopyUse | None]:
        def find(word: int, _: int) -> CopyUse | None:
            use = waiting.copy_use(form, word, model.operation(form), model.roles(form, model.unscheduled(form, word)))
            return use if use != CopyUse() else None

        if model.may_have_role(form, Role.WAIT):
            return Aspect(ALL_BITS, find)
        return Aspect(waiting.copy_bits | model.role_bits(form), find)

    return query_of(aspect)


@dataclass
class _Counter:
    """The indices of the instructions that concern one counter, in order."""

    copies: list[int] = field(default_factory=list)
    raisers: list[int] = field(default_factory=list)
    waits: dict[int, int] = field(default_factory=dict)
    """With the most that each lets it be."""

    def _raised(self, start: int, end: int) -> int:
        return bisect_left(self.raisers, end) - bisect_left(self.raisers, start)

    def count_at(self, start: int, end: int, entering: int | None) -> int | None:
        """How often it has been raised since the first copy, after some straight code. None if there was no copy."""
        if entering is not None:
            return entering + self._raised(start, end)
        place = bisect_left(self.copies, start)
        if place < len(self.copies) and self.copies[place] < end:
            return self._raised(self.copies[place], end)
        return None


class CopyWaits:
    def __init__(self, function: Function) -> None:
        self._graph = function.graph
        self._ranks = {block: rank for rank, block in enumerate(self._graph.reachable)}
        self._counters: dict[str, _Counter] = defaultdict(_Counter)
        self.uses: dict[int, CopyUse] = found(function.decoded.words.ask(_use_query(function.model)))
        for index, use in sorted(self.uses.items()):
            for name in () if use.is_outward else use.covering:
                self._counters[name].copies.append(index)
            for name in use.raised:
                self._counters[name].raisers.append(index)
            for name, most in use.waits:
                self._counters[name].waits[index] = most

    def _greatest_counts(self, counter: _Counter, successors: Successors) -> dict[int, int]:
        """At the start of each block that may run after a copy."""
        graph, entering = self._graph, dict[int, int]()
        has_changed = True
        while has_changed:
            has_changed = False
            for block in graph.reachable:
                leaving = counter.count_at(graph.starts[block], graph.starts[block + 1], entering.get(block))
                if leaving is None:
                    continue
                for successor in successors[block]:
                    known = entering.get(successor)
                    if known is not None and min(leaving, _ANY_NUMBER) <= known:
                        continue
                    goes_back = self._ranks[successor] <= self._ranks[block]
                    entering[successor] = _ANY_NUMBER if goes_back and known is not None else leaving
                    has_changed |= goes_back
        return entering

    def completing(self, successors: Successors) -> Iterator[int]:
        """The indices of those waits, if execution goes only along these edges."""
        graph = self._graph
        for counter in self._counters.values():
            if not (counter.copies and counter.raisers):
                continue
            entering = self._greatest_counts(counter, successors)
            for index, most in counter.waits.items():
                block = graph.block_of(index)
                count = counter.count_at(graph.starts[block], index, entering.get(block))
                if count is not None and count > most:
                    yield index
