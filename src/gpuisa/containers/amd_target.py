"""What an AMD target's name says about its objects: the ELF flags, and how registers are counted."""

import re
from typing import NamedTuple

# By the low byte of e_flags, from 0x20 on.
_MACHINES = """
    gfx600 gfx601 gfx700 gfx701 gfx702 gfx703 gfx704 - gfx801 gfx802 gfx803 gfx810 gfx900 gfx902 gfx904 gfx906
    gfx908 gfx909 gfx90c gfx1010 gfx1011 gfx1012 gfx1030 gfx1031 gfx1032 gfx1033 gfx602 gfx705 gfx805 gfx1035
    gfx1034 gfx90a gfx940 gfx1100 gfx1013 gfx1150 gfx1103 gfx1036 gfx1101 gfx1102 gfx1200 gfx1250 gfx1151 gfx941
    gfx942 - gfx1201 gfx950 - gfx9-generic gfx10-1-generic gfx10-3-generic gfx11-generic gfx1152 - - gfx1153
    gfx12-generic gfx1251 - - - - gfx9-4-generic
"""
PROCESSORS = {number: name for number, name in enumerate(_MACHINES.split(), 0x20) if name != "-"}
MODES = {"sramecc": r"gfx(90[68a]|9[45-][024]|125)", "xnack": r"gfx(801|810|9|101|10-1|125)"}
"""The processors that have each."""
_MODE_SHIFTS = {"sramecc": 10, "xnack": 8}
_SETTINGS = (None, "", "-", "+")  # unsupported, any, off, on
_GENERIC_VERSION = 1 << 24
_GENERIC = {"9": "900", "9-4": "940", "10-1": "1010", "10-3": "1030", "11": "1103", "12": "1200"}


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

    @staticmethod
    def named(name: str) -> "AmdTarget":
        processor, *stated = name.split(":")
        digits = _GENERIC.get(processor[3:].removesuffix("-generic"), processor[3:])
        is_known = processor.startswith("gfx")
        version = (int(digits[:-2]), int(digits[-2]), int(digits[-1], 16)) if is_known else (0, 0, 0)
        signs = {each[:-1]: each[-1] for each in stated}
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
