"""How many registers of each kind some instructions use."""

import re
from collections.abc import Iterable

from gpuisa.engine.codec import Codec
from gpuisa.engine.fit import Encoded

Counts = dict[str, int]
"""One more than the highest number, by prefix. A register without a number, such as `vcc_lo`, counts as 1."""
_NUMBERED = re.compile(r"([A-Za-z]+)(\d+)(?:\.[lh])?").fullmatch


class Census:
    def __init__(self) -> None:
        self._operands: dict[tuple[Codec, int], tuple[str, ...]] = {}

    def counts(self, instructions: Iterable[Encoded]) -> Counts:
        distinct = {id(each): each for each in instructions}.values()
        names: set[str] = set()
        operands: set[tuple[Codec, int]] = set()
        for each in distinct:
            if each.form and not each.form.behaviour.usage:
                word = each.word
                operands.update([(slot.codec, word & slot.codec.mask) for slot in each.form.slots])
            elif each.form:
                names.update(name for _, registers in each.form.usage(each.word).operands for name in registers)
        for key in operands:
            if key not in self._operands:
                self._operands[key] = key[0].meaning(key[1]).registers
            names.update(self._operands[key])
        counts: Counts = {}
        for name in names:
            found = _NUMBERED(name)
            prefix, count = (found[1], int(found[2]) + 1) if found else (name, 1)
            counts[prefix] = max(counts.get(prefix, 0), count)
        return counts
