"""Lanes of one wave that go their own ways, and meet again, as in `native/paths.h`."""

from gpuisa.emulator.interpreted.barriers import end_wave
from gpuisa.emulator.interpreted.records import DEEPEST_STACK, RunningBlock, StackEntry, Wave, lanes_in, lowest
from gpuisa.emulator.state import FaultKind
from gpuisa.microcode.steps import Micro

_PATIENCE = 256
"""How often other lanes may give way before impatient ones stop waiting for them."""


def _send(wave: Wave, lanes: int, address: int) -> None:
    for lane in lanes_in(lanes):
        wave.addresses[lane], wave.companions[lane] = address, lanes


def _lanes_at(wave: Wave, lanes: int, address: int) -> int:
    return sum(1 << lane for lane in lanes_in(lanes) if wave.addresses[lane] == address)


def _activate(wave: Wave, lanes: int, start: int) -> None:
    """Those at the first address from `start` on, going round. Lanes that came there apart stay apart."""
    addresses = (wave.addresses[lane] for lane in lanes_in(lanes))
    wave.address = min(addresses, key=lambda address: (address < start, address))
    there = _lanes_at(wave, lanes, wave.address)
    companions = wave.companions[lowest(there)]
    wave.active = sum(1 << lane for lane in lanes_in(there) if wave.companions[lane] == companions)


def _release_entries(wave: Wave) -> None:
    """The lanes of an entry go on together once all of them have come back to it."""
    for entry in wave.stack:
        entry.lanes &= wave.alive
        if entry.lanes and entry.lanes == entry.returned:
            _send(wave, entry.lanes, entry.address)
            wave.stacked &= ~entry.lanes
            entry.returned = 0
            if not entry.repeats:
                entry.lanes = 0
    wave.stack = [entry for entry in wave.stack if entry.lanes]


def _choose_lanes(block: RunningBlock, start: int = 0) -> None:
    """Every lane's address must be up to date. If none can run, the parked ones try again, as masks may change."""
    wave = block.wave
    _release_entries(wave)
    if ready := wave.alive & ~wave.parked & ~wave.stacked:
        wave.retried = 0
        _activate(wave, ready, start)
        return
    if not wave.parked & ~wave.retried:
        raise block.fault(FaultKind.LANES_STUCK, lowest(wave.alive))
    _activate(wave, wave.parked & ~wave.retried, 0)
    wave.parked &= ~wave.active
    wave.retried |= wave.active


def _chosen_lanes(block: RunningBlock, micro: Micro) -> int:
    """The active lanes that are in its mask, on which both worlds must agree."""
    (mask,), (twin,) = block.in_both_worlds(micro.b)
    if differing := (mask ^ twin) & block.wave.active:
        raise block.unwritten(FaultKind.UNWRITTEN_DECIDES, lowest(differing))
    return mask & block.wave.active


def branch(block: RunningBlock, micro: Micro) -> None:
    wave, taking = block.wave, _chosen_lanes(block, micro)
    destinations, twins = block.in_both_worlds(micro.a, micro.length)
    if not taking:
        return
    if micro.length == 1 and taking == wave.active and destinations == twins:
        wave.address = destinations[0]
        return
    _send(wave, wave.active, wave.address)
    for lane in lanes_in(taking):
        if destinations[lane % micro.length] != twins[lane % micro.length]:
            raise block.unwritten(FaultKind.UNWRITTEN_DECIDES, lane)
        wave.addresses[lane] = destinations[lane % micro.length]
    _choose_lanes(block)


def gather_lanes(block: RunningBlock, micro: Micro) -> bool:
    """Whether all have come. So have lanes that wait for the same mask at another instruction, and they go on there."""
    wave = block.wave
    (mask,), (twin,) = block.in_both_worlds(micro.a)
    if mask != twin:
        raise block.unwritten(FaultKind.UNWRITTEN_DECIDES)
    active, needed = wave.active, mask & wave.alive
    if micro.detail and wave.excused_at.get(lowest(active)) == block.address:
        wave.excused_at |= dict.fromkeys(lanes_in(active), 0)
        return True
    beside = _lanes_at(wave, wave.parked & needed, block.address)
    elsewhere = sum(1 << lane for lane in lanes_in(wave.parked & needed & ~beside) if wave.awaited[lane] == mask)
    if needed & ~(active | beside | elsewhere):
        _send(wave, active, block.address)
        for lane in lanes_in(active):
            wave.awaited[lane] = mask
        wave.parked |= active
        wave.impatient = wave.impatient | active if micro.detail else wave.impatient & ~active
        wave.ways_given = 0
        _choose_lanes(block)
        return False
    for lane in lanes_in(elsewhere):
        wave.addresses[lane] += block.step.size
    wave.parked &= ~(beside | elsewhere)
    wave.retried = 0
    wave.active |= beside
    return True


def _stop_waiting(block: RunningBlock) -> None:
    """The active lanes may be spinning for something that parked ones will do. Those that may go on alone do so."""
    wave = block.wave
    first = lowest(wave.parked & wave.impatient)
    address = wave.addresses[first]
    released = _lanes_at(wave, wave.parked & wave.impatient, address)
    wave.excused_at |= dict.fromkeys(lanes_in(wave.awaited[first] & wave.alive & ~released), address)
    _send(wave, released, address + block.step.size)
    wave.parked &= ~released


def give_way(block: RunningBlock, micro: Micro) -> None:
    wave = block.wave
    if wave.parked & wave.impatient:
        wave.ways_given += 1
        if wave.ways_given >= _PATIENCE:
            _stop_waiting(block)
    _send(wave, wave.active, wave.address)
    _choose_lanes(block, wave.address + 1)


def push(block: RunningBlock, micro: Micro) -> None:
    wave, ((address,), _) = block.wave, block.in_both_worlds(micro.a)
    if len(wave.stack) == DEEPEST_STACK:
        raise block.fault(FaultKind.STACK_MISUSED)
    wave.stack.append(StackEntry(address, wave.active, kind=micro.detail, repeats=bool(micro.c)))


def unwind(block: RunningBlock, micro: Micro, only: int) -> None:
    """The lanes go back to their newest entry of a kind, and leave all the newer ones."""
    wave, lanes = block.wave, _chosen_lanes(block, micro) & only
    if not lanes:
        return
    wave.stacked |= lanes
    wave.active &= ~lanes
    for entry in reversed(wave.stack):
        if entry.kind == micro.detail:
            entry.returned |= entry.lanes & lanes
            lanes &= ~entry.lanes
        else:
            entry.lanes &= ~lanes
    if lanes:
        raise block.fault(FaultKind.STACK_MISUSED, lowest(lanes))
    if not wave.active:
        _choose_lanes(block)


def leave(block: RunningBlock, micro: Micro, only: int) -> None:
    """In an atomic step, each lane leaves after its own turn."""
    wave, lanes = block.wave, _chosen_lanes(block, micro) & only
    wave.alive &= ~lanes
    if not wave.alive:
        end_wave(block)
        return
    wave.active &= ~lanes
    if not wave.active:
        _choose_lanes(block)
