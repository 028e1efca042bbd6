"""One wave with no memory and no program, for trying an instruction. It needs neither NumPy nor the native machine."""

from collections.abc import Sequence

from gpuisa.emulator.interpreted.records import REAL_WORLD, Own, RunningBlock, read, write
from gpuisa.emulator.interpreted.waves import run_step
from gpuisa.emulator.state import MachineSettings
from gpuisa.emulator.translation import TRAP, translator_for
from gpuisa.errors import RunError
from gpuisa.isa.decoded import Decoded
from gpuisa.microcode.steps import AREA_BITS
from gpuisa.semantics.actions import Computation, RegisterWrite, Semantics
from gpuisa.semantics.types import U32, unsigned
from gpuisa.semantics.values import PER_LANE, UNIFORM, Term, constant, register

_SCRATCH = register("clock", PER_LANE)
"""Every number has a vector too, and that of a uniform register is otherwise unused."""


class SingleWave:
    """Its registers begin as 0, but for the semantics' usual values."""

    def __init__(self, instruction: Decoded, semantics: Semantics) -> None:
        self._instruction, self.lanes = instruction, semantics.lanes
        self._translator = translator_for(instruction.architecture, semantics, ())
        layout = self._translator.layout
        settings = MachineSettings._make([0] * len(MachineSettings._fields))._replace(
            lanes=self.lanes,
            register_count=len(layout.names),
            vectors_start=layout.vectors_start,
            block_x=self.lanes,
            block_y=1,
            block_z=1,
            entry=instruction.end,
        )
        self._block = RunningBlock(0, settings, (), self._translator.of(TRAP).step)
        wave = self._block.wave
        self._registers = wave.registers[REAL_WORLD]
        wave.alive = wave.active = self._block.all_lanes
        wave.set_own(Own.PRESENT, wave.alive, is_wide=True)
        wave.set_own(Own.NEXT, instruction.end, is_wide=True)
        self.put(register("thread_x", PER_LANE), range(self.lanes))
        for name, value in semantics.usual_values.items():
            self.put(register(name, UNIFORM), [value])

    def _location(self, own: Term) -> int:
        layout = self._translator.layout
        return layout.offset(layout.numbers[own.detail], own.extent != UNIFORM) << AREA_BITS

    def put(self, own: Term, words: Sequence[int]) -> None:
        """One for each lane, or for a uniform register just one."""
        write([self._registers], self._location(own), words)

    def get(self, own: Term) -> Sequence[int]:
        return read([self._registers], self._location(own), self.lanes if own.extent else 1)

    def perform(self, computation: Computation) -> None:
        self._block.step = self._translator.of(computation).step
        run_step(self._block)

    def run(self) -> None:
        uniforms = bytes(self._registers[: self._block.settings.vectors_start])
        translation = self._translator.translate(self._instruction, uniforms)
        if translation.refusal:
            raise RunError(translation.refusal)
        self._block.step = translation.step
        run_step(self._block)

    def value_of(self, term: Term) -> Sequence[int]:
        """In each lane, for an integer or a truth of at most 32 bits."""
        self.perform(Computation([RegisterWrite(_SCRATCH, term.to(U32), constant(-1, unsigned(self.lanes)))]))
        return self.get(_SCRATCH)
