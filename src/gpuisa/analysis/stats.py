"""The figures of a kernel and of each of its loops."""

import math
import re
from collections import Counter
from collections.abc import Callable, Collection, Sequence
from functools import cache
from typing import Any

from gpuisa.analysis import facts
from gpuisa.analysis.function import Function
from gpuisa.analysis.occupancy import Occupancy, amd_occupancy, nvidia_occupancy
from gpuisa.catalog import Target
from gpuisa.containers.cubin import Cubin
from gpuisa.isa.guides import guide_to

USUAL_BLOCK_SIZE = 256
_AMD_SPILLS = {
    "vgpr_spills": r"scratch_(load|store)|buffer_(load|store)_\w+ v\S+, off, s\[",
    "sgpr_spills": r"v_(read|write)lane_b32",
}
"""AMD's compiler only counts them, so these are the instructions that it makes them with."""


@cache
def _categories(target: Target) -> Callable[[str], str]:
    guide = guide_to(target.name, target._table)

    @cache
    def category(mnemonic: str) -> str:
        name = next(iter(guide.meant(mnemonic))) if target.name.startswith("gfx") else mnemonic
        return "Data" if mnemonic.startswith(".") else guide.summary(name).category

    return category


def spills(function: Function) -> Collection[int]:
    """The addresses of the instructions that spill or refill."""
    patterns = [pattern for name, pattern in _AMD_SPILLS.items() if function.resources.get(name)]
    if patterns:
        return {each.address for each in function.instructions if re.match("|".join(patterns), each.text)}
    return set(function.references.spills)


def occupancy(function: Function, block_size: int | None = None) -> Occupancy | None:
    """Unless it is given, the size of a block is the one that the kernel demands or allows at most."""
    owner, name = function.owner, function.target.name
    if not owner or not function.resources:
        return None
    if function.is_amd:
        stated = owner.metadata(function.region).get(".max_flat_workgroup_size")
        size = block_size or (stated if isinstance(stated, int) and stated > 0 else USUAL_BLOCK_SIZE)
        return amd_occupancy(name, function.resources, size)
    bounds = (owner.words(function.name, each) for each in ("REQNTID", "MAX_THREADS") if isinstance(owner, Cubin))
    size = block_size or next((math.prod(each) for each in bounds if each), 0) or USUAL_BLOCK_SIZE
    return nvidia_occupancy(name, function.resources, size)


def _figures(function: Function, numbers: Sequence[int], spilling: Collection[int]) -> dict[str, Any]:
    blocks = [function.graph.blocks[number] for number in numbers]
    mnemonics = Counter(each.mnemonic for block in blocks for each in function.facts[block.start : block.end])
    mix, category = Counter[str](), _categories(function.target)
    for mnemonic, count in mnemonics.items():
        mix[category(mnemonic)] += count
    live = {each for block in blocks for each in function.live[block.start : block.end]}
    code = (each for block in blocks for each in function.instructions[block.start : block.end]) if spilling else ()
    return {
        "instructions": mnemonics.total(),
        "mix": dict(mix.most_common()),
        "peak_live": {
            name: max((facts.count(each, bank) for each in live), default=0) for bank, name in function.banks.items()
        },
        "spills": sum(each.address in spilling for each in code),
    }


def stats(function: Function, block_size: int | None = None) -> dict[str, Any]:
    """Code that cannot be reached, such as padding, is not counted."""
    graph, spilling, allowed = function.graph, spills(function), occupancy(function, block_size)
    loops = [
        {"address": function.instructions[graph.blocks[each.header].start].address, "depth": each.depth}
        | _figures(function, sorted(each.blocks), spilling)
        for each in sorted(graph.loops, key=lambda each: each.header)
    ]
    return {
        "target": function.target.name,
        "kernel": function.name,
        "demangled": function.demangled,
        **_figures(function, graph.reachable, spilling),
        "spills_in_loops": sum(each["spills"] for each in loops if each["depth"] == 1),
        "resources": function.resources,
        "occupancy": allowed and allowed._asdict(),
        "loops": loops,
    }
