"""Control flow: blocks, the edges between them, calls, and nested loops."""

import bisect
from collections.abc import Callable, Container, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import pairwise

from gpuisa.analysis.facts import Facts
from gpuisa.instruction import Instruction

_RETURNS = ("RET", "ret", "return", "s_setpc_b64", "s_set_pc_i64")
_PUSHES = {"SSY": "SYNC", "PBK": "BRK", "PCNT": "CONT", "PLONGJMP": "LONGJMP", "breakaddr": "break", "PREBRK": "BRK"}
"""Older chips keep a stack of places: each of these pushes one, to which the other then goes."""


@dataclass
class Block:
    """The instructions from `start` up to `end`, by their index."""

    start: int
    end: int
    successors: list[int] = field(default_factory=list)
    callee: int | None = None
    """The first block of a subroutine in the same code."""
    returns: bool = False
    runs_off: bool = False
    strays: list[int] = field(default_factory=list)
    """The addresses that it leads to, but at which no instruction of this code begins."""


@dataclass
class Loop:
    header: int
    blocks: set[int]
    """Those of inner loops included."""
    depth: int = 1
    parent: "Loop | None" = None


def _postorder(roots: Sequence[int], successors: Callable[[int], Iterable[int]]) -> list[int]:
    order, seen, path = list[int](), set[int](), [(-1, iter(roots))]
    while path:
        following = next((each for each in path[-1][1] if each not in seen), None)
        if following is None:
            order.append(path.pop()[0])
        else:
            seen.add(following)
            path.append((following, iter(successors(following))))
    return order[:-1]


class Graph:
    """`subroutines` are the addresses that a call may lead to, if they are known; a call elsewhere is then a jump.

    A block also begins at each index in `cuts`.
    """

    def __init__(
        self,
        instructions: Sequence[Instruction],
        facts: Sequence[Facts],
        indirect: Mapping[int, Sequence[int]],
        subroutines: Container[int] | None,
        cuts: Iterable[int] = (),
    ) -> None:
        self._instructions, self._facts, self._indirect, self._subroutines = instructions, facts, indirect, subroutines
        self._addresses = [each.address for each in instructions]
        exits = {index: list(self._destinations(index)) for index, each in enumerate(facts) if each.flow != "next"}
        entries = [index for index, address in enumerate(self._addresses) if subroutines and address in subroutines]
        landings = (self.index_of(address) for addresses in exits.values() for address in addresses)
        starts = sorted({0, len(facts), *cuts, *entries, *(index + 1 for index in exits), *filter(None, landings)})
        self.blocks = [Block(start, end) for start, end in pairwise(starts)]
        self._numbers = {block.start: number for number, block in enumerate(self.blocks)}
        for number, block in enumerate(self.blocks):
            self._connect(number, exits.get(block.end - 1, []))
        callees = (block.callee for block in self.blocks if block.callee is not None)
        self.roots = list(dict.fromkeys([0, *(self._numbers[each] for each in entries), *callees])) if facts else []

    def index_of(self, address: int) -> int | None:
        """The header of a bundle stands for its first instruction."""
        index = bisect.bisect_left(self._addresses, address)
        if index == len(self._addresses):
            return None
        bundle = self._instructions[index]._target._table.bundle
        header = bundle.header.size if bundle and not address % bundle.size else 0
        return index if self._addresses[index] == address + header else None

    def _destinations(self, index: int) -> Iterator[int]:
        instruction, facts = self._instructions[index], self._facts[index]
        if instruction.address in self._indirect:
            yield from self._indirect[instruction.address]
        elif facts.mnemonic in _PUSHES.values():
            yield from self._pushed(index)
        elif facts.branches and facts.mnemonic not in _RETURNS and not self._is_through_register(index):
            yield from instruction._destinations

    def _is_through_register(self, index: int) -> bool:
        """Then its destination is only what the register counts from."""
        facts = self._facts[index]
        return (
            facts.mnemonic == "CALL"
            and bool(facts.reads & ~(facts.guard.register if facts.guard else 0))
            and " R" in self._instructions[index].text
        )

    def _pushed(self, index: int) -> Iterator[int]:
        """Compilers nest these, so it is that of the nearest push whose place has not been passed."""
        wanted = self._facts[index].mnemonic
        for push in reversed(self._pushes[: bisect.bisect(self._pushes, index)]):
            (place,) = self._instructions[push]._destinations
            if _PUSHES[self._facts[push].mnemonic] == wanted and (place > self._addresses[index] or wanted == "CONT"):
                yield place
                return

    @cached_property
    def _pushes(self) -> list[int]:
        return [index for index, each in enumerate(self._facts) if each.mnemonic in _PUSHES and each.branches]

    def _connect(self, number: int, addresses: list[int]) -> None:
        block = self.blocks[number]
        facts, address = self._facts[block.end - 1], self._addresses[block.end - 1]
        indices = [self.index_of(each) for each in addresses]
        block.strays = [each for each, index in zip(addresses, indices, strict=True) if index is None]
        targets = [self._numbers[index] for index in indices if index is not None]
        goes_on = facts.flow in ("next", "branch", "trap")
        # Before Volta, a call through a pointer is a jump, after its return address has been pushed.
        is_pointer_call = facts.mnemonic in ("BRX", "JMX") and not addresses and self._follows_push_of_return(block)
        if facts.flow == "call" or is_pointer_call:
            is_jump = facts.mnemonic == "CALL" and self._subroutines is not None and address not in self._indirect
            is_jump = bool(is_jump and targets and targets[0] and addresses[0] not in (self._subroutines or ()))
            goes_on = not is_jump or bool(facts.guard)
            if not is_jump:
                block.callee, targets = targets[0] if len(targets) == 1 else None, []
        block.returns = facts.mnemonic in _RETURNS and not addresses
        is_last = number + 1 == len(self.blocks)
        block.runs_off = goes_on and is_last and facts.flow not in ("call", "trap")
        block.successors = list(dict.fromkeys([*targets, *[number + 1] * (goes_on and not is_last)]))

    def _follows_push_of_return(self, block: Block) -> bool:
        return any(each.mnemonic == "PRET" for each in self._facts[block.start : block.end])

    @cached_property
    def routines(self) -> dict[int, list[int]]:
        """The blocks of the function and of each subroutine, by the first, in reverse postorder."""
        return {root: _postorder([root], lambda number: self.blocks[number].successors)[::-1] for root in self.roots}

    @cached_property
    def callees_first(self) -> list[int]:
        """The first blocks of the routines, each after those that it calls, as far as recursion allows."""
        calls = {root: [self.blocks[each].callee for each in blocks] for root, blocks in self.routines.items()}
        return _postorder(self.roots, lambda root: (each for each in calls[root] if each is not None))

    @cached_property
    def reachable(self) -> list[int]:
        return list(dict.fromkeys(number for blocks in self.routines.values() for number in blocks))

    @cached_property
    def predecessors(self) -> list[list[int]]:
        predecessors: list[list[int]] = [[] for _ in self.blocks]
        for number in self.reachable:
            for successor in self.blocks[number].successors:
                predecessors[successor].append(number)
        return predecessors

    @cached_property
    def loops(self) -> list[Loop]:
        """Outer ones first. A loop with several entries is named after the one that is met first."""
        rank = {number: position for position, number in enumerate(self.reachable)}
        loops: list[Loop] = []
        for header in self.reachable:
            body = [each for each in self.predecessors[header] if rank[each] >= rank[header]]
            if not body:
                continue
            blocks = {header, *body}
            for number in (each for each in body if each != header):
                more = [each for each in self.predecessors[number] if each not in blocks and rank[each] > rank[header]]
                blocks.update(more)
                body += more
            loops.append(Loop(header, blocks))
        innermost: dict[int, Loop] = {}
        for loop in loops:
            loop.parent = innermost.get(loop.header)
            loop.depth = loop.parent.depth + 1 if loop.parent else 1
            innermost |= dict.fromkeys(loop.blocks, loop)
        return loops

    @cached_property
    def depths(self) -> list[int]:
        """How many loops each instruction is in."""
        of_blocks = {number: loop.depth for loop in self.loops for number in loop.blocks}
        return [
            of_blocks.get(number, 0) for number, block in enumerate(self.blocks) for _ in range(block.start, block.end)
        ]
