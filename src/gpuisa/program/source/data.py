"""Sections of data as lines of source."""

import re
import struct
from collections.abc import Iterable, Iterator

from gpuisa.assembler.arguments import quoted
from gpuisa.program.source.code import label_lines
from gpuisa.program.source.draft import Draft, Spot

_WORDS_A_LINE = 8
_LONGEST_STRING = 4000
_RUNS = re.compile(rb"(?P<zeros>\0{32,})|(?<![ -~])(?P<text>(?:[ -~\t\n]{12,}\0?|[ -~]{4,}\0(?=[ -~]{4,}\0))+)")


def _numbers(data: bytes) -> Iterator[str]:
    words = struct.unpack_from(f"<{len(data) // 4}I", data)
    for start in range(0, len(words), _WORDS_A_LINE):
        line = words[start : start + _WORDS_A_LINE]
        yield "\t.long " + ("0x%08x, " * len(line) % line)[:-2]
    if rest := data[4 * len(words) :]:
        yield f"\t.byte {', '.join(map(hex, rest))}"


def _text(data: bytes) -> Iterator[str]:
    for line in re.findall(rb"(?s)[^\0\n]{0,%d}.?" % _LONGEST_STRING, data):
        if line:
            yield f"\t.asciz {quoted(line[:-1])}" if line.endswith(b"\0") else f"\t.ascii {quoted(line)}"


def bytes_lines(data: bytes, is_text: bool = False) -> Iterator[str]:
    if is_text:
        yield from _text(data)
        return
    done = 0
    for found in _RUNS.finditer(data):
        # Whole words of zeros, so that those after them stay words.
        start = found.start() + -(found.start() - done) % 4 * bool(found["zeros"])
        end = found.end() - (found.end() - start) % 4 * (bool(found["zeros"]) and found.end() < len(data))
        yield from _numbers(data[done:start])
        yield from [f"\t.zero {end - start}"] if found["zeros"] else _text(found[0])
        done = end
    yield from _numbers(data[done:])


def data_lines(draft: Draft, section: int, offsets: Iterable[int], data: bytes | None, is_text: bool) -> Iterator[str]:
    """`offsets` are those that have labels or pieces. `data` is None for a section that takes no room."""
    size, done = draft.sections[section].size if data is None else len(data), 0
    inner: list[Spot] = []

    def up_to(end: int) -> Iterator[str]:
        if end > done:
            yield from [f"\t.zero {end - done}"] if data is None else bytes_lines(data[done:end], is_text)

    for offset in sorted(set(offsets)):
        spot = Spot(section, offset)
        if not done <= offset <= size:
            inner.append(spot)
            continue
        yield from up_to(offset)
        alignment = draft.alignments.get(spot, 0)
        yield from label_lines(draft.labels, spot, f".p2align {alignment.bit_length() - 1}" * bool(alignment))
        piece, done = draft.pieces.get(spot), offset
        if piece and offset + piece.size <= size:
            yield from ("\t" * (len(piece.lines) == 1) + line for line in piece.lines)
            done += piece.size
    yield from up_to(size)
    for spot in inner:
        names = (line.removesuffix(":") for line in label_lines(draft.labels, spot) if line)
        yield from (f"{name} = {draft.labels.start(section)}{spot.offset:+}" for name in names)
