"""The machine that runs steps: it finds them, and gives the waves of a block their turns.

`_machine.c` is its twin, and is used if it was compiled. This one gains nothing from threads, so one worker does all.
"""

from collections import Counter, defaultdict
from collections.abc import Sequence

from gpuisa.emulator.interpreted.barriers import is_held, lonely_barrier
from gpuisa.emulator.interpreted.records import REAL_WORLD, Faulted, Own, RunningBlock, Wave, write
from gpuisa.emulator.interpreted.waves import run_step
from gpuisa.emulator.state import CODE_UNIT, NO_WAVE, FaultKind, Host, Incident, MachineSettings, Mapped, coordinates
from gpuisa.microcode.steps import AREA_BITS, CONDITION, VECTOR_BYTES, MachineStep

STEPS_IN_A_TURN = 4096
_NO_INCIDENT = Incident(FaultKind.NONE, 0, 0, 0, 0, 0, 0, 0)


class Machine:
    def __init__(self, host: Host, settings: MachineSettings, windows: Sequence[Mapped], start: MachineStep) -> None:
        self._host, self._settings, self._windows, self._start = host, settings, windows, start
        self._steps = defaultdict[int, list[MachineStep]](list)
        self._counts = Counter[int]()
        self._blocks_done = self._executed = 0
        self._is_stopped = False

    def stop(self) -> None:
        self._is_stopped = True

    def progress(self) -> int:
        """How many blocks are done."""
        return self._blocks_done

    def _step_for(self, wave: Wave) -> MachineStep:
        for step in self._steps[wave.address]:
            if all(
                wave.uniform(number) & mask == bits for number, mask, bits in CONDITION.iter_unpack(step.conditions)
            ):
                return step
        step = self._host.step_at(wave.address, bytes(wave.registers[REAL_WORLD][: self._settings.vectors_start]))
        self._steps[wave.address].append(step)
        return step

    def _run_step(self, block: RunningBlock) -> None:
        run_step(block)
        if (block.number, block.wave.number) == (self._settings.traced_block, self._settings.traced_wave):
            self._host.trace(block.address, block.step, memoryview(block.wave.registers[REAL_WORLD]))

    def _start_wave(self, block: RunningBlock, wave: Wave) -> None:
        settings = self._settings
        first, extent = wave.number * settings.lanes, (settings.block_x, settings.block_y, settings.block_z)
        threads = [coordinates(thread, extent) for thread in range(first, first + settings.lanes)]
        present = [place for place in threads if place[-1] < settings.block_z]
        indices = coordinates(block.number, (settings.grid_x, settings.grid_y, settings.grid_z))
        for axis, index in enumerate(indices):
            wave.set_own(Own.BLOCK_X + axis, index)
            offset = settings.vectors_start + (Own.THREAD_X + axis) * VECTOR_BYTES
            write([wave.registers[REAL_WORLD]], offset << AREA_BITS, [place[axis] for place in present])
        wave.alive = wave.active = (1 << len(present)) - 1
        wave.set_own(Own.PRESENT, wave.alive, is_wide=True)
        wave.set_own(Own.WAVE, wave.number)
        block.wave = wave
        self._run_step(block)

    def _take_turn(self, block: RunningBlock, wave: Wave) -> None:
        settings = self._settings
        block.wave, block.address, wave.is_waiting = wave, wave.address, False
        for _ in range(STEPS_IN_A_TURN):
            if self._is_stopped:
                raise block.fault(FaultKind.STOPPED)
            if not wave.address % settings.bundle_size:
                wave.address += settings.header_size
            if not 0 <= wave.address - settings.code_start < settings.code_size or wave.address % CODE_UNIT:
                raise block.fault(FaultKind.STRAY_JUMP, target=wave.address)
            block.step, block.address = self._step_for(wave), wave.address
            self._executed += 1
            if self._executed > settings.limit:
                raise block.fault(FaultKind.ENDLESS)
            self._counts[wave.address] += 1
            wave.address += block.step.size
            wave.set_own(Own.NEXT, wave.address, is_wide=True)
            wave.set_own(Own.CLOCK, (wave.uniform(Own.CLOCK) + 1) % (1 << 32))
            self._run_step(block)
            if wave.is_waiting:
                return

    def _run_block(self, block: RunningBlock) -> None:
        self._executed = 0
        for wave in block.waves:
            self._start_wave(block, wave)
        while living := [wave for wave in block.waves if not block.ended >> wave.number & 1]:
            if all(map(is_held, living)):
                raise lonely_barrier(block, living[0], NO_WAVE)
            for wave in living:
                if not is_held(wave):
                    self._take_turn(block, wave)

    def work(self, worker: int) -> tuple[Incident, Incident, list[tuple[int, int]]]:
        """Runs blocks until none is left. Gives its fault, the last store to the watched address, and the counts."""
        settings, last_store = self._settings, _NO_INCIDENT
        if worker:
            return _NO_INCIDENT, _NO_INCIDENT, []
        try:
            for number in range(settings.grid_x * settings.grid_y * settings.grid_z):
                block = RunningBlock(number, settings, self._windows, self._start)
                self._run_block(block)
                last_store = block.last_store or last_store
                self._blocks_done += 1
        except Faulted as fault:
            return fault.incident, last_store, []
        return _NO_INCIDENT, last_store, list(self._counts.items())
