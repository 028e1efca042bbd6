"""What the playground shows for the state in its address."""

from collections.abc import Callable, Sequence
from typing import NamedTuple
from urllib.parse import urlencode

import gpuisa
from gpuisa.analysis.explanation import FieldNote, nearest_instruction
from gpuisa.analysis.oneline import Line, read_line
from gpuisa.instruction import Instruction
from gpuisa.reference.manual import Manual
from gpuisa.reference.variants import Bits, Piece, Variant


class Shown(NamedTuple):
    """The first instruction in the input, or the bytes that should have been one."""

    data: bytes
    fields: list[Bits]
    flip: Callable[[int], str]
    instruction: Instruction | None = None
    pieces: Sequence[Piece] = ()
    page: str | None = None
    notes: Sequence[str] = ()


def _undecoded(manual: Manual, line: Line, flip: Callable[[int], str]) -> Shown:
    near = nearest_instruction(manual.target, line.data, line.address)
    data = line.data[: max(near.instruction.size if near else 0, manual.target._table.unit)]
    wrong = [bit for bit in near.bits if bit < 8 * len(data)] if near else []
    rest = [bit for bit in range(8 * len(data)) if bit not in wrong]
    groups = (("differs", wrong, "keeps it from being the nearest instruction", "flag"), ("data", rest, "", "unused"))
    fields = [Bits(FieldNote(name, bits, 0, meaning, kind), name) for name, bits, meaning, kind in groups if bits]
    nearest = [f"The nearest is {near.instruction.text}"] if near else []
    return Shown(data, fields, flip, notes=[f"This is not a {manual.name} instruction.", *nearest])


def show(manual: Manual, text: str, is_hex: bool) -> Shown:
    """Raises `gpuisa.Error` if the text is refused."""
    line = read_line(manual.target, text, 0, is_hex)
    first = next(manual.target.disassemble(line.data, line.address), None)
    if not first:
        raise gpuisa.Error("there are no bytes to decode")

    def flip(bit: int) -> str:
        word = int.from_bytes(line.data, "little") ^ 1 << bit
        return "?" + urlencode({"target": manual.name, "hex": word.to_bytes(len(line.data), "little").hex(" ")})

    if not (form := first._form):
        return _undecoded(manual, line, flip)
    variant = Variant(manual.target, manual.guide, form, first._word, first.source, first.address)
    notes = [*line.warnings, *manual.target._table.notes(form, first._word)]
    notes += [f"Only the first {first.size} of {len(line.data)} bytes are shown."] * (len(line.data) > first.size)
    return Shown(first.bytes, variant.fields, flip, first, variant.pieces, manual.find(first.mnemonic), notes)
