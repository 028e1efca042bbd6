"""The addresses in DWARF's entries, and in the lists of ranges and locations that they lead to."""

from typing import NamedTuple

from gpuisa.containers import dwarf
from gpuisa.containers.cubin import EM_CUDA
from gpuisa.containers.dwarf import Cursor, Unit
from gpuisa.containers.leb128 import unsigned_leb
from gpuisa.errors import FormatError
from gpuisa.program.source.debug_tables import Reader
from gpuisa.program.source.draft import Draft, Spot
from gpuisa.program.source.relocated import addend_of, relocation_at

_ADDRESS, _REFERENCE_ADDRESS, _SECTION_OFFSET, _IMPLICIT, _STRING = 0x01, 0x10, 0x17, 0x21, 0x08
_CONSTANTS = {0x0B: 1, 0x05: 2, 0x06: 4, 0x07: 8}
_INDEXED_ADDRESSES = {0x1B: 0, 0x29: 1, 0x2A: 2, 0x2B: 3, 0x2C: 4}
_FIXED = _CONSTANTS | {0x0C: 1, 0x11: 1, 0x12: 2, 0x13: 4, 0x14: 8, 0x19: 0, 0x1C: 4, 0x1E: 16, 0x20: 8, _IMPLICIT: 0}
_FIXED |= {0x24: 8, 0x25: 1, 0x26: 2, 0x27: 3, 0x28: 4} | {
    form: size for form, size in _INDEXED_ADDRESSES.items() if size
}
_OFFSETS = (0x0E, _SECTION_OFFSET, 0x1D, 0x1F)
_LOCATION_INDEX, _RANGE_INDEX = 0x22, 0x23
_VARIABLE = (0x0D, 0x0F, 0x15, 0x1A, 0x1B, _LOCATION_INDEX, _RANGE_INDEX)
_BLOCKS = {0x0A: 1, 0x03: 2, 0x04: 4, 0x09: 0, 0x18: 0}
"""The size of their length, which is 0 if it varies."""

_LINES, _LOW, _HIGH, _RANGES, _ADDRESS_BASE, _RANGE_BASE, _LOCATION_BASE = 0x10, 0x11, 0x12, 0x55, 0x73, 0x74, 0x8C
_LOCATIONS = (0x02, 0x19, 0x2A, 0x40, 0x46, 0x48, 0x4A, 0x4D)
_PUSH_ADDRESS = 0x03
_SUBPROGRAM = 0x2E
_RANGE_ENTRIES = ("", "B", "xx", "xl", "oo", "A", "aa", "al")
_LOCATION_ENTRIES = (*_RANGE_ENTRIES[:5], "-", *_RANGE_ENTRIES[5:])
"""By kind: an address by inde`x`, an `a`ddress, an `o`ffset from the base, a `l`ength; in capitals, a new base."""


class _Field(NamedTuple):
    form: int
    at: int
    size: int
    number: int


Abbreviations = dict[int, tuple[int, list[tuple[int, int]]]]


def _abbreviations(data: bytes, start: int) -> Abbreviations:
    """Each one's tag, and its attributes with their forms."""
    cursor, found = Cursor(data, start), Abbreviations()
    while code := cursor.leb():
        found[code] = _, fields = cursor.leb(), []
        cursor.take(1)
        while any(pair := (cursor.leb(), cursor.leb())):
            fields.append(pair)
            if pair[1] == _IMPLICIT:
                cursor.leb()
    return found


class _Unit:
    def __init__(self, info: Reader, unit: Unit, others: "_Sections") -> None:
        self._info, self._unit, self._others = info, unit, others
        self._sizes = _FIXED | dict.fromkeys((*_OFFSETS, _REFERENCE_ADDRESS), unit.width)
        info.at = unit.start
        self._version = info.fixed(2)
        kind, self._size = info.take(2) if self._version >= 5 else (1, 0)
        if not 2 <= self._version <= 5 or kind not in (1, 3):
            raise FormatError(f"a unit of version {self._version} and type {kind} is not known")
        table = others[".debug_abbrev"]
        self._abbreviations = _abbreviations(table.data, self._plain_offset(self._field(_SECTION_OFFSET)))
        self._size = self._size or info.fixed(1)
        self._bases: dict[int, int] = {}
        self._base: Spot | None = None

    def _plain_offset(self, field: _Field) -> int:
        relocation = relocation_at(self._info.draft, Spot(self._info.section, field.at))
        return addend_of(self._info.draft, relocation) if relocation else field.number

    def _field(self, form: int) -> _Field:
        info, start = self._info, self._info.at
        if form in _BLOCKS:
            size = info.fixed(_BLOCKS[form]) if _BLOCKS[form] else info.leb()
            return _Field(form, info.at, size, int.from_bytes(info.take(size)[:1]))
        if form in _VARIABLE or form == _STRING:
            return _Field(form, start, 0, len(info.string()) if form == _STRING else info.leb())
        is_address = form == _ADDRESS or (form == _REFERENCE_ADDRESS and self._version == 2)
        if not is_address and form not in self._sizes:
            raise FormatError(f"the form {form:#x} is not known")
        size = self._size if is_address else self._sizes[form]
        return _Field(form, start, size, info.fixed(size))

    def read(self) -> None:
        info, is_first = self._info, True
        while info.at < self._unit.end:
            if not (code := info.leb()):
                continue
            if code not in self._abbreviations:
                raise FormatError(f"the abbreviation {code} is not there")
            tag, attributes = self._abbreviations[code]
            fields, end = {name: self._field(form) for name, form in attributes}, info.at
            self._entry(fields, is_first or (tag == _SUBPROGRAM and self._is_apart))
            info.at, is_first = end, False

    @property
    def _is_apart(self) -> bool:
        """In a cubin, each function has its own section, from which its lists count."""
        return bool(self._info.draft.file.machine == EM_CUDA)

    def _at(self, field: _Field) -> Reader:
        self._info.at = field.at
        return self._info

    def _address(self, field: _Field, is_end: bool = False) -> Spot | None:
        if field.form == _ADDRESS:
            return self._at(field).address(field.size, is_end)
        return self._indexed(field.number) if field.form in _INDEXED_ADDRESSES else None

    def _indexed(self, index: int) -> Spot | None:
        table = self._others[".debug_addr"]
        table.at = self._bases.get(_ADDRESS_BASE, 0) + index * self._size
        return table.address(self._size)

    def _entry(self, fields: dict[int, _Field], gives_base: bool) -> None:
        tables = {_LINES: ".debug_line", _ADDRESS_BASE: ".debug_addr", _RANGE_BASE: ".debug_rnglists"}
        for name, table in (tables | {_LOCATION_BASE: ".debug_loclists"}).items():
            if name in fields:
                self._bases[name] = self._at(fields[name]).offset(fields[name].size, self._others[table].section)
        low = self._address(fields[_LOW]) if _LOW in fields else None
        self._base = low if gives_base else self._base
        for name, field in fields.items():
            is_list = field.form == _SECTION_OFFSET or (
                self._version < 4 and field.size >= 4 and field.form in _CONSTANTS
            )
            if name == _HIGH and field.form in _CONSTANTS:
                self._at(field).extent(field.size, low)
            elif name == _HIGH and field.form in _VARIABLE and field.form not in _INDEXED_ADDRESSES:
                raise FormatError("the length of a function has no fixed size")
            elif field.form in (_RANGE_INDEX, _LOCATION_INDEX) or (is_list and name in (_RANGES, *_LOCATIONS)):
                self._list(field, has_locations=name in _LOCATIONS)
            elif (
                name in _LOCATIONS
                and field.form in _BLOCKS
                and field.number == _PUSH_ADDRESS
                and field.size > self._size
            ):
                self._at(field._replace(at=field.at + 1)).address(self._size)
            else:
                self._address(field, name == _HIGH)

    def _list(self, field: _Field, has_locations: bool) -> None:
        is_new = self._version >= 5
        reader = self._others[".debug_" + (("ranges", "loc"), ("rnglists", "loclists"))[is_new][has_locations]]
        if field.form in (_RANGE_INDEX, _LOCATION_INDEX):
            base, width = self._bases.get(_LOCATION_BASE if has_locations else _RANGE_BASE, 0), self._unit.width
            reader.at = base + field.number * width
            spot, distance = reader.here, reader.fixed(width)
            reader.length(spot, width, Spot(reader.section, base), distance, is_end=False)
            reader.at = base + distance
        else:
            reader.at = self._at(field).offset(field.size, reader.section)
        (self._new_list if is_new else self._old_list)(reader, has_locations)

    def _old_list(self, reader: Reader, has_locations: bool) -> None:
        base, size = self._base, self._size
        while True:
            first, second = (reader.draft.number_at(reader.here.plus(at), size) for at in (0, size))
            if first == (1 << 8 * size) - 1:
                reader.take(size)
                base = reader.address(size)
                continue
            if not (first or second or relocation_at(reader.draft, reader.here)):
                return
            reader.address(size, base=base)
            reader.address(size, is_end=first != second, base=base)
            reader.take(reader.fixed(2) if has_locations else 0)

    def _new_list(self, reader: Reader, has_locations: bool) -> None:
        base, kinds = self._base, _LOCATION_ENTRIES if has_locations else _RANGE_ENTRIES
        while kind := reader.fixed(1):
            if kind >= len(kinds):
                raise FormatError(f"an entry of kind {kind} in a list is not known")
            place = None
            for position, letter in enumerate(kinds[kind].strip("-")):
                start, origin = reader.at, base if letter == "o" else place
                if letter in "aA":
                    place = reader.address(self._size, is_end=bool(position))
                elif letter in "xB":
                    place = self._indexed(reader.leb())
                elif (number := reader.leb()) and origin:
                    is_end = bool(position) and (letter == "l" or place != origin.plus(number))
                    reader.step(start, f".uleb128 {reader.distance(origin, number, is_end)}", unsigned_leb(number))
                    place = origin.plus(number)
                base = place if letter in "AB" else base
            reader.take(reader.leb() if has_locations and not kinds[kind].isupper() else 0)


class _Sections(dict[str, Reader]):
    def __init__(self, draft: Draft) -> None:
        self._draft = draft

    def __missing__(self, name: str) -> Reader:
        if len(found := self._draft.named(name)) != 1:
            raise FormatError(f"it needs one section {name}")
        return self.setdefault(name, Reader(self._draft, found[0]))


def read_entries(reader: Reader) -> None:
    others = _Sections(reader.draft)
    for unit in dwarf.units(reader.data):
        _Unit(reader, unit, others).read()


def read_addresses(reader: Reader) -> None:
    for unit in dwarf.units(reader.data):
        reader.at = unit.start + 2
        size = reader.take(2)[0]
        while reader.at < unit.end:
            reader.address(size)


def read_list_lengths(reader: Reader) -> None:
    for unit in dwarf.units(reader.data):
        reader.enter(unit)
