"""The analyses as functions of the library. Each gives what its command prints with `--json`."""

import os
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, Any

from gpuisa.binary import Binary, Kernel
from gpuisa.catalog import canonical_name, is_supported
from gpuisa.errors import FormatError

if TYPE_CHECKING:
    from gpuisa.analysis.function import Function

Record = dict[str, Any]


def _functions(code: Binary | Kernel) -> Iterator["Function"]:
    from gpuisa.analysis.function import Function

    if isinstance(code, Kernel):
        yield Function(code._owner, code._region)
        return
    for _, owner, regions in code._selected():
        yield from (Function(owner, each) for each in regions if each.kind != "gap" and is_supported(owner.target))


def check(code: Binary | Kernel) -> list[Record]:
    """Missing waits, stray branches, undeclared registers and undecodable words."""
    from gpuisa.analysis.check import findings

    return [each._asdict() for function in _functions(code) for each in findings(function)]


def stats(kernel: Kernel, block_size: int | None = None) -> Record:
    """The instruction mix, live registers, spills and occupancy of a kernel and its loops."""
    from gpuisa.analysis import stats

    return stats.stats(next(_functions(kernel)), block_size)


def control_flow(kernel: Kernel) -> list[Record]:
    """A record for each block, with its instructions and the registers that are live at each."""
    from gpuisa.analysis.facts import names_of

    function = next(_functions(kernel))
    graph, code = function.graph, function.instructions
    return [
        {
            "address": code[block.start].address,
            "instructions": code[block.start : block.end],
            "live": list(map(names_of, function.live[block.start : block.end])),
            "successors": [code[graph.blocks[each].start].address for each in block.successors],
            "calls": None if block.callee is None else code[graph.blocks[block.callee].start].address,
            "loop_depth": graph.depths[block.start],
        }
        for block in graph.blocks
    ]


def diff(
    old: Binary | Kernel, new: Binary | Kernel, *, ignore_registers: bool = False, ignore_control: bool = False
) -> list[Record]:
    """A record for each function that was added, removed or changed. Two kernels are compared whatever their names."""
    from gpuisa.analysis.diff import Ignored, compared, differences

    ignored = Ignored(ignore_registers, ignore_control)
    if isinstance(old, Kernel) and isinstance(new, Kernel):
        return list(filter(None, [compared(next(_functions(old)), next(_functions(new)), ignored)]))
    return list(differences(_functions(old), _functions(new), ignored))


def grep(pattern: str, paths: Iterable[str | os.PathLike[str]], target: str | None = None) -> Iterator[Record]:
    """A record for each function with an instruction that matches, in files, folders and wheels."""
    from gpuisa.analysis import search

    query = search.Query(search.compiled(pattern), target and canonical_name(target))
    names = [os.fspath(each) for each in ([paths] if isinstance(paths, str | os.PathLike) else paths)]
    for task in search.tasks(names, jobs=1):
        records, problems = search.search(task, query)
        yield from records
        if problems:
            raise FormatError(problems[0])
