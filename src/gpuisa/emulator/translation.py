"""From a word to its step. Steps do not depend on addresses, so they are kept for all the runs of a process."""

from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import NamedTuple

from gpuisa.emulator.timing import MARKS, Marks
from gpuisa.isa.architecture import Architecture
from gpuisa.isa.decoded import Decoded
from gpuisa.isa.queues import WaitCounters
from gpuisa.isa.roles import Role
from gpuisa.microcode.lowering import Lowering, RegisterLayout
from gpuisa.microcode.steps import MOST_QUEUES, WORD_BYTES, MachineStep
from gpuisa.semantics.actions import MACHINE_REGISTERS, Computation, RegisterWrite, Semantics, Signal, Unrunnable
from gpuisa.semantics.values import Term

_MOST_WORDS = 1 << 16
_MOST_TRANSLATORS = 16
_NO_MARKS = Marks()
_COPIES = "copies"
TRAP = Computation([Signal.TRAP])


class Translation(NamedTuple):
    step: MachineStep
    conditions: Mapping[str, tuple[int, int]]
    registers: Sequence[str]
    """Those that it names or that the semantics chose for it."""
    written: Sequence[Term]
    refusal: str | None = None
    """Why it cannot be run, if it cannot. Its step then traps."""
    is_hasty: bool = False
    """It traps since it comes too soon."""


class Translator:
    def __init__(self, architecture: Architecture, semantics: Semantics, aliases: tuple[tuple[str, str], ...]) -> None:
        self._model, self._semantics = architecture.model, semantics
        registers = self._model.registers
        own = [register.detail for register in (*MACHINE_REGISTERS, *MARKS)]
        # In this order, the halves of a mask lie side by side.
        named = sorted(registers.names(registers.every_register), key=registers.number)
        self.layout = RegisterLayout([*own, *semantics.hidden_registers], named, semantics.lanes, dict(aliases))
        self._aliased = frozenset(alias for alias, _ in aliases)
        # Aliases differ from kernel to kernel, and few words use any. The steps of the others are shared.
        self._plain: Translator | None = translator_for(architecture, semantics, ()) if aliases else None
        self.counters: list[str] = self._plain.counters if self._plain else []
        self._known: dict[int, list[Translation]] = {}

    def _counter(self, name: str) -> int:
        if name not in self.counters:
            self.counters.append(name)
            assert 2 * len(self.counters) <= MOST_QUEUES
        return self.counters.index(name)

    def _follow_copies(self, computation: Computation, lowering: Lowering) -> None:
        counter = self._counter(_COPIES)
        lowering.copy_queue = 2 * counter
        if computation.ends_copy_group:
            lowering.end_group(lowering.copy_queue)
        if computation.copy_groups_left is not None:
            lowering.wait(counter, computation.copy_groups_left)

    def _follow_queues(self, instruction: Decoded, computation: Computation, lowering: Lowering) -> list[int]:
        """Adds its waits, and gives the queues that it enters."""
        form, word, waiting = instruction.form, instruction.word, self._model.waiting
        if not form or not isinstance(waiting, WaitCounters):
            self._follow_copies(computation, lowering)
            return []
        if Role.WAIT in self._model.roles(form, word):
            for counter, most in waiting.waits(form, word).items():
                lowering.wait(self._counter(counter), most)
        has_result = any(isinstance(action, RegisterWrite) for action in computation.actions)
        queues = waiting.queues(form, word, self._model.operation(form), has_result)
        return [
            2 * self._counter(queue.counter) + (not queue.is_ordered) for queue in queues if not queue.holds_sources
        ]

    def _bits(self, uniforms: bytes, name: str) -> int:
        offset = self.layout.offset(self.layout.numbers[name], is_per_lane=False)
        return int.from_bytes(uniforms[offset : offset + WORD_BYTES], "little")

    def of(self, computation: Computation, refusal: str | None = None) -> Translation:
        """For what is no instruction."""
        return self._finished(Lowering(self.layout), computation, 0, {}, ())._replace(refusal=refusal)

    def _finished(
        self,
        lowering: Lowering,
        computation: Computation,
        size: int,
        conditions: Mapping[str, tuple[int, int]],
        queues: Sequence[int],
    ) -> Translation:
        step = lowering.step(computation, size, conditions, queues)
        written = [action.register for action in computation.actions if isinstance(action, RegisterWrite)]
        return Translation(step, conditions, sorted(lowering.names), written)

    def translate(self, instruction: Decoded, uniforms: bytes, marks: Marks = _NO_MARKS) -> Translation:
        """Afresh."""
        conditions: dict[str, tuple[int, int]] = {}

        def known(register: Term, mask: int) -> int:
            bits = self._bits(uniforms, register.detail)
            all_asked = mask | conditions.get(register.detail, (0, 0))[0]
            conditions[register.detail] = all_asked, bits & all_asked
            return bits & mask

        assert instruction.form
        lowering = Lowering(self.layout)
        for register, bit, complaint in marks.tested:
            if known(register, bit):
                trap = self._finished(lowering, TRAP, instruction.size, conditions, ())
                return trap._replace(refusal=complaint, is_hasty=True)
        try:
            computation = self._semantics.computation(instruction.form, instruction.word, known)
            if marks.set:
                computation = computation._replace(actions=[*computation.actions, *marks.writes()])
            queues = self._follow_queues(instruction, computation, lowering) if computation.is_issued else []
            return self._finished(lowering, computation, instruction.size, conditions, queues)
        except Unrunnable as refusal:
            reason = f"it cannot be run: {refusal}" if str(refusal) else "it cannot be run, as it has no semantics"
            trap = self._finished(Lowering(self.layout), TRAP, instruction.size, conditions, ())
            return trap._replace(refusal=reason)

    def translation(self, instruction: Decoded, uniforms: bytes) -> Translation:
        if not instruction.form:
            return self.of(TRAP, "these bytes are no instruction")
        if self._plain:
            shared = self._plain.translation(instruction, uniforms)
            if self._aliased.isdisjoint(shared.registers):
                return shared
        if len(self._known) > _MOST_WORDS:
            self._known.clear()
        candidates = self._known.setdefault(instruction.word, [])
        for candidate in candidates:
            if all(self._bits(uniforms, name) & mask == bits for name, (mask, bits) in candidate.conditions.items()):
                return candidate
        candidates.append(self.translate(instruction, uniforms))
        return candidates[-1]


translator_for = lru_cache(_MOST_TRANSLATORS)(Translator)
