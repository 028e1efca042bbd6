"""The addresses and lengths in DWARF's line and frame tables, and in its plain lists of addresses."""

from gpuisa.containers import dwarf
from gpuisa.containers.cubin import EM_CUDA
from gpuisa.containers.dwarf import Cursor, LineProgram, Unit
from gpuisa.containers.leb128 import signed_leb
from gpuisa.errors import FormatError
from gpuisa.program.source.draft import Draft, Piece, Spot
from gpuisa.program.source.relocated import addend_of, relocation_at, target_of

_SET_LOC, _FRAME_OFFSET = 1, 0x80
_FRAME_ARGUMENTS = dict(enumerate(",,,,,uu,u,u,u,uu,,,uu,u,u,b,ub,uu,uu,u,uu,uu,ub".split(",")))
_FRAME_ARGUMENTS |= {0x2E: "u", 0x30: "uuu", 0x31: "uuu"}
"""A number of variable length, or a block."""
_FIXED_SIZE = (".debug_loc", ".debug_ranges", ".debug_addr")
_RELATIVE_4_BYTES = b"\x1b"


class Reader(Cursor):
    """Reads one section, and notes each place in it that must follow when code moves."""

    def __init__(self, draft: Draft, section: int) -> None:
        super().__init__(draft.contents(section))
        self.draft, self.section, self.labels = draft, section, draft.labels

    @property
    def here(self) -> Spot:
        return Spot(self.section, self.at)

    def address(self, size: int, is_end: bool = False, base: Spot | None = None) -> Spot | None:
        """None for one that names nothing. Without a relocation, it counts from `base` if there is one."""
        draft, spot, number = self.draft, self.here, self.fixed(size)
        if size not in (4, 8):
            raise FormatError(f"an address in it has {size} bytes")
        if relocation := relocation_at(draft, spot):
            draft.range_ends.update([spot] * is_end)
            return target_of(draft, relocation)
        if base:
            self.length(spot, size, base, number, is_end)
            return base.plus(number)
        if target := draft.spot_of(number, is_end):
            draft.put(spot, size, self.labels.end(target) if is_end else self.labels.named(target))
        return target

    def distance(self, start: Spot, number: int, is_end: bool) -> str:
        if not (self.draft.holds(start) and self.draft.holds(start.plus(number))):
            raise FormatError(f"an entry at {self.at:#x} reaches beyond its code")
        return self.labels.distance(start, start.plus(number), is_end)

    def length(self, spot: Spot, size: int, start: Spot | None, number: int, is_end: bool = True) -> None:
        if start and number:
            self.draft.put(spot, size, self.distance(start, number, is_end))

    def extent(self, size: int, start: Spot | None) -> None:
        self.length(self.here, size, start, self.fixed(size))

    def offset(self, size: int, section: int) -> int:
        """Of something in another section, or in this one, which may grow."""
        spot, number = self.here, self.fixed(size)
        if relocation := relocation_at(self.draft, spot):
            return addend_of(self.draft, relocation)
        if self.draft.section_names[section] not in _FIXED_SIZE:
            self.length(spot, size, Spot(section, 0), number, is_end=False)
        return number

    def enter(self, unit: Unit) -> None:
        self.at = unit.start
        self.length(self.here.plus(-unit.width), unit.width, self.here, unit.end - unit.start)

    def step(self, start: int, text: str, again: bytes) -> None:
        if again != self.data[start : self.at]:
            raise FormatError(f"the step at {start:#x} is not encoded as usual")
        self.draft.pieces[Spot(self.section, start)] = Piece(self.at - start, [text])


def read_lines(reader: Reader) -> None:
    for unit in dwarf.units(reader.data):
        reader.enter(unit)
        program = LineProgram.read(reader.data, unit)
        operations, place, pending = list(program.operations(reader.data, unit.end)), None, None
        for each, following in zip(operations, [*operations[1:], None], strict=True):
            is_row = each.opcode >= program.opcode_base
            if each.extended == dwarf.SET_ADDRESS:
                reader.at = each.end - each.number
                place = reader.address(each.number, bool(following and following.extended == dwarf.END_SEQUENCE))
            elif (
                each.opcode == dwarf.CONST_ADD_PC
                and not is_row
                and following
                and following.opcode >= program.opcode_base
            ):
                pending = each
            elif place and (is_row or each.opcode in (dwarf.ADVANCE_PC, dwarf.CONST_ADD_PC, dwarf.FIXED_ADVANCE_PC)):
                is_end = bool(following and following.extended == dwarf.END_SEQUENCE)
                place = _line_step(reader, program, place, (pending or each).start, each, is_end)
            pending = pending if pending is each else None
            place = None if each.extended == dwarf.END_SEQUENCE else place


def _line_step(
    reader: Reader, program: LineProgram, place: Spot, start: int, each: dwarf.Operation, is_end: bool
) -> Spot:
    reader.at, is_row = each.end, each.opcode >= program.opcode_base
    if each.opcode == dwarf.FIXED_ADVANCE_PC and not is_row:
        reader.length(Spot(reader.section, start + 1), 2, place, each.number, is_end)
        return place.plus(each.number)
    if each.opcode == dwarf.ADVANCE_PC and not is_row and reader.draft.file.machine == EM_CUDA:
        # ptxas writes it with a sign.
        number = Cursor(reader.data, start + 1).leb(signed=True)
        text = f".sleb128 ({reader.distance(place, number * program.unit, is_end)})" + f"/{program.unit}" * (
            program.unit > 1
        )
        reader.step(start + 1, text, signed_leb(number))
        return place.plus(number * program.unit)
    const_add = program.const_add * (reader.data[start] == dwarf.CONST_ADD_PC < program.opcode_base)
    own = (each.opcode - program.opcode_base) // program.line_range if is_row else each.number
    numbers = (
        [const_add, each.opcode - own * program.line_range, program.line_range]
        if is_row
        else [const_add] * bool(const_add)
    )
    if steps := own + const_add:
        distance = reader.distance(place, steps * program.unit, is_end)
        reader.step(
            start,
            f".line_step {', '.join(map(str, [distance, program.unit, *numbers]))}",
            dwarf.line_step(steps, *numbers),
        )
    return place.plus(steps * program.unit)


def read_frames(reader: Reader) -> None:
    """`.eh_frame` differs in that its pointers are relative."""
    is_relative = reader.draft.section_names[reader.section] == ".eh_frame"
    commons: dict[int, tuple[int, int]] = {}
    for unit in (each for each in dwarf.units(reader.data) if each.end > each.start):
        reader.enter(unit)
        mark, start = Cursor(reader.data, unit.start).fixed(unit.width), reader.here
        if mark == (0 if is_relative else (1 << 8 * unit.width) - 1):
            reader.take(unit.width)
            commons[unit.start - (4 if unit.width == 4 else 12)] = _common_entry(reader, is_relative)
            continue
        if is_relative:
            common = unit.start - reader.fixed(unit.width)
            reader.length(start, unit.width, Spot(reader.section, common), mark, is_end=False)
        else:
            common = reader.offset(unit.width, reader.section)
        if not commons:
            raise FormatError(f"the entry at {unit.start:#x} has no common entry before it")
        # ptxas does not always point at the start of one.
        step, size = commons.get(common) or commons[max(commons)]
        place = _relative_address(reader) if is_relative else reader.address(size)
        reader.extent(size, place)
        reader.take(reader.leb() if is_relative else 0)
        _frame_steps(reader, unit.end, place, step, size)


def _common_entry(reader: Reader, is_relative: bool) -> tuple[int, int]:
    """The bytes in a step, and in an address."""
    version, augmentation = reader.fixed(1), reader.string()
    size = reader.take(2)[0] if version >= 4 else reader.draft.headers.header.bits // 8
    step = reader.leb()
    if is_relative:
        reader.leb()
        reader.take(1) if version == 1 else reader.leb()
        if augmentation.startswith(b"zR") and reader.take(reader.leb()) == _RELATIVE_4_BYTES:
            return step, 4
    elif not augmentation or augmentation.startswith(b"[llvm"):
        return step, size
    raise FormatError("a common entry has an augmentation that is not known")


def _relative_address(reader: Reader) -> Spot | None:
    draft, spot = reader.draft, reader.here
    if relocation_at(draft, spot):
        return reader.address(4)
    target = draft.spot_of(draft.sections[spot.section].address + spot.offset + reader.fixed(4, signed=True))
    if target:
        draft.put(spot, 4, f"{draft.labels.named(target)}-.")
    return target


def _frame_steps(reader: Reader, end: int, place: Spot | None, step: int, size: int) -> None:
    while place and reader.at < end:
        start, opcode = reader.at, reader.fixed(1)
        width = dwarf.ADVANCE_LOC_WIDTHS.get(opcode, 0)
        if width or opcode & 0xC0 == dwarf.ADVANCE_LOC:
            steps = reader.fixed(width) if width else opcode - dwarf.ADVANCE_LOC
            # ptxas also steps back, by letting the sum overflow.
            if back := -steps * step % (1 << 32) if width == 4 and steps * step >= 1 << 31 else 0:
                distance = reader.distance(place.plus(-back), back, False)
                reader.draft.put(Spot(reader.section, start + 1), 4, f"({steps * step + back:#x}-({distance}))/{step}")
            elif steps:
                text = f".frame_step {reader.distance(place, steps * step, False)}, {step}" + f", {width}" * bool(width)
                reader.step(start, text, dwarf.frame_step(steps, width))
            place = place.plus(-back or steps * step)
        elif opcode == _SET_LOC:
            place = reader.address(size)
        elif opcode < dwarf.ADVANCE_LOC and opcode not in _FRAME_ARGUMENTS:
            raise FormatError(f"the opcode {opcode:#x} at {start:#x} is not known")
        else:
            for kind in _FRAME_ARGUMENTS.get(opcode, "u" * (opcode & 0xC0 == _FRAME_OFFSET)):
                number = reader.leb()
                reader.take(number * (kind == "b"))


def read_address_ranges(reader: Reader) -> None:
    for unit in dwarf.units(reader.data):
        reader.at = unit.start + 2 + unit.width
        size, first = reader.take(2)[0], unit.start - (4 if unit.width == 4 else 12)
        reader.take(-(reader.at - first) % (2 * size or 1))
        while reader.at < unit.end:
            reader.extent(size, reader.address(size))


def read_register_lives(reader: Reader) -> None:
    """NVIDIA's table of where each PTX register is kept, from which offset to which."""
    while reader.at < len(reader.data):
        name, count = reader.string().decode(errors="surrogateescape"), reader.fixed(4)
        symbol = reader.draft.symbols.get(name)
        if not symbol and any(each.name == name for each in reader.draft.symbols.values()):
            raise FormatError("it is not clear which function one of its tables is for")
        for _ in range(count):
            reader.take(4)
            reader.string()
            reader.take(4)
            for _ in range(2):
                reader.length(reader.here, 4, symbol.spot if symbol else None, reader.fixed(4), is_end=False)
