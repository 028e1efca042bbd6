"""Following results that are still on their way, along every path. Each vendor says what starts and ends one."""

import heapq
from collections.abc import Hashable, Iterator
from typing import Generic, NamedTuple, TypeVar

from gpuisa.analysis.function import Function

Key = TypeVar("Key", bound=Hashable)
_DEEPEST_CALL = 4
MOST_PENDING = 256
"""At the start of a block. Where every wait can be skipped, time would grow with the square of the code."""


class Hazard(NamedTuple):
    user: int
    """The index of the instruction that does not wait."""
    origin: int
    """That of the one that it should wait for."""
    registers: int
    is_read: bool
    """It reads them; else it overwrites them."""
    is_source: bool
    """The other has yet to read them; else to write them."""
    fix: str


class Tracker(Generic[Key]):
    """A state has, for each thing that is pending, how many of its kind came after it on the path with the fewest."""

    def __init__(self, function: Function) -> None:
        self.function, self.facts = function, function.facts

    def step(self, state: dict[Key, int], index: int) -> Iterator[Hazard]:
        """Bring the state past an instruction. What it reports is no longer pending, so that it is reported once."""
        raise NotImplementedError

    def hazards(self) -> list[Hazard]:
        """A subroutine is followed apart for each call, so that nothing returns to where it did not come from."""
        graph, found = self.function.graph, dict[tuple[int, int], Hazard]()
        rank = {number: position for position, number in enumerate(graph.reachable)}
        called = {block.callee for block in graph.blocks}
        states: dict[tuple[tuple[int, ...], int], dict[Key, int]] = {
            ((), root): {} for root in graph.roots if not root or root not in called
        }
        # Calls come first, and blocks in order, so that most are visited once.
        queue: list[tuple[tuple[int, ...], tuple[int, ...], int]]
        queue = sorted(((rank[number],), calls, number) for calls, number in states)
        waiting = set(states)
        while queue:
            _, calls, number = heapq.heappop(queue)
            waiting.remove((calls, number))
            block, state = graph.blocks[number], dict(states[calls, number])
            for index in range(block.start, block.end):
                for hazard in self.step(state, index):
                    found[hazard.user, hazard.origin] = hazard
            following = [(calls, each) for each in block.successors]
            if block.callee is not None and len(calls) < _DEEPEST_CALL and number not in calls:
                following = [*following * bool(self.facts[block.end - 1].guard), ((*calls, number), block.callee)]
            elif block.returns and calls:
                following += [(calls[:-1], each) for each in graph.blocks[calls[-1]].successors]
            for place in following:
                is_new, known = place not in states, states.setdefault(place, {})
                news = {key: age for key, age in state.items() if age < known.get(key, age + 1)}
                for key in [each for each in news if each not in known][max(MOST_PENDING - len(known), 0) :]:
                    del news[key]
                known.update(news)
                if (is_new or news) and place not in waiting:
                    waiting.add(place)
                    heapq.heappush(queue, (tuple(rank[each] for each in (*place[0], place[1])), *place))
        return sorted(found.values())
