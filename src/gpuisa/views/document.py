"""A page as a list of blocks, and its text for a terminal, in Markdown and in reStructuredText."""

import re
import textwrap
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple

_WIDTH = 80
_WIDEST_COLUMN = 26


class Heading(NamedTuple):
    text: str
    level: int = 1


class Paragraph(NamedTuple):
    text: str


class Code(NamedTuple):
    lines: Sequence[str]


class Items(NamedTuple):
    texts: Sequence[str]


class Grid(NamedTuple):
    head: Sequence[str]
    rows: Sequence[Sequence[str]]


Block = Heading | Paragraph | Code | Items | Grid


def wrapped(head: str, text: str) -> list[str]:
    """`text` after `head`, in lines that fit a terminal."""
    indent = " " * min(len(head), _WIDTH // 2)
    return textwrap.wrap(text, _WIDTH, initial_indent=head, subsequent_indent=indent, break_on_hyphens=False) or [head]


def _columns(grid: Grid) -> Iterator[str]:
    """The last column wraps, and starts a line of its own after a cell that is too long."""
    rows = [grid.head, *grid.rows]
    widths = [min(max(len(row[index]) for row in rows), _WIDEST_COLUMN) for index in range(len(grid.head) - 1)]
    indent = min(sum(widths) + 2 * len(widths) + 2, _WIDTH // 2)
    for *cells, last in rows:
        head = "  " + "".join(f"{cell:{width}}  " for cell, width in zip(cells, widths, strict=True))
        if len(head.rstrip()) + 2 > indent:
            yield from wrapped("  ", head.strip())
            head = ""
        yield from (line.rstrip() for line in wrapped(head.rstrip().ljust(indent), last) if line.strip())


def _terminal(block: Block) -> Iterable[str]:
    match block:
        case Heading(text, level):
            return [*wrapped("", text), *["=-"[level - 1] * min(len(text), _WIDTH)]] if level < 3 else [f"{text}:"]
        case Paragraph(text):
            return wrapped("", text)
        case Code(lines):
            return [
                each for line in lines for each in ([f"  {line}"] if len(line) < _WIDTH - 1 else wrapped("  ", line))
            ]
        case Items(texts):
            return [line for text in texts for line in wrapped("  - ", text)]
    return _columns(block)


def _escaped(text: str, special: str) -> str:
    return re.sub(special, r"\\\g<0>", text)


def _markdown(block: Block) -> Iterable[str]:
    def plain(text: str) -> str:
        return _escaped(text, r"[\\`*<|~\[]|(?<![^\W_])_|_(?![^\W_])")

    match block:
        case Heading(text, level):
            return [f"{'#' * level} {plain(text)}"]
        case Paragraph(text):
            return [plain(text)]
        case Code(lines):
            return ["```", *lines, "```"]
        case Items(texts):
            return [f"- {plain(text)}" for text in texts]
    return [f"| {' | '.join(map(plain, row))} |" for row in (block.head, ["---"] * len(block.head), *block.rows)]


def _restructured(block: Block) -> Iterable[str]:
    def plain(text: str) -> str:
        return _escaped(text, r"[\\`*|]|_(?![^\W_])|^[-+.:/]|(?<=^\w)[.)]|:(?=:)")

    match block:
        case Heading(text, level):
            return [plain(text), "=-~"[level - 1] * len(plain(text))]
        case Paragraph(text):
            return [plain(text)]
        case Code(lines):
            return ["::", "", *(f"    {line}" for line in lines)]
        case Items(texts):
            return [f"- {plain(text)}" for text in texts]
    rows = (block.head, *block.rows)
    cells = (f"   {' ' if index else '*'} - {plain(cell)}".rstrip() for row in rows for index, cell in enumerate(row))
    return [".. list-table::", "   :header-rows: 1", "", *cells]


FORMATS: dict[str, Callable[[Block], Iterable[str]]] = {"text": _terminal, "md": _markdown, "rst": _restructured}


def render(blocks: Iterable[Block], format: str) -> str:
    return "\n\n".join("\n".join(FORMATS[format](block)) for block in blocks) + "\n"
