"""The directives for NVIDIA's kernels and attributes."""

import re
from dataclasses import dataclass, field

from gpuisa.assembler import arguments
from gpuisa.assembler.core import Assembler
from gpuisa.assembler.data import Data
from gpuisa.assembler.declarations import new_section
from gpuisa.assembler.lines import Place
from gpuisa.assembler.program import AT_INSTRUCTION, Section
from gpuisa.containers import attributes
from gpuisa.containers.attributes import KINDS, NUMBERS, SIZED
from gpuisa.containers.cubin import CODE_PREFIX
from gpuisa.containers.reading import aligned
from gpuisa.engine.codec import Mismatch
from gpuisa.engine.spelling import nearest
from gpuisa.instruction import Instruction

INDEX_PREFIX = ".Lindex."
"""Before a symbol's name: its place in the symbol table."""
REGISTERS_SUFFIX = ".registers"
INFO_PREFIX = ".nv.info."
_PARAMETER_STARTS = {100: 0x380, 90: 0x210, 70: 0x160, 50: 0x140, 10: 0x10}
"""In constant bank 0, by the first chip that has them there. On Tesla they are in shared memory."""
_MOST_PARAMETER_BYTES = 4096
_RESERVED_SHARED = {90: 0x400, 10: 0}
_PAIRED = ("COOP_GROUP_INSTR_OFFSETS",)  # another attribute has an entry for each of theirs


def by_chip(table: dict[int, int], chip: int) -> int:
    return next(value for first, value in table.items() if chip >= first)


@dataclass
class Kernel:
    """One that is declared with `.kernel`."""

    name: str
    place: Place
    parameter_start: int
    shared_start: int
    parameters: list[tuple[int, int]] = field(default_factory=list)
    """The offset and size of each."""
    shared: int = 0
    stack: int = 0

    @property
    def parameter_size(self) -> int:
        return sum(self.parameters[-1]) if self.parameters else 0


class NvidiaDirectives:
    def __init__(self, assembler: Assembler, data: Data) -> None:
        self._assembler, self._scope, self._data = assembler, assembler.scope, data
        self.chip = int(re.sub(r"\D", "", assembler.target.name))
        self.kernels: list[Kernel] = []
        self.registers: dict[str, tuple[int, Place]] = {}
        """By section."""
        self._open: Kernel | None = None
        assembler.scope.functions = {"max": max}
        assembler.directives |= {
            ".kernel": self._begin,
            ".end_kernel": self._end,
            ".param": self._parameter,
            ".shared": self._shared,
            ".stack": self._stack,
            ".registers": self._registers,
            ".attribute": self._attribute,
        }

    def _begin(self, text: str) -> None:
        assembler, name = self._assembler, arguments.name(text)
        if self._open:
            raise Mismatch(f"kernel '{self._open.name}' has no .end_kernel")
        assembler.enter(new_section(CODE_PREFIX + name))
        self._scope.label(name, assembler.place.line)
        starts = by_chip(_PARAMETER_STARTS, self.chip), by_chip(_RESERVED_SHARED, self.chip)
        self._open = kernel = Kernel(name, assembler.place, *starts)
        self.kernels.append(kernel)

        def check() -> None:
            if self._open is kernel:
                raise Mismatch("this kernel has no .end_kernel")
            if CODE_PREFIX + name not in self.registers:
                raise Mismatch("this kernel does not say how many registers it needs, with .registers")

        assembler.later(check)

    def _kernel(self, directive: str) -> Kernel:
        if not self._open:
            raise Mismatch(f"{directive} belongs between .kernel and .end_kernel")
        return self._open

    def _end(self, text: str) -> None:
        """As the compiler does, it ends the code with a branch to itself and padding, which the chip reads ahead."""
        assembler = self._assembler
        self._kernel(".end_kernel")
        self._open = None
        if assembler.table.filler:
            assembler.instruction("[B------:R-:W-:Y:S00] BRA .")
            assembler.pad_code(-assembler.section.end % 128 + 128)
        assembler.enter(new_section(".text"))

    def _variable(self, text: str, end: int) -> tuple[str, int, int]:
        """Its name, offset and size. Unless it is stated, the alignment is that of a scalar or a vector that big."""
        name, size_text, *rest = arguments.items(text, 2, 3)
        size = self._scope.integer(size_text, 1, 1 << 20, "the size")
        alignment = self._scope.integer(rest[0], 1, 1024, "the alignment") if rest else min(size & -size, 16)
        return arguments.name(name), aligned(end, alignment), size

    def _parameter(self, text: str) -> None:
        kernel = self._kernel(".param")
        name, offset, size = self._variable(text, kernel.parameter_size)
        if offset + size > _MOST_PARAMETER_BYTES:
            raise Mismatch(f"parameters may take {_MOST_PARAMETER_BYTES} bytes in all")
        if self.chip < 20 and kernel.shared:
            raise Mismatch("on Tesla, parameters are in shared memory, and must come before any .shared")
        kernel.parameters.append((offset, size))
        self._scope.assign(name, str(kernel.parameter_start + offset))
        kernel.shared_start = kernel.parameter_start + offset + size if self.chip < 20 else kernel.shared_start

    def _shared(self, text: str) -> None:
        kernel = self._kernel(".shared")
        kernel.shared_start = kernel.shared_start or kernel.parameter_start * (self.chip < 20)
        name, offset, size = self._variable(text, kernel.shared_start + kernel.shared)
        kernel.shared = offset + size - kernel.shared_start
        self._scope.assign(name, str(offset))

    def _stack(self, text: str) -> None:
        self._kernel(".stack").stack = self._scope.integer(text, 0, 1 << 19, "the size")

    def _registers(self, text: str) -> None:
        section = self._assembler.section.name
        count = self._scope.integer(text, 0, 128 if self.chip < 20 else 255, "the number of registers")
        self.registers[section] = count, self._assembler.place
        self._scope.assign(section + REGISTERS_SUFFIX, str(count))

    def instructions(self, section: str) -> list[Instruction]:
        if section not in self._assembler.sections:
            raise Mismatch(f"there is no section '{section}' before this line")
        return list(self._assembler.target.disassemble(self._assembler.code_so_far(section)))

    def offsets(self, mnemonic: str, section: str) -> list[int]:
        return [each.address for each in self.instructions(section) if each.mnemonic == mnemonic]

    def _attribute(self, text: str) -> None:
        if not self._open:
            self._write_attribute(text)
            return
        with self._assembler.within(Section(INFO_PREFIX + self._open.name, attributes.SECTION_TYPE)):
            self._write_attribute(text)

    def _write_attribute(self, text: str) -> None:
        assembler, (name, *values) = self._assembler, arguments.items(text, 1)
        if name in NUMBERS:
            number, form = NUMBERS[name], KINDS[NUMBERS[name]].form
            values = self._entries(name, values)
        elif ":" in name:
            number, form = (self._scope.integer(each, 0, 255) for each in name.split(":", 1))
        else:
            raise Mismatch(f"unknown attribute '{name}'{nearest(name, NUMBERS) or '; write any other as NUMBER:FORM'}")
        if form != SIZED:
            assembler.emit(bytes([form, number]))
            self._data.integer(arguments.items(",".join(values) or "0", 1, 1)[0], 2, "the value")
        elif values or name not in NUMBERS:
            if len(values) >= 1 << 14:
                raise Mismatch(f"an attribute holds fewer than {1 << 14} words")
            assembler.emit(bytes([form, number]) + (4 * len(values)).to_bytes(2, "little"))
            for value in values:
                self._data.integer(
                    f'"{INDEX_PREFIX}{arguments.name(value[1:])}"' if value[:1] == "@" else value, 4, "a word"
                )

    def _entries(self, name: str, values: list[str]) -> list[str]:
        """`EXIT in SECTION` stands for the offset of each. An entry whose instruction was deleted goes with it."""
        if len(values) == 1 and (found := re.fullmatch(r"(\w+) in (.+)", values[0])):
            section = self._assembler.sections.get(arguments.name(found[2]))
            offsets, end = self.offsets(found[1], arguments.name(found[2])), section.end if section else 0

            def check() -> None:
                if section and section.end != end:
                    raise Mismatch(f"the code of {section.name} must all come before this line")

            self._assembler.later(check)
            return list(map(str, offsets))
        width = len(KINDS[NUMBERS[name]].entry) or len(values) or 1
        entries = [values[start : start + width] for start in range(0, len(values), width)]
        may_go = name not in _PAIRED and KINDS[NUMBERS[name]].entry
        return [value for entry in entries if not (may_go and any(map(self._is_gone, entry))) for value in entry]

    def _is_gone(self, value: str) -> bool:
        return value.startswith(AT_INSTRUCTION) and value.partition("-")[0] not in self._scope.symbols
