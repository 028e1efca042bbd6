"""What an instruction reads and writes, and where execution goes after it.

For R, UR, P and UP registers the table says so. This adds what nvdisasm's life ranges leave out.
"""

import re
from collections.abc import Iterator, Sequence

from gpuisa.engine.form import Effects, Form, Usage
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


def _unlearned(form: Form, text: str, shown: Sequence[Value], is_first: bool) -> Iterator[Access]:
    """The guard, convergence barriers and scoreboards, and the operands of instructions that leave the block."""
    for value in shown:
        if value.kind == "B":
            is_moved = form.mnemonic == "BMOV"
            usual = "w" if is_moved and is_first else "rw" if ".CLEAR" in text else "r"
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


def usage(form: Form, learned: Sequence[PartPattern], word: int) -> Usage:
    texts = ["" if slot.unofficial else slot.codec.text(word) or "" for slot in form.slots]
    text = "".join(texts)
    left = [each for pattern in learned for each in _accesses(pattern.template(word) or ())]
    operands, named = [], set()
    for slot, spelling in zip(form.slots, texts, strict=True):
        values = slot.codec.shown(word) if isinstance(slot.codec, PartPattern) else ()
        shown = [value for value in values if value.kind in REGISTER_FILES]
        own = [each for value in shown for each in left if each[1] == value]
        if slot.name == "guard":
            own = [("r", value, 1) for value in shown]
        else:
            own += _unlearned(form, text, shown, is_first=not spelling.startswith(","))
        named.update(shown)
        used = [(access, name) for access, value, count in own for name in _names(value, count, word)]
        access = "".join(sorted({access for access, _ in used}))
        operands.append((access, tuple(dict.fromkeys(name for _, name in used))))
    hidden = [
        (access, name) for access, value, count in left if value not in named for name in _names(value, count, word)
    ]
    hidden += _implicit(form, text)
    flow = FLOW.get(form.mnemonic, "next")
    if flow in ("jump", "indirect", "end") and _CONDITION.search(text):
        flow = "branch"
    reads, writes = (tuple(name for access, name in hidden if access == wanted) for wanted in "rw")
    return Usage(operands, Effects(reads, writes, flow))
