"""AMD's kernel descriptor, as the settings of an `.amdhsa_kernel` block, each named without its `.amdhsa_`."""

from collections.abc import Callable, Mapping
from functools import lru_cache

from gpuisa.containers.amd_target import AmdTarget
from gpuisa.light_typing import NamedTuple

SIZE = 64
ENTRY_OFFSET, ENTRY_SIZE = 16, 8
ENTRY_ALIGNMENT = 256
"""The hardware drops the bits of an entry's address that are below this."""
PREFIX = ".amdhsa_"
OTHER_BITS = "other_bits"
"""Our own setting, for bits that no other one gives: they are flipped in the finished descriptor."""

_RSRC3, _RSRC1, _RSRC2, _PROPERTIES, _PRELOAD = (8 * offset for offset in (44, 48, 52, 56, 58))
_FIXED_SGPRS = {"gfx802": 96, "gfx805": 96}  # a fault in these chips demands it


class Setting(NamedTuple):
    start: int
    """Its first bit; negative for one that only goes into another."""
    width: int = 1
    default: int = 0
    user_sgprs: int = 0
    """How many it takes when it is on."""


class Refused(Exception):
    def __init__(self, setting: str, reason: str) -> None:
        self.setting, self.reason = setting, reason


@lru_cache(64)
def settings_of(target: AmdTarget, is_wave64: bool = False, is_cu_mode: bool = False) -> dict[str, Setting]:
    """Those that a target has, in the order in which compilers write them."""
    major, is_125, is_cdna = target.major, target.version >= (12, 5), target.has_one_register_file
    is_manual = not target.sets_up_scratch
    exceptions = "fp_ieee_invalid_op fp_denorm_src fp_ieee_div_zero fp_ieee_overflow fp_ieee_underflow fp_ieee_inexact"
    rows = [
        ("group_segment_fixed_size", Setting(0, 32), True),
        ("private_segment_fixed_size", Setting(32, 32), True),
        ("kernarg_size", Setting(64, 32), True),
        ("user_sgpr_count", Setting(_RSRC2 + 1, 5 + is_125), True),
        ("user_sgpr_private_segment_buffer", Setting(_PROPERTIES, user_sgprs=4), is_manual),
        ("user_sgpr_dispatch_ptr", Setting(_PROPERTIES + 1, user_sgprs=2), True),
        ("user_sgpr_queue_ptr", Setting(_PROPERTIES + 2, user_sgprs=2), True),
        ("user_sgpr_kernarg_segment_ptr", Setting(_PROPERTIES + 3, user_sgprs=2), True),
        ("user_sgpr_dispatch_id", Setting(_PROPERTIES + 4, user_sgprs=2), True),
        ("user_sgpr_flat_scratch_init", Setting(_PROPERTIES + 5, user_sgprs=2), is_manual),
        ("user_sgpr_kernarg_preload_length", Setting(_PRELOAD, 7, user_sgprs=1), is_cdna or is_125),
        ("user_sgpr_kernarg_preload_offset", Setting(_PRELOAD + 7, 9), is_cdna or is_125),
        ("user_sgpr_private_segment_size", Setting(_PROPERTIES + 6, user_sgprs=1), True),
        ("wavefront_size32", Setting(_PROPERTIES + 10, default=int(not is_wave64)), major >= 10),
        ("uses_dynamic_stack", Setting(_PROPERTIES + 11), True),
        ("system_sgpr_private_segment_wavefront_offset", Setting(_RSRC2), is_manual),
        ("enable_private_segment", Setting(_RSRC2), not is_manual),
        ("system_sgpr_workgroup_id_x", Setting(_RSRC2 + 7, default=1), True),
        ("system_sgpr_workgroup_id_y", Setting(_RSRC2 + 8), True),
        ("system_sgpr_workgroup_id_z", Setting(_RSRC2 + 9), True),
        ("system_sgpr_workgroup_info", Setting(_RSRC2 + 10), True),
        ("system_vgpr_workitem_id", Setting(_RSRC2 + 11, 2), True),
        ("next_free_vgpr", Setting(-1, 16), True),
        ("next_free_sgpr", Setting(-1, 16), True),
        ("accum_offset", Setting(-1, 16), is_cdna),
        ("named_barrier_count", Setting(_RSRC3 + 14, 3), is_125),
        ("reserve_vcc", Setting(-1, default=1), True),
        ("reserve_flat_scratch", Setting(-1, default=1), major >= 7 and is_manual),
        ("reserve_xnack_mask", Setting(-1, default=int(target.may_use_xnack)), major >= 8),
        ("float_round_mode_32", Setting(_RSRC1 + 12, 2), True),
        ("float_round_mode_16_64", Setting(_RSRC1 + 14, 2), True),
        ("float_denorm_mode_32", Setting(_RSRC1 + 16, 2), True),
        ("float_denorm_mode_16_64", Setting(_RSRC1 + 18, 2, 3), True),
        ("dx10_clamp", Setting(_RSRC1 + 21, default=1), major < 12),
        ("ieee_mode", Setting(_RSRC1 + 23, default=1), major < 12),
        ("fp16_overflow", Setting(_RSRC1 + 26), major >= 9),
        ("tg_split", Setting(_RSRC3 + 16), is_cdna),
        ("workgroup_processor_mode", Setting(_RSRC1 + 29, default=int(not is_cu_mode)), major >= 10 and not is_125),
        ("memory_ordered", Setting(_RSRC1 + 30, default=1), major >= 10),
        ("forward_progress", Setting(_RSRC1 + 31, default=1), major >= 10),
        ("shared_vgpr_count", Setting(_RSRC3, 4), major in (10, 11)),
        ("inst_pref_size", Setting(_RSRC3 + 4, 6 if major == 11 else 8), major >= 11),
        ("round_robin_scheduling", Setting(_RSRC1 + 21), major >= 12),
        *(
            (f"exception_{name}", Setting(bit), True)
            for bit, name in enumerate([*exceptions.split(), "int_div_zero"], _RSRC2 + 24)
        ),
    ]
    return {name: setting for name, setting, is_there in rows if is_there}


def is_wave32(data: bytes) -> bool:
    return bool(int.from_bytes(data, "little") >> _PROPERTIES + 10 & 1)


def _blocks(count: int, granule: int) -> int:
    return (max(count, 1) - 1) // granule


def sgpr_total(target: AmdTarget, values: Mapping[str, int]) -> int:
    # GFX6 has no flat scratch, and so no way to tell llvm-mc not to reserve it.
    flat_scratch = values.get("reserve_flat_scratch", target.major == 6)
    return values["next_free_sgpr"] + target.extra_sgprs(
        values["reserve_vcc"], flat_scratch, values.get("reserve_xnack_mask", 0)
    )


def completed(target: AmdTarget, settings: Mapping[str, Setting], given: Mapping[str, int]) -> dict[str, int]:
    """With the defaults, and checked."""
    values = {name: given.get(name, setting.default) for name, setting in settings.items()}
    needed = sum(values[name] * setting.user_sgprs for name, setting in settings.items())
    values["user_sgpr_count"] = given.get("user_sgpr_count", needed)
    vgprs, is_wave32 = max(values["next_free_vgpr"], 1), values.get("wavefront_size32")
    most_vgprs = 1024 if target.version >= (12, 5) else 512 if target.has_one_register_file else 256
    most_sgprs = 106 if target.major >= 10 else 102 if target.major >= 8 else 104
    # Up to GFX7, and where their number is fixed, the reserved registers count against the limit too.
    is_shared = target.major < 8 or target.processor in _FIXED_SGPRS
    sgprs = sgpr_total(target, values) if is_shared else values["next_free_sgpr"]
    most_sgprs = _FIXED_SGPRS.get(target.processor, most_sgprs)
    preload = sum(values.get(f"user_sgpr_kernarg_preload_{key}", 0) for key in ("length", "offset"))
    faults = {
        "user_sgpr_count": not needed <= values["user_sgpr_count"] < 1 << settings["user_sgpr_count"].width
        and f"the user SGPRs that are enabled come to {needed}",
        "next_free_vgpr": vgprs > most_vgprs and f"{target.processor} has {most_vgprs} VGPRs",
        "next_free_sgpr": target.major < 10 and sgprs > most_sgprs and f"{target.processor} has {most_sgprs} SGPRs",
        "accum_offset": values.get("accum_offset", 4) not in range(4, min(vgprs + 3, 256) + 1, 4)
        and "it must be a multiple of 4, from 4 to 256, and within .amdhsa_next_free_vgpr",
        "reserve_xnack_mask": values.get("reserve_xnack_mask", 0) != target.may_use_xnack
        and "it must agree with the target's xnack mode",
        "shared_vgpr_count": is_wave32 and values.get("shared_vgpr_count") and "it needs a wave of 64",
        "user_sgpr_kernarg_preload_length": values.get("user_sgpr_kernarg_preload_length")
        and 0 < values["kernarg_size"] < 4 * preload
        and "it reaches beyond .amdhsa_kernarg_size",
    }
    for name, fault in faults.items():
        if fault:
            raise Refused(name, f"{PREFIX}{name} cannot be {values[name]}: {fault}")
    return values


def pack(target: AmdTarget, settings: Mapping[str, Setting], values: Mapping[str, int]) -> int:
    """All but the offset of the code."""
    bits = sum(values[name] << setting.start for name, setting in settings.items() if setting.start >= 0)
    bits |= _blocks(values["next_free_vgpr"], target.vgpr_granule(bool(values.get("wavefront_size32")))) << _RSRC1
    if target.major < 10:
        bits |= _blocks(_FIXED_SGPRS.get(target.processor) or sgpr_total(target, values), 8) << _RSRC1 + 6
    return bits | _blocks(values.get("accum_offset", 0), 4) << _RSRC3


def without_entry(data: bytes) -> bytes:
    """With zeros for where its code lies. Many kernels then have the same descriptor."""
    return data[:ENTRY_OFFSET] + bytes(ENTRY_SIZE) + data[ENTRY_OFFSET + ENTRY_SIZE :]


def unpack(target: AmdTarget, data: bytes) -> dict[str, int]:
    """Registers are given as they are allotted, with none reserved that need not be."""
    bits, settings = int.from_bytes(data, "little"), settings_of(target)
    values = {name: bits >> max(setting.start, 0) & (1 << setting.width) - 1 for name, setting in settings.items()}
    values |= {name: 0 for name in ("reserve_vcc", "reserve_flat_scratch") if name in settings}
    values |= {"reserve_xnack_mask": int(target.may_use_xnack)} if "reserve_xnack_mask" in settings else {}
    values |= {"accum_offset": 4 * (bits >> _RSRC3 & 63) + 4} if "accum_offset" in settings else {}
    values["next_free_vgpr"] = ((bits >> _RSRC1 & 63) + 1) * target.vgpr_granule(bool(values.get("wavefront_size32")))
    values["next_free_sgpr"] = 0
    allotted = ((bits >> _RSRC1 + 6 & 15) + 1) * 8 - sgpr_total(target, values)
    return values | {"next_free_sgpr": 106 if target.major >= 10 else allotted}


def trusted_count(stated: int | None, allotted: int, granule: int) -> int:
    """Metadata has the exact count of registers, but only what agrees with the hardware's own field is believed."""
    if stated is not None and allotted - granule < stated <= allotted:
        return stated
    return allotted


def allotted(target: AmdTarget, data: bytes, stated_sgprs: int | None) -> dict[str, int]:
    """The resources that the hardware goes by. It is much quicker than `unpack`."""
    bits = int.from_bytes(data, "little")
    wave_size = target.only_wave_size or (32 if is_wave32(data) else 64)
    found = {
        "vgprs": ((bits >> _RSRC1 & 63) + 1) * target.vgpr_granule(wave_size == 32),
        "lds": int.from_bytes(data[:4], "little"),
        "wave_size": wave_size,
    }
    if target.major < 10:
        found["sgprs"] = trusted_count(stated_sgprs, ((bits >> _RSRC1 + 6 & 15) + 1) * 8, 8)
    if mode := settings_of(target).get("workgroup_processor_mode"):
        found["cu_mode"] = not bits >> mode.start & 1
    return found


RESOURCES: dict[str, Callable[[AmdTarget, Mapping[str, int]], int]] = {
    ".vgpr_count": lambda target, values: values["next_free_vgpr"],
    ".sgpr_count": sgpr_total,
    ".group_segment_fixed_size": lambda target, values: values["group_segment_fixed_size"],
    ".private_segment_fixed_size": lambda target, values: values["private_segment_fixed_size"],
    ".kernarg_segment_size": lambda target, values: values["kernarg_size"],
    ".wavefront_size": lambda target, values: 32 if values.get("wavefront_size32") else 64,
}
"""The keys of a kernel's metadata that repeat what its descriptor says."""
