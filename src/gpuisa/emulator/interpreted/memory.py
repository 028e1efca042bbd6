"""Loads and stores, with their checks, as in `native/memory.h`."""

from collections.abc import Iterator
from typing import NamedTuple

from gpuisa.emulator.interpreted.records import Faulted, InDoubt, RunningBlock, lanes_in, lowest, read, write
from gpuisa.emulator.state import IN_MEMORY, NO_LANE, Check, FaultKind, Mapped
from gpuisa.microcode.steps import NO_QUEUE, WORD_BYTES, Micro, Turns
from gpuisa.semantics.actions import PRIVATE_START, SHARED_START, WINDOW_BITS


class Reached(NamedTuple):
    """The bytes from an address to the end of its memory; none if it is outside."""

    data: memoryview
    doubt: memoryview | None = None
    buffer: Mapped | None = None
    shared_offset: int | None = None


def _is_shared(address: int) -> bool:
    return address >> WINDOW_BITS == SHARED_START >> WINDOW_BITS


def _reach(block: RunningBlock, address: int, lane: int) -> Reached:
    window = address >> WINDOW_BITS
    if _is_shared(address):
        offset, shared = address - SHARED_START, block.shared
        return Reached(memoryview(shared.data)[offset:], memoryview(shared.doubt)[offset:], shared_offset=offset)
    if window == PRIVATE_START >> WINDOW_BITS:
        size, private = block.settings.private_size, block.wave.private
        own = slice(lane * size + address - PRIVATE_START, (lane + 1) * size)
        return Reached(memoryview(private.data)[own], memoryview(private.doubt)[own])
    if window < len(block.windows) and address >= block.windows[window].start:
        buffer = block.windows[window]
        return Reached(buffer.data[address - buffer.start :], buffer=buffer)
    return Reached(memoryview(b""))


def _words_over(start: int, size: int) -> range:
    return range(start // WORD_BYTES, -(-(start + size) // WORD_BYTES))


def _race(block: RunningBlock, lane: int, offset: int, others: int, other_wrote: bool) -> Faulted:
    word = block.shared_words[offset // WORD_BYTES]
    return block.fault(FaultKind.RACE, lane, offset, lowest(others), word.writer if other_wrote else word.reader)


def _note_shared_read(block: RunningBlock, lane: int, start: int, size: int) -> None:
    checks, own = block.settings.checks, 1 << block.wave.number
    for index in _words_over(start, size):
        word = block.shared_words[index]
        if word.copy and checks & Check.WAITS:
            copier, queue, ticket = word.copy
            if block.waves[copier].done[queue] < ticket:
                raise block.fault(FaultKind.EARLY_COPY, lane, start, copier, word.writer)
        if not block.step.turns:
            word.reader = block.address
    if not checks & Check.RACES or block.step.turns:
        return
    for offset in range(start, start + size):
        byte = block.shared_bytes[offset]
        if others := (0 if byte.writers & own else byte.writers) | byte.updaters & ~own:
            raise _race(block, lane, offset, others, other_wrote=True)
        byte.readers |= own


def _note_written_byte(block: RunningBlock, lane: int, offset: int, value: int) -> None:
    """To write what is there already is no race: compilers let many threads store one value."""
    byte, own, is_atomic = block.shared_bytes[offset], 1 << block.wave.number, block.step.turns
    is_same = block.shared.data[offset] == value and (byte.writers or not block.shared.doubt[offset])
    if is_same and not is_atomic:
        if byte.writers:
            byte.writers |= own
        else:
            byte.readers |= own
        return
    if writers := (byte.writers | (0 if is_atomic else byte.updaters)) & ~own:
        raise _race(block, lane, offset, writers, other_wrote=True)
    if byte.readers & ~own:
        raise _race(block, lane, offset, byte.readers & ~own, other_wrote=False)
    if is_atomic:
        byte.updaters |= own
    else:
        byte.writers = own


def _note_shared_write(block: RunningBlock, lane: int, start: int, data: bytes, queue: int) -> None:
    if block.settings.checks & Check.RACES and block.step.turns != Turns.COMPARE_AND_SWAP:
        for offset, value in enumerate(data, start):
            _note_written_byte(block, lane, offset, value)
    for index in _words_over(start, len(data)):
        word = block.shared_words[index]
        word.writer = block.address
        word.copy = None if queue == NO_QUEUE else (block.wave.number, queue, block.wave.issued[queue] + 1)


def _shown(micro: Micro, lane: int) -> int:
    return NO_LANE if micro.length == 1 else lane


def _accesses(block: RunningBlock, micro: Micro, only: int) -> Iterator[tuple[int, int, Reached]]:
    """Each lane that takes part, with its address. Both worlds must agree on them."""
    (mask,), (twin_mask,) = block.in_both_worlds(micro.b)
    addresses, twins = block.in_both_worlds(micro.a, micro.length)
    lanes, size = list(lanes_in(mask & only)), micro.detail
    differing = (mask ^ twin_mask) & only | sum(1 << lane for lane in lanes if addresses[lane] != twins[lane])
    if differing:
        raise block.unwritten(FaultKind.UNWRITTEN_ADDRESS, _shown(micro, lowest(differing)))
    for lane in lanes:
        if block.settings.needs_alignment and addresses[lane] & size - 1:
            raise block.fault(FaultKind.MISALIGNED, _shown(micro, lane), addresses[lane], size)
    for lane in lanes:
        reached = _reach(block, addresses[lane], lane)
        if len(reached.data) >= size or (reached.data and micro.length == 1):
            yield lane, addresses[lane], reached
        elif block.settings.checks & Check.SHARED_BOUNDS or not _is_shared(addresses[lane]):
            raise block.fault(FaultKind.OUTSIDE, _shown(micro, lane), addresses[lane], size)


def load(block: RunningBlock, micro: Micro, only: int) -> None:
    size, values, doubts = micro.detail, [0] * micro.length, [0] * micro.length
    for lane, address, reached in _accesses(block, micro, only):
        data = reached.data[:size]
        if reached.shared_offset is not None:
            _note_shared_read(block, lane, reached.shared_offset, len(data))
        values[lane] = int.from_bytes(data, "little")
        if block.settings.checks & Check.UNWRITTEN:
            doubt = bytes(len(data)) if reached.doubt is None else bytes(reached.doubt[:size])
            doubts[lane] = int.from_bytes(doubt.ljust(size, b"\xff"), "little")
        if doubts[lane]:
            if len(block.worlds) == 1:
                raise InDoubt
            block.origin = address, IN_MEMORY, block.address
    twins = [value ^ doubt for value, doubt in zip(values, doubts, strict=True)]
    for areas, own in zip(block.worlds, (values, twins), strict=False):
        write(areas, micro.result, [value >> 32 * word & 0xFFFFFFFF for word in _words_over(0, size) for value in own])


def store(block: RunningBlock, micro: Micro, only: int) -> None:
    size, count = micro.detail, micro.length
    words = [read(areas, micro.c, count * len(_words_over(0, size))) for areas in (block.worlds[0], block.worlds[-1])]
    for lane, address, reached in _accesses(block, micro, only):
        data, twin = (
            b"".join(word.to_bytes(WORD_BYTES, "little") for word in own[lane::count])[:size] for own in words
        )
        if buffer := reached.buffer:
            if buffer.data.readonly or address - buffer.start < buffer.writable_from:
                raise block.fault(FaultKind.READ_ONLY, lane, address)
            if data != twin:
                raise block.unwritten(FaultKind.UNWRITTEN_STORED, lane)
            if 0 <= block.settings.watched - address < size:
                block.last_store = block.here(FaultKind.STOPPED, lane, address)
        if reached.shared_offset is not None:
            _note_shared_write(block, lane, reached.shared_offset, data, queue=micro.result)
        if reached.doubt is not None:
            reached.doubt[:size] = bytes(real ^ other for real, other in zip(data, twin, strict=True))
        reached.data[:size] = data
