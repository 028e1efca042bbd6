"""The code of a loaded object: the step at each address, and how to name that place to a person."""

import bisect
import threading
from collections.abc import Callable
from typing import NamedTuple

from gpuisa.code.function import Function
from gpuisa.containers.code import Region
from gpuisa.emulator.launch import PreparedLaunch
from gpuisa.emulator.state import Check
from gpuisa.emulator.timing import Marks, first_marks, marks_in
from gpuisa.emulator.translation import TRAP, Translation, Translator
from gpuisa.isa.decoded import Decoded, disassemble
from gpuisa.isa.queues import Scoreboard
from gpuisa.isa.roles import Role
from gpuisa.microcode.steps import MachineStep, Turns
from gpuisa.semantics.actions import Computation

_BYTES_AHEAD = 256
"""To decode a run of instructions costs little more than to decode one."""
_TRANSLATING = threading.Lock()
"""A translator numbers its counters as it meets them."""


class Site(NamedTuple):
    region: Region
    instruction: Decoded


Tracer = Callable[[Decoded | None, Translation, memoryview], None]
"""Takes an instruction that has just run, or None for the start of the wave, and the wave's registers."""


class LoadedCode:
    def __init__(
        self, function: Function, launch: PreparedLaunch, translator: Translator, start: Computation, checks: int
    ) -> None:
        assert function.owner
        self.function, self.owner, self.translator = function, function.owner, translator
        schedules_itself = isinstance(function.model.waiting, Scoreboard)
        self._checks_timing = schedules_itself and bool(checks & Check.WAITS)
        self._marks: dict[int, dict[int, Marks]] = {}
        """By section."""
        if self._checks_timing:
            start = start._replace(actions=[*start.actions, *first_marks()])
        self.start = translator.of(start)
        self.tracer: Tracer | None = None
        image, self._synchronising = launch.image, launch.synchronising
        self.entry = image.address_of(function.region)
        self._regions = sorted(filter(image.holds, self.owner.regions), key=image.address_of)
        self._starts = list(map(image.address_of, self._regions))
        self._image = image
        self._limits = [limit for limit in self.owner.register_limits(function.region) if limit.is_strict]
        if schedules_itself and function.with_role(Role.SETS_REGISTER_COUNT):
            self._limits = []
        self._allotted: set[str] = set()
        self._sites: dict[int, Site] = {}
        self._translations: dict[int, Translation] = {id(self.start.step): self.start}
        self.refusals: dict[int, Translation] = {}

    def site_at(self, address: int) -> Site | None:
        index = bisect.bisect(self._starts, address) - 1
        region, offset = self._regions[index], address - self._starts[index]
        if index < 0 or offset >= len(region.code):
            return None
        if address not in self._sites:
            self._decode_ahead(region, offset, address)
        return self._sites[address]

    def _decode_ahead(self, region: Region, offset: int, address: int) -> None:
        architecture = self.function.architecture
        if bundle := architecture.table.bundle:  # its header has a share of each instruction
            past_header = min((region.address + offset) % bundle.size, offset)
            offset, address = offset - past_header, address - past_header
        start = region.address + offset
        size = min(_BYTES_AHEAD + architecture.table.longest, len(region.code) - offset)
        code = self._image.bytes_at(address, size)  # with its relocations
        for instruction in disassemble(architecture, code, start):
            distance = instruction.address - start
            if distance > _BYTES_AHEAD:
                break  # it may be cut short
            self._sites.setdefault(address + distance, Site(region, instruction))

    def _beyond_allotment(self, translation: Translation) -> str | None:
        for name in translation.registers:
            if name in self._allotted or name in self.translator.layout.unnamed:
                continue
            prefix, index = self.function.model.registers.locate(name) or ("", 0)
            for limit in self._limits:
                if limit.prefix == prefix and index >= limit.allowed:
                    return limit.complaint(self.function.name, index + 1)
            self._allotted.add(name)
        return None

    def _marks_at(self, site: Site) -> Marks | None:
        region, kernel = site.region, self.function
        if not self._checks_timing or not site.instruction.form:
            return None
        if region.section not in self._marks:
            is_own = region.section == kernel.region.section
            self._marks[region.section] = marks_in(
                kernel if is_own else Function(self.owner, region, kernel.architecture)
            )
        return self._marks[region.section].get(site.instruction.address)

    def _begins_other_kernel(self, site: Site, address: int) -> bool:
        bundle, offset = self.function.architecture.table.bundle, site.instruction.address - site.region.address
        is_first = offset == (bundle.header.size if bundle else 0)
        return site.region.kind == "kernel" and is_first and address - offset != self.entry

    def _translation_at(self, address: int, uniforms: bytes) -> Translation:
        site = self.site_at(address)
        if not site:
            return self.translator.of(TRAP, "the wave has run past the end of the code")
        if self._begins_other_kernel(site, address):
            return self.translator.of(TRAP, f"the wave has run past the end of {self.function.name}")
        if address in self._image.unfilled:
            return self.translator.of(TRAP, self._image.unfilled[address])
        if marks := self._marks_at(site):
            translation = self.translator.translate(site.instruction, uniforms, marks)
        else:
            translation = self.translator.translation(site.instruction, uniforms)
        # As an atomic it is not checked for races. Lanes that take turns cannot write one mask.
        if address in self._synchronising and all(register.extent for register in translation.written):
            translation = translation._replace(step=translation.step._replace(turns=Turns.COMPARE_AND_SWAP))
        complaint = self._beyond_allotment(translation)
        return self.translator.of(TRAP, complaint) if complaint else translation

    def step_at(self, address: int, uniforms: bytes) -> MachineStep:
        with _TRANSLATING:
            translation = self._translation_at(address, uniforms)
        if translation.refusal:
            self.refusals[address] = translation
        self._translations[id(translation.step)] = translation
        return translation.step

    def trace(self, address: int, step: MachineStep, registers: memoryview) -> None:
        assert self.tracer
        site = self.site_at(address)
        self.tracer(site and site.instruction, self._translations[id(step)], registers)

    def source_line(self, site: Site) -> str:
        """Empty if the file does not say."""
        from gpuisa.analysis.source_lines import source_line_at

        return source_line_at(self.owner, site.region, site.instruction.address)

    def describe(self, address: int) -> str:
        """Such as ``0x1618 `text` (kernel.cl:12)``."""
        site = self.site_at(address)
        if not site:
            return f"{address - self._image.start:#x}"
        region, instruction = site
        written_at = (
            self.function.line_at(instruction.address) if region.section == self.function.region.section else None
        )
        notes = [
            f"in {region.name}" if region.name != self.function.name else "",
            f"line {written_at}" if written_at else "",
            self.source_line(site),
        ]
        aside = ", ".join(filter(None, notes))
        return f"{instruction.address:#x} `{instruction.text}`" + (f" ({aside})" if aside else "")
