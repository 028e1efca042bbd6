"""The pieces of DWARF: a cursor, units, and the steps of line and frame tables."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

from gpuisa.containers.leb128 import unsigned_leb
from gpuisa.errors import FormatError

COPY, ADVANCE_PC, ADVANCE_LINE, SET_FILE, CONST_ADD_PC, FIXED_ADVANCE_PC = 1, 2, 3, 4, 8, 9
END_SEQUENCE, SET_ADDRESS = 1, 2
"""Extended opcodes."""
ADVANCE_LOC = 0x40
ADVANCE_LOC_WIDTHS = {2: 1, 3: 2, 4: 4}
"""By opcode."""
_PATH, _STRING = 1, 8
_SKIPPED = {0x0B: 1, 0x05: 2, 0x06: 4, 0x07: 8, 0x1E: 16, 0x0F: 0}
"""The sizes of the forms that are no names; 0 if it varies."""
_LONG_FORMAT = 0xFFFFFFFF
_LONGEST_LEB = 19


class Cursor:
    def __init__(self, data: bytes, at: int = 0) -> None:
        self.data, self.at = data, at

    def take(self, size: int) -> bytes:
        if not 0 <= self.at <= self.at + size <= len(self.data):
            raise FormatError("it is cut short")
        self.at += size
        return self.data[self.at - size : self.at]

    def fixed(self, size: int, signed: bool = False) -> int:
        return int.from_bytes(self.take(size), "little", signed=signed)

    def leb(self, signed: bool = False) -> int:
        number = 0
        for shift in range(0, 7 * _LONGEST_LEB, 7):
            byte = self.fixed(1)
            number |= (byte & 0x7F) << shift
            if byte < 0x80:
                return number - (1 << shift + 7) * (signed and byte >= 0x40)
        raise FormatError("a number in it has no end")

    def string(self) -> bytes:
        end = self.data.find(0, self.at)
        return self.take((end if end >= 0 else len(self.data)) + 1 - self.at)[:-1]


class Unit(NamedTuple):
    """What follows a length."""

    start: int
    end: int
    width: int
    """Of that length, and of the offsets in the unit."""


def units(data: bytes) -> Iterator[Unit]:
    cursor = Cursor(data)
    while cursor.at < len(data):
        length, width = cursor.fixed(4), 4
        if length == _LONG_FORMAT:
            length, width = cursor.fixed(8), 8
        start = cursor.at
        cursor.take(length)
        yield Unit(start, cursor.at, width)


class LineProgram(NamedTuple):
    version: int
    files_at: int
    start: int
    unit: int
    """The bytes in one step of the address."""
    line_base: int
    line_range: int
    opcode_base: int
    argument_counts: bytes

    @staticmethod
    def read(data: bytes, unit: Unit) -> "LineProgram":
        cursor = Cursor(data, unit.start)
        version = cursor.fixed(2)
        cursor.take(2 * (version >= 5))
        length = cursor.fixed(unit.width)
        start, step = cursor.at + length, cursor.fixed(1)
        cursor.take(1 + (version >= 4))
        line_base, line_range, opcode_base = cursor.fixed(1, signed=True), cursor.fixed(1), cursor.fixed(1)
        if not (2 <= version <= 5 and step and line_range and opcode_base):
            raise FormatError(f"a line table of version {version} has a header that is not known")
        counts = cursor.take(opcode_base - 1)
        return LineProgram(version, cursor.at, start, step, line_base, line_range, opcode_base, counts)

    @property
    def const_add(self) -> int:
        return (255 - self.opcode_base) // self.line_range

    def file_names(self, data: bytes, strings: Callable[[int, Cursor], bytes]) -> list[bytes]:
        """By their numbers, without their folders. `strings` reads one in a form that points into another section."""
        cursor, names = Cursor(data, self.files_at), [b""]
        if self.version < 5:
            while cursor.string():
                pass
            while name := cursor.string():
                names.append(name)
                for _ in range(3):
                    cursor.leb()
            return names
        for _ in ("folders", "files"):
            fields, names = [(cursor.leb(), cursor.leb()) for _ in range(cursor.fixed(1))], []
            for kind, form in (field for _ in range(min(cursor.leb(), len(data))) for field in fields):
                if form in _SKIPPED:
                    cursor.take(_SKIPPED[form]) if _SKIPPED[form] else cursor.leb()
                else:
                    names += [cursor.string() if form == _STRING else strings(form, cursor)][: kind == _PATH]
        return names

    def operations(self, data: bytes, end: int) -> Iterator["Operation"]:
        cursor = Cursor(data, self.start)
        while cursor.at < end:
            start, opcode, extended, number = cursor.at, cursor.fixed(1), 0, 0
            if not opcode:
                body = cursor.take(cursor.leb())
                extended, number = body[0] if body else 0, len(body) - 1
            elif opcode == FIXED_ADVANCE_PC < self.opcode_base:
                number = cursor.fixed(2)
            elif opcode < self.opcode_base:
                numbers = [cursor.leb(opcode == ADVANCE_LINE) for _ in range(self.argument_counts[opcode - 1])]
                number = numbers[0] if numbers else 0
            yield Operation(start, cursor.at, opcode, extended, number)


class Operation(NamedTuple):
    start: int
    end: int
    opcode: int
    extended: int
    number: int
    """Its argument; for an extended opcode, the size of that."""


def line_step(steps: int, const_add: int = 0, row: int = 0, line_range: int = 0) -> bytes:
    """`row` is the special opcode that would add the row without a step. `const_add` allows that opcode."""
    for prefix, rest in ((bytes([CONST_ADD_PC]), steps - const_add), (b"", steps))[not const_add :]:
        if (rest >= 0 and row + rest * line_range < 256) if row else (prefix and not rest):
            return prefix + bytes([row + rest * line_range] * bool(row))
    return bytes([ADVANCE_PC]) + unsigned_leb(steps) + bytes([row] * bool(row))


def frame_step(steps: int, least: int = 0) -> bytes:
    """With an operand of at least so many bytes."""
    if not least and steps < ADVANCE_LOC:
        return bytes([ADVANCE_LOC | steps])
    opcode, width = next(
        each for each in ADVANCE_LOC_WIDTHS.items() if min(least, 4) <= each[1] and not steps >> 8 * each[1]
    )
    return bytes([opcode]) + steps.to_bytes(width, "little")
