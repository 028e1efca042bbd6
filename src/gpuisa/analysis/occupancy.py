"""How many waves a kernel's resources allow at once. The figures are the vendors' published limits."""

import re
from collections.abc import Mapping
from typing import NamedTuple

from gpuisa.containers.amd_target import AmdTarget
from gpuisa.containers.reading import aligned

_KB = 1024


class Occupancy(NamedTuple):
    waves: int
    """For each SIMD on AMD; on NVIDIA, warps for each SM."""
    most: int
    limit: str
    """The resource that allows no more, or `hardware`."""
    block_size: int


def _lowest(most: int, limits: Mapping[str, int], block_size: int) -> Occupancy:
    limit = min(limits, key=limits.__getitem__)
    return Occupancy(min(limits[limit], most), most, limit if limits[limit] < most else "hardware", block_size)


class _AmdChip(NamedTuple):
    waves: int
    vgprs: int
    """For a wave of 64; one of 32 has twice as many."""
    granule: int
    lds: int
    """For four SIMDs."""
    barriers: int = 16
    """For four SIMDs too. A block of several waves takes one."""


_AMD_CHIPS = {
    r"gfx950": _AmdChip(8, 512, 8, 160 * _KB),
    r"gfx90a|gfx94.|gfx9-4.*": _AmdChip(8, 512, 8, 64 * _KB),
    r"gfx[6-9].*": _AmdChip(10, 256, 4, 64 * _KB),
    r"gfx101.|gfx10-1.*": _AmdChip(20, 512, 4, 128 * _KB, 32),
    r"gfx125.": _AmdChip(16, 512, 8, 320 * _KB),
    r"gfx110[01]|gfx1151|gfx120.": _AmdChip(16, 768, 12, 128 * _KB, 32),
    r"gfx1.*": _AmdChip(16, 512, 8, 128 * _KB, 32),
}
_SGPR_STEPS = {8: (80, 88, 100), 6: (48, 56, 64, 72, 80)}
"""By the first generation: the most SGPRs for 10 waves, for 9, and so on."""
_SIMDS = 4


def amd_occupancy(name: str, resources: Mapping[str, int | None], block_size: int) -> Occupancy | None:
    target, wave = AmdTarget.named(name), resources["wave_size"] or 64
    chip = next(each for pattern, each in _AMD_CHIPS.items() if re.fullmatch(pattern, target.processor))
    scale = 64 // wave if wave in (32, 64) else 1
    limits = {"vgprs": chip.vgprs * scale // aligned(max(resources["vgprs"] or 1, 1), chip.granule * scale)}
    if target.major < 10:
        steps = _SGPR_STEPS[8 if target.major >= 8 else 6]
        limits["sgprs"] = 10 - sum((resources["sgprs"] or 0) > each for each in steps)
    waves = -(-block_size // wave)
    blocks = {"block size": chip.waves * _SIMDS // waves}
    if waves > 1:
        blocks["block size"] = min(blocks["block size"], chip.barriers)
    if lds := resources["lds"]:
        blocks["lds"] = chip.lds // lds
    limits |= {limit: -(-count * waves // _SIMDS) for limit, count in blocks.items()}
    return _lowest(chip.waves, limits, block_size)


class _NvidiaChip(NamedTuple):
    warps: int
    blocks: int
    shared: int
    registers: int = 64 * _KB


_NVIDIA_CHIPS = {
    chip: each
    for chips, each in {
        (10, 11): _NvidiaChip(24, 8, 16 * _KB, 8 * _KB),
        (12, 13): _NvidiaChip(32, 8, 16 * _KB, 16 * _KB),
        (50, 53, 60, 62): _NvidiaChip(64, 32, 64 * _KB),
        (52, 61, 70, 72): _NvidiaChip(64, 32, 96 * _KB),
        (75,): _NvidiaChip(32, 16, 64 * _KB),
        (80,): _NvidiaChip(64, 32, 164 * _KB),
        (86, 88): _NvidiaChip(48, 16, 100 * _KB),
        (87,): _NvidiaChip(48, 16, 164 * _KB),
        (89, 120, 121): _NvidiaChip(48, 24, 100 * _KB),
        (90, 100, 103): _NvidiaChip(64, 32, 228 * _KB),
        (101, 110): _NvidiaChip(48, 24, 228 * _KB),
    }.items()
    for chip in chips
}


def nvidia_occupancy(name: str, resources: Mapping[str, int | None], block_size: int) -> Occupancy | None:
    number = int(name[3:].rstrip("af"))
    chip, registers, shared = _NVIDIA_CHIPS.get(number), resources.get("registers"), resources.get("shared") or 0
    if not chip or registers is None:
        return None
    warps, registers = -(-block_size // 32), max(registers, 1)
    if number < 20:
        by_registers = chip.registers // aligned(aligned(warps, 2) * 32 * registers, chip.registers // 32)
    else:
        partitions = 2 if number == 60 else 4
        by_registers = chip.registers // partitions // aligned(32 * registers, 256) * partitions // warps
    # From sm_80 on the system keeps 1 KB for each block. From sm_90 on, a kernel that has any counts that too.
    shared += _KB * (number >= 80 and (number < 90 or not shared))
    unit = 512 if number < 20 else 256 if number < 80 else 128
    blocks = {"registers": by_registers} | ({"shared": chip.shared // aligned(shared, unit)} if shared else {})
    blocks = {"block size": min(chip.blocks, chip.warps // warps)} | blocks
    return _lowest(chip.warps, {limit: count * warps for limit, count in blocks.items()}, block_size)
