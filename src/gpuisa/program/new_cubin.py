"""The plan of a cubin for kernels that were written from scratch. It follows what ptxas writes for each chip."""

import re
import struct

from gpuisa.assembler.core import Assembler
from gpuisa.assembler.nvidia import INFO_PREFIX, Kernel, NvidiaDirectives
from gpuisa.assembler.program import Section
from gpuisa.assembler.symbols import outside
from gpuisa.containers import attributes, elf
from gpuisa.containers.attributes import BYTE, HALF, NO_VALUE, SIZED, Attribute, attribute
from gpuisa.containers.cubin import ACCELERATED, CODE_PREFIX, EM_CUDA, ENTRY_POINT
from gpuisa.containers.elf_headers import Header, Segment
from gpuisa.errors import FormatError
from gpuisa.program.placement import line_up, spanning
from gpuisa.program.plan import Plan, PlannedSymbol

_SYMBOLS = 3  # the index of their section
_HEADER_SIZE, _SEGMENT_SIZE = 64, 56
_CUDA_12_9, _CUDA_13 = 129, 130
_BARRIERS_SHIFT, _REGISTERS_SHIFT, _MOST_BARRIERS = 20, 24, 16
_CONSTANT_BANK = 0x1F << 12
_CALL_GRAPH, _COMPAT = 0x70000001, 0x70000086
_TOOL_NOTE, _CUDA_NOTE = ".note.nv.tkinfo", ".note.nv.cuinfo"
_WORKAROUNDS = {
    100: [
        attribute("SPARSE_MMA_MASK", 0),
        attribute("VRC_CTA_INIT_COUNT", 0),
        attribute("SW_WAR", 8),
        Attribute(0x5F, HALF, b"\1\1"),
    ],
    90: [attribute("SPARSE_MMA_MASK", 0), attribute("SW_WAR", 8)],
    89: [],
    80: [Attribute(0x35, NO_VALUE, bytes(2))],
    70: [attribute("SW_WAR", 1)],
    50: [Attribute(0x30, NO_VALUE, bytes(2)), Attribute(0x2A, NO_VALUE, bytes(2))],
}
"""What ptxas gives every kernel, by the first chip for which it does."""


def _note(kind: int, data: bytes) -> bytes:
    return struct.pack("<III12s", 12, len(data), kind, b"NVIDIA Corp") + data


class _Builder:
    def __init__(self, assembler: Assembler, nvidia: NvidiaDirectives) -> None:
        self._assembler, self._nvidia, chip = assembler, nvidia, nvidia.chip
        self._is_accelerated = assembler.target.name.endswith("a")
        # The older format loads with more drivers, so it is used for each chip that CUDA 12 wrote it for.
        self._is_new = chip >= 100 or chip == 88
        if self._is_new:
            header = Header(64, 65, 8, flags=chip << 8 | (2 if chip >= 100 else 4))
        else:
            flags = chip << 16 | 0x500 | chip | ACCELERATED * self._is_accelerated
            header = Header(64, 51, 7, version=_CUDA_12_9, flags=flags)
        header = header._replace(type=elf.ET_EXEC, machine=EM_CUDA, segment_size=_SEGMENT_SIZE, names=1)
        self.plan = Plan(header, arrange=_arrange)

    def _add(self, name: str, data: bytes = b"", **fields: int) -> int:
        self._assembler.sections.setdefault(name, Section(name)).data[:0] = data
        return self.plan.add(name, **{"type": elf.SHT_PROGBITS, "alignment": 4, **fields})

    def _index(self, key: str) -> int:
        return next(index for index, each in enumerate(self.plan.symbols[".symtab"]) if each.key == key)

    def build(self) -> Plan:
        plan, kernels, sections = self.plan, self._nvidia.kernels, self._assembler.sections
        ours = {prefix + each.name for each in kernels for prefix in (CODE_PREFIX, INFO_PREFIX)}
        if strays := [name for name, each in sections.items() if each.end and name not in ours]:
            raise FormatError(f"section {strays[0]} has code or data outside any .kernel; bare code needs --raw")
        owned = [
            prefix + each.name
            for each in kernels
            for prefix in (CODE_PREFIX, *[".nv.shared."] * bool(each.shared), ".nv.constant0.")
        ]
        table = [
            PlannedSymbol("", "", section=0),
            *(PlannedSymbol(key, key, elf.STT_SECTION, value=outside(key)) for key in owned),
        ]
        local = len(table)
        for each in kernels:
            code = CODE_PREFIX + each.name
            table.append(
                PlannedSymbol(
                    each.name, each.name, elf.STT_FUNC, elf.STB_GLOBAL, ENTRY_POINT, outside(code), sections[code].end
                )
            )
        plan.symbols[".symtab"] = table
        for name in (".shstrtab", ".strtab"):
            plan.add(name, type=elf.SHT_STRTAB, alignment=1)
        plan.add(".symtab", type=elf.SHT_SYMTAB, link=2, info=local, alignment=8, entry_size=24)
        if self._is_new:
            self._add_notes()
        self._add(".nv.info", b"".join(map(self._resources, kernels)), type=attributes.SECTION_TYPE, link=_SYMBOLS)
        self._add_kernels(kernels)
        return plan

    def _add_notes(self) -> None:
        texts = b"\0gpuisa\0".ljust(16, b"\0")
        tool = self._add(
            _TOOL_NOTE, _note(2000, struct.pack("<6I", 2, 0, 1, 8, 9, 10) + texts), type=elf.SHT_NOTE, flags=0x2000000
        )
        # The top byte of the file's flags is the index of the next note.
        self.plan.header = self.plan.header._replace(flags=self.plan.header.flags | tool + 1 << 24)
        cuda = _note(1000, struct.pack("<HHI", 2, self._nvidia.chip, _CUDA_13))
        if self._nvidia.chip < 90:
            self._add(_CUDA_NOTE, cuda, type=elf.SHT_NOTE, flags=0x1000000, link=tool)
            return
        self._add(_CUDA_NOTE, cuda, type=elf.SHT_NOTE, flags=0x1000000 | elf.SHF_INFO_LINK, link=tool, info=tool + 2)
        small = {9: int(self._is_accelerated), 2: 1, 5: 5, 3: 0, 6: 1}
        records = [Attribute(number, BYTE, bytes([value, 0])) for number, value in small.items()]
        records += [Attribute(7, HALF, b"\1\1"), Attribute(11, SIZED, bytes(8))]
        self._add(".nv.compat", b"".join(each.packed() for each in records), type=_COMPAT)

    def _registers(self, kernel: Kernel) -> int:
        return self._nvidia.registers[CODE_PREFIX + kernel.name][0]

    def _resources(self, kernel: Kernel) -> bytes:
        values = {"REGCOUNT": self._registers(kernel), "FRAME_SIZE": kernel.stack, "MIN_STACK_SIZE": kernel.stack}
        return b"".join(attribute(name, self._index(kernel.name), value).packed() for name, value in values.items())

    def _barriers(self, kernel: Kernel) -> int:
        """One that is named by a register may be any."""
        texts = (each.text for each in self._nvidia.instructions(CODE_PREFIX + kernel.name) if each.mnemonic == "BAR")
        numbers = (re.search(r"BAR\S* (0x\w+)", text) for text in texts)
        return max((int(found[1], 16) + 1 if found else _MOST_BARRIERS for found in numbers), default=0)

    def _attributes(self, kernel: Kernel, barriers: int) -> bytes:
        size, chip = kernel.parameter_size, self._nvidia.chip
        records = [attribute("CUDA_API_VERSION", _CUDA_13 if self._is_new else _CUDA_12_9)]
        records += next(each for first, each in _WORKAROUNDS.items() if chip >= first)
        if size:
            bank = self._index(f".nv.constant0.{kernel.name}")
            records += [
                attribute("PARAM_CBANK", bank, size << 16 | kernel.parameter_start),
                attribute("CBANK_PARAM_SIZE", size),
            ]
        for ordinal, (offset, own) in reversed(list(enumerate(kernel.parameters))):
            records.append(attribute("KPARAM_INFO", 0, offset << 16 | ordinal, own << 18 | _CONSTANT_BANK))
        records += [
            attribute("MAXREG_COUNT", 255),
            *[attribute("NUM_BARRIERS", barriers)] * bool(barriers and self._is_new),
        ]
        code = self._nvidia.instructions(CODE_PREFIX + kernel.name)
        block_reads = [each for each in code if "SR_CTAID" in each.text]
        lists = {
            "EXIT_INSTR_OFFSETS": [each.address for each in code if each.mnemonic == "EXIT"],
            "S2RCTAID_INSTR_OFFSETS": [each.address for each in block_reads if chip < 70],
        }
        records += [attribute(name, *offsets) for name, offsets in lists.items() if offsets]
        records += [attribute("CTAIDZ_USED")] * any("SR_CTAID.Z" in each.text for each in block_reads)
        return b"".join(each.packed() for each in records)

    def _add_kernels(self, kernels: list[Kernel]) -> None:
        chip, count = self._nvidia.chip, len(kernels)
        first_code = len(self.plan.sections) + 2 * count + 1
        barriers = list(map(self._barriers, kernels))
        for code, (each, used) in enumerate(zip(kernels, barriers, strict=True), first_code):
            settings = {"type": attributes.SECTION_TYPE, "flags": elf.SHF_INFO_LINK, "link": _SYMBOLS, "info": code}
            self._add(INFO_PREFIX + each.name, self._attributes(each, used), **settings)
        graph = struct.pack("<8i", 0, -1, 0, -2, 0, -3, 0, -4)
        self._add(".nv.callgraph", graph, type=_CALL_GRAPH, link=_SYMBOLS, entry_size=8)
        for code, each in enumerate(kernels, first_code):
            bank = bytes(each.parameter_start + each.parameter_size)
            self._add(f".nv.constant0.{each.name}", bank, flags=elf.SHF_ALLOC | elf.SHF_INFO_LINK, info=code)
        for each, used in zip(kernels, barriers, strict=True):
            flags = elf.SHF_ALLOC | elf.SHF_EXECINSTR | (0 if self._is_new else used << _BARRIERS_SHIFT)
            info = self._index(each.name) | (self._registers(each) << _REGISTERS_SHIFT if chip < 90 else 0)
            self._add(CODE_PREFIX + each.name, flags=flags, link=_SYMBOLS, info=info, alignment=128)
        for code, each in enumerate(kernels, first_code):
            if each.shared:
                name, flags = f".nv.shared.{each.name}", elf.SHF_ALLOC | elf.SHF_WRITE | elf.SHF_INFO_LINK
                self._add(name, type=elf.SHT_NOBITS, flags=flags, info=code, alignment=16)
                self._assembler.sections[name].start = each.shared_start + each.shared


def _arrange(plan: Plan, sizes: list[int]) -> None:
    end = line_up(plan, sizes, _HEADER_SIZE)
    loaded = [each for each in plan.sections if each.header.flags & elf.SHF_ALLOC]
    writable = [each.key for each in loaded if each.header.flags & elf.SHF_WRITE]
    code = elf.PF_R | elf.PF_X
    loads = spanning(plan, elf.PT_LOAD, code, 8, [each.key for each in loaded if each.key not in writable])
    loads += spanning(plan, elf.PT_LOAD, elf.PF_R | elf.PF_W, 8, writable)
    start, size = end + len(plan.sections) * _HEADER_SIZE, (len(loads) + 2) * _SEGMENT_SIZE
    own = Segment(elf.PT_PHDR, code, start, 0, 0, size, size, 8)
    plan.header, plan.segments = (
        plan.header._replace(sections_at=end, segments_at=start),
        [own, *loads, own._replace(type=elf.PT_LOAD)],
    )


def cubin_plan(assembler: Assembler, nvidia: NvidiaDirectives) -> Plan:
    return _Builder(assembler, nvidia).build()
