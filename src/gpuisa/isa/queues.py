"""Results that come late: the queues that they pass through, and how code waits for them.

A chip has wait counters, or a scoreboard, or else it waits by itself. `Model.waiting` says which.
"""

import re
from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

from gpuisa.engine.form import Form
from gpuisa.engine.once import cache
from gpuisa.isa.aspects import ALL_BITS
from gpuisa.isa.roles import Role


class Queue(NamedTuple):
    """Two results for one register arrive in order only if they come through the same queue."""

    name: str
    counter: str = ""
    """The wait counter that counts what is in it. Queues may share one."""
    is_ordered: bool = True
    """A wait for one of its operations also covers those before it."""
    holds_sources: bool = False
    """It has no results, but reads its sources late."""
    may_be_prompt: bool = False
    """On some chips its latency is fixed, and code that names no barrier for it needs none."""
    keeps_writes_in_order: bool = True
    """Though it is ordered, two results for one register may not be."""
    counts_alone: bool = False
    """It is not in order with the other queues of its counter."""
    takes_turns: bool = False
    """With the other queues of its counter: an operation enters it only once those are empty."""
    guards_sources: bool = False
    """A later operation of the queue that overwrites a source waits by itself until that is free."""
    other_counters: tuple[str, ...] = ()
    """A wait for one of these does as well as one for its own."""
    emptied_counters: tuple[str, ...] = ()
    """Only a wait for 0 does, with these."""
    operands: str = ""
    """A pattern for the slots of the sources that it holds, unless it holds all."""


class QueueRule(NamedTuple):
    """The first rule applies whose pattern matches an instruction's operation."""

    queue: Queue | None
    operations: str
    needs_result: bool = False
    """It applies only to an instruction that writes a register."""


def first_queue(rules: Sequence[QueueRule], operation: str, has_result: bool) -> Queue | None:
    for rule in rules:
        if (has_result or not rule.needs_result) and re.fullmatch(rule.operations, operation):
            return rule.queue
    return None


class CopyUse(NamedTuple):
    """What an instruction means for copies into the memory that a block shares. The names are those of counters."""

    covering: tuple[str, ...] = ()
    """It is a copy, and is done once anything is that raises one of these from here on."""
    raised: tuple[str, ...] = ()
    waits: tuple[tuple[str, int], ...] = ()
    """With the most that each may be."""
    is_outward: bool = False
    """The copy does not fill that memory, but reads it."""


class Waiting:
    copy_bits = 0
    """Those of a word that `copy_use` looks at, beside those of its roles. Of a wait it may look at all."""

    def __init__(self, queue_rules: Sequence[QueueRule]) -> None:
        self.queue_rules = queue_rules
        self.queue = cache(self._find_queue)

    def _find_queue(self, operation: str, has_result: bool) -> Queue | None:
        return first_queue(self.queue_rules, operation, has_result)

    def copy_use(self, form: Form, word: int, operation: str, roles: Collection[Role]) -> CopyUse:
        raise NotImplementedError

    def copy_advice(self, use: CopyUse | None) -> str:
        """How to wait for such a copy."""
        raise NotImplementedError


class WaitCounters(Waiting):
    """Each operation raises the counter of its queue until it is done, and code waits for a counter to fall."""

    return_address: Sequence[str] = ()
    """The registers through which a function returns, by the calling convention."""

    def queues(self, form: Form, word: int, operation: str, has_result: bool) -> tuple[Queue, ...]:
        """All that it enters. `queue` gives only the main one."""
        main = self.queue(operation, has_result)
        return (main,) if main else ()

    def queue_bits(self, form: Form) -> int:
        """Those of a word that `queues` looks at."""
        return 0

    def capacity(self, queue: Queue) -> int | None:
        """The most that its counter can hold, if the chip is known to stall an operation that would pass that."""
        return None

    def waits(self, form: Form, word: int) -> Mapping[str, int]:
        """The most that each counter may be after an instruction that has a role of waiting."""
        raise NotImplementedError

    def implied_waits(self, operation: str) -> Mapping[str, int]:
        """The same, for one that is there for something else."""
        return {}

    def wait_lines(self, most: Mapping[str, int]) -> list[str]:
        """They wait until each of some counters is at most so much."""
        raise NotImplementedError

    def tightened(self, form: Form, word: int, most: Mapping[str, int]) -> str | None:
        """If an instruction only waits, and one line can wait for these as well: that line."""
        return None


class BarrierUse(NamedTuple):
    """Each has a bit for each barrier."""

    waits: int = 0
    written: int = 0
    """It is set until the result has been written."""
    read: int = 0
    """It is set until the sources have been read."""


class Scoreboard(Waiting):
    """An instruction names the barriers that it sets, and those that it waits for.

    `source_rules` give the queues in which instructions of several kinds wait, in order, for their sources to be read.
    `read_at_once` is the mask of the registers that no queue holds as sources, and `written_at_once` as results.
    """

    barrier_bits = ALL_BITS
    """Those of a word that `barriers` looks at."""
    predicates: Sequence[int] = ()
    """The mask of each register that a guard may test."""
    barrier_count = 0
    copy_barrier = 0
    """The one that compilers count groups of copies with."""
    handover_line = ""
    """An instruction with the role `HANDS_OVER_REGISTERS`."""

    def __init__(
        self,
        queue_rules: Sequence[QueueRule],
        source_rules: Sequence[QueueRule] = (),
        read_at_once: int = 0,
        written_at_once: int = 0,
    ) -> None:
        super().__init__(queue_rules)
        self.read_at_once = read_at_once
        self.source_rules, self.written_at_once = source_rules, written_at_once

    def source_queue(self, operation: str) -> Queue | None:
        return first_queue(self.source_rules, operation, has_result=False)

    def held_sources(self, form: Form) -> int:
        """The mask of the registers that it reads late, if it is of variable latency."""
        raise NotImplementedError

    def settable(self, form: Form, word: int) -> tuple[bool, bool]:
        """Whether it can set a barrier for its result, and one for its sources."""
        raise NotImplementedError

    def usually_set(self, form: Form) -> tuple[bool, bool]:
        """Likewise, whether compilers may. That is so unless they were seen never to."""
        raise NotImplementedError

    def forwarding_pipe(self, form: Form) -> str:
        """A name that it shares with those whose results it takes without a wait, if there are such."""
        raise NotImplementedError

    def ordered_pipe(self, form: Form) -> str:
        """A name that it shares with those that have read their sources before it writes, though in no queue."""
        return ""

    def barriers(self, word: int) -> BarrierUse:
        raise NotImplementedError

    def waits(self, form: Form, word: int) -> Mapping[int, int]:
        """How many operations each barrier may still count after an instruction that has the role of a wait."""
        raise NotImplementedError

    def advice(self, barrier: int | None, is_source: bool) -> str:
        """How to wait for an instruction that sets this barrier, or none."""
        raise NotImplementedError

    def groups_left(self, form: Form, word: int) -> int:
        """How many groups of asynchronous products may still be at work after a wait for them."""
        raise NotImplementedError

    def group_wait(self, most: int) -> str:
        """The instruction that waits until at most so many are."""
        raise NotImplementedError

    def group_advice(self, most: int | None) -> str:
        """How to wait for a product that has so many groups after its own, or None if its own is not closed."""
        raise NotImplementedError
