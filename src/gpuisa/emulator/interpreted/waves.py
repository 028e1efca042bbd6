"""Running one step of one wave, as in `native/waves.h`."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from itertools import islice

from gpuisa.emulator.interpreted import barriers, memory, paths
from gpuisa.emulator.interpreted.compute import compute
from gpuisa.emulator.interpreted.records import (
    ALL_ONES,
    REAL_WORLD,
    TWIN_WORLD,
    Areas,
    InDoubt,
    RunningBlock,
    lanes_in,
    read,
    write,
)
from gpuisa.emulator.state import Check, FaultKind
from gpuisa.microcode.steps import (
    ALL_LANES,
    AREA_BITS,
    CONDITION,
    MICRO,
    NO_QUEUE,
    USE_KEPT,
    USE_PER_LANE,
    USE_SHIFT,
    VECTOR_BYTES,
    WORD_BYTES,
    Micro,
    Primitive,
)

_ODD_FILLING, _EVEN_FILLING = 0x7F5A5A5A, 0xFFFFFFFF
"""What nothing wrote is 0 in the real world. In its twin it is a NaN, or in odd lanes a large number."""


def _uses(data: bytes) -> Sequence[int]:
    return memoryview(data).cast("i")


def _areas(block: RunningBlock, world: int) -> Areas:
    return [block.wave.registers[world], block.temporaries[world], bytearray(block.step.constants)]


def _is_in_doubt(block: RunningBlock, use: int, lanes: int) -> bool:
    return bool(~block.wave.states[use >> USE_SHIFT].certain & (lanes if use & USE_PER_LANE else 1))


def _bring_twin_up(block: RunningBlock, use: int) -> None:
    number, settings = use >> USE_SHIFT, block.settings
    state, count, offset = block.wave.states[number], 1, number * WORD_BYTES
    if use & USE_PER_LANE:
        count, offset = settings.lanes, settings.vectors_start + number * VECTOR_BYTES
    real, twin = block.in_both_worlds(offset << AREA_BITS, count, is_wide=False)
    if not state.has_twin:
        twin = [_ODD_FILLING ^ number << 8 ^ lane if lane % 2 else _EVEN_FILLING for lane in range(count)]
        state.has_twin = True
    words = [real[lane] if state.certain >> lane & 1 else twin[lane] for lane in range(count)]
    write(block.worlds[TWIN_WORLD], offset << AREA_BITS, words)


def _enter_twin_world(block: RunningBlock, lanes: int) -> None:
    """Takes for the origin a register that is in doubt, and one that is only kept last of all."""
    step, wave = block.step, block.wave
    block.worlds.append(_areas(block, TWIN_WORLD))
    for use in (*_uses(step.reads), *_uses(step.writes)):
        _bring_twin_up(block, use)
    for use in _uses(step.reads):
        if _is_in_doubt(block, use, lanes):
            block.origin = wave.states[use >> USE_SHIFT].origin or (0, use >> USE_SHIFT, block.address)
            if not use & USE_KEPT:
                break
    for number, mask, bits in CONDITION.iter_unpack(step.conditions):
        if wave.uniform(number, world=TWIN_WORLD) & mask != bits:
            raise block.unwritten(FaultKind.UNWRITTEN_DECIDES)


def _assign(block: RunningBlock, micro: Micro, only: int) -> None:
    state, count, lanes = block.wave.states[micro.detail], micro.length, ALL_ONES
    for areas in block.worlds:
        if micro.primitive == Primitive.SET_LANES:
            lanes = read(areas, micro.b, 1, is_wide=True)[0] & only
        old, new = read(areas, micro.result, count), read(areas, micro.a, count)
        if micro.c:  # it is a mask of lanes
            new = (old[0] & ~only | new[0] & only,)
        write(areas, micro.result, [new[lane] if lanes >> lane & 1 else old[lane] for lane in range(count)])
    if len(block.worlds) == 1:
        state.certain |= lanes
        return
    real, twin = block.in_both_worlds(micro.result, count, is_wide=False)
    differing = sum(1 << lane for lane in range(count) if real[lane] != twin[lane])
    state.certain = ALL_ONES & ~differing
    if differing & lanes:
        state.origin = block.origin


def _jump(block: RunningBlock, micro: Micro) -> None:
    cases = zip(block.in_both_worlds(micro.b, is_wide=False), block.in_both_worlds(micro.a), strict=True)
    real, twin = (destination if is_taken else block.wave.address for (is_taken,), (destination,) in cases)
    if real != twin:
        raise block.unwritten(FaultKind.UNWRITTEN_DECIDES)
    block.wave.address = real


def _await_counter(block: RunningBlock, micro: Micro) -> None:
    wave, most, in_order, in_any_order = block.wave, micro.detail, 2 * micro.a, 2 * micro.a + 1
    wave.done[in_order] = max(wave.done[in_order], wave.issued[in_order] - most)
    if not most:
        wave.done[in_any_order] = wave.issued[in_any_order]


def _end_group(block: RunningBlock, micro: Micro) -> None:
    block.wave.issued[micro.a] += 1


def _await_barrier(block: RunningBlock, micro: Micro) -> None:
    block.wave.is_waiting = True


def _trap(block: RunningBlock, micro: Micro) -> None:
    raise block.fault(FaultKind.TRAPPED)


_FOR_SOME_LANES: dict[int, Callable[[RunningBlock, Micro, int], None]] = {
    Primitive.SET: _assign,
    Primitive.SET_LANES: _assign,
    Primitive.LOAD: memory.load,
    Primitive.STORE: memory.store,
    Primitive.UNWIND: paths.unwind,
    Primitive.LEAVE: paths.leave,
}
_FOR_THE_WAVE: dict[int, Callable[[RunningBlock, Micro], None]] = {
    Primitive.JUMP: _jump,
    Primitive.WAIT: _await_counter,
    Primitive.END_GROUP: _end_group,
    Primitive.ARRIVE: barriers.arrive,
    Primitive.AWAIT: _await_barrier,
    Primitive.END: lambda block, _: barriers.end_wave(block),
    Primitive.TRAP: _trap,
    Primitive.SYNCHRONISE: lambda block, _: block.shared_bytes.clear(),
    Primitive.BRANCH: paths.branch,
    Primitive.GIVE_WAY: paths.give_way,
    Primitive.PUSH: paths.push,
}


def _perform(block: RunningBlock, only: int) -> None:
    micros = map(Micro._make, MICRO.iter_unpack(block.step.micros))
    for micro in micros:
        if micro.primitive == Primitive.SKIP:
            if block.in_both_worlds(micro.a) == ((0,), (0,)):
                list(islice(micros, micro.detail))
        elif micro.primitive in _FOR_SOME_LANES:
            _FOR_SOME_LANES[micro.primitive](block, micro, only)
        elif micro.primitive in _FOR_THE_WAVE:
            _FOR_THE_WAVE[micro.primitive](block, micro)
        elif micro.primitive != Primitive.MEET:
            for areas in block.worlds:
                compute(micro, areas)
        elif not paths.gather_lanes(block, micro):
            return


def _perform_in_worlds(block: RunningBlock, lanes: int, only: int, is_in_doubt: bool) -> None:
    """A step's loads come before all that it changes, so one that meets doubt can begin again."""
    del block.worlds[TWIN_WORLD:]
    if not is_in_doubt:
        with suppress(InDoubt):
            _perform(block, only)
            return
    _enter_twin_world(block, lanes)
    _perform(block, only)


def _check_arrival(block: RunningBlock, use: int, kind: FaultKind) -> None:
    """Results that come through one queue in order may follow each other into a register."""
    state, step = block.wave.states[use >> USE_SHIFT], block.step
    for (queue, ticket), own_queue in zip(state.tickets, (step.queue, step.other_queue), strict=False):
        may_follow = kind is FaultKind.EARLY_WRITE and queue == own_queue and not queue % 2
        if block.wave.done[queue] < ticket and not may_follow:
            raise block.fault(kind, target=queue // 2, subject=use >> USE_SHIFT, other=state.loader)


def _enter_queues(block: RunningBlock) -> None:
    step, wave = block.step, block.wave
    queues = [queue for queue in (step.queue, step.other_queue) if queue != NO_QUEUE]
    for queue in queues:
        wave.issued[queue] += 1
    if not queues or not block.settings.checks & Check.WAITS:
        return
    for use in _uses(step.writes):
        state = wave.states[use >> USE_SHIFT]
        state.tickets, state.loader = [(queue, wave.issued[queue]) for queue in queues], block.address


def run_step(block: RunningBlock) -> None:
    step, lanes = block.step, block.all_lanes
    block.worlds = [_areas(block, REAL_WORLD)]
    if step.lanes != ALL_LANES:
        lanes &= read(block.worlds[REAL_WORLD], step.lanes, 1, is_wide=True)[0]
    for use in _uses(step.reads):
        if not use & USE_KEPT:
            _check_arrival(block, use, FaultKind.EARLY_READ)
    for use in _uses(step.writes):
        _check_arrival(block, use, FaultKind.EARLY_WRITE)
    checks_unwritten = bool(block.settings.checks & Check.UNWRITTEN)
    is_in_doubt = checks_unwritten and any(_is_in_doubt(block, use, lanes) for use in _uses(step.reads))
    if step.turns:
        for lane in lanes_in(lanes):
            _perform_in_worlds(block, 1 << lane, 1 << lane, is_in_doubt)
    else:
        _perform_in_worlds(block, lanes, block.all_lanes, is_in_doubt)
    _enter_queues(block)
