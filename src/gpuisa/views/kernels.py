"""The table that `ls` prints."""

from collections.abc import Iterator, Mapping

from gpuisa.binary import Kernel
from gpuisa.views.terminal import printable

_AMD_COLUMNS = {
    "VGPRS": ("vgprs",),
    "AGPRS": ("agprs",),
    "SGPRS": ("sgprs",),
    "SPILLS": ("vgpr_spills", "sgpr_spills"),
    "LDS": ("lds",),
    "SCRATCH": ("scratch",),
}
_NVIDIA_COLUMNS = {name.upper(): (name,) for name in ("registers", "shared", "local", "stack", "spills")}


def kernel_record(kernel: Kernel) -> dict[str, object]:
    names = ("target", "name", "demangled", "address", "size", "resources")
    return {name: getattr(kernel, name) for name in names}


def _cells(kernel: Kernel, columns: Mapping[str, tuple[str, ...]]) -> list[str]:
    resources = kernel.resources
    counts = [[count for key in keys if (count := resources.get(key)) is not None] for keys in columns.values()]
    size = "PTX" if kernel.target.startswith("compute_") else str(kernel.size)
    return [kernel.target, size, *(str(sum(each)) if each else "-" for each in counts), printable(kernel.demangled)]


def kernel_table(kernels: Iterator[Kernel]) -> Iterator[str]:
    """A table for each vendor in the file."""
    tables: dict[bool, list[list[str]]] = {}
    for kernel in kernels:
        is_nvidia = kernel.target.startswith(("sm_", "compute_"))
        columns = _NVIDIA_COLUMNS if is_nvidia else _AMD_COLUMNS
        tables.setdefault(is_nvidia, [["TARGET", "SIZE", *columns, "NAME"]]).append(_cells(kernel, columns))
    for rows in tables.values():
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        for target, *numbers, name in rows:
            yield "  ".join([target.ljust(widths[0]), *map(str.rjust, numbers, widths[1:]), name])
