"""What `explain` prints."""

import string
import textwrap
from collections.abc import Iterator, Sequence

from gpuisa.analysis.explanation import FieldNote, NearMiss, field_notes
from gpuisa.engine.fields import spell_bits
from gpuisa.instruction import Instruction
from gpuisa.views.document import wrapped

_WIDTH = 80
_ROW = 32
_LETTERS = string.ascii_uppercase + string.ascii_lowercase + string.digits + string.punctuation


def _fields(instruction: Instruction) -> list[FieldNote]:
    assert instruction._form
    return list(field_notes(instruction._target, instruction._form, instruction._word, instruction.address))


def _notes(instruction: Instruction) -> list[str]:
    assert instruction._form
    return instruction._target._table.notes(instruction._form, instruction._word)


def field_record(note: FieldNote) -> dict[str, object]:
    return {name: value for name, value in note._asdict().items() if name != "slots"}


def explanation_record(instruction: Instruction) -> dict[str, object]:
    names = ("text", "source", "mnemonic", "address", "reads", "writes", "flow")
    return {
        "target": instruction._target.name,
        "bytes": instruction.bytes.hex(),
        **{name: getattr(instruction, name) for name in names},
        "fields": [field_record(each) for each in _fields(instruction)],
        "notes": _notes(instruction),
    }


def diagram(data: bytes, marks: Sequence[str]) -> Iterator[str]:
    """A row for each 32 bits, with the highest on the left as in the hex, and a mark under each bit."""
    word = int.from_bytes(data, "little")
    for start in range(0, 8 * len(data), _ROW):
        bits = range(min(start + _ROW, 8 * len(data)) - 1, start - 1, -1)
        yield "  " + "".join(f"{bit:<8}" for bit in bits[::4]).rstrip()
        yield "  " + " ".join(str(word >> bit & 1) for bit in bits) + f"   {word >> start & (1 << _ROW) - 1:08x}"
        yield ("  " + " ".join(marks[bit] for bit in bits)).rstrip()
        yield ""


def field_letters(fields: Sequence[FieldNote]) -> list[str]:
    """A mark for each bit."""
    marks = {
        bit: "." if each.kind == "unused" else _LETTERS[index % len(_LETTERS)]
        for index, each in enumerate(fields)
        for bit in each.bits
    }
    return [marks[bit] for bit in sorted(marks)]


def explanation_lines(instruction: Instruction) -> Iterator[str]:
    fields = _fields(instruction)
    letters = field_letters(fields)
    yield from textwrap.wrap(instruction.source, _WIDTH, subsequent_indent="    ", break_on_hyphens=False)
    yield ""
    yield from diagram(instruction.bytes, letters)
    for each in fields:
        place, value = spell_bits(each.bits), f"{each.value:#x}" if each.value > 9 else str(each.value)
        cells = f"{letters[each.bits[0]]} {each.name:<13} {place:<8} {value:>5}  "
        yield from (
            wrapped(cells, each.meaning)
            if len(cells) <= _WIDTH // 2
            else [*wrapped("", cells), *wrapped(" " * 32, each.meaning)]
        )
    yield ""
    yield from wrapped("reads   ", " ".join(instruction.reads) or "nothing")
    yield from wrapped("writes  ", " ".join(instruction.writes) or "nothing")
    yield from [f"flow    {instruction.flow}"] * (instruction.flow != "next")
    for note in _notes(instruction):
        yield from ["", *wrapped("", note)]


def near_miss_record(target: str, data: bytes, near: NearMiss | None) -> dict[str, object]:
    nearest = near and {"text": near.instruction.text, "bytes": near.instruction.bytes.hex(), "bits": near.bits}
    field = {
        "name": "data",
        "bits": list(range(8 * len(data))),
        "value": int.from_bytes(data, "little"),
        "meaning": "does not decode",
    }
    return {"target": target, "text": None, "bytes": data.hex(), "fields": [field], "nearest": nearest}


def near_miss_lines(target: str, data: bytes, near: NearMiss | None) -> Iterator[str]:
    yield f"This is not a {target} instruction."
    if not near:
        return
    size = near.instruction.size
    yield ""
    yield from diagram(data[:size].ljust(size, b"\0"), ["^" if bit in near.bits else " " for bit in range(8 * size)])
    yield from wrapped("The nearest is  ", near.instruction.text)
    if near.bits:
        names = [each.name for each in _fields(near.instruction) if not set(each.bits).isdisjoint(near.bits)]
        yield from wrapped(
            "It differs in   ", f"bit{'s' * (len(near.bits) > 1)} {spell_bits(near.bits)} ({', '.join(names)})"
        )
    if size > len(data):
        yield f"It has {size} bytes, and only {len(data)} were given."
