"""What changed between two builds, leaving aside what only moved."""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise, zip_longest
from typing import Any, NamedTuple

from gpuisa.analysis.alignment import aligned
from gpuisa.analysis.function import Function
from gpuisa.containers.amdgpu import CodeObject
from gpuisa.engine.decode import form_text
from gpuisa.instruction import Instruction

_REGISTER = re.compile(r"(?<![\w.$])(v|s|a|ttmp|U?R|U?P|B|SB|A|C)(?:\d+\b|\[(\d+):(\d+)\])")
_LAST_NUMBER = re.compile(r"(lit(64)?\(\w+\)|-?0x[0-9a-f]+|-?\d+)$")
_LABEL = "<label>"
_FILLERS = ("NOP", "s_nop", "s_code_end")
_RETURN_REACH = 200


class Ignored(NamedTuple):
    registers: bool = False
    control: bool = False


class _Anywhere(dict[int, str]):
    """Has a name for every address."""

    def __bool__(self) -> bool:
        return True

    def get(self, address: int, default: object = None) -> str:
        return _LABEL


def _masked(found: re.Match[str]) -> str:
    return f"{found[1]}#" + (f"[{int(found[3]) - int(found[2]) + 1}]" if found[2] else "")


def _addresses(function: Function) -> dict[int, str]:
    """What stands for the last number of each instruction in which that is an address, by its own address."""
    names: dict[int, str] = {}
    for address, terms in function.sums.values():
        name = function.owner.name_of(address) if isinstance(function.owner, CodeObject) else ""
        is_inside = 0 < address - function.region.address < len(function.region.code)
        names |= dict.fromkeys((each.address for each in terms), _LABEL if is_inside or not name else f"<{name}>")
    for index, facts in enumerate(function.facts):
        own = function.instructions[index]
        if facts.mnemonic in ("BRX", "BRXU", "s_add_pc_i64"):
            names[own.address] = _LABEL
        elif facts.mnemonic in ("CALL", "LEPC"):
            is_call = facts.mnemonic == "CALL"
            near = (
                function.instructions[max(index - _RETURN_REACH, 0) : index]
                if is_call
                else function.instructions[index:][:8]
            )
            ending = f", {own.address + own.size * is_call:#x}"
            names |= {each.address: _LABEL for each in near if each.text.endswith(ending) and "MOV" in each.text}
    return names


class _Side:
    def __init__(self, function: Function, ignored: Ignored) -> None:
        self.function, self._ignored = function, ignored
        code, addresses = function.instructions, _addresses(function)
        end = max((function.graph.blocks[number].end for number in function.graph.reachable), default=0)
        # What pads the end depends on the size of the rest.
        is_padding = all(each.mnemonic in (*_FILLERS, "BRA") for each in function.facts[end:])
        self.instructions = code[:end] if is_padding else code
        self.lines = [self._shown(each) for each in self.instructions]
        self.keys = [self._key(index, addresses) for index in range(len(self.lines))]

    def _shown(self, instruction: Instruction, labels: dict[int, str] | None = None) -> str:
        form, end = instruction._form, instruction.address + instruction.size
        text = form and form_text(form, instruction._word, end, {} if labels is None else labels)
        text = text or instruction.text
        return text.partition("] ")[2] if self._ignored.control and self.function.is_sass and form else text

    def _key(self, index: int, addresses: dict[int, str]) -> str:
        instruction, references = self.instructions[index], self.function.references
        text = self._shown(instruction, _Anywhere()) if self.function.facts[index].branches else self.lines[index]
        text = (
            _LAST_NUMBER.sub(lambda _: addresses[instruction.address], text)
            if instruction.address in addresses
            else text
        )
        text = text.replace(".reuse", "") if self._ignored.control else text
        text = self._without_registers(text) if self._ignored.registers else text
        relocation = references.relocations.get(instruction.address, "")
        return text + re.sub(r"\+0x\w+", "", relocation)

    @staticmethod
    def _without_registers(text: str) -> str:
        control, _, rest = text.partition("] ") if text.startswith("[B") else ("", "", text)
        return control + _REGISTER.sub(_masked, rest)

    def destinations(self, index: int) -> list[int | None]:
        if not self.function.facts[index].branches:
            return []
        return [self.function.graph.index_of(each) for each in self.instructions[index]._destinations]

    def records(self, start: int, end: int) -> list[dict[str, Any]]:
        return [{"address": self.instructions[index].address, "text": self.lines[index]} for index in range(start, end)]


def _hunks(old: _Side, new: _Side) -> Iterator[dict[str, Any]]:
    pairs = aligned(old.keys, new.keys)
    # Two places are the same if the same number of matched instructions come before them.
    ranks = [_ranks([pair[side] for pair in pairs], each.keys) for side, each in enumerate((old, new))]

    def leads_alike(pair: tuple[int, int]) -> bool:
        first, second = (
            [None if at is None or at >= len(rank) else rank[at] for at in side.destinations(index)]
            for side, index, rank in zip((old, new), pair, ranks, strict=True)
        )
        return all(
            each == other or (each and other and each[0] <= other[1] and other[0] <= each[1])
            for each, other in zip(first, second, strict=False)
        )

    kept = [(-1, -1), *filter(leads_alike, pairs), (len(old.keys), len(new.keys))]
    for (first, second), (end, other_end) in pairwise(kept):
        if end - first > 1 or other_end - second > 1:
            yield {"removed": old.records(first + 1, end), "added": new.records(second + 1, other_end)}


def _ranks(matched: Sequence[int], keys: Sequence[str]) -> list[tuple[int, int]]:
    """How many matched instructions come before each. Near a change it is a range: others could have matched."""
    ranks, count, wanted = [], 0, set(matched)
    for index in range(len(keys)):
        is_beside_change = any(each not in wanted for each in range(max(index - 2, 0), min(index + 3, len(keys))))
        ranks.append((count - 2 * is_beside_change, count + 2 * is_beside_change))
        count += index in wanted
    return ranks


def compared(old: Function | None, new: Function | None, ignored: Ignored) -> dict[str, Any] | None:
    either = new or old
    assert either
    record: dict[str, Any] = {"target": either.target.name, "kernel": either.name, "demangled": either.demangled}
    if not (old and new):
        return record | {"change": "added" if new else "removed", "resources": {}, "hunks": []}
    names = dict.fromkeys([*old.resources, *new.resources])
    resources = {
        name: pair for name in names if len(set(pair := [old.resources.get(name), new.resources.get(name)])) > 1
    }
    is_same = (
        old.target is new.target
        and old.region.code == new.region.code
        and not old.is_amd
        and old.references[:2] == new.references[:2]
    )
    hunks = [] if is_same else list(_hunks(_Side(old, ignored), _Side(new, ignored)))
    return record | {"change": "changed", "resources": resources, "hunks": hunks} if resources or hunks else None


def differences(old: Iterable[Function], new: Iterable[Function], ignored: Ignored) -> Iterator[dict[str, Any]]:
    """Functions are paired by target and name; by name alone if each side has one target. Namesakes go in order."""
    sides = list(old), list(new)
    has_one_target = all(len({each.target.name for each in side}) == 1 for side in sides)
    groups: dict[tuple[str, str], tuple[list[Function], list[Function]]] = {}
    for number, side in reversed(list(enumerate(sides))):
        while side:
            each = side.pop()
            groups.setdefault(("" if has_one_target else each.target.name, each.name), ([], []))[number].insert(0, each)
    # Each pair is let go once it is compared, with all that was found out about it.
    while groups:
        for pair in zip_longest(*groups.popitem()[1]):
            if record := compared(pair[0], pair[1], ignored):
                yield record
