"""The attributes in a cubin's .nv.info sections. The names are those that cuobjdump prints, less `EIATTR_`."""

import struct
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from gpuisa.containers.reading import part, unpack

SECTION_TYPE = 0x70000000
NO_VALUE, BYTE, HALF, SIZED = 1, 2, 3, 4


class Kind(NamedTuple):
    name: str
    form: int
    entry: str = ""
    """A letter for each word of the entries that a sized value repeats: a `n`umber, a `s`ymbol, an `i`nstruction."""


def _kinds(form: int, names: dict[int, str]) -> dict[int, Kind]:
    return {number: Kind(name.partition(":")[0], form, name.partition(":")[2]) for number, name in names.items()}


KINDS = (
    _kinds(NO_VALUE, {4: "CTAIDZ_USED", 0x21: "EXPLICIT_CACHING", 0x2B: "WMMA_USED", 0x41: "RESERVED_SMEM_USED"})
    | _kinds(NO_VALUE, {0x53: "GEN_ERRBAR_AT_EXIT", 0x54: "REG_RECONFIG"})
    | _kinds(BYTE, {0x4A: "VRC_CTA_INIT_COUNT", 0x4C: "NUM_BARRIERS", 0x6D: "PREEXIT_USED"})
    | _kinds(HALF, {0x18: "SMEM_PARAM_SIZE", 0x19: "CBANK_PARAM_SIZE", 0x1B: "MAXREG_COUNT", 0x38: "NUM_MBARRIERS"})
    | _kinds(HALF, {0x50: "SPARSE_MMA_MASK", 0x68: "GRID_ATTRIBUTES", 0x6B: "NVSAL_SW_WAR"})
    | _kinds(
        SIZED,
        {
            0x05: "MAX_THREADS:n",
            0x0A: "PARAM_CBANK:sn",
            0x0B: "SMEM_PARAM_OFFSETS:n",
            0x0C: "CBANK_PARAM_OFFSETS:n",
            0x0D: "SYNC_STACK:n",
            0x0F: "EXTERNS:s",
            0x10: "REQNTID:n",
            0x11: "FRAME_SIZE:sn",
            0x12: "MIN_STACK_SIZE:sn",
            0x17: "KPARAM_INFO:n",
            0x1C: "EXIT_INSTR_OFFSETS:i",
            0x1D: "S2RCTAID_INSTR_OFFSETS:i",
            0x1E: "CRS_STACK_SIZE:n",
            0x23: "MAX_STACK_SIZE:sn",
            0x28: "COOP_GROUP_INSTR_OFFSETS:i",
            0x29: "COOP_GROUP_MASK_REGIDS:n",
            0x2E: "ATOM16_EMUL_INSTR_REG_MAP:in",
            0x2F: "REGCOUNT:sn",
            0x31: "INT_WARP_WIDE_INSTR_OFFSETS:i",
            0x34: "INDIRECT_BRANCH_TARGETS",
            0x36: "SW_WAR:n",
            0x37: "CUDA_API_VERSION:n",
            0x39: "MBARRIER_INSTR_OFFSETS:innn",
            0x3D: "CTA_PER_CLUSTER:n",
            0x3F: "MAX_CLUSTER_RANK:n",
            0x44: "UNUSED_LOAD_BYTE_OFFSET:in",
            0x45: "KPARAM_INFO_V2:n",
            0x46: "SYSCALL_OFFSETS:i",
            0x55: "ANNOTATIONS:ni",
            0x66: "LANGUAGE:n",
        },
    )
)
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
        return 4 + len(self.value) * (self.form == SIZED)

    @property
    def words(self) -> tuple[int, ...]:
        return struct.unpack_from(f"<{len(self.value) // 4}I", self.value)

    def packed(self) -> bytes:
        return bytes([self.form, self.number]) + struct.pack("<H", len(self.value)) * (self.form == SIZED) + self.value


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
        form, number, size = unpack("<BBH", data, offset, "a cubin attribute")
        value = part(data, offset + 4, size, "a cubin attribute") if form == SIZED else data[offset + 2 : offset + 4]
        yield Attribute(number, form, bytes(value))
        offset += 4 + size * (form == SIZED)
