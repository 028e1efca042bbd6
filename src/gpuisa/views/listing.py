"""Code as a listing, as JSON lines, or as source that assembles again."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import lru_cache, partial
from typing import NamedTuple

from gpuisa.binary import demangle
from gpuisa.catalog import Target
from gpuisa.containers.code import GpuObject, References, Region
from gpuisa.engine.decode import Style
from gpuisa.instruction import Instruction
from gpuisa.views.terminal import printable

Write = Callable[[bytes], object]
STYLE = Style()
_JSON_KEYS = ("bytes", "mnemonic", "text", "source", "operands", "reads", "writes", "flow")
_FILLERS = ("s_nop", "s_code_end")


class Block(NamedTuple):
    """A region, and how to decode it."""

    region: Region
    target: Target
    owner: GpuObject | None = None

    def instructions(self) -> Iterator[Instruction]:
        return self.target.disassemble(self.region.code, self.region.address)


def _padding(block: Block) -> list[tuple[int, str]] | None:
    """If a gap between functions holds nothing but filler: the size and name of each run of it."""
    if block.region.kind != "gap":
        return None
    return _runs(block.target, bytes(block.region.code))


@lru_cache(64)
def _runs(target: Target, code: bytes) -> list[tuple[int, str]] | None:
    unit = target._table.unit
    runs, offset = [], 0
    while offset < len(code):
        word = code[offset : offset + unit]
        name = next(target.disassemble(word)).text if any(word) else "zeros"
        if name != "zeros" and not name.startswith(_FILLERS):
            return None
        repeats = re.compile(b"(?:%s)+" % re.escape(word)).match(code, offset)
        size = repeats.end() - offset if repeats else len(word)
        runs.append((size, name))
        offset += size
    return runs


def _write_annotated(references: References, write: Write, lines: bytes) -> None:
    """Adds the names of subroutines, and after an instruction's hex `<name>` for what it calls or refers to."""
    comment, digits = STYLE.comment.encode(), STYLE.address_digits
    ends = (lines.find(comment), lines.rfind(comment)) if lines else ()
    span = [int(lines[place + len(comment) :][:digits], 16) for place in ends]
    notes = [
        (lines.index(b"\n", found.end()), f" <{printable(name)}>")
        for found in re.finditer(rb"%s([0-9a-f]+) " % re.escape(STYLE.label_prefix.encode()), lines)
        if (name := references.symbols.get(int(found[1], 16)))
    ]
    for names in (references.symbols, references.relocations):
        for address in [address for address in names if span[0] <= address <= span[1]] if span else ():
            if (place := lines.find(b"%s%0*X" % (comment, digits, address))) < 0:
                continue
            if names is references.symbols:
                notes.append((lines.rfind(b"\n", 0, place) + 1, f"{printable(names[address])}:\n"))
            else:
                notes.append((lines.index(b"\n", place), f" <{printable(names[address])}>"))
    places = [0, *(place for place, _ in sorted(notes))]
    pieces = (lines[start:place] + note.encode() for start, (place, note) in zip(places, sorted(notes), strict=False))
    write(b"".join(pieces) + lines[places[-1] :])


def write_listing(title: str, blocks: Iterable[Block], write: Write) -> None:
    if title:
        write(f"// {printable(title)}\n".encode())
    for block in blocks:
        kind, name, address, code, references = block.region
        if (runs := _padding(block)) is not None:
            for size, filler in runs:
                write(f"\t{'':{STYLE.width}}// {address:012X}: padding, {size} bytes of {filler}\n".encode())
                address += size
            continue
        if kind == "gap":
            write(f"\n// {printable(name)}, outside any function\n".encode())
        elif name:
            readable = demangle(name)
            write(f"\n{f'// {printable(readable)}{chr(10)}' * (readable != name)}{printable(name)}:\n".encode())
        known = references()
        block.target._decoder.listing(
            code,
            address,
            STYLE,
            partial(_write_annotated, known, write) if known.symbols or known.relocations else write,
        )
    if title:
        write(b"\n")


def write_json(
    title: str, blocks: Iterable[Block], write: Write, more: Mapping[int, Mapping[str, object]] = {}
) -> None:
    """Padding is left out; all other bytes appear, as instructions or data. `more` has further keys, by address."""
    import json

    for block in blocks:
        if _padding(block) is not None:
            continue
        kernel = block.region.name if block.region.kind in ("kernel", "function") else None
        start = json.dumps({"target": block.target.name, "kernel": kernel})[:-1]
        known: dict[tuple[bytes, str], str] = {}
        symbols, relocations, *_ = block.region.references()
        for each in block.instructions():
            rest = known.get((each.bytes, each.text))
            if rest is None:
                operands = [_finite(operand._asdict()) for operand in each.operands]
                record = {name: getattr(each, name) for name in _JSON_KEYS}
                rest = json.dumps(record | {"bytes": each.bytes.hex(), "operands": operands})[1:]
                if all(operand["kind"] != "target" for operand in operands):
                    known[each.bytes, each.text] = rest
            symbol = relocations.get(each.address)
            if symbols and not symbol:
                symbol = next(filter(None, map(symbols.get, each._destinations)), None)
            place = f'"address": {each.address}, "symbol": {json.dumps(symbol) if symbol else "null"}'
            place += f", {json.dumps(more[each.address])[1:-1]}" if each.address in more else ""
            write(f"{start}, {place}, {rest}\n".encode())


def _finite(operand: dict[str, object]) -> dict[str, object]:
    """JSON has no infinity and no NaN; the operand's text still has the bits."""
    value = operand["value"]
    return operand | {"value": None} if isinstance(value, float) and value - value != 0 else operand
