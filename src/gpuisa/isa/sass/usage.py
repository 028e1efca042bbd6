"""What an instruction reads and writes, and where execution goes after it.

For R, UR, P and UP registers the table says so. This adds what nvdisasm's life ranges leave out.
"""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import lru_cache, partial, reduce
from operator import or_
from typing import TypeVar

from gpuisa.engine.codec import CACHE_LIMIT, Codec
from gpuisa.engine.form import Effects, Form, Slot, Usage
from gpuisa.isa.sass.parts import Template
from gpuisa.isa.sass.pattern import PartPattern
from gpuisa.isa.sass.values import REGISTER_FILES, Value

FLOW = {
    **dict.fromkeys(("BRA", "JMP"), "jump"),
    **dict.fromkeys(("CALL", "CAL", "JCAL"), "call"),
    # The last four go to an address that an earlier instruction pushed on the branch stack.
    **dict.fromkeys("BRX BRXU JMX JMXU RET RTT SYNC BRK CONT LONGJMP".split(), "indirect"),
    "BPT": "trap",
    **dict.fromkeys(("EXIT", "KILL", "KIL"), "end"),
}
# A predicate other than PT, a test of the flags, or a test of the warp's convergence.
_CONDITION = re.compile(r"\bU?P\d|!U?PT|\bCC\.(?!T\b)|\.(DIV|CONV)\b")
_BARRIER_ACCESS = {"BSSY": "w", "BREAK": "rw"}
_PREDICATE_MOVES = {"P2R": "r", "R2P": "w", "UP2UR": "r", "UR2UP": "w"}
_PREDICATES = 7

Result = TypeVar("Result")
Access = tuple[str, Value, int]
"""`r` or `w`, the field that names the first register, and how many there are."""


def _accesses(template: Template) -> Iterator[Access]:
    """From `r1<R 16-23>w2<R 16-23>`."""
    for head, value in zip(template[::2], template[1::2], strict=True):
        assert isinstance(head, str) and isinstance(value, Value)
        yield head[0], value, int(head[1:])


def _names(value: Value, count: int, word: int) -> list[str]:
    first, zero = value.number(word), REGISTER_FILES[value.kind]
    if zero and value.show(word).endswith(zero):
        return []
    return [f"{value.kind}{number}" for number in range(first, min(first + count, value.top + (not zero)))]


def _unlearned(form: Form, is_cleared: bool, shown: Sequence[Value], is_first: bool) -> Iterator[Access]:
    """The guard, convergence barriers and scoreboards, and the operands of instructions that leave the block."""
    for value in shown:
        if value.kind == "B":
            is_moved = form.mnemonic == "BMOV"
            usual = "w" if is_moved and is_first else "rw" if is_cleared else "r"
            yield from ((access, value, 1) for access in _BARRIER_ACCESS.get(form.mnemonic, usual))
        elif value.kind == "SB" or form.mnemonic in FLOW:
            is_address = value.kind in ("R", "UR") and form.size > 8 and FLOW.get(form.mnemonic) in ("call", "indirect")
            yield "r", value, 1 + is_address


def _implicit(form: Form, text: str) -> Iterator[tuple[str, str]]:
    if access := _PREDICATE_MOVES.get(form.mnemonic):
        mask = re.search(r", (-?0x\w+)$", text)
        is_masked = bool(mask) or text.count(",") < 2 + (access == "r")
        prefix, chosen = "UP" if "UPR" in text else "P", int(mask[1], 0) if mask else -1
        names = ["CC"] if " CC" in text else [f"{prefix}{bit}" for bit in range(_PREDICATES) if chosen >> bit & 1]
        # Under a mask from a register, any of them may keep its value.
        yield from ((each, name) for name in names for each in (access if is_masked else sorted({"r", access})))
    elif form.size == 8 and re.search(r"\.X\b|\.XHI\b|\.XMED\b| CC\.(?!T\b)", text):
        yield "r", "CC"
    if re.search(r"\.CC\b", text):
        yield "w", "CC"


def _cached(compute: Callable[[int], Result], patterns: Iterable[Codec]) -> Callable[[int], Result]:
    """`compute` may look only at the bits of the patterns, and those repeat far more often than whole words."""
    mask, known = reduce(or_, (each.mask for each in patterns), 0), lru_cache(CACHE_LIMIT)(compute)
    return lambda word: known(word & mask)


def _shown(codec: Codec, word: int) -> list[Value]:
    values = codec.shown(word) if isinstance(codec, PartPattern) else ()
    return [value for value in values if value.kind in REGISTER_FILES]


def _share_values(first: Codec, second: PartPattern) -> bool:
    return isinstance(first, PartPattern) and not set(first.values).isdisjoint(second.values)


class Usages:
    """Tells what each word of one form does. `learned` has a pattern for each field that names registers."""

    def __init__(self, form: Form, learned: Sequence[PartPattern]) -> None:
        self._form, self._spoken = form, [slot.codec for slot in form.slots if not slot.unofficial]
        self._operands, self._hidden = [], []
        for slot in form.slots:
            own = [each for each in learned if _share_values(slot.codec, each)]
            context = self._spoken if form.mnemonic == "BMOV" else [slot.codec]
            self._operands.append(_cached(partial(self._operand, slot, own), [*context, *own]))
        for pattern in learned:
            showing = [each for each in self._spoken if _share_values(each, pattern)]
            self._hidden.append(_cached(partial(self._unshown, pattern, showing), [pattern, *showing]))

    def _text(self, word: int) -> str:
        return "".join([each.text(word) or "" for each in self._spoken])

    def _operand(self, slot: Slot, learned: Sequence[PartPattern], word: int) -> tuple[str, tuple[str, ...]]:
        shown = _shown(slot.codec, word)
        if slot.name == "guard":
            own = [("r", value, 1) for value in shown]
        else:
            known = [each for pattern in learned for each in _accesses(pattern.template(word) or ())]
            own = [each for value in shown for each in known if each[1] == value]
            is_cleared = self._form.mnemonic == "BMOV" and ".CLEAR" in self._text(word)
            own += _unlearned(self._form, is_cleared, shown, is_first=not (slot.codec.text(word) or "").startswith(","))
        used = [(access, name) for access, value, count in own for name in _names(value, count, word)]
        return "".join(sorted({access for access, _ in used})), tuple(dict.fromkeys(name for _, name in used))

    @staticmethod
    def _unshown(pattern: PartPattern, showing: Sequence[Codec], word: int) -> list[tuple[str, str]]:
        named = {value for codec in showing for value in _shown(codec, word)}
        unnamed = (each for each in _accesses(pattern.template(word) or ()) if each[1] not in named)
        return [(access, name) for access, value, count in unnamed for name in _names(value, count, word)]

    def __call__(self, word: int) -> Usage:
        form, operands = self._form, [each(word) for each in self._operands]
        hidden, flow = [pair for each in self._hidden for pair in each(word)], FLOW.get(form.mnemonic, "next")
        if form.size == 8 or form.mnemonic in _PREDICATE_MOVES:
            hidden += _implicit(form, self._text(word))
        if flow in ("jump", "indirect", "end") and _CONDITION.search(self._text(word)):
            flow = "branch"
        reads, writes = ([name for access, name in hidden if access == wanted] for wanted in "rw")
        return Usage(operands, Effects(tuple(reads), tuple(writes), flow))
