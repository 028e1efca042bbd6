"""The addresses in AMD code: sums that begin with the program counter, and literals that a linker fills in."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from gpuisa.assembler.arguments import quoted
from gpuisa.containers import elf
from gpuisa.engine.fields import signed
from gpuisa.instruction import Instruction
from gpuisa.program.relocations import KINDS
from gpuisa.program.source.draft import Code, Draft, Relocation, Spot

_READS_COUNTER = ("s_getpc_b64", "s_get_pc_i64")
_SUMS = re.compile(r"s_(add|sub)(?:(?:_co)?_u32|([cb]_u32|_co_ci_u32)|(_nc_u64))").fullmatch
_REACH = 32
"""How many instructions may lie between the parts of a sum."""
_VARIANTS = {kind.type: name for name, kind in KINDS.items() if name not in ("rel32", "abs32")}
_WORD = 1 << 32


class _Term(NamedTuple):
    instruction: Instruction
    part: str
    """`lo`, `hi` or `all`."""
    number: int
    sign: int

    @property
    def has_literal(self) -> bool:
        return self.instruction.size > 4


def _terms(code: Code, start: int) -> list[_Term]:
    """The additions that complete the address begun at `start`. Empty if they are not all found."""
    (low, high), terms = [*code.instructions[start].writes, "", ""][:2], list[_Term]()
    for each in code.instructions[start + 1 : start + _REACH]:
        wanted = {high} if terms else {low, high}
        if each.flow != "next" or each.is_data:
            break
        if wanted.isdisjoint(each.reads + each.writes) or each.mnemonic == "s_sext_i32_i16":
            continue
        found, numbers = _SUMS(each.mnemonic), [own.value for own in each.operands if own.kind == "immediate"]
        part = found and ("hi" if found[2] else "all" if found[3] else "lo")
        if (
            not found
            or len(numbers) != 1
            or (part == "hi") != bool(terms)
            or (high if terms else low) not in each.reads
        ):
            break
        number = int.from_bytes(each.bytes[4:], "little") if each.size > 4 else int(numbers[0] or 0)
        terms.append(_Term(each, part or "", number, 1 if found[1] == "add" else -1))
        if part != "lo":
            return terms if len({term.sign for term in terms}) == 1 else []
    return []


def _distance(terms: list[_Term]) -> int:
    total = sum(term.number % _WORD << 32 if term.part == "hi" else term.number for term in terms)
    return terms[0].sign * signed(total, 64)


def summed_address(code: Code, start: int) -> tuple[int, list[Instruction]] | None:
    """The address that is made from the program counter which is read at `start`, and the additions that make it."""
    terms, first = _terms(code, start), code.instructions[start]
    return (first.address + first.size + _distance(terms), [each.instruction for each in terms]) if terms else None


class AmdCode:
    def __init__(self, draft: Draft, section: int) -> None:
        self._draft, self._section, self._code, self._labels = draft, section, draft.code[section], draft.labels

    def read(self) -> None:
        draft = self._draft
        for index, each in enumerate(self._code.instructions):
            if each.text.startswith((*_READS_COUNTER, "s_add_pc_i64")) and not self._follow(index, each):
                draft.freeze(
                    f"the address that '{each.text}' at {self._where(each)} leads to is not understood", self._section
                )
        for relocation, instruction in self._relocated():
            if relocation not in draft.spoken_for and not KINDS[_VARIANTS[relocation.type]].is_relative:
                self._relocate(relocation, instruction, relocation.addend or 0, "")
        for spot, relocations in draft.relocations_at.items():
            if spot.section == self._section and not draft.spoken_for.issuperset(relocations):
                draft.freeze(f"the relocation at {spot.offset:#x} is not understood", self._section)

    def _where(self, instruction: Instruction) -> str:
        return hex(self._draft.sections[self._section].address + instruction.address)

    def _spot(self, instruction: Instruction) -> Spot:
        return Spot(self._section, instruction.address)

    def _relocated(self) -> Iterator[tuple[Relocation, Instruction]]:
        for spot in self._draft.relocations_at:
            if spot.section == self._section and spot.offset >= 0:
                instruction = self._code.instructions[self._code.index(spot.offset)]
                if relocation := self._relocation_of(instruction):
                    yield relocation, instruction

    def _relocation_of(self, instruction: Instruction) -> Relocation | None:
        """That of its literal, if an operand can stand for it."""
        form = instruction._form
        found = self._draft.relocations_at.get(self._spot(instruction).plus(form.size), ()) if form else ()
        if not form or len(found) != 1 or self._draft.is_linked or any(instruction.bytes[form.size :]):
            return None
        variant = _VARIANTS.get(found[0].type)
        return found[0] if variant and found[0].symbol and KINDS[variant].size == instruction.size - form.size else None

    def _relocate(self, relocation: Relocation, instruction: Instruction, addend: int, since: str) -> None:
        symbol = relocation.symbol
        assert symbol
        rest = f"{addend:+}" * bool(addend)
        home = symbol.spot
        may_move = home and (symbol.type == elf.STT_SECTION or home.section in self._draft.code)
        if addend and home and may_move and self._draft.holds(target := home.plus(addend)):
            rest = f"+({self._labels.named(target)}-{symbol.key})"
        self._draft.operands[self._spot(instruction)] = f"{symbol.key}@{_VARIANTS[relocation.type]}{since}{rest}"
        self._draft.spoken_for.add(relocation)

    def _follow(self, index: int, first: Instruction) -> bool:
        if first.mnemonic not in _READS_COUNTER:
            return self._follow_jump(first)
        terms, draft = _terms(self._code, index), self._draft
        relocations = [self._relocation_of(term.instruction) for term in terms]
        if not terms or not terms[0].has_literal or (any(relocations) and (terms[0].sign < 0 or not all(relocations))):
            return False
        mark = self._labels.mark(self._spot(first))
        if any(relocations):
            for term, relocation in zip(terms, relocations, strict=True):
                assert relocation
                addend = (relocation.addend or 0) - (term.instruction.address - first.address)
                self._relocate(relocation, term.instruction, addend, f"+(.-{mark})")
            return True
        target = self._spot(first).plus(first.size + _distance(terms))
        if draft.is_linked:
            target = draft.spot_of(draft.sections[self._section].address + target.offset) or Spot(0, -1)
        if not self._is_a_place(target):
            return False
        name = self._labels.named(target)
        is_plain = draft.is_linked and terms[0].sign > 0 and all(term.has_literal for term in terms)
        if target.section != self._section and not is_plain and terms[0].instruction.size != 8:
            return False
        for term in terms:
            self._write_term(
                term, name, mark, is_plain or (target.section != self._section and term.has_literal), target
            )
        return terms[0].sign > 0 or target.section == self._section

    def _write_term(self, term: _Term, name: str, mark: str, is_relocation: bool, target: Spot) -> None:
        draft, spot = self._draft, self._spot(term.instruction)
        distance = f"({name}-({mark}+4))" if term.sign > 0 else f"({mark}+4-({name}))"
        if is_relocation and term.sign > 0:
            variant = "rel64" if term.instruction.size > 8 else "rel32@hi" if term.part == "hi" else "rel32@lo"
            base, plus, rest = name.partition("+")
            text = f"{base}@{variant}+(.-{mark}){plus}{rest}"
            draft.operands[spot] = f"lit({text})" if term.part == "all" and variant != "rel64" else text
        elif target.section != self._section:
            return  # sections keep their order, so the high half keeps its value
        elif not term.has_literal:
            message = quoted(f"the high half of the address after {mark} is no longer {term.number}".encode())
            draft.notes.append(f".expect ({distance}>>32) == {term.number % _WORD:#x}, {message}")
        elif term.part == "all":
            draft.operands[spot] = f"lit{'64' * (term.instruction.size > 8)}{distance}"
        else:
            draft.operands[spot] = f"{distance}>>32" if term.part == "hi" else f"{distance}&0xffffffff"

    def _is_a_place(self, spot: Spot) -> bool:
        code = self._draft.code.get(spot.section)
        return self._draft.holds(spot) and (not code or bool(code.at(spot.offset)))

    def _follow_jump(self, jump: Instruction) -> bool:
        distance = int.from_bytes(jump.bytes[4:], "little", signed=True)
        target = self._spot(jump).plus(jump.size + distance)
        if jump.size == 4 or not self._is_a_place(target):
            return False
        text = f"({self._labels.named(target)}-(.+{jump.size}))"
        self._draft.operands[self._spot(jump)] = f"lit64{text}" if jump.size > 8 else f"lit({text}&0xffffffff)"
        return True
