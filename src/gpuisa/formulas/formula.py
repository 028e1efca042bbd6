"""The formula of one instruction."""

from collections.abc import Hashable, Iterable, Iterator, Sequence
from typing import NamedTuple

from gpuisa.formulas.places import Roles
from gpuisa.formulas.simplifying import is_bits
from gpuisa.formulas.statements import ASSIGNMENT, InstructionMeaning, Sentence
from gpuisa.formulas.writing import FormulaWriter
from gpuisa.isa.decoded import Decoded
from gpuisa.isa.queues import WaitCounters
from gpuisa.isa.roles import Role
from gpuisa.semantics.actions import Atomicity, Unrunnable
from gpuisa.semantics.values import Term, Verb, parts_of

_NO_EFFECT = "no effect on registers or memory"
_MEMORY = "memory"
_NO_ROLES: Roles = {}
_MOST_BRIEFS = 1 << 16
_BRIEFS: dict[Hashable, str | None] = {}


class InstructionFormula(NamedTuple):
    lines: list[str]
    """Empty if it has no semantics."""
    remarks: list[str]
    legends: list[str]
    """For the functions that it names."""
    guard: str = ""
    """The condition of all its lines."""

    @property
    def listing(self) -> list[str]:
        return [f"if {self.guard}:", *(f"    {line}" for line in self.lines)] if self.guard else self.lines

    @property
    def notes(self) -> list[str]:
        return [*(f"({remark})" for remark in self.remarks), *self.legends]

    @property
    def text_lines(self) -> list[str]:
        if not self.lines:
            return [self.absence]
        return [*self.listing, *self.notes]

    @property
    def absence(self) -> str:
        return f"It has no formula, and cannot be run: {self.remarks[0] if self.remarks else 'it has no semantics'}."

    @property
    def brief(self) -> str:
        """In one line."""
        text = "; ".join(self.lines)
        if self.guard:
            text = f"if {self.guard}: {text}" if len(self.lines) == 1 else f"if {self.guard}: {{ {text} }}"
        return f"{text} ({'; '.join(self.remarks)})" if self.remarks else text


def _waits(instruction: Decoded) -> Iterator[str]:
    model, form = instruction.architecture.model, instruction.form
    if form and isinstance(model.waiting, WaitCounters) and Role.WAIT in model.roles(form, instruction.word):
        waits = model.waiting.waits(form, instruction.word)
        if waits:
            yield "wait until " + " and ".join(f"{counter} <= {most}" for counter, most in waits.items())


def _line(writer: FormulaWriter, statement: Sentence) -> str:
    condition, ignores_sign = statement.condition, statement.template == ASSIGNMENT
    text = statement.template.format(*(writer.write(term, ignores_sign).text for term in statement.terms))
    return text if is_bits(condition, 1) else f"if {writer.write(condition).text}: {text}"


def _rereads(statements: Sequence[Sentence]) -> bool:
    """Whether a reader who took its lines one after the other would be misled."""
    written: set[str] = set()
    for statement in statements:
        targets, sources = statement.terms[:1], statement.terms[1:]
        if statement.template != ASSIGNMENT:
            targets, sources = (), statement.terms
        if any(written.intersection(_places(term)) for term in (*sources, statement.condition)):
            return True
        for target in targets:
            written.update([_MEMORY] if target.verb is Verb.LOAD else _places(target))
    return False


def _places(term: Term) -> Iterator[str]:
    for part in parts_of(term):
        if part.verb in (Verb.REGISTER, Verb.LOAD):
            yield part.detail if part.verb is Verb.REGISTER else _MEMORY


def formula_of(instruction: Decoded, roles: Roles = _NO_ROLES) -> InstructionFormula:
    """With the names of its own registers, but for those that have a role."""
    try:
        meaning = InstructionMeaning(instruction)
    except Unrunnable as refusal:
        return InstructionFormula([], [str(refusal)] if str(refusal) else [], [])
    return _formula(meaning, roles)


def brief_formulas(instructions: Iterable[Decoded]) -> Iterator[str | None]:
    """None for one without semantics. A word is worked out once, unless its formula has an address."""
    for instruction in instructions:
        architecture, form = instruction.architecture, instruction.form
        if not form:
            yield None
            continue
        key = architecture, architecture.model.unscheduled(form, instruction.word), instruction.mode
        if key in _BRIEFS:
            yield _BRIEFS[key]
            continue
        if len(_BRIEFS) > _MOST_BRIEFS:
            _BRIEFS.clear()
        try:
            meaning = InstructionMeaning(instruction)
        except Unrunnable:
            yield _BRIEFS.setdefault(key, None)
            continue
        brief = _formula(meaning, _NO_ROLES).brief
        if not meaning.simplify.has_replaced:
            _BRIEFS[key] = brief
        yield brief


def _formula(meaning: InstructionMeaning, roles: Roles) -> InstructionFormula:
    statements = meaning.statements()
    roots = [term for statement in statements for term in (*statement.terms, statement.condition)]
    writer = FormulaWriter(meaning.semantics, roots, roles)
    lines = [_line(writer, statement) for statement in statements]
    remarks = dict.fromkeys(statement.remark for statement in statements if statement.remark) | writer.remarks
    if meaning.computation.atomicity is not Atomicity.NONE:
        remarks["atomically, lane after lane"] = None
    if _rereads(statements):
        remarks["each line reads the old values"] = None
    if meaning.assumed:
        assumptions = (f"{name} & {mask:#x} is 0" for name, mask in meaning.assumed.items())
        remarks[f"as shown if {' and '.join(assumptions)}"] = None
    lines = [*writer.definitions, *lines, *_waits(meaning.instruction)]
    if not lines or is_bits(meaning.guard, 0):
        return InstructionFormula([_NO_EFFECT], [], [])
    guard = "" if is_bits(meaning.guard, 1) else FormulaWriter(meaning.semantics, (), roles).write(meaning.guard).text
    return InstructionFormula(lines, list(remarks), list(writer.legends), guard)
