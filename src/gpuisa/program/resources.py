"""Holding code to the registers that its kernel declares, and metadata to the descriptors."""

from collections.abc import Collection, Iterator, Mapping
from itertools import pairwise
from typing import NamedTuple

from gpuisa.assembler.amd import AmdDirectives
from gpuisa.assembler.census import Census
from gpuisa.assembler.core import Assembler
from gpuisa.assembler.nvidia import NvidiaDirectives
from gpuisa.containers import descriptor, elf
from gpuisa.containers.amd_target import AmdTarget
from gpuisa.containers.amdgpu import DESCRIPTOR_SUFFIX
from gpuisa.containers.cubin import ENTRY_POINT
from gpuisa.program.plan import Plan

_RESERVED_FROM_VOLTA = 2


class Limit(NamedTuple):
    prefix: str
    allowed: int
    spare: int
    """What must be added to a count of registers to give the value of the directive."""
    directive: str
    is_strict: bool = True
    """Passing it is an error, and not a warning."""


class Excess(NamedTuple):
    owner: str
    limit: Limit
    instruction: int
    """The index of the first that goes beyond it."""
    used: int

    @property
    def message(self) -> str:
        prefix, count, spare, directive, _ = self.limit
        if not count and prefix.endswith("_lo"):
            return f"{self.owner} does not reserve {prefix.removesuffix('_lo')}: set {directive} to 1"
        return (
            f"{prefix}{self.used - 1} is beyond the registers of {self.owner}: raise {directive} to {self.used + spare}"
        )


def nvidia_limit(target: str, count: int) -> Limit:
    spare = _RESERVED_FROM_VOLTA * (int(target[3:].rstrip("af")) >= 70)
    return Limit("R", count - spare, spare, ".registers")


def amd_limits(target: AmdTarget, values: Mapping[str, int], is_edit: bool) -> Iterator[Limit]:
    """Hand-written kernels that work do use the SGPRs left over by rounding up, and VGPRs that are also AGPRs."""
    vgprs, sgprs, split = values["next_free_vgpr"], values["next_free_sgpr"], values.get("accum_offset")
    total, is_old = descriptor.sgpr_total(target, values), target.major < 10
    yield Limit("v", vgprs + 8 * values.get("shared_vgpr_count", 0), 0, ".amdhsa_next_free_vgpr")
    yield Limit("a", vgprs - (split or 0), split or 0, ".amdhsa_next_free_vgpr")
    if split:
        yield Limit("v", split, 0, ".amdhsa_accum_offset (in steps of 4)", is_edit)
    if is_old:
        yield Limit("s", sgprs + -total % 8, 0, ".amdhsa_next_free_sgpr")
    if is_old or is_edit:
        yield Limit("s", sgprs, 0, ".amdhsa_next_free_sgpr", is_edit)
    # Whatever is reserved above VCC takes it in too.
    if is_old and total == sgprs:
        yield Limit("vcc_lo", 0, 0, ".amdhsa_reserve_vcc", is_edit)


class _Code(NamedTuple):
    spans: dict[str, list[range]]
    """Each function's instructions."""
    callees: dict[str, set[str]]
    limits: dict[str, list[Limit]]
    kernels: Collection[str]
    """Those whose limits hold for what they call too."""


def _amd_code(assembler: Assembler, amd: AmdDirectives, plan: Plan) -> _Code:
    functions = {each.key for table in plan.symbols.values() for each in table if each.type == elf.STT_FUNC}
    entries = [name for name in assembler.marks if name in functions or name in amd.kernels]
    ends = [*(assembler.marks[name] for name in entries[1:]), len(assembler.instructions)]
    spans = {name: [range(assembler.marks[name], end)] for name, end in zip(entries, ends, strict=False)}
    callees: dict[str, set[str]] = {}
    places = {name: assembler.scope.symbols[name] for name in entries}
    for section in assembler.sections.values():
        starts = [(value.number, name) for name, value in places.items() if value.anchors[0][0] == section.name]
        pending = sorted((each.offset, each.value.symbol) for each in section.references if each.value.symbol in places)
        for start, name in reversed(starts):
            while pending and pending[-1][0] >= start:
                callees.setdefault(name, set()).add(pending.pop()[1])
    limits = {name: list(amd_limits(amd.target, block.values, not plan.arrange)) for name, block in amd.kernels.items()}
    return _Code(spans, callees, limits, amd.kernels)


def _nvidia_code(assembler: Assembler, nvidia: NvidiaDirectives, plan: Plan | None) -> _Code:
    spans: dict[str, list[range]] = {}
    for (name, start), (_, end) in pairwise([*assembler.visits, ("", len(assembler.instructions))]):
        spans.setdefault(name, []).append(range(start, end))
    limits = {name: [nvidia_limit(assembler.target.name, count)] for name, (count, _) in nvidia.registers.items()}
    callees: dict[str, set[str]] = {}
    kernels: set[str] = set()
    if plan and plan.header.type == elf.ET_EXEC:
        # Once linked, a kernel has the registers of all that it calls.
        symbols = [each for table in plan.symbols.values() for each in table if each.value.anchors]
        homes = {each.key: each.value.anchors[0][0] for each in symbols if not each.other & ENTRY_POINT}
        for entry in (each for section in assembler.sections.values() for each in section.relocations):
            if entry.where.anchors and homes.get(entry.symbol) in limits:
                callees.setdefault(entry.where.anchors[0][0], set()).add(homes[entry.symbol])
        kernels = {each.value.anchors[0][0] for each in symbols if each.other & ENTRY_POINT}
    return _Code(spans, callees, limits, kernels)


def excesses(assembler: Assembler, vendor: AmdDirectives | NvidiaDirectives, plan: Plan | None) -> Iterator[Excess]:
    if isinstance(vendor, AmdDirectives):
        assert plan
        code = _amd_code(assembler, vendor, plan)
    else:
        code = _nvidia_code(assembler, vendor, plan)
    census, instructions = Census(), assembler.instructions
    for owner, limits in code.limits.items():
        reached = [owner]
        for name in reached if owner in code.kernels else ():
            reached += sorted(code.callees.get(name, set()).difference(reached))
        spans = [span for name in reached for span in code.spans.get(name, ())]
        counts = census.counts(each for span in spans for each in instructions[span.start : span.stop])
        for limit in sorted(limits, key=lambda each: not each.is_strict):
            if (used := counts.get(limit.prefix, 0)) > max(limit.allowed, 0):
                indices = (index for span in spans for index in span)
                first = next(at for at in indices if census.counts([instructions[at]]).get(limit.prefix, 0) == used)
                yield Excess(owner, limit, first, used)
                break


def follow_descriptors(assembler: Assembler, amd: AmdDirectives, own: set[tuple[str, str]]) -> None:
    """In a file that is being edited, a resource is changed once, in the descriptor."""
    for block in amd.metadata:
        for kernel in block.document["amdhsa.kernels"]:
            name = kernel[".symbol"].removesuffix(DESCRIPTOR_SUFFIX) if isinstance(kernel, dict) else ""
            if name not in amd.kernels:
                continue
            values = amd.kernels[name].values
            for key, read in descriptor.RESOURCES.items():
                if (name, key) not in own and kernel[key] != (value := read(amd.target, values)):
                    message = f"{key} in the metadata follows this descriptor, from {kernel[key]} to {value}"
                    assembler.warn(message, amd.kernels[name].place)
                    kernel[key] = value
