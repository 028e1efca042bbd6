"""Instructions that come too soon after another, by the model's rules of distance.

What is pending is the first instruction of a rule, and its age is the distance that has come since.
"""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable
from functools import lru_cache, partial
from typing import NamedTuple

from gpuisa.code.columns import ByForm
from gpuisa.code.function import Function
from gpuisa.engine.form import Form
from gpuisa.engine.once import CACHE_LIMIT, cache
from gpuisa.hazards.exposure import Exposed
from gpuisa.hazards.operands import OperandMasks
from gpuisa.hazards.paths import paths_between
from gpuisa.hazards.pending import (
    NEVER,
    NO_CONCERN,
    Access,
    Concern,
    Event,
    Fate,
    Holding,
    Meeting,
    Remedies,
    Step,
    Tracker,
)
from gpuisa.isa.aspects import ALL_BITS
from gpuisa.isa.decoded import Decoded
from gpuisa.isa.distances import ANY_OPERAND, NAMED_OPERANDS, Exposure, Group, Pair, Party, Passed, Spacing, Spacings
from gpuisa.isa.model import Model


class Started(NamedTuple):
    rule: Spacing
    is_armed: bool
    """What the rule needs between its two instructions has come."""
    is_half_ended: bool = False
    """One of its `second_ender` has come."""


class TooSoon(NamedTuple):
    user: int
    origin: int
    rule: Spacing
    distance: int
    registers: int


class _Passing(NamedTuple):
    """An instruction has been issued."""

    groups: frozenset[Group]
    wait_states: int
    ends_all: bool

    def fate(self, kind: Started) -> Fate[Started]:
        rule, groups = kind.rule, self.groups
        if self.ends_all or not groups.isdisjoint(rule.enders):
            return Fate(kind, done_at=0)
        if rule.second_ender in groups:
            if kind.is_half_ended:
                return Fate(kind, done_at=0)
            kind = kind._replace(is_half_ended=True)
        if rule.between in groups:
            kind = kind._replace(is_armed=True)
        if rule.distance is None:
            return Fate(kind)
        aging = int(rule.counted in groups) if rule.counted else self.wait_states
        return Fate(kind, done_at=max(rule.distance - aging, 0), aging=aging)


def _passing_groups(rules: Iterable[Spacing]) -> set[Group]:
    """Those that matter when they come between the two instructions of a rule."""
    groups = (group for rule in rules for group in (rule.counted, rule.between, rule.second_ender, *rule.enders))
    return {group for group in groups if group}


class SpacingTracker(Tracker[Started, TooSoon]):
    def __init__(self, model: Model, distances: Spacings) -> None:
        super().__init__(model)
        self._distances = distances
        self._rules = rules = distances.rules
        self.mask = cache(self._find_mask)
        self._passing = _passing_groups(rules) | {distances.padders, distances.far_calls}
        self._seconds = {rule.second.group for rule in rules}
        self._all_groups = self._passing | self._seconds | {rule.first.group for rule in rules}
        self._all_groups |= {rule.exposure.reader.group for rule in rules if rule.exposure}
        self._groups, self._patterns = ByForm(self._find_groups), cache(self._find_patterns)
        self._operands = OperandMasks(model)
        self._is_in_group = cache(lambda group: ByForm(lambda form: group in self._groups[form]).__getitem__)
        self._in_granules = lru_cache(CACHE_LIMIT)(model.registers.in_granules)
        self.watched = list({self.mask(tuple(group.writes)) for group in self._passing if group.writes})
        self.watched_reads = list({self.mask(tuple(group.reads)) for group in self._passing if group.reads})

    def _find_mask(self, names: tuple[str, ...]) -> int:
        registers, mask = self.model.registers, 0
        for name in names:
            mask |= registers.bank_mask(name) or registers.mask([name])
        return mask

    def _find_groups(self, form: Form | None) -> frozenset[Group]:
        """Those that some word of it may be in."""
        if not form:
            return frozenset()
        operation = self.model.operation(form)
        patterns = self._patterns(form.encoding)
        return frozenset(group for matches, groups in patterns if matches(operation) for group in groups)

    def _find_patterns(self, encoding: str) -> list[tuple[Callable[[str], object], list[Group]]]:
        """For the groups that may have an encoding: each test of an operation, and those that share it."""
        sharing = defaultdict(list)
        for group in self._all_groups:
            if re.fullmatch(group.encodings, encoding):
                sharing[group.operations].append(group)
        return [(re.compile(operations).fullmatch, groups) for operations, groups in sharing.items()]

    def step_bits(self, form: Form) -> int:
        groups = self._groups[form] & self._passing
        return ALL_BITS if self._distances.padders in groups or any(group.test for group in groups) else 0

    def _is_in(self, group: Group, form: Form, word: int, touched: int) -> bool:
        if group.writes and not touched >> self.watched.index(self.mask(tuple(group.writes))) & 1:
            return False
        if group.reads:
            bit = len(self.watched) + self.watched_reads.index(self.mask(tuple(group.reads)))
            if not touched >> bit & 1:
                return False
        return not group.test or group.test(form, word)

    def step(self, form: Form, word: int, written: int) -> Step[Started]:
        groups = self._groups[form]
        passing = frozenset(group for group in groups & self._passing if self._is_in(group, form, word, written))
        wait_states = self._distances.wait_states(form, word) if self._distances.padders in passing else 1
        starts = tuple(
            (Started(rule, is_armed=not rule.between), self._holding(rule))
            for rule in self._rules
            if rule.first.group in groups
        )
        event = _Passing(passing, wait_states, self._distances.far_calls in passing)
        return Step((), groups & self._seconds, (event,), starts)

    def _holding(self, rule: Spacing) -> Holding:
        is_met_by_all = not (rule.second.reads or rule.second.writes)
        return Holding(self.mask(tuple(rule.registers)), rule.first.reads, is_met_by_all, rule)

    def concern(self, user: frozenset[Group], kind: Started) -> Concern:
        rule = kind.rule
        if not kind.is_armed or rule.second.group not in user:
            return NO_CONCERN
        access = Access.RUNS
        if rule.second.reads:
            access |= Access.READS
        if rule.second.writes:
            access |= Access.WRITES
        return Concern(access, below=rule.distance or NEVER)

    def _used(self, side: Party, function: Function, index: int) -> int:
        """The registers that an instruction uses in that way."""
        code = function.code
        if side.operands == ANY_OPERAND:
            return (code.reads.at(index) if side.reads else 0) | (code.writes.at(index) if side.writes else 0)
        used = 0
        for reads, writes in self._operands.masks(function, index, side.operands):
            used |= (reads if side.reads else 0) | (writes if side.writes else 0)
        return used

    def _exposed(self, function: Function, exposure: Exposure) -> Exposed:
        code, words = function.code, function.code.words
        registers = self.mask(tuple(exposure.registers))
        is_reader = words.by_form(self._is_in_group(exposure.reader.group)).spread()
        by_word, readers, numbers = dict[int, int](), {}, words.numbers
        for index in filter(is_reader.__getitem__, code.reads.meeting(registers)):
            number = numbers[index]
            if number not in by_word:
                mask = self._used(exposure.reader, function, index) & registers
                by_word[number] = self._in_granules(mask, exposure.granule)
            readers[index] = by_word[number]
        return Exposed(function, exposure, registers, readers)

    def _applying(self, function: Function) -> set[Spacing]:
        """The rules for which the function has both instructions. Most have few, which saves much time."""
        present = frozenset[Group]().union(*map(self._groups.__getitem__, function.decoded.words.forms))
        may_replay = self._distances.may_replay(function.owner.target if function.owner else function.architecture.name)
        return {
            rule
            for rule in self._rules
            if rule.first.group in present and rule.second.group in present and (may_replay or not rule.needs_replay)
        }

    def _met(self, function: Function, meeting: Meeting[Started], registers: int) -> int | None:
        """Those of some registers for which a pair breaks a rule; None if it does not."""
        code, (user, origin, (rule, _, _), distance) = function.code, meeting
        for side, index in ((rule.first, origin), (rule.second, user)):
            form = code.words.form_at(index)
            assert form
            if side.group.test and not side.group.test(form, code.decoded.word_at(index)):
                return None
            if side.reads or side.writes:
                registers &= self._used(side, function, index)
                if not registers:
                    return None
        if rule.when and not rule.when(Pair(code.instruction(origin), code.instruction(user), distance)):
            return None
        return registers

    def _passed(self, function: Function, rule: Spacing, index: int) -> Passed | None:
        """None if the instruction ends the rule."""
        form = function.code.words.form_at(index)
        groups = self._groups[form]
        if not form:
            return None
        for group in groups.intersection(rule.enders):
            if self._is_in(group, form, function.decoded.word_at(index), 0):
                return None
        return Passed(rule.counted in groups, function.code.writes.at(index))

    def _has_path(self, function: Function, meeting: Meeting[Started], passed: Callable[[int], Passed | None]) -> bool:
        user, origin, (rule, _, _), _ = meeting
        assert rule.along and rule.distance
        registers = self.mask(tuple(rule.registers))
        operands = self._operands.masks(function, user, NAMED_OPERANDS)
        sources = [reads & registers for reads, _ in operands if reads & registers]

        def cost(index: int) -> int | None:
            own = passed(index)
            return int(own.is_counted) if own else None

        paths = paths_between(function, origin, user, cost, rule.distance)
        writes = function.code.writes.at(origin)
        return any(rule.along(writes, sources, list(filter(None, map(passed, path)))) for path in paths)

    def hazards(self, function: Function, remedies: Remedies[TooSoon, Started] | None = None) -> list[TooSoon]:
        rules, code = self._applying(function), function.code
        if not rules:
            return []
        exposures = {rule.exposure for rule in rules if rule.exposure}
        by_exposure = {exposure: self._exposed(function, exposure) for exposure in exposures}
        exposed = {rule: by_exposure[rule.exposure] for rule in rules if rule.exposure}
        passed = {rule: cache(partial(self._passed, function, rule)) for rule in rules if rule.along}
        known_writes: dict[tuple[Spacing, int], int] = {}

        def exposed_writes(rule: Spacing, origin: int) -> int:
            if (rule, origin) not in known_writes:
                written = self.mask(tuple(rule.registers)) & code.writes.at(origin)
                known_writes[rule, origin] = written & exposed[rule].before(origin)
            return known_writes[rule, origin]

        def narrowed(holding: Holding) -> int | None:
            rule = holding.purpose
            assert isinstance(rule, Spacing)
            if rule in exposed:
                return holding.registers & exposed[rule].anywhere
            return holding.registers if rule in rules else None

        def judge(meeting: Meeting[Started]) -> TooSoon | None:
            user, origin, (rule, _, _), distance = meeting
            if rule not in exposed:
                registers = self.mask(tuple(rule.registers))
            elif not (registers := exposed_writes(rule, origin)):
                return None
            met = self._met(function, meeting, registers)
            if met is None or (rule.along and not self._has_path(function, meeting, passed[rule])):
                return None
            return TooSoon(user, origin, rule, distance, met)

        return self.follow(function, judge, remedies, narrowed)

    def events_of(self, instruction: Decoded) -> tuple[Event[Started], ...]:
        """What a line that cures a hazard does. It is taken to touch no register that matters."""
        assert instruction.form
        return self.step(instruction.form, instruction.word, 0).after


@cache
def distance_tracker(model: Model) -> SpacingTracker | None:
    distances = model.distances
    return SpacingTracker(model, distances) if distances else None
