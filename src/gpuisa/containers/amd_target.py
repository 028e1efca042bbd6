"""What an AMD target's name says about its objects: the ELF flags, and how registers are counted."""

import re
from functools import lru_cache

from gpuisa.light_typing import NamedTuple

# By the low byte of e_flags, from 0x20 on.
_MACHINES = """
    gfx600 gfx601 gfx700 gfx701 gfx702 gfx703 gfx704 - gfx801 gfx802 gfx803 gfx810 gfx900 gfx902 gfx904 gfx906
    gfx908 gfx909 gfx90c gfx1010 gfx1011 gfx1012 gfx1030 gfx1031 gfx1032 gfx1033 gfx602 gfx705 gfx805 gfx1035
    gfx1034 gfx90a gfx940 gfx1100 gfx1013 gfx1150 gfx1103 gfx1036 gfx1101 gfx1102 gfx1200 gfx1250 gfx1151 gfx941
    gfx942 - gfx1201 gfx950 - gfx9-generic gfx10-1-generic gfx10-3-generic gfx11-generic gfx1152 - - gfx1153
    gfx12-generic gfx1251 - - - - gfx9-4-generic
"""
PROCESSORS = {number: name for number, name in enumerate(_MACHINES.split(), 0x20) if name != "-"}
MODES = {"sramecc": r"gfx(90[68a]|9[45-][0124]|125)", "xnack": r"gfx(801|810|9|101|10-1|125)"}
"""The processors that have each."""
_MODE_SHIFTS = {"sramecc": 10, "xnack": 8}
_SETTINGS = (None, "", "-", "+")  # unsupported, any, off, on
_GENERIC_VERSION = 1 << 24
_GENERIC = {"9": "900", "9-4": "940", "10-1": "1010", "10-3": "1030", "11": "1103", "12": "1200"}
ANY_PROCESSOR = "amdgcn"
"""The target of an object that does not name its chip."""
_FIRST_MACHINE = 0x20
_OLD_STEPPINGS = {
    "gfx800": "gfx802",
    "gfx804": "gfx803",
    "gfx901": "gfx900:xnack+",
    "gfx903": "gfx902:xnack+",
    "gfx905": "gfx904:xnack+",
    "gfx907": "gfx906:xnack+",
    "gfx90d": "gfx90c:xnack+",
}
"""Before the flags named processors, some had a second number, mostly for running with XNACK."""


def names_processor(flags: int) -> bool:
    """Older objects have other things in these bits, and name their chip in a note."""
    return flags & 0xFF >= _FIRST_MACHINE


def target_of_version(major: int, minor: int, stepping: int) -> str:
    name = f"gfx{major}{minor}{stepping:x}"
    return _OLD_STEPPINGS.get(name, name if name in PROCESSORS.values() else ANY_PROCESSOR)


def target_outside_hsa(flags: int) -> str:
    """LLVM gives each mode one bit there, and AMD's own shader compiler two, even modes that the chip lacks."""
    has_two_bits = bool(flags >> _MODE_SHIFTS["sramecc"] & 3)
    processor, *modes = target_name(flags, has_two_bits).split(":")
    return ":".join([processor, *(mode for mode in modes if re.match(MODES[mode[:-1]], processor))])


@lru_cache(64)
def target_name(flags: int, has_any: bool) -> str:
    """Before version 4 of the format, a mode is one bit, and cannot be left open."""
    processor = PROCESSORS.get(flags & 0xFF, f"amdgcn-{flags & 0xFF:#04x}")
    old = {"sramecc": "+" * (flags >> 9 & 1), "xnack": "+" * (flags >> 8 & 1)}
    modes = {name: _SETTINGS[flags >> shift & 3] for name, shift in _MODE_SHIFTS.items()} if has_any else old
    return processor + "".join(f":{name}{sign}" for name, sign in modes.items() if sign)


class AmdTarget(NamedTuple):
    processor: str
    version: tuple[int, int, int]
    modes: dict[str, str]
    """`+`, `-` or nothing, for each mode that the processor has."""

    def __hash__(self) -> int:
        return hash(self.processor)

    @staticmethod
    @lru_cache(64)
    def named(name: str) -> "AmdTarget":
        processor, *stated = name.split(":")
        digits = _GENERIC.get(processor[3:].removesuffix("-generic"), processor[3:])
        is_known = processor.startswith("gfx")
        version = (int(digits[:-2]), int(digits[-2]), int(digits[-1], 16)) if is_known else (0, 0, 0)
        signs = {feature[:-1]: feature[-1] for feature in stated}
        modes = {mode: signs.get(mode, "") for mode, pattern in MODES.items() if re.match(pattern, processor)}
        return AmdTarget(processor, version, modes)

    @property
    def flags(self) -> int:
        machine = next(number for number, name in PROCESSORS.items() if name == self.processor)
        modes = sum(_SETTINGS.index(sign) << _MODE_SHIFTS[mode] for mode, sign in self.modes.items())
        return machine | modes | _GENERIC_VERSION * self.processor.endswith("generic")

    @property
    def major(self) -> int:
        return self.version[0]

    @property
    def has_one_register_file(self) -> bool:
        """AGPRs are allotted together with the VGPRs, after them."""
        return self.version == (9, 0, 10) or (9, 4) <= self.version < (10,)

    @property
    def has_agprs(self) -> bool:
        return self.version == (9, 0, 8) or self.has_one_register_file

    @property
    def only_wave_size(self) -> int | None:
        """None where a kernel chooses."""
        if self.version >= (12, 5):
            return 32
        return 64 if 0 < self.major < 10 else None

    @property
    def sets_up_scratch(self) -> bool:
        """The hardware does, so a kernel needs no registers for it."""
        return (9, 4) <= self.version < (10,) or self.major >= 11

    @property
    def may_use_xnack(self) -> bool:
        return self.modes.get("xnack", "-") != "-"

    def vgpr_granule(self, is_wave32: bool) -> int:
        if self.version >= (12, 5):
            return 16 if is_wave32 else 8
        return 8 if is_wave32 or self.has_one_register_file else 4

    def extra_sgprs(self, vcc: int, flat_scratch: int, xnack: int) -> int:
        """Those that lie at the top of a kernel's SGPRs, in this order."""
        if 8 <= self.major < 10 and (flat_scratch or xnack or self.sets_up_scratch):
            return 6 if flat_scratch or self.sets_up_scratch else 4
        return 4 if self.major < 8 and flat_scratch else 2 * bool(vcc)

    def total_vgprs(self, agprs: int, vgprs: int) -> int:
        return vgprs + -vgprs % 4 + agprs if agprs and self.has_one_register_file else max(agprs, vgprs)
