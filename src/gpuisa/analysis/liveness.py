"""Which registers hold a value that may yet be read."""

from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from gpuisa.analysis.facts import Facts, Guard
from gpuisa.analysis.flow import Graph

_EVERY_REGISTER = -1
_REACH = 5000
"""How many instructions are searched for the readers of one value."""


class Effect(NamedTuple):
    """Of some code on what is live before it."""

    reads: int
    kills: int


def _backwards(steps: Sequence[Facts], live: int) -> Iterator[int]:
    """What is live before each step of a block, from the last to the first.

    As in nvdisasm, a write under a guard ends the life of a value only together with one under the opposite guard.
    """
    guarded: dict[Guard, int] = {}
    for _, reads, writes, _, guard, _ in reversed(steps):
        for stale in [each for each in guarded if each.register & writes] if guarded else ():
            live |= guarded.pop(stale)
        if guard and not guard.register & writes:
            guarded[guard.opposite] = guarded.get(guard.opposite, 0) | live & writes
            guarded[guard] = guarded.get(guard, 0) & ~writes
            live = live & ~writes | reads
        elif guard:
            live |= reads
        else:
            live = live & ~writes | reads
            guarded = (
                {each: rest for each, registers in guarded.items() if (rest := registers & ~writes)}
                if guarded
                else guarded
            )
        either = live
        for registers in guarded.values():
            either |= registers
        yield either


def _effect(steps: Sequence[Facts]) -> Effect:
    if any(each.guard for each in steps):
        *_, reads = _backwards(steps, 0)
        *_, survivors = _backwards(steps, _EVERY_REGISTER)
        return Effect(reads, ~survivors)
    reads = kills = 0
    for each in reversed(steps):
        reads, kills = reads & ~each.writes | each.reads, kills | each.writes
    return Effect(reads, kills)


def _solve(graph: Graph, numbers: Sequence[int], effects: Mapping[int, Effect], at_return: int) -> dict[int, int]:
    """What is live after each block."""
    before, after = dict.fromkeys(numbers, 0), dict.fromkeys(numbers, 0)
    pending, waiting = deque(reversed(numbers)), set(numbers)
    while pending:
        waiting.remove(number := pending.popleft())
        block, (reads, kills) = graph.blocks[number], effects[number]
        live = at_return * block.returns
        for successor in block.successors:
            live |= before[successor]
        after[number], live = live, live & ~kills | reads
        if live != before[number]:
            before[number] = live
            stale = [each for each in graph.predecessors[number] if each in before and each not in waiting]
            pending += stale
            waiting.update(stale)
    return after


def _written(steps: Sequence[Facts]) -> int:
    writes = 0
    for each in steps:
        writes |= each.writes
    return writes


class _Liveness:
    def __init__(self, graph: Graph, facts: Sequence[Facts]) -> None:
        self._graph, self._facts = graph, facts
        self._steps: dict[int, list[Facts]] = {}
        self._effects: dict[int, Effect] = {}
        self._summaries: dict[int, Effect] = {}

    def _is_fresh(self, home: int, index: int) -> bool:
        """Whether a write under a guard ends the old value's life: all that read it are under the same guard.

        As in nvdisasm, a reader in the same block does not count as such.
        """
        blocks, own, budget = self._graph.blocks, self._facts[index], _REACH
        assert own.guard
        paths = [(home, index + 1, own.writes, not own.writes & own.guard.register)]
        seen = set(paths)
        for number, start, registers, is_guard_intact in paths:
            block = blocks[number]
            for at in range(start, block.end):
                each = self._facts[at]
                if each.reads & registers and not (is_guard_intact and each.guard == own.guard and number != home):
                    return False
                registers &= ~each.writes if at == index or not each.guard else registers
                is_guard_intact &= not each.writes & own.guard.register
                if not registers:
                    break
            else:
                budget -= block.end - start
                if budget < 0 or block.returns or self._facts[block.end - 1].flow == "call":
                    return False
                following = {(each, blocks[each].start, registers, is_guard_intact) for each in block.successors}
                paths += following - seen
                seen |= following
        return True

    def _summarise(self, root: int) -> None:
        """What a subroutine writes is a result or dead, unless it saves it first, and so reads it."""
        numbers, writes = self._graph.routines[root], 0
        for number in numbers:
            block = self._graph.blocks[number]
            steps = self._steps[number] = list(self._facts[block.start : block.end])
            if block.callee in self._summaries:
                reads, kills = self._summaries[block.callee]
                steps[-1] = steps[-1]._replace(reads=steps[-1].reads | reads, writes=steps[-1].writes | kills)
            certain = [
                each._replace(guard=None) if each.guard and each.writes and self._is_fresh(number, index) else each
                for index, each in enumerate(steps, block.start)
            ]
            self._effects[number], writes = _effect(certain), writes | _written(steps)
        reads, kills = self._effects[root]
        self._summaries[root] = Effect(_solve(self._graph, numbers, self._effects, 0)[root] & ~kills | reads, writes)

    def live(self) -> list[int]:
        graph, live = self._graph, [0] * len(self._facts)
        for root in graph.callees_first:
            self._summarise(root)
        at_return, afters = dict.fromkeys(graph.roots, 0), dict[int, int]()
        for root in reversed(graph.callees_first):
            for number, after in _solve(graph, graph.routines[root], self._effects, at_return[root]).items():
                afters[number] = afters.get(number, 0) | after
                if (callee := graph.blocks[number].callee) is not None:
                    at_return[callee] |= after
        for number, after in afters.items():
            index = graph.blocks[number].end
            for before in _backwards(self._steps[number], after):
                index -= 1
                live[index], after = after | before | self._facts[index].writes, before
        return live


def live_registers(graph: Graph, facts: Sequence[Facts]) -> list[int]:
    return _Liveness(graph, facts).live()
