"""Code as JSON lines."""

import json
from array import array
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING

from gpuisa.code.columns import KnownWords, WordColumn
from gpuisa.code.function import Function
from gpuisa.code.sequence import InstructionSequence
from gpuisa.engine.once import cache
from gpuisa.engine.twins import fastest
from gpuisa.isa.architecture import Architecture
from gpuisa.views.json_parts import LinePart, RowMaker, item_part
from gpuisa.views.line_loops import ADDRESS, HEX, LIST, SET, TEXT, Column, Row
from gpuisa.views.listing import CodeRegion, Write, padding

if TYPE_CHECKING:
    from gpuisa.views import line_loops as loops
else:
    loops = fastest("gpuisa.views.line_loops")

MoreKeys = Mapping[int, Mapping[str, object]]
"""By address."""
_HIGH_ADDRESS = 1 << 62
"""From here on, a branch may lead further than its source can say."""
_AFTER_ADDRESS: tuple[Column, ...] = (
    (b', "symbol": ', TEXT, b"null"),
    (b"", TEXT, b""),
    (b', "bytes": "', HEX, b""),
    (b'", "mnemonic": "', TEXT, b""),
    (b'", "text": "', TEXT, b""),
    (b'", "source": "', TEXT, b""),
    (b'", "operands": [', LIST, b""),
    (b'], "reads": [', SET, b""),
    (b'], "writes": [', SET, b""),
    (b'], "flow": "', TEXT, b""),
    (b'", "modifiers": ', TEXT, b""),
    (b', "control": ', TEXT, b"null"),
    (b', "guard": ', TEXT, b"null"),
    (b"}\n", TEXT, b""),
)
"""In the order of `LinePart`."""


def _keys(record: Mapping[str, object]) -> bytes:
    """Its JSON without the braces, to be joined with other keys."""
    return json.dumps(record)[1:-1].encode()


@cache
def _known_rows(architecture: Architecture) -> KnownWords[Row]:
    """The kernels of a file have most of their words in common."""
    return KnownWords(RowMaker(architecture).rows)


def _rows(code: InstructionSequence) -> list[Row]:
    """For each instruction."""
    by_word = _known_rows(code.architecture).of(code.words, code.modes)
    rows = WordColumn(by_word, code.words.numbers).spread()
    if code.decoded.address >= _HIGH_ADDRESS:
        for index in code.decoded.destinations:
            rows[index] = ()
    elif all(by_word):
        return rows
    return [row or (item_part(code.instruction(index)).packed(),) for index, row in enumerate(rows)]


def _places(function: Function, more: MoreKeys) -> dict[int, LinePart]:
    """By index, the keys that depend on where an instruction is."""
    code, references, symbols = function.decoded, function.references, dict[int, str]()
    if references.symbols:
        for index, destinations in code.destinations.items():
            if symbol := next(filter(None, map(references.symbols.get, destinations)), None):
                symbols[index] = symbol
    for address, symbol in references.relocations.items():
        if (found := code.index_exactly_at(address)) is not None:
            symbols[found] = symbol
    places = {index: LinePart(symbol=json.dumps(symbol).encode()) for index, symbol in symbols.items()}
    for index in range(len(code)) if more else ():
        places[index] = places.get(index, LinePart())._replace(more=b", " + _keys(more[code.address_of(index)]))
    return places


def write_function(function: Function, write: Write, more: MoreKeys | None = None) -> None:
    """`more` has further keys for each instruction."""
    region, code = function.region, function.decoded
    rows, offsets, ends = _rows(function.code), code.offsets, code.ends
    destinations = code.destinations
    for index, part in _places(function, more or {}).items():
        rows[index] += (part.packed(),)
    if function.architecture.table.bundle:
        instructions = iter(rows)
        rows = [(item_part(item).packed(),) if item.is_bundle_header else next(instructions) for item in function.items]
        places = [place for place, item in enumerate(function.items) if not item.is_bundle_header]
        destinations = {places[index]: own for index, own in destinations.items()}
        offsets = array("I", [item.address - region.address for item in function.items])
        ends = array("I", [item.end - region.address for item in function.items])
    kernel = region.name if region.kind in ("kernel", "function") else None
    start = b'{%b, "address": ' % _keys({"target": function.architecture.name, "kernel": kernel})
    template = (start, ADDRESS, b""), *_AFTER_ADDRESS
    loops.write_lines(template, rows, (region.code, region.address, offsets, ends), destinations, write)


def write_json(title: str, regions: Iterable[CodeRegion], write: Write) -> None:
    """Padding is left out; all other bytes appear, as instructions or data."""
    for code in regions:
        if padding(code) is None:
            write_function(Function(code.owner, code.region, code.architecture), write)
