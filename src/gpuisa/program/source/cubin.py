"""What a cubin has besides code: its attributes, and the counts of registers."""

import zlib
from collections import defaultdict
from collections.abc import Sequence

from gpuisa import catalog
from gpuisa.assembler.nvidia import REGISTERS_SUFFIX
from gpuisa.containers import attributes, elf
from gpuisa.containers.attributes import KINDS, NUMBERS, SIZED, Attribute
from gpuisa.containers.cubin import HALVES, Cubin
from gpuisa.program.source.draft import Code, Draft, Piece, Spot
from gpuisa.program.source.sass_code import SassCode

REGISTERS_SHIFT = 24
"""In the `info` of a section of code, before sm_90."""


def tesla_doubt(code: Code) -> str:
    """A branch through constant memory has its table there, in a place that nothing names."""
    jumps = (
        each
        for each in code.instructions
        if each.flow != "next" and any(own.space == "constant" for own in each.operands)
    )
    return next((f"the destinations of '{each.text}' are not known" for each in jumps), "")


class CubinReader:
    def __init__(self, draft: Draft, source: Cubin, syntax: str | None) -> None:
        self._draft, self._target = draft, catalog.target(source.target, "", syntax)
        self._targets: defaultdict[int, dict[int, Sequence[int]]] = defaultdict(dict)

    def read(self) -> list[str]:
        """Returns the first lines of the program."""
        draft, table = self._draft, self._target._table
        draft.labels.bundle_size = table.bundle.size if table.bundle else 0
        for index, section in enumerate(draft.sections):
            if section.flags & elf.SHF_EXECINSTR and not draft.has_no_bits(index):
                draft.code[index] = Code([(self._target, 0, memoryview(draft.contents(index)))])
                if table.filler and section.alignment and not section.size % section.alignment:
                    draft.alignments[Spot(index, section.size)] = section.alignment
        for index, section in enumerate(draft.sections):
            if section.type == attributes.SECTION_TYPE:
                self._read_attributes(index)
        twins = {name.removeprefix(".nv.capmerc") for name in draft.section_names if name.startswith(".nv.capmerc")}
        for index, code in draft.code.items():
            if count := draft.sections[index].info >> REGISTERS_SHIFT:
                self._registers(index, count)
            if draft.section_names[index] in twins:
                draft.preambles[index].append(f".mercury_twin {zlib.crc32(draft.contents(index)):#x}")
            if table.filler:
                SassCode(draft, index, self._targets[index]).read()
            elif doubt := tesla_doubt(code):
                draft.freeze(doubt, index)
        for spot, relocations in draft.relocations_at.items():
            named = [(each, each.symbol.key) for each in relocations if each.symbol and each.symbol.name]
            if spot.section in draft.code and named:
                draft.remarks[spot] = ", ".join(HALVES.get(each.type, "{}").format(key) for each, key in named)
        return [f".target {self._target.name}"]

    def _registers(self, section: int, count: int) -> str:
        """The first count that is found for a function is given by `.registers`, and stands for those that equal it."""
        draft = self._draft
        if section not in draft.registers and count <= 255:
            draft.registers[section] = count
            draft.preambles[section].append(f".registers {count}")
        return draft.keys[section] + REGISTERS_SUFFIX if draft.registers.get(section) == count else str(count)

    def _read_attributes(self, index: int) -> None:
        draft, spot = self._draft, Spot(index, 0)
        owner = draft.sections[index].info if draft.sections[index].info in draft.code else None
        for each in attributes.attributes(memoryview(draft.contents(index))):
            kind = KINDS.get(each.number)
            is_known = kind and kind.form == each.form and each.value
            name = kind.name if kind and is_known else f"{each.number:#x}:{each.form}"
            values = self._values(each, index, owner) if is_known and each.form == SIZED else None
            if each.form != SIZED:
                values = [hex(int.from_bytes(each.value, "little"))] * (
                    each.form != attributes.NO_VALUE or any(each.value)
                )
            elif values is None and each.value:
                draft.freeze(f"the attribute {name} in {draft.keys[index]} is not understood", owner)
            if each.form != SIZED or not len(each.value) % 4:
                values = list(map(hex, each.words)) if values is None else values
                draft.pieces[spot] = Piece(each.size, [f".attribute {', '.join([name, *values])}"])
            spot = spot.plus(each.size)

    def _offset(self, owner: int, offset: int, is_instruction: bool = True) -> str:
        labels, spot = self._draft.labels, Spot(owner, offset)
        return f"{(labels.mark if is_instruction else labels.label)(spot)}-{labels.start(owner)}"

    def _values(self, attribute: Attribute, section: int, owner: int | None) -> list[str] | None:
        """None if it is not as its kind should be."""
        draft, words, entry = self._draft, attribute.words, KINDS[attribute.number].entry
        symbols = draft.tables.get(draft.sections[section].link, [])
        if not entry:
            return None if owner is None else self._branch_targets(words, owner)
        letters = entry * (len(words) // len(entry))
        if 4 * len(letters) != len(attribute.value):
            return None
        if attribute.number == NUMBERS["ANNOTATIONS"] and set(words[::2]) != {attributes.SPILL}:
            return None
        offsets = [word for letter, word in zip(letters, words, strict=True) if letter == "i"]
        if offsets and (owner is None or not all(map(draft.code[owner].at, offsets))):
            return None
        is_exits = attribute.number == NUMBERS["EXIT_INSTR_OFFSETS"]
        if (
            owner
            and is_exits
            and offsets == [each.address for each in draft.code[owner].instructions if each.mnemonic == "EXIT"]
        ):
            return [f"EXIT in {draft.keys[owner]}"]
        values = [
            self._offset(owner or 0, word)
            if letter == "i"
            else f"@{symbols[word].key}"
            if letter == "s" and 0 < word < len(symbols)
            else hex(word)
            for letter, word in zip(letters, words, strict=True)
        ]
        home = symbols[words[0]].spot if attribute.number == NUMBERS["REGCOUNT"] and words[0] < len(symbols) else None
        if home and home.section in draft.code and not home.offset:
            values[1] = self._registers(home.section, words[1])
        return values

    def _branch_targets(self, words: Sequence[int], owner: int) -> list[str] | None:
        values, code = list[str](), self._draft.code[owner]
        if (jumps := attributes.branch_targets(words)) is None:
            return None
        for offset, flags, targets in jumps:
            if not all(map(code.at, (offset, *targets))):
                return None
            self._targets[owner][offset] = targets
            values += [self._offset(owner, offset), hex(flags), str(len(targets))]
            values += [self._offset(owner, each, is_instruction=False) for each in targets]
        return values
