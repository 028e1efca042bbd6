"""Whether two texts for one instruction differ only in spelling, or in meaning."""

import difflib
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from gpuisa.analysis.outside import ask_outside
from gpuisa.assembler.listings import Listed
from gpuisa.catalog import Target, dialects
from gpuisa.engine.expressions import Scope, Value
from gpuisa.errors import AsmError
from gpuisa.instruction import Instruction

SAME, SPELLING, MEANING, UNKNOWN = "same", "spelling", "meaning", "unknown"
INSTALLED = " (installed)"
_TOKEN = r"[\w$%]+|\S"


class Reading(NamedTuple):
    """One text for the instruction, and how it differs from the first."""

    source: str
    text: str
    verdict: str
    reasons: tuple[str, ...] = ()


class Comparison(NamedTuple):
    instruction: Instruction
    readings: list[Reading]
    notes: list[str]

    @property
    def differs(self) -> bool:
        return any(each.verdict == MEANING for each in self.readings)


def _facts(instruction: Instruction) -> Mapping[str, str]:
    form, end = instruction._form, instruction.address + instruction.size
    return (
        instruction._target._table.facts(form, instruction._word, end)
        if form
        else {"the data": instruction.bytes.hex()}
    )


def _differences(theirs: Mapping[str, str], ours: Mapping[str, str], other: str) -> list[str]:
    roles = [role for role in {**ours, **theirs} if theirs.get(role) != ours.get(role)]
    return [f"{role} is {theirs.get(role, 'absent')} here, but {ours.get(role, 'absent')} in {other}" for role in roles]


class Checker:
    def __init__(self, target: Target, labels: Mapping[str, int] = {}) -> None:
        self.dialects = dialects(target)
        self.target, self._symbols = (
            self.dialects[0],
            {name: Value(at, (("", 1),), True) for name, at in labels.items()},
        )

    def _plain(self, text: str) -> str:
        return " ".join(self.target._encoder.without_comments(text).split()).replace(" ,", ",")

    def _in(self, dialect: Target, instruction: Instruction) -> Instruction:
        is_own = dialect is instruction._target
        return instruction if is_own else next(dialect.disassemble(instruction.bytes, instruction.address))

    def _read(self, dialect: Target, text: str, address: int) -> Instruction:
        data = dialect._encoder.encode(text, Scope(address, self._symbols)).data
        return next(self.target.disassemble(data, address))

    def read(self, text: str, address: int) -> Instruction:
        """In whichever dialect takes it. If none does, raises the error of the one that got furthest."""
        errors = []
        for dialect in self.dialects:
            try:
                return self._read(dialect, self._plain(text), address)
            except AsmError as error:
                errors.append(error)
        raise max(errors, key=lambda error: (not error.message.startswith("unknown instruction"), error.column))

    def judge(self, source: str, text: str, instruction: Instruction, other: str = "the code") -> Reading:
        """A dialect's text is held against what that dialect can show."""
        text, address = self._plain(text), instruction.address
        own = {dialect: self._plain(self._in(dialect, instruction).text) for dialect in self.dialects}
        if text == own[self.target]:
            return Reading(source, text, SAME)
        reasons: list[str] = []
        for dialect, ours in own.items() if not instruction.is_data else ():
            try:
                theirs, shown = (_facts(self._read(dialect, each, address)) for each in (text, ours))
            except AsmError:
                continue
            whole = _facts(self._in(self.target, instruction))
            if theirs in (shown, whole):
                return Reading(source, text, SPELLING, (self._how_spelled(dialect, instruction, text == ours),))
            reasons = reasons or _differences(theirs, {**whole, **shown}, other)
        reasons = reasons or list(self._unreadable(text, instruction, own, other))
        return Reading(source, text, MEANING, tuple(reasons or [f"it is not an instruction of {self.target.name}"]))

    def _how_spelled(self, dialect: Target, instruction: Instruction, is_usual: bool) -> str:
        if not is_usual:
            return f"another way to write it in {dialect.syntax}'s dialect"
        first, own = (
            {each.name: each.text for each in self._in(one, instruction).operands if each.kind == "memory"}
            for one in (self.target, dialect)
        )
        changes = [f"{text} is {own[name]}" for name, text in first.items() if own.get(name, text) != text]
        return f"{dialect.syntax}'s dialect" + f", in which {' and '.join(changes)}" * bool(changes)

    def _unreadable(self, text: str, instruction: Instruction, own: Mapping[Target, str], other: str) -> Iterator[str]:
        """It is no instruction in any dialect, so compare its words with those of the dialect that it is most like."""
        if instruction.is_data:
            yield f"{other} is not an instruction"
            return
        dialect = max(own, key=lambda each: difflib.SequenceMatcher(None, text, own[each]).ratio())
        theirs, ours = (list(re.finditer(_TOKEN, each)) for each in (text, own[dialect]))
        matcher = difflib.SequenceMatcher(None, [each[0] for each in theirs], [each[0] for each in ours])
        operands = self._in(dialect, instruction).operands
        for kind, start, end, our_start, our_end in matcher.get_opcodes():
            if kind == "equal":
                continue
            has, lacks = (
                line[tokens[first].start() : tokens[last - 1].end()] if last > first else ""
                for line, tokens, first, last in ((text, theirs, start, end), (own[dialect], ours, our_start, our_end))
            )
            label = self._symbols.get(has.rpartition(" ")[2])
            if label and label.number in instruction._destinations:
                continue
            names = (each.name for each in reversed(operands) if lacks and lacks in each.text)
            role = dialect._table.role_name(next(names, "")) if lacks else ""
            where = f"{role}: " * bool(role)
            yield (
                where
                + (f"it has '{has}'" if has else "it has nothing")
                + (f" where {other} has '{lacks}'" if lacks else f", which {other} lacks")
            )

    def _hidden(self, instruction: Instruction) -> Iterator[str]:
        """What each dialect's text leaves out."""
        whole = _facts(instruction)
        for dialect in self.dialects:
            try:
                shown = _facts(self._read(dialect, self._in(dialect, instruction).text, instruction.address))
            except AsmError:
                continue
            if hidden := [f"{role} ({value})" for role, value in whole.items() if shown.get(role) != value]:
                yield f"{dialect.syntax}'s text does not show {' or '.join(hidden)}."

    def compare(self, instruction: Instruction, others: Sequence[Reading] = ()) -> Comparison:
        """The instruction in each dialect, and after those the other readings."""
        instruction = self._in(self.target, instruction)
        readings = [self.judge(each.syntax, self._in(each, instruction).text, instruction) for each in self.dialects]
        form = instruction._form
        notes = [*self.target._table.notes(form, instruction._word), *self._hidden(instruction)] if form else []
        return Comparison(instruction, [*readings, *others], notes)

    def check_code(self, code: bytes | memoryview, address: int) -> Iterator[Comparison]:
        """Each instruction, with the answer of the outside tools."""
        items = list(self.target.disassemble(code, address))
        tools, bundle = ask_outside(self.target, items), self.target._table.bundle
        for each in items:
            others = []
            for tool, answers in tools.items() if not (bundle and each._form is bundle.header) else ():
                name = tool + INSTALLED
                if answers and each.address in answers:
                    others.append(self.judge(name, answers[each.address], each))
                else:
                    reason = "it failed on this code" if answers is None else "it does not decode this"
                    others.append(
                        Reading(name, "", SAME if each.is_data and answers is not None else UNKNOWN, (reason,))
                    )
            yield self.compare(each, others)

    def check_listing(self, lines: Sequence[Listed], start: int) -> Iterator[Comparison]:
        """Each line's text against its own machine code."""
        address, bundle = start, self.target._table.bundle
        for line in lines:
            address = address if line.address is None else line.address
            # The header of a bundle has no text, and is not known to be beside it, so .reuse cannot be checked.
            text = line.text.replace(".reuse", "") if bundle else line.text
            first, *rest = self.target.disassemble(line.data, address)
            if self._plain(text):
                reading = self.judge(f"line {line.line}", text, first)
                if rest and not first.is_data:
                    reading = reading._replace(
                        verdict=MEANING, reasons=(f"the instruction ends after {first.size} bytes",)
                    )
                yield self.compare(first, [reading])
            address += len(line.data)

    def check_lines(self, texts: Sequence[str], address: int) -> Comparison:
        """Lines without machine code, each against the first. Raises `AsmError` if that one does not assemble."""
        first = self.read(texts[0], address)
        readings = [Reading("line 1", self._plain(texts[0]), SAME)]
        for number, text in enumerate(texts[1:], 2):
            reading = self.judge(f"line {number}", text, first, "line 1")
            try:
                # This line may show something that the first one's dialect hides.
                is_alike = self.judge("", texts[0], self.read(text, address)).verdict != MEANING
            except AsmError:
                is_alike = False
            if is_alike or reading.verdict != MEANING:
                is_same = reading.text == readings[0].text
                reading = reading._replace(
                    verdict=SAME if is_same else SPELLING, reasons=() if is_same else ("the same instruction",)
                )
                first = self.read(text, address) if is_alike else first
            readings.append(reading)
        return self.compare(first)._replace(readings=readings)
