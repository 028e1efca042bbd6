"""The barriers of a block, as in `native/barriers.h`."""

from gpuisa.emulator.interpreted.records import (
    MOST_BARRIERS,
    BlockBarrier,
    Faulted,
    Own,
    RunningBlock,
    Wave,
    lanes_in,
    lowest,
)
from gpuisa.emulator.state import Check, FaultKind
from gpuisa.microcode.steps import Micro


def lonely_barrier(block: RunningBlock, waiting: Wave, missing: int) -> Faulted:
    incident = block.here(FaultKind.LONELY_BARRIER, subject=missing)
    return Faulted(incident._replace(wave=waiting.number, address=waiting.barrier_address))


def _pass_if_complete(block: RunningBlock, barrier: BlockBarrier) -> None:
    """Where a barrier is for all waves, the hardware does not wait for those that have ended."""
    missing = 0 if barrier.expected else block.ended & ~barrier.arrived
    have_all_come = (barrier.arrived | missing).bit_count() == len(block.waves)
    if not barrier.arrived or not (barrier.arrivals >= barrier.expected if barrier.expected else have_all_come):
        return
    if missing and block.settings.checks & Check.BARRIERS:
        raise lonely_barrier(block, block.waves[lowest(barrier.arrived)], lowest(missing))
    for number in lanes_in(barrier.arrived):
        block.waves[number].set_own(Own.TALLY, barrier.tally % (1 << 32))
    barrier.arrived = barrier.arrivals = barrier.expected = barrier.tally = 0
    barrier.passes += 1
    block.shared_bytes.clear()


def arrive(block: RunningBlock, micro: Micro) -> None:
    operands = [block.in_both_worlds(location, is_wide=False) for location in (micro.a, micro.b, micro.c)]
    if any(real != twin for real, twin in operands):
        raise block.unwritten(FaultKind.UNWRITTEN_DECIDES)
    number, expected, tally = (real[0] for real, _ in operands)
    wave, barrier = block.wave, block.barriers[number % MOST_BARRIERS]
    barrier.arrived |= 1 << wave.number
    barrier.arrivals += 1
    barrier.expected = expected
    barrier.tally += tally
    wave.barrier, wave.passes_needed, wave.barrier_address = barrier, barrier.passes + 1, block.address
    _pass_if_complete(block, barrier)


def is_held(wave: Wave) -> bool:
    return wave.is_waiting and wave.barrier is not None and wave.barrier.passes < wave.passes_needed


def end_wave(block: RunningBlock) -> None:
    wave = block.wave
    block.ended |= 1 << wave.number
    wave.done, wave.is_waiting = list(wave.issued), True
    for barrier in block.barriers:
        _pass_if_complete(block, barrier)
