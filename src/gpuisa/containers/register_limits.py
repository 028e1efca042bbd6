"""How many registers a kernel may use, given what it declares."""

from collections.abc import Iterator, Mapping
from functools import lru_cache
from typing import NamedTuple

from gpuisa.containers import descriptor
from gpuisa.containers.amd_target import AmdTarget

_VOLTA, _RESERVED_FROM_VOLTA = 70, 2
_SHARED_VGPR_GRANULE = _SGPR_GRANULE = 8
_SGPR_GRANULES_BY_MAJOR = {9: 16}
"""Where the chip allots more at once than a step of the descriptor's field. See LLVM's AMDGPUUsage."""
_ACCUMULATOR_STEP = 4
_FIRST_MAJOR_WITH_ALL_SGPRS = 10


class Limit(NamedTuple):
    prefix: str
    """That of a bank, or the name of one register."""
    allowed: int
    spare: int
    """What must be added to a count of registers to give the value of the directive."""
    directive: str
    is_strict: bool = True
    """Passing it is an error, and not a warning."""
    step: int = 1
    """The directive's value is a multiple of this."""

    def value_for(self, used: int) -> int:
        """That of the directive which allows so many."""
        return used + self.spare + -(used + self.spare) % self.step

    def complaint(self, owner: str, used: int) -> str:
        if not self.allowed and self.prefix.endswith("_lo"):
            return f"{owner} does not reserve {self.prefix.removesuffix('_lo')}: set {self.directive} to 1"
        highest = f"{self.prefix}{used - 1}"
        return f"{highest} is beyond the registers of {owner}: raise {self.directive} to {self.value_for(used)}"


def nvidia_limit(chip_number: int, count: int) -> Limit:
    spare = _RESERVED_FROM_VOLTA if chip_number >= _VOLTA else 0
    return Limit("R", count - spare, spare, ".registers")


def amd_limits(target: AmdTarget, values: Mapping[str, int], is_edit: bool) -> Iterator[Limit]:
    """Hand-written kernels that work do use the SGPRs left over by rounding up, and VGPRs that are also AGPRs."""
    vgprs, sgprs, first_agpr = values["next_free_vgpr"], values["next_free_sgpr"], values.get("accum_offset", 0)
    sgpr_total = descriptor.sgpr_total(target, values)
    allots_sgprs = target.major < _FIRST_MAJOR_WITH_ALL_SGPRS
    shared_vgprs = _SHARED_VGPR_GRANULE * values.get("shared_vgpr_count", 0)
    yield Limit("v", vgprs + shared_vgprs, 0, ".amdhsa_next_free_vgpr")
    yield Limit("a", vgprs - first_agpr, first_agpr, ".amdhsa_next_free_vgpr")
    if first_agpr:
        yield Limit("v", first_agpr, 0, ".amdhsa_accum_offset", is_strict=is_edit, step=_ACCUMULATOR_STEP)
    if allots_sgprs:
        left_by_rounding = -sgpr_total % _SGPR_GRANULES_BY_MAJOR.get(target.major, _SGPR_GRANULE)
        yield Limit("s", sgprs + left_by_rounding, 0, ".amdhsa_next_free_sgpr")
    if allots_sgprs or is_edit:
        yield Limit("s", sgprs, 0, ".amdhsa_next_free_sgpr", is_strict=is_edit)
    # Whatever is reserved above VCC takes it in too.
    if allots_sgprs and sgpr_total == sgprs:
        yield Limit("vcc_lo", 0, 0, ".amdhsa_reserve_vcc", is_strict=is_edit)


@lru_cache(1024)
def descriptor_limits(target: AmdTarget, data: bytes) -> tuple[Limit, ...]:
    """Without the offset of the code, the kernels of a file have few distinct descriptors."""
    return tuple(amd_limits(target, descriptor.unpack(target, data), is_edit=False))
