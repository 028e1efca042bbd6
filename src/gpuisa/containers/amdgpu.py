"""AMD code objects, versions 3 to 6."""

from collections.abc import Iterator, Mapping
from functools import cached_property
from itertools import pairwise
from typing import Any, NamedTuple

from gpuisa.containers import elf
from gpuisa.containers.code import Region
from gpuisa.containers.reading import unpack
from gpuisa.errors import FormatError

EM_AMDGPU = 224
OS_ABI_HSA = 64
NT_METADATA = 32
DESCRIPTOR_SUFFIX = ".kd"

# By the low byte of e_flags, from 0x20 on.
_MACHINES = """
    gfx600 gfx601 gfx700 gfx701 gfx702 gfx703 gfx704 - gfx801 gfx802 gfx803 gfx810 gfx900 gfx902 gfx904 gfx906
    gfx908 gfx909 gfx90c gfx1010 gfx1011 gfx1012 gfx1030 gfx1031 gfx1032 gfx1033 gfx602 gfx705 gfx805 gfx1035
    gfx1034 gfx90a gfx940 gfx1100 gfx1013 gfx1150 gfx1103 gfx1036 gfx1101 gfx1102 gfx1200 gfx1250 gfx1151 gfx941
    gfx942 - gfx1201 gfx950 - gfx9-generic gfx10-1-generic gfx10-3-generic gfx11-generic gfx1152 - - gfx1153
    gfx12-generic gfx1251 - - - - gfx9-4-generic
"""
PROCESSORS = {number: name for number, name in enumerate(_MACHINES.split(), 0x20) if name != "-"}

_RESOURCES = {
    "vgprs": ".vgpr_count",
    "agprs": ".agpr_count",
    "sgprs": ".sgpr_count",
    "vgpr_spills": ".vgpr_spill_count",
    "sgpr_spills": ".sgpr_spill_count",
    "lds": ".group_segment_fixed_size",
    "scratch": ".private_segment_fixed_size",
    "kernarg": ".kernarg_segment_size",
    "wave_size": ".wavefront_size",
}
_WAVE32_BIT = 1 << 10
_UNIFIED_REGISTER_FILE = ("gfx90a", "gfx94", "gfx95", "gfx9-4")


class Descriptor(NamedTuple):
    """The parts of a kernel descriptor that state resources."""

    lds: int
    scratch: int
    kernarg: int
    rsrc1: int
    properties: int


def _target_id(file: elf.Elf) -> str:
    processor = PROCESSORS.get(file.flags & 0xFF, f"amdgcn-{file.flags & 0xFF:#04x}")
    if file.os_abi == OS_ABI_HSA and file.abi_version >= 2:
        # Two bits each: unsupported, any, off, on.
        modes = {"sramecc": ("", "", "-", "+")[file.flags >> 10 & 3], "xnack": ("", "", "-", "+")[file.flags >> 8 & 3]}
    else:
        modes = {"sramecc": "+" * (file.flags >> 9 & 1), "xnack": "+" * (file.flags >> 8 & 1)}
    return processor + "".join(f":{name}{sign}" for name, sign in modes.items() if sign)


class CodeObject:
    def __init__(self, file: elf.Elf) -> None:
        self.elf, self.target = file, _target_id(file)
        if file.os_abi == OS_ABI_HSA and not 1 <= file.abi_version <= 4:
            raise FormatError(f"AMD code object version {file.abi_version + 2} is not supported; versions 3 to 6 are")
        if not file.sections:
            raise FormatError("the AMD code object has no section table")
        self._has_wave32 = self.target.startswith("gfx1")

    @cached_property
    def _symbols(self) -> list[elf.Symbol]:
        return [symbol for symbol in self.elf.symbols() if 0 < symbol.section < len(self.elf.sections)]

    @cached_property
    def _descriptors(self) -> dict[str, elf.Symbol]:
        return {
            each.name.removesuffix(DESCRIPTOR_SUFFIX): each
            for each in self._symbols
            if each.name.endswith(DESCRIPTOR_SUFFIX)
        }

    def _descriptor(self, name: str) -> Descriptor:
        symbol, what = self._descriptors[name], f"the descriptor of {name}"
        offset = self.elf.offset_of(symbol)
        if offset < 0:
            raise FormatError(f"damaged code object: {what} lies outside its section")
        return Descriptor(*unpack("<III36xI4xH6x", self.elf.contents(self.elf.sections[symbol.section]), offset, what))

    @cached_property
    def regions(self) -> list[Region]:
        starts: dict[int, list[elf.Symbol]] = {}
        for symbol in self._symbols:
            is_entry = symbol.type == elf.STT_NOTYPE and (
                symbol.binding != elf.STB_LOCAL or symbol.name in self._descriptors
            )
            if symbol.type == elf.STT_FUNC or is_entry:
                starts.setdefault(symbol.section, []).append(symbol)
        executable = ((index, each) for index, each in enumerate(self.elf.sections) if each.flags & elf.SHF_EXECINSTR)
        return [region for index, section in executable for region in self._carve(section, starts.get(index, []))]

    def _carve(self, section: elf.Section, symbols: list[elf.Symbol]) -> Iterator[Region]:
        code = self.elf.contents(section)
        if section.address + len(code) >> 63:
            raise FormatError(f"damaged code object: section {section.name} has an impossible address")
        symbols = sorted(symbols, key=lambda each: (each.value, each.name not in self._descriptors))
        offsets = sorted({len(code), *map(self.elf.offset_of, symbols)})
        following = dict(pairwise(offsets))
        done = 0
        for symbol in symbols:
            start, is_kernel = self.elf.offset_of(symbol), symbol.name in self._descriptors
            if not 0 <= start <= start + symbol.size <= len(code):
                raise FormatError(f"damaged code object: {symbol.name} lies outside section {section.name}")
            if start < done and not is_kernel:
                continue  # another name for code already listed
            if start > done:
                yield Region("gap", section.name, section.address + done, code[done:start])
            # Hand-written code often states no size.
            end = start + symbol.size if symbol.size else following.get(start, start)
            yield Region("kernel" if is_kernel else "function", symbol.name, section.address + start, code[start:end])
            done = max(done, end)
        if done < len(code):
            yield Region("gap", section.name, section.address + done, code[done:])

    def features(self, region: Region) -> str:
        # A function runs at the wave size of its callers, which the object's kernels show.
        kernel = region.name if region.kind == "kernel" else next(iter(self._descriptors), None)
        is_wide = self._has_wave32 and kernel is not None and not self._descriptor(kernel).properties & _WAVE32_BIT
        return "+wavefrontsize64" if is_wide else ""

    @cached_property
    def _metadata(self) -> dict[str, dict[str, Any]]:
        import msgpack

        kernels: dict[str, dict[str, Any]] = {}
        for owner, note_type, data in self.elf.notes():
            if (owner, note_type) == (b"AMDGPU", NT_METADATA):
                try:
                    document = msgpack.unpackb(data, strict_map_key=False, unicode_errors="replace")
                    kernels |= {kernel[".symbol"]: kernel for kernel in document.get("amdhsa.kernels", ())}
                except (ValueError, TypeError, KeyError, AttributeError, msgpack.UnpackException):
                    raise FormatError("damaged code object: its metadata cannot be read") from None
        return kernels

    def metadata(self, region: Region) -> Mapping[str, Any]:
        return self._metadata.get(region.name + DESCRIPTOR_SUFFIX, {})

    def resources(self, region: Region) -> dict[str, int | None]:
        """From the metadata. Without it, the descriptor gives registers as allocated, and spills are unknown."""
        descriptor, metadata = self._descriptor(region.name), self.metadata(region)
        is_narrow = self._has_wave32 and bool(descriptor.properties & _WAVE32_BIT)
        granule = (
            16
            if self.target.startswith("gfx125")
            else 8
            if is_narrow or self.target.startswith(_UNIFIED_REGISTER_FILE)
            else 4
        )
        allocated = {
            "vgprs": ((descriptor.rsrc1 & 63) + 1) * granule,
            "sgprs": None if self._has_wave32 else ((descriptor.rsrc1 >> 6 & 15) + 1) * 8,
            "lds": descriptor.lds,
            "scratch": descriptor.scratch,
            "kernarg": descriptor.kernarg,
            "wave_size": 32 if is_narrow else 64,
        } | (dict.fromkeys(("agprs", "vgpr_spills", "sgpr_spills"), 0) if metadata else {})
        return {
            name: metadata[key] if isinstance(metadata.get(key), int) else allocated.get(name)
            for name, key in _RESOURCES.items()
        }
