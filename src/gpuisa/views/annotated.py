"""A listing with branch arrows, loop depth, live registers and source lines; and the graph as DOT."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from gpuisa.analysis import facts
from gpuisa.analysis.function import Function
from gpuisa.analysis.source_lines import source_lines
from gpuisa.engine.decode import Style, form_text
from gpuisa.views.terminal import printable

MOST_LANES = 12
_STYLE = Style()
_CELL = 6


class Columns(NamedTuple):
    arrows: bool = False
    loops: bool = False
    live: bool = False
    lines: bool = False


class Arc(NamedTuple):
    """A branch, by the indices of two instructions."""

    start: int
    end: int
    lane: int


def arcs(function: Function) -> list[Arc]:
    """Short ones get the inner lanes."""
    blocks, lanes, found = function.graph.blocks, list[int](), []
    jumps = [
        (block.end - 1, blocks[each].start)
        for block in blocks
        for each in block.successors
        if blocks[each].start != block.end
    ]
    for start, end in sorted(jumps, key=lambda jump: abs(jump[0] - jump[1])):
        rows = (2 << abs(start - end)) - 1 << min(start, end)
        lane = next((number for number, taken in enumerate(lanes) if not taken & rows), len(lanes))
        if lane < MOST_LANES:
            lanes[lane : lane + 1] = [rows | (lanes[lane] if lane < len(lanes) else 0)]
            found.append(Arc(start, end, lane))
    return found


def _gutter(function: Function) -> list[str]:
    drawn = arcs(function)
    width = max((each.lane + 1 for each in drawn), default=0)
    rows = [[" "] * (width + 1) for _ in function.instructions]
    for start, end, lane in drawn:
        column, (top, bottom) = width - 1 - lane, sorted((start, end))
        for row in rows[top + 1 : bottom]:
            row[column] = "┼" if row[column] == "─" else "│"
        for index, corner in ((top, "┌"), (bottom, "└")):
            rows[index][column:] = [
                corner,
                *({" ": "─", "│": "┼"}.get(each, each) for each in rows[index][column + 1 :]),
            ]
        rows[end][-1] = ">"
    return ["".join(row) for row in rows]


def labelled_texts(function: Function) -> tuple[dict[int, str], list[str]]:
    """The labels, by the index of the instruction that each stands before; and the text of each instruction."""
    code, graph = function.instructions, function.graph
    wanted = {at for each, own in zip(code, function.facts, strict=True) if own.branches for at in each._destinations}
    wanted.update(at for each in function.indirect_targets.values() for at in each)
    names = {at: f"{_STYLE.label_prefix}{at:x}" for at in wanted if graph.index_of(at) is not None}
    texts = [
        (each._form and form_text(each._form, each._word, each.address + each.size, names)) or each.text
        for each in code
    ]
    return {graph.index_of(at) or 0: name for at, name in names.items()}, texts


def live_counts(function: Function) -> dict[str, list[int]]:
    """For each file of registers that it uses."""
    counts = {bank: [facts.count(each, bank) for each in function.live] for bank in function.banks}
    return {bank: each for bank, each in counts.items() if any(each)}


def annotated_lines(function: Function, columns: Columns) -> Iterator[str]:
    code, (labels, texts) = function.instructions, labelled_texts(function)
    gutter = _gutter(function) if columns.arrows else [""] * len(code)
    cells = {"loop": function.graph.depths} if columns.loops else {}
    cells |= live_counts(function) if columns.live else {}
    sources, last = source_lines(function) if columns.lines else [""] * len(code), ""
    if cells:
        yield "//" + "".join(f"{name:>{_CELL}}" for name in cells)[2:]
    for index, instruction in enumerate(code):
        margin = " " * _CELL * len(cells) + "".join("│" if each in "│┼└" else " " for each in gutter[index])
        subroutine = function.references.symbols.get(instruction.address)
        yield from (f"{margin}{printable(name)}:" for name in (subroutine, labels.get(index)) if name)
        if sources[index] not in ("", last):
            yield f"{margin} // {printable(last := sources[index])}"
        figures = "".join(f"{each[index] or '':>{_CELL}}" for each in cells.values())
        note = function.references.relocations.get(instruction.address)
        place = (
            f"{_STYLE.comment}{instruction.address:0{_STYLE.address_digits}X}"
            + f" <{printable(note or '')}>" * bool(note)
        )
        yield f"{figures}{gutter[index]}  {texts[index] + ' ':{_STYLE.width}}{place}"


def annotations(function: Function, columns: Columns) -> dict[int, dict[str, Any]]:
    """The further keys for JSON, by address."""
    code, graph = function.instructions, function.graph
    keys: dict[str, list[Any]] = {"loop_depth": graph.depths} if columns.loops else {}
    keys |= {"live": list(map(facts.names_of, function.live))} if columns.live else {}
    keys |= {"line": [each or None for each in source_lines(function)]} if columns.lines else {}
    if columns.arrows:
        ends = {each.end - 1: [code[graph.blocks[at].start].address for at in each.successors] for each in graph.blocks}
        keys["successors"] = [ends[index] if index in ends else [code[index + 1].address] for index in range(len(code))]
    return {each.address: {key: values[index] for key, values in keys.items()} for index, each in enumerate(code)}


def _quoted(text: str) -> str:
    return printable(text).replace("\\", "\\\\").replace('"', '\\"')


def dot_lines(function: Function) -> Iterator[str]:
    """Edges that close a loop are bold, and calls dashed."""
    graph, (_, texts) = function.graph, labelled_texts(function)
    closing = {
        (number, loop.header)
        for loop in graph.loops
        for number in graph.predecessors[loop.header]
        if number in loop.blocks
    }
    yield f'digraph "{_quoted(function.demangled)}" {{'
    yield '  node [shape=box, fontname="monospace"];'
    for number in sorted(graph.reachable):
        block = graph.blocks[number]
        lines = [
            f"{_STYLE.label_prefix}{function.instructions[block.start].address:x}:",
            *texts[block.start : block.end],
        ]
        label = "".join(f"{_quoted(line)}\\l" for line in lines)
        yield f'  b{number} [label="{label}"];'
        yield from (
            f"  b{number} -> b{each}{' [style=bold]' * ((number, each) in closing)};" for each in block.successors
        )
        yield from [f"  b{number} -> b{block.callee} [style=dashed];"] * (block.callee is not None)
    yield "}"
