"""An instruction's actions as statements about one lane, with the words of wide results put together again."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from gpuisa.formulas.simplifying import Simplifier, field_of, is_bits
from gpuisa.isa.decoded import Decoded
from gpuisa.semantics.actions import (
    ALWAYS,
    NEVER,
    NEXT,
    Action,
    Arrival,
    Computation,
    Departure,
    Fork,
    Jump,
    Push,
    RegisterWrite,
    Signal,
    Store,
    Unrunnable,
)
from gpuisa.semantics.types import U32, U64, Sort, unsigned
from gpuisa.semantics.values import Term, Verb, constant, join, lane_bit, parts_of

_SIGNALS = {
    Signal.AWAIT: "wait at the barrier",
    Signal.END: "end the wave",
    Signal.TRAP: "trap",
    Signal.SYNCHRONISE: "order accesses to shared memory",
    Signal.GIVE_WAY: "let other lanes run",
}
ASSIGNMENT = "{} = {}"
_ZERO_ELSEWHERE = "the other bits become 0"
_ZERO_IF_OFF = "lanes that are off get 0"


class Sentence(NamedTuple):
    template: str
    terms: Sequence[Term] = ()
    condition: Term = ALWAYS
    remark: str = ""


class InstructionMeaning:
    """What an instruction does in the usual mode, with every lane on. Raises `Unrunnable`."""

    def __init__(self, instruction: Decoded) -> None:
        semantics = instruction.architecture.semantics
        if not semantics or not instruction.form or instruction.mode:
            raise Unrunnable
        self.instruction, self.semantics = instruction, semantics
        self.assumed: dict[str, int] = {}
        """Bits of other registers that choose what it does, and that are taken to be 0."""
        self.computation = semantics.computation(instruction.form, instruction.word, self._known)
        guarded = self.computation.guarded
        replaced = {id(NEXT): constant(instruction.end, U64)}
        running = [semantics.running]
        self.simplify = Simplifier(semantics.lanes, replaced, running if guarded is None else [*running, guarded])
        self.guard = ALWAYS
        if guarded is not None:
            self.guard = self.simplify(Simplifier(semantics.lanes, replaced, running).in_lane(guarded))

    def _known(self, register: Term, mask: int) -> int:
        if register.detail in self.semantics.usual_values:
            return self.semantics.usual_values[register.detail] & mask
        if self.semantics.is_predicate(register.detail):
            return mask
        if register.detail not in self.semantics.hidden_registers:
            self.assumed[register.detail] = self.assumed.get(register.detail, 0) | mask
        return 0

    def statements(self) -> list[Sentence]:
        found = []
        if self.computation.meeting is not None:
            lanes = self.computation.meeting.read_as(unsigned(self.semantics.lanes))  # what is above them is a tag
            found.append(Sentence("wait for the lanes in {}", [self.simplify(lanes)]))
        for group in _groups(self.computation):
            first = group[0]
            found += self._writes(group) if isinstance(first, RegisterWrite) else [self._other(first)]
        if self.computation.ends_copy_group:
            found.append(Sentence("end a group of copies"))
        return [statement for statement in found if not is_bits(statement.condition, 0)]

    def _with_address(self, template: str, address: Term, condition: Term) -> Sentence:
        address = self.simplify(address)
        if address.verb is Verb.CONSTANT:
            return Sentence(template.format(hex(address.detail)), (), condition)
        return Sentence(template, [address], condition)

    def _other(self, action: Action) -> Sentence:
        simplify = self.simplify
        if isinstance(action, Signal):
            return Sentence(_SIGNALS[action])
        if isinstance(action, Store):
            value = _as_computed(simplify(join(*action.words).read_as(unsigned(8 * action.size))))
            place = Term(Verb.LOAD, value.type, [simplify(action.address)], action.size)
            return Sentence(ASSIGNMENT, [place, value], simplify.in_lane(action.lanes))
        if isinstance(action, Jump):
            return self._with_address("go to {}", action.destination, simplify(action.condition))
        if isinstance(action, Fork):
            return self._with_address("go to {}", action.destination, simplify.in_lane(action.lanes))
        if isinstance(action, Arrival):
            barrier, waves = simplify(action.barrier), simplify(action.waves)
            if is_bits(waves, 0):
                return Sentence("arrive at barrier {}", [barrier])
            return Sentence("arrive at barrier {}, which takes {} waves", [barrier, waves])
        if isinstance(action, Departure):
            return Sentence("end the thread", (), simplify.in_lane(action.lanes))
        if isinstance(action, Push):
            return self._with_address("push {} on the stack of places", action.destination, ALWAYS)
        assert not isinstance(action, RegisterWrite)
        return Sentence("go to the place that was pushed for it", (), simplify.in_lane(action.lanes))

    def _writes(self, writes: Sequence[Action]) -> Iterator[Sentence]:
        own = [write for write in writes if isinstance(write, RegisterWrite)]
        target, values = self.simplify(join(*(write.register for write in own))), [_unguarded(write) for write in own]
        condition = ALWAYS if own[0].lanes is None else self.simplify.in_lane(own[0].lanes)
        whole = field_of(values[0])[0] if len(own) > 1 else values[0]
        if not target.extent and _is_mask(whole):
            remark = _ZERO_IF_OFF if is_bits(self.simplify.in_lane(whole, NEVER), 0) else ""
            yield Sentence(ASSIGNMENT, [lane_bit(target), self.simplify.in_lane(whole)], remark=remark)
            return
        for place, value, remark in _typed(target, self.simplify(join(*values))):
            yield Sentence(ASSIGNMENT, [place, value], condition, remark)


def _unguarded(write: RegisterWrite) -> Term:
    """Under a guard, a uniform register is given its own value."""
    is_guarded = write.value.verb is Verb.SELECT and write.value.operands[2].verb is Verb.KEPT
    return write.value.operands[1] if is_guarded and not write.register.extent else write.value


def _is_mask(term: Term) -> bool:
    if term.verb in (Verb.AND, Verb.OR):
        return any(map(_is_mask, term.operands))
    return term.verb is Verb.BALLOT


def _whole_of(word: Term) -> Term | None:
    is_part = word.verb is Verb.WORD or (word.verb is Verb.FIELD and word.operands[0].type.bits > U32.bits)
    return word.operands[0] if is_part else None


def _groups(computation: Computation) -> list[list[Action]]:
    """The writes of one wide value come together."""
    groups: list[list[Action]] = []
    last = None
    for action in computation.actions:
        whole = _whole_of(_unguarded(action)) if isinstance(action, RegisterWrite) else None
        if whole is not None and whole is last:
            groups[-1].append(action)
        else:
            groups.append([action])
        last = whole
    return groups


def _narrow_source(value: Term) -> Term | None:
    """Of a value that is only filled up with zeros."""
    if value.verb is not Verb.CONVERT or value.type.is_float or value.operands[0].type.sort is not Sort.UNSIGNED:
        return None
    return value.operands[0]


def _insertion(value: Term) -> tuple[Term, int] | None:
    """The part that is put into a register, and where, if the rest is kept."""
    if value.verb is not Verb.OR or not any(part.verb is Verb.KEPT for part in value.operands[0].operands):
        return None
    moved, start = value.operands[1], 0
    if moved.verb is Verb.SHIFT_LEFT and moved.operands[1].verb is Verb.CONSTANT:
        moved, start = moved.operands[0], moved.operands[1].detail
    part = _narrow_source(moved)
    return None if part is None else (part, start)


def _as_computed(value: Term) -> Term:
    """A float is shown as one, and the place that it goes to takes its type."""
    source, _ = field_of(value)
    return source if source.type.bits == value.type.bits and source.type.is_float else value


def _placed(target: Term, value: Term, start: int, remark: str = "") -> tuple[Term, Term, str]:
    value = _as_computed(value)
    return target.field(start, value.type), value, remark


def _typed(target: Term, value: Term) -> Iterator[tuple[Term, Term, str]]:
    narrow, insertion = _narrow_source(value), _insertion(value)
    is_computed = value.verb is Verb.JOIN and any(
        part.verb not in (Verb.REGISTER, Verb.WORD) for part in value.operands
    )
    if insertion:
        yield _placed(target, *insertion)
    elif value.verb is Verb.CONVERT and value.operands[0].type.sort is Sort.TRUTH and not value.type.is_float:
        yield target, value.operands[0], ""
    elif narrow is not None and any(part.verb not in (Verb.FIELD, Verb.REGISTER) for part in parts_of(narrow)):
        yield _placed(target, narrow, 0, _ZERO_ELSEWHERE)
    elif is_computed:
        start = 0
        for part in value.operands:
            yield _placed(target, part, start)
            start += part.type.bits
    else:
        yield _placed(target, value, 0)
