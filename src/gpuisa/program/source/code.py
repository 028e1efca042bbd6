"""Instructions as lines of source, with their labels."""

import itertools
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from gpuisa.assembler.program import AT_INSTRUCTION, TEMPORARY
from gpuisa.catalog import Target
from gpuisa.engine.bundles import Bundle
from gpuisa.engine.decode import destinations as destinations_of
from gpuisa.engine.expressions import Scope
from gpuisa.engine.suffix import OPENER
from gpuisa.errors import AsmError
from gpuisa.instruction import BundledInstruction, Instruction
from gpuisa.program.source.draft import Code, Labels, Spot

_LAST_NUMBER = re.compile(
    r"(?:lit(?:64)?\(0x[0-9a-f]+\)|(?<![\w\[])-?(?:0x[0-9a-f]+|\d+)\b(?![]:]))(?!.*\b0x)(?!.*[ ,]\d+$)"
)
_LEAST_RUN = 8


class Edit(NamedTuple):
    """What becomes of one instruction."""

    before: Sequence[str] = ()
    instead: Sequence[str] | None = None
    after: Sequence[str] = ()


class Notes(NamedTuple):
    """What is known of the places in a section besides their labels."""

    operands: Mapping[Spot, str] = {}
    remarks: Mapping[Spot, str] = {}
    alignments: Mapping[Spot, int] = {}
    edits: Mapping[Spot, Edit] = {}


def _with_operand(line: str, expression: str) -> str:
    body, opener, suffix = line.partition(f" {OPENER}")
    return _LAST_NUMBER.sub(lambda _: expression, body, 1) + opener + suffix


def _last_number(line: str) -> str:
    found = _LAST_NUMBER.search(line.partition(OPENER)[0].rstrip("; "))
    return found[0] if found else ""


def label_lines(labels: Labels, spot: Spot, alignment: str = "") -> list[str]:
    """What belongs to the code before, the padding, then what belongs to the code after."""
    lines = [f"{labels.spell(f'{TEMPORARY}end', spot)}:"] * (spot in labels.ends) + [f"\t{alignment}"] * bool(alignment)
    names = labels.names.get(spot, ())
    return (
        lines
        + [""] * bool(names)
        + [f"{name}:" for name in (*names, *[labels.spell(TEMPORARY, spot)] * (spot in labels.before))]
    )


class CodeWriter:
    def __init__(self, code: Code, section: int, labels: Labels, notes: Notes) -> None:
        self._code, self._section, self._labels, self._notes = code, section, labels, notes
        self._destinations: dict[int, str] = {}
        self._edited: dict[tuple[int, str], str] = {}
        self._known: dict[tuple[Target, bytes, int | None], str] = {}
        self.doubt = ""
        """The first thing found that makes it unsafe to move the code."""
        self._find_destinations()

    def _spot(self, offset: int) -> Spot:
        return Spot(self._section, offset)

    def _find_destinations(self) -> None:
        instructions = self._code.instructions
        end = instructions[-1].address + instructions[-1].size if instructions else 0
        branching = {
            form
            for form in {each._form for each in instructions}
            if form and any(slot.codec.branch for slot in form.slots)
        }
        for each in instructions:
            for destination in each._destinations if each._form in branching else ():
                if destination == end or self._code.at(destination):
                    self._destinations[destination] = self._destination(destination, each)
                else:
                    self.doubt = (
                        self.doubt or f"'{each.text}' at {each.address:#x} does not lead to an instruction in it"
                    )
            if each.is_data and any(each.bytes):
                self.doubt = self.doubt or f"the word at {each.address:#x} is not known, and may be a branch"
        for spot, edit in self._notes.edits.items():
            if spot.section == self._section and (edited := self._code.at(spot.offset)):
                self._edited |= {
                    (spot.offset, line): self._adopted(line, edited)
                    for line in (*edit.before, *(edit.instead or ()), *edit.after)
                }
        self._branching = branching

    def _destination(self, offset: int, branch: Instruction) -> str:
        spot = self._spot(offset)
        if not offset and branch._target.name.startswith("sm_"):
            return self._labels.start(self._section)  # what a return counts from, whatever is put first
        return self._labels.named(spot) if branch.flow == "call" else self._labels.label(spot)

    def _adopted(self, line: str, original: Instruction) -> str:
        """A line of an edit means by its numbers what the instruction would mean by them, where it stood."""
        number, operand = _last_number(line), self._notes.operands.get(self._spot(original.address))
        if operand and number and number == _last_number(original.source):
            return _with_operand(line.rstrip("; "), operand)
        try:
            encoded = original._target._encoder.encode(line, Scope(original.address))
        except AsmError:
            return line
        destinations = encoded.form and destinations_of(
            encoded.form, encoded.word, original.address + len(encoded.data)
        )
        if not (destinations and number):
            return line
        if not self._code.at(destinations[0]):
            raise AsmError(f"'{line}' does not lead to an instruction", line)
        return _with_operand(line.rstrip("; "), self._destination(destinations[0], original))

    def _source(self, instruction: Instruction, share: int | None = None) -> str:
        if instruction._form in self._branching:
            return instruction._source_with(self._destinations, share)
        key = instruction._target, instruction.bytes, share
        if key not in self._known:
            self._known[key] = instruction._source_with(None, share)
        return self._known[key]

    def _texts(self) -> Iterator[str]:
        """One for each instruction; empty for a header that the assembler will build again."""
        instructions = self._code.instructions
        bundle = instructions[0]._target._table.bundle if instructions else None
        if not bundle:
            yield from map(self._source, instructions)
            return
        for _, group in itertools.groupby(instructions, lambda each: each.address // bundle.size):
            members = list(group)
            if not (texts := self._merged(members, bundle)):
                self.doubt = self.doubt or f"the bundle at {members[0].address:#x} is not as usual"
            yield from texts or map(self._source, members)

    def _merged(self, members: list[Instruction], bundle: Bundle) -> list[str]:
        """No line for the header, and its share on each instruction, if that gives the same bundle again."""
        header, *rest = members
        shared = [each for each in rest if isinstance(each, BundledInstruction) and not each.is_data]
        is_whole = header._form is bundle.header and (len(shared) + 1) * bundle.header.size == bundle.size
        if not is_whole or header._word & bundle.header.reserved:
            return []
        lines = [self._source(each, each._share) for each in shared]
        return [] if any(line.startswith(".") for line in lines) else ["", *lines]

    def prepare(self) -> None:
        """Before the lines are asked for, as it may add to `doubt`."""
        self._lines = list(self._texts())

    def _padding(self, start: int, end: int, alignment: int) -> tuple[int, str]:
        """The first instruction from `start` to `end` that only fills up to the alignment; and the directive."""
        instructions, directive = self._code.instructions, f".p2align {alignment.bit_length() - 1}"
        last = instructions[end - 1] if end else None
        if (
            not last
            or last.size != 4
            or not (last.is_data or last.text.startswith(("s_nop 0", "s_code_end")) or not any(last.bytes))
        ):
            return end, directive
        first = end
        while first > start and instructions[first - 1].bytes == last.bytes and (end - first + 1) * 4 < alignment:
            first -= 1
        is_usual = last.text == last._target._table.filler or first == end
        return first, directive if is_usual else f".p2alignl {alignment.bit_length() - 1}, {last._word:#x}"

    def _plain(self, start: int, end: int) -> Iterator[str]:
        for line, run in itertools.groupby(self._lines[start:end]):
            count = len(list(run))
            if count >= _LEAST_RUN and line:
                yield from (f"\t.rept {count}", f"\t{line}", "\t.endr")
            elif line:
                yield from [f"\t{line}"] * count

    def _own_lines(self, index: int) -> Iterator[str]:
        notes, spot, line = self._notes, self._spot(self._code.starts[index]), self._lines[index]
        line = _with_operand(line, notes.operands[spot]) if spot in notes.operands else line
        before, instead, after = (
            [self._edited[spot.offset, each] for each in lines or ()] for lines in notes.edits.get(spot, Edit())
        )
        own = [line] * bool(line) if notes.edits.get(spot, Edit()).instead is None else instead
        if own and spot in notes.remarks:
            own[0] += f"  // {notes.remarks[spot]}"
        mark = f"{self._labels.spell(AT_INSTRUCTION, spot)}:" * (spot in self._labels.on)
        yield from (f"\t{each}" for each in before)
        yield from (f"{mark * (not position)}\t{each}" for position, each in enumerate(own))
        yield from (f"\t{each}" for each in after)

    def lines(self, offsets: Iterable[int], features: str) -> Iterator[str]:
        """`offsets` are those that have labels or notes, and `features` those that the program has chosen so far."""
        instructions, alignments = self._code.instructions, self._notes.alignments
        if not instructions:
            yield from label_lines(self._labels, self._spot(0))
            return
        size = instructions[-1].address + instructions[-1].size
        changes = {
            index
            for index, (first, second) in enumerate(itertools.pairwise(instructions), 1)
            if first._target is not second._target
        }
        done, is_open = 0, False
        for index in [
            *sorted({0, *changes, *(self._code.index(each) for each in offsets if self._code.at(each))}),
            len(instructions),
        ]:
            spot = self._spot(self._code.starts[index] if index < len(instructions) else size)
            end, directive = index, ""
            if spot in alignments and index < len(instructions):
                # The last instruction that has labels may be padding itself, if it has nothing else.
                end, directive = self._padding(done - is_open, index, alignments[spot])
            if is_open and end >= done:
                yield from self._own_lines(done - 1)
            yield from self._plain(done, end)
            if index == len(instructions):
                yield from [f"\t.p2align {alignments[spot].bit_length() - 1}"] if spot in alignments else ()
            elif instructions[index]._target.features != features:
                features = instructions[index]._target.features
                yield f'\t.mattr "{features}"'
            yield from label_lines(self._labels, spot, directive)
            if index == len(instructions):
                break
            is_open = not any(
                spot in each for each in (self._labels.on, self._labels.before, self._labels.names, self._notes.edits)
            )
            if not is_open:
                yield from self._own_lines(index)
            done = index + 1
