"""The attributes in a cubin's .nv.info sections. The names are those that cuobjdump prints, less `EIATTR_`."""

import struct
from collections.abc import Iterator, Sequence
from enum import StrEnum

from gpuisa.containers.reading import part, unpack
from gpuisa.light_typing import NamedTuple

SECTION_TYPE = 0x70000000
NO_VALUE, BYTE, HALF, SIZED = 1, 2, 3, 4
_HEADER, _HEADER_SIZE = "<BBH", 4
"""The form, the number, and the size of the value or else the value itself."""


class Word(StrEnum):
    """What one word of a sized value is."""

    NUMBER = "n"
    SYMBOL = "s"
    """Its index in the symbol table."""
    OFFSET = "i"
    """Of an instruction, from the start of its section. It must follow when code moves."""


class Kind(NamedTuple):
    name: str
    form: int
    entry: tuple[Word, ...] = ()
    """The words of the entries that a sized value repeats."""


_NUMBER, _SYMBOL, _OFFSET = Word.NUMBER, Word.SYMBOL, Word.OFFSET
KINDS = {
    0x04: Kind("CTAIDZ_USED", NO_VALUE),
    0x05: Kind("MAX_THREADS", SIZED, (_NUMBER,)),
    0x0A: Kind("PARAM_CBANK", SIZED, (_SYMBOL, _NUMBER)),
    0x0B: Kind("SMEM_PARAM_OFFSETS", SIZED, (_NUMBER,)),
    0x0C: Kind("CBANK_PARAM_OFFSETS", SIZED, (_NUMBER,)),
    0x0D: Kind("SYNC_STACK", SIZED, (_NUMBER,)),
    0x0F: Kind("EXTERNS", SIZED, (_SYMBOL,)),
    0x10: Kind("REQNTID", SIZED, (_NUMBER,)),
    0x11: Kind("FRAME_SIZE", SIZED, (_SYMBOL, _NUMBER)),
    0x12: Kind("MIN_STACK_SIZE", SIZED, (_SYMBOL, _NUMBER)),
    0x15: Kind("BINDLESS_TEXTURE_BANK", BYTE),
    0x16: Kind("BINDLESS_SURFACE_BANK", BYTE),
    0x17: Kind("KPARAM_INFO", SIZED, (_NUMBER,)),
    0x18: Kind("SMEM_PARAM_SIZE", HALF),
    0x19: Kind("CBANK_PARAM_SIZE", HALF),
    0x1B: Kind("MAXREG_COUNT", HALF),
    0x1C: Kind("EXIT_INSTR_OFFSETS", SIZED, (_OFFSET,)),
    0x1D: Kind("S2RCTAID_INSTR_OFFSETS", SIZED, (_OFFSET,)),
    0x1E: Kind("CRS_STACK_SIZE", SIZED, (_NUMBER,)),
    0x21: Kind("EXPLICIT_CACHING", NO_VALUE),
    0x23: Kind("MAX_STACK_SIZE", SIZED, (_SYMBOL, _NUMBER)),
    0x27: Kind("ATOM_SYS_INSTR_OFFSETS", SIZED, (_OFFSET,)),
    0x28: Kind("COOP_GROUP_INSTR_OFFSETS", SIZED, (_OFFSET,)),
    0x29: Kind("COOP_GROUP_MASK_REGIDS", SIZED, (_NUMBER,)),
    0x2A: Kind("SW1850030_WAR", NO_VALUE),
    0x2B: Kind("WMMA_USED", NO_VALUE),
    0x2E: Kind("ATOM16_EMUL_INSTR_REG_MAP", SIZED, (_OFFSET, _NUMBER)),
    0x2F: Kind("REGCOUNT", SIZED, (_SYMBOL, _NUMBER)),
    0x30: Kind("SW2393858_WAR", NO_VALUE),
    0x31: Kind("INT_WARP_WIDE_INSTR_OFFSETS", SIZED, (_OFFSET,)),
    0x34: Kind("INDIRECT_BRANCH_TARGETS", SIZED),  # see `branch_targets`
    0x35: Kind("SW2861232_WAR", NO_VALUE),
    0x36: Kind("SW_WAR", SIZED, (_NUMBER,)),
    0x37: Kind("CUDA_API_VERSION", SIZED, (_NUMBER,)),
    0x38: Kind("NUM_MBARRIERS", HALF),
    0x39: Kind("MBARRIER_INSTR_OFFSETS", SIZED, (_OFFSET, _NUMBER, _NUMBER, _NUMBER)),
    0x3D: Kind("CTA_PER_CLUSTER", SIZED, (_NUMBER,)),
    0x3E: Kind("EXPLICIT_CLUSTER", NO_VALUE),
    0x3F: Kind("MAX_CLUSTER_RANK", SIZED, (_NUMBER,)),
    0x40: Kind("INSTR_REG_MAP", SIZED, (_OFFSET, _NUMBER, _NUMBER)),
    0x41: Kind("RESERVED_SMEM_USED", NO_VALUE),
    0x44: Kind("UNUSED_LOAD_BYTE_OFFSET", SIZED, (_OFFSET, _NUMBER)),
    0x45: Kind("KPARAM_INFO_V2", SIZED, (_NUMBER,)),
    0x46: Kind("SYSCALL_OFFSETS", SIZED, (_OFFSET,)),
    0x4A: Kind("VRC_CTA_INIT_COUNT", BYTE),
    0x4C: Kind("NUM_BARRIERS", BYTE),
    0x4F: Kind("AT_ENTRY_FRAGMENTS", SIZED, (_NUMBER,)),  # an enumeration, not addresses
    0x50: Kind("SPARSE_MMA_MASK", HALF),
    0x51: Kind("TCGEN05_1CTA_USED", NO_VALUE),
    0x52: Kind("TCGEN05_2CTA_USED", NO_VALUE),
    0x53: Kind("GEN_ERRBAR_AT_EXIT", NO_VALUE),
    0x54: Kind("REG_RECONFIG", NO_VALUE),
    0x55: Kind("ANNOTATIONS", SIZED, (_NUMBER, _OFFSET)),  # a kind, such as SPILL
    0x5C: Kind("SANITIZE", HALF),
    0x66: Kind("LANGUAGE", SIZED, (_NUMBER,)),
    0x68: Kind("GRID_ATTRIBUTES", HALF),
    0x6B: Kind("NVSAL_SW_WAR", HALF),
    0x6D: Kind("PREEXIT_USED", BYTE),
}
NUMBERS = {kind.name: number for number, kind in KINDS.items()}
SPILL = 1
"""The kind of annotation that marks a spill or a refill."""


class Attribute(NamedTuple):
    number: int
    form: int
    value: bytes
    """Two bytes, unless it is sized."""

    @property
    def size(self) -> int:
        return _HEADER_SIZE + len(self.value) if self.form == SIZED else _HEADER_SIZE

    @property
    def words(self) -> tuple[int, ...]:
        return struct.unpack_from(f"<{len(self.value) // 4}I", self.value)

    def packed(self) -> bytes:
        if self.form == SIZED:
            return struct.pack(_HEADER, self.form, self.number, len(self.value)) + self.value
        return bytes([self.form, self.number]) + self.value


def attribute(name: str, *numbers: int) -> Attribute:
    form = KINDS[NUMBERS[name]].form
    value = struct.pack(f"<{len(numbers)}I", *numbers) if form == SIZED else struct.pack("<H", sum(numbers))
    return Attribute(NUMBERS[name], form, value)


def branch_targets(words: Sequence[int]) -> list[tuple[int, int, Sequence[int]]] | None:
    """Each indirect jump's offset, a word of flags, and its targets. None if the words are not such a list."""
    jumps, start = [], 0
    while start < len(words):
        if start + 3 > len(words) or (end := start + 3 + words[start + 2]) > len(words):
            return None
        jumps.append((words[start], words[start + 1], words[start + 3 : end]))
        start = end
    return jumps


def attributes(data: memoryview) -> Iterator[Attribute]:
    offset = 0
    while offset < len(data):
        form, number, size = unpack(_HEADER, data, offset, "a cubin attribute")
        offset += _HEADER_SIZE
        if form == SIZED:
            value = part(data, offset, size, "a cubin attribute")
            offset += size
        else:
            value = data[offset - 2 : offset]
        yield Attribute(number, form, bytes(value))
