"""The table that `ls` prints."""

from collections.abc import Iterator

from gpuisa.binary import Kernel
from gpuisa.views.terminal import printable

_COLUMNS = {
    "VGPRS": ("vgprs",),
    "AGPRS": ("agprs",),
    "SGPRS": ("sgprs",),
    "SPILLS": ("vgpr_spills", "sgpr_spills"),
    "LDS": ("lds",),
    "SCRATCH": ("scratch",),
}


def kernel_record(kernel: Kernel) -> dict[str, object]:
    names = ("target", "name", "demangled", "address", "size", "resources")
    return {name: getattr(kernel, name) for name in names}


def _cells(kernel: Kernel) -> list[str]:
    resources = kernel.resources
    counts = [[count for key in keys if (count := resources.get(key)) is not None] for keys in _COLUMNS.values()]
    return [
        kernel.target,
        str(kernel.size),
        *(str(sum(each)) if each else "-" for each in counts),
        printable(kernel.demangled),
    ]


def kernel_table(kernels: Iterator[Kernel]) -> Iterator[str]:
    rows = [["TARGET", "SIZE", *_COLUMNS, "NAME"], *map(_cells, kernels)]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for target, *numbers, name in rows:
        yield "  ".join([target.ljust(widths[0]), *map(str.rjust, numbers, widths[1:]), name])
