"""The addresses in SASS that are not a branch's own destination: return addresses, and the tables of indirect jumps."""

import re
import struct
from collections.abc import Callable, Iterator, Sequence

from gpuisa.containers import elf
from gpuisa.instruction import Instruction
from gpuisa.program.source.draft import Draft, Spot

_MOVE = re.compile(r"(?:@\S+ )?(?:U?MOV(?:32I)?|IMAD\.MOV(?:\.U32)?) U?R\d+, (?:RZ, RZ, )?(0x[0-9a-f]+)").fullmatch
_REACH = 200
"""How many instructions may lie between a call and the one that sets its return address."""
_RELATIVE_JUMPS, _ABSOLUTE_JUMPS = ("BRX", "BRXU"), ("JMP", "JCAL", "JMX", "JMXU")


def _moved(instruction: Instruction) -> int | None:
    found = _MOVE(instruction.text)
    return int(found[1], 16) if found else None


def _last_number(instruction: Instruction) -> int:
    found = re.search(r"(?<![\[+\w])-?0x[0-9a-f]+$", instruction.text)
    return int(found[0], 16) if found else 0


class SassCode:
    """`targets` has where each indirect jump may go, as the attributes say. A call through a pointer has none."""

    def __init__(self, draft: Draft, section: int, targets: dict[int, Sequence[int]]) -> None:
        self._draft, self._section, self._targets, self._labels = draft, section, targets, draft.labels
        self._instructions = draft.code[section].instructions
        symbols = (each for each in draft.symbols_in.get(section, ()) if each.type == elf.STT_FUNC)
        self._subroutines = {each.spot.offset for each in symbols if each.spot and each.spot.offset}
        self._calls_through_pointers = False

    def _spot(self, instruction: Instruction) -> Spot:
        return Spot(self._section, instruction.address)

    def _is_relocated(self, instruction: Instruction) -> bool:
        return any(
            each.symbol and each.symbol.name for each in self._draft.relocations_at.get(self._spot(instruction), ())
        )

    def read(self) -> None:
        readers: dict[str, Callable[[int, Instruction], bool]] = {"CALL": self._call, "LEPC": self._counter}
        readers |= dict.fromkeys(_RELATIVE_JUMPS, self._jump) | dict.fromkeys(_ABSOLUTE_JUMPS, self._absolute)
        for index, each in enumerate(self._instructions):
            if each.mnemonic in readers and not readers[each.mnemonic](index, each):
                self._refuse(f"the address in '{each.text}' at {each.address:#x} is not understood")
        if self._calls_through_pointers:
            self._pointers()

    def _refuse(self, reason: str) -> None:
        self._draft.freeze(reason, self._section)

    def _absolute(self, index: int, jump: Instruction) -> bool:
        if self._targets.get(jump.address) and not self._table(self._targets[jump.address], is_relative=False):
            return False
        return self._is_relocated(jump) or not _last_number(jump)

    def _jump(self, index: int, jump: Instruction) -> bool:
        """Its number takes it back to the start of the section, from where the entries of its table count."""
        if _last_number(jump) != -(jump.address + jump.size):
            return False
        self._draft.operands[self._spot(jump)] = f"`({self._labels.start(self._section)}-.-{jump.size})"
        targets = self._targets.get(jump.address)
        self._calls_through_pointers |= not targets
        return not targets or self._table(targets, is_relative=True)

    def _banks(self) -> Iterator[tuple[int, bytes]]:
        """The constants that the compiler made for this function."""
        for index in self._draft.owned_by.get(self._section, ()):
            if re.match(r"\.nv\.constant[1-9]", self._draft.section_names[index]):
                yield index, self._draft.contents(index)

    def _write_entry(self, spot: Spot, size: int, offset: int) -> None:
        self._draft.put(spot, size, self._labels.distance(Spot(self._section, 0), Spot(self._section, offset)))

    def _table(self, targets: Sequence[int], is_relative: bool) -> bool:
        entries = struct.pack(f"<{len(targets)}I", *targets)
        pattern = re.compile(b"(?=%s)" % re.escape(entries))
        spots = [Spot(bank, found.start()) for bank, data in self._banks() for found in pattern.finditer(data)]
        spots = [each for each in spots if not each.offset % 4 and each not in self._draft.relocations_at]
        for spot in spots * is_relative:
            for position, target in enumerate(targets):
                self._write_entry(spot.plus(4 * position), 4, target)
        return bool(spots and is_relative) or self._draft.relocated_targets.issuperset(
            Spot(self._section, each) for each in targets
        )

    def _earlier(self, index: int) -> Iterator[Instruction]:
        for each in reversed(self._instructions[max(index - _REACH, 0) : index]):
            if each.mnemonic == "CALL" and not each.text.startswith("@"):
                return
            yield each

    def _set(self, instructions: Iterator[Instruction] | list[Instruction], place: Instruction, distance: int) -> bool:
        """Makes the first that moves this address into a register follow it."""
        for each in instructions:
            if _moved(each) == place.address + distance and not self._is_relocated(each):
                label = self._labels.mark(self._spot(place)) + f"+{distance}" * bool(distance)
                self._draft.operands[self._spot(each)] = f"`({label})"
                return True
        return False

    def _call(self, index: int, call: Instruction) -> bool:
        if ".ABS" in call.text:
            return self._is_relocated(call) or not _last_number(call)
        is_indirect = bool(re.search(r" U?R\d", call.text))
        self._calls_through_pointers |= is_indirect
        if self._set(self._earlier(index), call, call.size):
            return True
        is_set = any(
            call.address + call.size in each._destinations for each in self._earlier(index) if each.mnemonic == "LEPC"
        )
        # The compiler also uses a call as a plain jump, to a place that is no subroutine.
        return (
            is_set
            or ".NOINC" not in call.text
            or not (is_indirect or self._subroutines.intersection(call._destinations))
        )

    def _counter(self, index: int, counter: Instruction) -> bool:
        """Without a destination of its own, it is followed by the offsets of itself and of the return from a call."""
        if counter._destinations:
            return True
        after = self._instructions[index + 1 : index + _REACH]
        call = next((each for each in after if each.mnemonic == "CALL"), None)
        between = [each for each in after if call and each.address < call.address]
        return bool(call and self._set(between, counter, 0) and self._set(between, call, call.size))

    def _pointers(self) -> None:
        """A pointer to a function is an index into a table of offsets, of 8 bytes each."""
        count = 0
        for bank, data in self._banks():
            for position, (offset,) in enumerate(struct.iter_unpack("<Q", data[: len(data) // 8 * 8])):
                if offset in self._subroutines and Spot(bank, 8 * position) not in self._draft.pieces:
                    self._write_entry(Spot(bank, 8 * position), 8, offset)
                    count += 1
        moves = (each for each in self._instructions if _moved(each) in self._subroutines)
        doubtful = next((each for each in moves if self._spot(each) not in self._draft.operands), None)
        if doubtful:
            self._refuse(f"'{doubtful.text}' at {doubtful.address:#x} may hold the address of a subroutine")
        elif not count and not any(
            each.section == self._section and each.offset for each in self._draft.relocated_targets
        ):
            self._refuse("it jumps or calls through a register, and the table of its destinations was not found")
