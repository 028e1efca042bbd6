"""Where in the file, and at which address, each section goes."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

from gpuisa.containers import elf
from gpuisa.containers.elf_headers import CLASSES, Segment
from gpuisa.containers.reading import aligned
from gpuisa.program.plan import Plan

_TABLE_ALIGNMENT = 8
_SEGMENT_TABLE, _SECTION_TABLE, _FILLERS = -1, -2, -3


class _Item(NamedTuple):
    """Something in the old file."""

    offset: int
    old_size: int
    number: int
    """A section's index, or one of the negative numbers above; further fillers count down."""
    size: int
    alignment: int


def _items(plan: Plan, sizes: Sequence[int], without_bits: Collection[int], old_count: int) -> list[_Item]:
    header, layouts = plan.header, CLASSES[plan.header.bits]
    segments, row = len(plan.segments) * layouts.segment.shape.size, layouts.section.shape.size
    items = [
        _Item(header.segments_at, segments, _SEGMENT_TABLE, segments, _TABLE_ALIGNMENT),
        _Item(header.sections_at, old_count * row, _SECTION_TABLE, len(plan.sections) * row, _TABLE_ALIGNMENT),
        *(_Item(at, len(data), _FILLERS - index, len(data), 1) for index, (at, data) in enumerate(plan.fillers)),
    ]
    for index, (old, size) in enumerate(zip((each.header for each in plan.sections[:old_count]), sizes, strict=False)):
        has_bits = index not in without_bits
        alignment = old.alignment if has_bits or old.address else 1
        items += [_Item(old.offset, old.size * has_bits, index, size * has_bits, alignment)] * bool(index)
    return sorted(items, key=lambda each: (each.offset, each.old_size > 0, each.number))


def make_room(plan: Plan, sizes: Sequence[int], without_bits: Collection[int], old_count: int) -> None:
    """Everything stays where it was until something no longer fits; from there on, offsets and addresses rise alike."""
    items = _items(plan, sizes, without_bits, old_count)
    steps = [1]
    for item in reversed(items):
        steps.append(max(steps[-1], item.alignment))
    shift = end = old_end = top = old_top = 0
    shifts: dict[int, int] = {}
    for item in items:
        old = plan.sections[item.number].header if item.number > 0 else None
        address = old.address if old and old.flags & elf.SHF_ALLOC else 0
        # What overlapped before, as sections that share their bytes do, may go on overlapping.
        lack = max((end - item.offset) * (item.offset >= old_end), (top - address) * (address >= old_top > 0)) - shift
        shifts[item.number] = shift = shift + aligned(max(lack, 0), steps.pop())
        end, old_end = max(end, item.offset + shift + item.size), max(old_end, item.offset + item.old_size)
        if old and address:
            top, old_top = max(top, address + shift + sizes[item.number]), max(old_top, address + old.size)
    plan.segments = [_followed(each, plan, items, shifts, sizes, without_bits) for each in plan.segments]
    plan.fillers = [(at + shifts[_FILLERS - index], data) for index, (at, data) in enumerate(plan.fillers)]
    entry = plan.header.entry
    for index, section in enumerate(plan.sections[1:], 1):
        old = section.header
        if index >= old_count:
            section.header = old._replace(offset=aligned(end, old.alignment or 1), size=sizes[index])
            end = section.header.offset + sizes[index] * (index not in without_bits)
            continue
        address = old.address and old.address + shifts[index]
        entry += shifts[index] * (0 < old.address <= plan.header.entry < old.address + old.size)
        section.header = old._replace(offset=old.offset + shifts[index], address=address, size=sizes[index])
    plan.header = plan.header._replace(
        entry=entry,
        segments_at=plan.header.segments_at + shifts[_SEGMENT_TABLE],
        sections_at=plan.header.sections_at + shifts[_SECTION_TABLE],
    )


def _followed(
    segment: Segment,
    plan: Plan,
    items: list[_Item],
    shifts: dict[int, int],
    sizes: Sequence[int],
    without_bits: Collection[int],
) -> Segment:
    start, end = segment.offset, segment.offset + segment.file_size
    if not (start or segment.memory_size):
        return segment
    inside = [each for each in items if start <= each.offset <= each.offset + each.old_size <= end]
    filled = [each for each in inside if each.old_size]
    first = next((shifts[each.number] for each in filled or inside), 0) if start else 0
    last = filled[-1] if filled else None
    file_size = segment.file_size + (shifts[last.number] - first + last.size - last.old_size if last else 0)
    headers = [(index, each.header) for index, each in enumerate(plan.sections) if index in shifts]
    if any(header.address for _, header in headers):
        top = segment.address + segment.memory_size
        loaded = [(index, old) for index, old in headers if old.address and segment.address <= old.address < top]
        growth = shifts[loaded[-1][0]] - first + sizes[loaded[-1][0]] - loaded[-1][1].size if loaded else 0
    else:
        # In a cubin nothing has an address, and the writable segment adds up the sections that take no room.
        empty = (each.number for each in inside if each.number in without_bits and segment.flags & elf.PF_W)
        growth = file_size - segment.file_size + sum(sizes[each] - plan.sections[each].header.size for each in empty)
    moved = {name: getattr(segment, name) and getattr(segment, name) + first for name in ("address", "physical")}
    return segment._replace(
        offset=start + first, file_size=file_size, memory_size=segment.memory_size + growth, **moved
    )


def line_up(plan: Plan, sizes: Sequence[int], start: int, page: int = 0) -> int:
    """Place a new file's sections one after another, and return the end. With `page` they get addresses too."""
    offset, address, access = start, start, 0
    for section, size in zip(plan.sections[1:], sizes[1:], strict=True):
        header = section.header
        offset = aligned(offset, header.alignment or 1)
        section.header = header._replace(offset=offset, size=size)
        if page and header.flags & elf.SHF_ALLOC:
            own = header.flags & (elf.SHF_WRITE | elf.SHF_EXECINSTR)
            # Each kind of access has pages of its own.
            address = aligned(address, max(page, header.alignment)) + offset % page if own != access else address
            address, access = aligned(address, header.alignment or 1), own
            section.header = section.header._replace(address=address)
            address += size
        offset += size * (header.type != elf.SHT_NOBITS)
    return aligned(offset, _TABLE_ALIGNMENT)


def spanning(plan: Plan, kind: int, flags: int, alignment: int, keys: Collection[str]) -> list[Segment]:
    """The segment for some neighbouring sections, if there are any."""
    headers = [each.header for each in plan.sections if each.key in keys]
    if not headers:
        return []
    first, last = headers[0], headers[-1]
    file_size = max(each.offset + each.size * (each.type != elf.SHT_NOBITS) for each in headers) - first.offset
    file_size *= any(each.type != elf.SHT_NOBITS for each in headers)
    empty = sum(each.size for each in headers if each.type == elf.SHT_NOBITS)
    memory_size = last.address + last.size - first.address if first.address else file_size + empty
    return [Segment(kind, flags, first.offset, first.address, first.address, file_size, memory_size, alignment)]
