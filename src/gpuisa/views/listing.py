"""Code as a listing."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import lru_cache
from itertools import groupby

from gpuisa.containers.code import GpuObject, Region
from gpuisa.demangling import demangle
from gpuisa.engine.decode import Style
from gpuisa.isa.architecture import Architecture
from gpuisa.light_typing import TYPE_CHECKING, NamedTuple
from gpuisa.views.terminal import printable

if TYPE_CHECKING:  # most listings make no object for an instruction
    from gpuisa.isa.decoded import Decoded

Write = Callable[[bytes], object]
Runs = Sequence[tuple[int, str]]
"""The size and name of each run of one filler."""
STYLE = Style()
_LONGEST_USUAL_GAP = 256
_PADDING_LINE = b"\t" + b" " * STYLE.width + b"// %012X: padding, %d bytes of %s\n"


class CodeRegion(NamedTuple):
    """A region, and how to decode it."""

    region: Region
    architecture: Architecture
    owner: GpuObject | None = None


def padding(code: CodeRegion) -> Runs | None:
    """If a gap between functions holds nothing but filler."""
    if code.region.kind != "gap":
        return None
    data = bytes(code.region.code)
    if len(data) <= _LONGEST_USUAL_GAP:
        return _usual_filler_runs(code.architecture, data)
    return _filler_runs(code.architecture, data)


@lru_cache(64)
def _filler_name(architecture: Architecture, word: bytes) -> str | None:
    if not any(word):
        return "zeros"
    mnemonic, text = architecture.decoder.first_spelling(word)
    return text if mnemonic and architecture.is_filler(mnemonic) else None


def _filler_runs(architecture: Architecture, code: bytes) -> Runs | None:
    unit = architecture.decoder.unit
    if code and code == code[:unit] * (len(code) // unit):  # as nearly every gap is
        name = _filler_name(architecture, code[:unit])
        return None if name is None else [(len(code), name)]
    runs = []
    for word, repeats in groupby(code[offset : offset + unit] for offset in range(0, len(code), unit)):
        name = _filler_name(architecture, word)
        if name is None:
            return None
        runs.append((sum(map(len, repeats)), name))
    return runs


_usual_filler_runs = lru_cache(_LONGEST_USUAL_GAP)(_filler_runs)


def renamed_items(code: CodeRegion) -> "list[Decoded] | None":
    """If any of its operands may mean other registers than they name: every item, with the mode that it runs in."""
    if not code.architecture.may_rename(code.region.code):
        return None
    from gpuisa.code.function import Function

    return Function(code.owner, code.region, code.architecture).items


def _printable_names(names: Mapping[int, str]) -> dict[int, str]:
    return {address: printable(name) for address, name in names.items()}


def heading(name: str) -> str:
    """The lines above a function."""
    readable = demangle(name)
    if readable == name:
        return f"\n{printable(name)}:\n"
    return f"\n// {printable(readable)}\n{printable(name)}:\n"


def _write_instructions(code: CodeRegion, write: Write) -> None:
    region, decoder = code.region, code.architecture.decoder
    references = region.references()
    if code.architecture.may_rename(region.code):
        from gpuisa.views.renamed_listing import write_renamed

        write_renamed(code.owner, region, code.architecture, STYLE, write)
    elif references.symbols or references.relocations:
        symbols, relocations = _printable_names(references.symbols), _printable_names(references.relocations)
        decoder.listing(region.code, region.address, STYLE, write, symbols, relocations)
    else:
        decoder.listing(region.code, region.address, STYLE, write)


def write_listing(title: str, regions: Iterable[CodeRegion], write: Write) -> None:
    if title:
        write(f"// {printable(title)}\n".encode())
    for code in regions:
        region = code.region
        if (runs := padding(code)) is not None:
            address = region.address
            for size, filler in runs:
                write(_PADDING_LINE % (address, size, filler.encode()))
                address += size
            continue
        if region.kind == "gap":
            write(f"\n// {printable(region.name)}, outside any function\n".encode())
        elif region.name:
            write(heading(region.name).encode())
        _write_instructions(code, write)
    if title:
        write(b"\n")
