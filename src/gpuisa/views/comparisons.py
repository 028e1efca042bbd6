"""What `crosscheck` prints."""

import textwrap
from collections.abc import Iterator

from gpuisa.analysis.crosscheck import INSTALLED, MEANING, SAME, SPELLING, Comparison
from gpuisa.views.terminal import printable

_WIDTH = 100
_VERDICTS = {SAME: "", SPELLING: "spelling: ", MEANING: "DIFFERS IN MEANING: "}


def comparison_record(comparison: Comparison) -> dict[str, object]:
    instruction = comparison.instruction
    return {
        "target": instruction._target.name,
        "address": instruction.address,
        "bytes": instruction.bytes.hex(),
        "agree": not comparison.differs,
        "readings": [each._asdict() for each in comparison.readings],
        "notes": comparison.notes,
    }


def comparison_lines(comparison: Comparison) -> Iterator[str]:
    instruction, readings, notes = comparison
    size = instruction._target._table.word_size
    words = (instruction.bytes[at : at + size][::-1].hex() for at in range(0, instruction.size, size))
    yield f"{instruction.address:06x}: {' '.join(words)}"
    width = max(len(each.source) for each in readings)
    for source, text, verdict, reasons in readings:
        yield printable(f"  {source:{width}}  {text or '-'}")
        yield from (printable(f"  {'':{width}}    {_VERDICTS.get(verdict, '')}{reason}") for reason in reasons)
    answered = [each for each in readings if each.text]
    own = [each for each in answered if not each.source.endswith(INSTALLED)]
    if comparison.differs:
        yield "  They differ in meaning."
    elif len(answered) > 1:
        counted = own if len(own) > 1 else answered
        count = {2: "The two", 3: "The three"}.get(len(counted), f"All {len(counted)}")
        spelling = ": they differ only in spelling" * any(each.verdict == SPELLING for each in counted)
        yield f"  {count} agree{spelling}." + " So does the installed tool." * (len(counted) < len(answered))
    for note in notes:
        yield from textwrap.wrap(note, _WIDTH, initial_indent="  ", subsequent_indent="  ")
