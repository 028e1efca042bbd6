"""Code as a listing, as JSON lines, or as source that assembles again."""

import itertools
import re
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

from gpuisa.binary import demangle
from gpuisa.catalog import Target
from gpuisa.containers.code import Region
from gpuisa.engine.decode import Style
from gpuisa.instruction import Instruction
from gpuisa.views.terminal import printable

Write = Callable[[bytes], object]
STYLE = Style()
_FILLERS = ("s_nop", "s_code_end")


class Block(NamedTuple):
    """A region, and how to decode it."""

    region: Region
    target: Target

    def instructions(self) -> Iterator[Instruction]:
        return self.target.disassemble(self.region.code, self.region.address)


def _padding(block: Block) -> list[tuple[int, str]] | None:
    """If a gap between functions holds nothing but filler: the size and name of each run of it."""
    if block.region.kind != "gap":
        return None
    code, unit = bytes(block.region.code), block.target._table.unit
    runs, offset = [], 0
    while offset < len(code):
        word = code[offset : offset + unit]
        name = next(block.target.disassemble(word)).text if any(word) else "zeros"
        if name != "zeros" and not name.startswith(_FILLERS):
            return None
        repeats = re.compile(b"(?:%s)+" % re.escape(word)).match(code, offset)
        size = repeats.end() - offset if repeats else len(word)
        runs.append((size, name))
        offset += size
    return runs


def write_listing(title: str, blocks: Iterable[Block], write: Write) -> None:
    if title:
        write(f"// {printable(title)}\n".encode())
    for block in blocks:
        kind, name, address, code = block.region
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
        block.target._decoder.listing(code, address, STYLE, write)
    if title:
        write(b"\n")


def write_json(title: str, blocks: Iterable[Block], write: Write) -> None:
    """Padding is left out; all other bytes appear, as instructions or data."""
    import json

    for block in blocks:
        if _padding(block) is not None:
            continue
        kernel = block.region.name if block.region.kind in ("kernel", "function") else None
        start = json.dumps({"target": block.target.name, "kernel": kernel})[:-1]
        known: dict[bytes, str] = {}
        for each in block.instructions():
            rest = known.get(each.bytes)
            if rest is None:
                operands = [_finite(operand._asdict()) for operand in each.operands]
                record = {
                    "bytes": each.bytes.hex(),
                    "mnemonic": each.mnemonic,
                    "text": each.text,
                    "source": each.source,
                }
                rest = json.dumps(
                    record
                    | {
                        "operands": operands,
                        **{
                            name: getattr(each, name) if each._knows_registers else None for name in ("reads", "writes")
                        },
                        "flow": each.flow,
                    }
                )[1:]
                if all(operand["kind"] != "target" for operand in operands):
                    known[each.bytes] = rest
            write(f'{start}, "address": {each.address}, {rest}\n'.encode())


def _finite(operand: dict[str, object]) -> dict[str, object]:
    """JSON has no infinity and no NaN; the operand's text still has the bits."""
    value = operand["value"]
    return operand | {"value": None} if isinstance(value, float) and value - value != 0 else operand


class SourceWriter:
    """Labels are numbered through the whole output, so that it assembles as one file."""

    def __init__(self) -> None:
        self._numbers = itertools.count(1)
        self._names: set[str] = set()

    def __call__(self, title: str, blocks: Iterable[Block], write: Write) -> None:
        from gpuisa.assembler.flat import SOURCE_MARK, SOURCE_VERSION

        features = None
        for block in blocks:
            if block.target.features != features:
                features = block.target.features
                options = f"-t {block.target.name}" + f" --mattr={features}" * bool(features)
                write(f"{SOURCE_MARK} {SOURCE_VERSION}; assemble with: gpuisa asm --raw {options}\n".encode())
            write("".join(f"{line}\n" for line in self._lines(block)).encode())

    def _lines(self, block: Block) -> Iterator[str]:
        kind, name, *_ = block.region
        if kind in ("kernel", "function"):
            is_usable = re.fullmatch(r"[A-Za-z_$][\w.$]*", name, re.ASCII) and name not in self._names
            self._names.add(name)
            yield f"\n{name}:" if is_usable else f"\n// {printable(name)}"
        instructions = list(block.instructions())
        wanted = {destination for each in instructions for destination in each._destinations}
        labels = {each.address: f".L{next(self._numbers)}" for each in instructions if each.address in wanted}
        for each in instructions:
            if each.address in labels:
                yield f"{labels[each.address]}:"
            yield f"\t{each._source_with(labels)}"
