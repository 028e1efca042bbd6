"""The line of the source that each instruction was compiled from."""

import bisect
from collections.abc import Iterator
from functools import lru_cache

from gpuisa.analysis.function import Function
from gpuisa.containers import dwarf
from gpuisa.containers.amdgpu import CodeObject
from gpuisa.containers.cubin import EM_CUDA, Cubin
from gpuisa.containers.dwarf import Cursor, LineProgram
from gpuisa.errors import FormatError
from gpuisa.program.source.debug_tables import Reader
from gpuisa.program.source.draft import Draft, Spot

_STRING_SECTIONS = {0x0E: ".debug_str", 0x1F: ".debug_line_str"}
Row = tuple[Spot, str]
"""The text is empty where a sequence ends."""


def _file_names(reader: Reader, program: LineProgram, width: int) -> list[str]:
    def stored(form: int, cursor: Cursor) -> bytes:
        sections = reader.draft.named(_STRING_SECTIONS.get(form, ""))
        if not sections or not sections[0]:
            raise FormatError("a line table names its files in a way that is not known")
        reader.at = cursor.at
        cursor.take(width)
        return Cursor(reader.draft.contents(sections[0]), reader.offset(width, sections[0])).string()

    return [name.decode(errors="replace").rpartition("/")[2] for name in program.file_names(reader.data, stored)]


def _rows(reader: Reader) -> Iterator[Row]:
    for unit in dwarf.units(reader.data):
        program = LineProgram.read(reader.data, unit)
        names, place, file, line = _file_names(reader, program, unit.width), None, 1, 1
        for start, end, opcode, extended, number in program.operations(reader.data, unit.end):
            steps, is_row = 0, opcode == dwarf.COPY or opcode >= program.opcode_base
            if opcode >= program.opcode_base:
                steps, rest = divmod(opcode - program.opcode_base, program.line_range)
                line += program.line_base + rest
            elif extended == dwarf.SET_ADDRESS:
                reader.at = end - number
                place = reader.address(number)
            elif opcode == dwarf.ADVANCE_PC:
                steps = Cursor(reader.data, start + 1).leb(signed=reader.draft.file.machine == EM_CUDA)
            else:
                steps = program.const_add * (opcode == dwarf.CONST_ADD_PC)
                line, file = (
                    line + number * (opcode == dwarf.ADVANCE_LINE),
                    number if opcode == dwarf.SET_FILE else file,
                )
            place = place and place.plus(
                steps * program.unit + number * (opcode == dwarf.FIXED_ADVANCE_PC < program.opcode_base)
            )
            if place and extended == dwarf.END_SEQUENCE:
                yield place, ""
            elif place and is_row:
                yield place, f"{names[file]}:{line}" if line and file < len(names) else ""
            place, file, line = (None, 1, 1) if extended == dwarf.END_SEQUENCE else (place, file, line)


@lru_cache(1)
def _table(owner: CodeObject | Cubin) -> tuple[dict[str, Spot], list[Row]]:
    draft = Draft(owner.elf if isinstance(owner, CodeObject) else owner.file)
    rows = [row for section in draft.named(".debug_line") for row in _rows(Reader(draft, section))]
    starts = {each.name: each.spot for each in draft.symbols.values() if each.spot}
    return starts, sorted(rows, key=lambda row: (row[0], bool(row[1])))


def source_lines(function: Function) -> list[str]:
    """Such as `kernel.cu:12`, for each instruction; empty where the file does not say."""
    starts, rows = _table(function.owner) if isinstance(function.owner, CodeObject | Cubin) else ({}, [])
    start = starts.get(function.name)
    if not start or not rows:
        return [""] * len(function.instructions)
    spots = (start.plus(each.address - function.region.address) for each in function.instructions)
    found = (rows[bisect.bisect(rows, spot, key=lambda row: row[0]) - 1] for spot in spots)
    return [text if spot.section == start.section else "" for spot, text in found]
