"""AMD code objects. Kernels with a descriptor are read here, and each other kind in a module of its own."""

import bisect
import math
from collections.abc import Iterator, Mapping
from functools import cache, cached_property, partial

from gpuisa.containers import amd_target, descriptor, elf
from gpuisa.containers.amd_target import AmdTarget
from gpuisa.containers.code import DeclaredValue, GpuObject, References, Region
from gpuisa.containers.reading import check_overlap, part, unpack
from gpuisa.errors import FormatError
from gpuisa.light_typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from gpuisa.containers.amd_kernel import AmdKernel
    from gpuisa.containers.register_limits import Limit

EM_AMDGPU = elf.EM_AMDGPU
OS_ABI_HSA, OS_ABI_PAL = 64, 65
DESCRIPTOR_SUFFIX = ".kd"
UNNAMED_KERNEL = "kernel"
"""The one of an object that has no symbols."""

_NEWEST_ABI, _FIRST_ABI_WITH_ANY = 4, 2
_ISA_VERSION_NOTE = (b"AMD", 3)
_NO_REFERENCES = References()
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
_BY_CHIP = (".vgpr_count", ".sgpr_count", ".wavefront_size")
"""What a descriptor's bits mean for these depends on the chip."""


def _unnamed_symbols(file: elf.Elf) -> list[elf.Symbol]:
    """As tinygrad writes it, an object has one kernel in `.text`, its descriptor as `.rodata`, and no symbols."""
    indices = {section.name: index for index, section in enumerate(file.sections)}
    if ".text" not in indices or ".rodata" not in indices or file.type == elf.ET_REL:
        return []
    text, rodata = file.sections[indices[".text"]], file.sections[indices[".rodata"]]
    if rodata.size != descriptor.SIZE or rodata.type != elf.SHT_PROGBITS or not text.flags & elf.SHF_EXECINSTR:
        return []
    (distance,) = unpack("<q", file.contents(rodata), descriptor.ENTRY_OFFSET, "the descriptor")
    if not 0 <= rodata.address + distance - text.address < min(descriptor.ENTRY_ALIGNMENT, text.size):
        return []
    kernel = elf.Symbol(UNNAMED_KERNEL, elf.STT_FUNC, elf.STB_GLOBAL, 0, indices[".text"], text.address, text.size)
    name = UNNAMED_KERNEL + DESCRIPTOR_SUFFIX
    return [
        kernel,
        elf.Symbol(name, elf.STT_OBJECT, elf.STB_GLOBAL, 0, indices[".rodata"], rodata.address, rodata.size),
    ]


def _target_of(file: elf.Elf) -> str:
    if not amd_target.names_processor(file.flags):
        for owner, note_type, data in file.notes():
            if (owner, note_type) == _ISA_VERSION_NOTE:
                return amd_target.target_of_version(*unpack("<4xIII", data, 0, "the note that names the chip"))
        return amd_target.ANY_PROCESSOR
    if file.os_abi != OS_ABI_HSA:
        return amd_target.target_outside_hsa(file.flags)
    return amd_target.target_name(file.flags, has_any=file.abi_version >= _FIRST_ABI_WITH_ANY)


class CodeObject(GpuObject):
    suffix = ".co"

    def __init__(self, file: elf.Elf) -> None:
        if file.os_abi == OS_ABI_HSA and file.abi_version > _NEWEST_ABI:
            raise FormatError(f"AMD code object version {file.abi_version + 2} is not supported; those up to 6 are")
        if not file.has_section_table:
            from gpuisa.containers.implied_sections import SegmentedElf

            file = SegmentedElf(file.data)
        self.elf, self.target = file, _target_of(file)
        self._descriptor_bytes: dict[str, bytes] = {}
        self._other_kernels_by_target: dict[str, dict[str, AmdKernel]] = {}

    @property
    def _has_wave32(self) -> bool:
        return self.target.startswith("gfx1")

    @cached_property
    def unnamed_symbols(self) -> list[elf.Symbol]:
        """Those that its layout implies, if it has no table of them."""
        has_table = any(section.type in (elf.SHT_SYMTAB, elf.SHT_DYNSYM) for section in self.elf.sections)
        return [] if has_table else _unnamed_symbols(self.elf)

    @cached_property
    def _symbols(self) -> list[elf.Symbol]:
        defined = [symbol for symbol in self.elf.symbols() if 0 < symbol.section < len(self.elf.sections)]
        return defined or self.unnamed_symbols

    @cached_property
    def _descriptors(self) -> dict[str, elf.Symbol]:
        return {
            symbol.name.removesuffix(DESCRIPTOR_SUFFIX): symbol
            for symbol in self._symbols
            if symbol.name.endswith(DESCRIPTOR_SUFFIX)
        }

    def descriptor(self, name: str) -> bytes:
        if name not in self._descriptor_bytes:
            self._descriptor_bytes[name] = self._read_descriptor(name)
        return self._descriptor_bytes[name]

    def _read_descriptor(self, name: str) -> bytes:
        symbol, what = self._descriptors[name], f"the descriptor of {name}"
        offset = self.elf.offset_of(symbol)
        if offset < 0:
            raise FormatError(f"damaged code object: {what} lies outside its section")
        return bytes(part(self.elf.contents(self.elf.sections[symbol.section]), offset, descriptor.SIZE, what))

    @cached_property
    def _entries(self) -> dict[int, list[elf.Symbol]]:
        starts: dict[int, list[elf.Symbol]] = {}
        for symbol in self._symbols:
            is_entry = symbol.type == elf.STT_NOTYPE and (
                symbol.binding != elf.STB_LOCAL or symbol.name in self._descriptors
            )
            if symbol.type in (elf.STT_FUNC, elf.STT_AMDGPU_HSA_KERNEL) or is_entry:
                starts.setdefault(symbol.section, []).append(symbol)
        return starts

    @property
    def other_kernels(self) -> "dict[str, AmdKernel]":
        """Those that have no descriptor. They are read again if the user has named the chip since."""
        known = self._other_kernels_by_target
        if self.target not in known:
            known[self.target] = {} if self._descriptors else self._read_other_kernels(AmdTarget.named(self.target))
        return known[self.target]

    def _read_other_kernels(self, target: AmdTarget) -> "dict[str, AmdKernel]":
        from gpuisa.containers import kernel_code

        sections, found = self.elf.sections, dict[str, "AmdKernel"]()
        executable = (index for index in sorted(self._entries) if sections[index].flags & elf.SHF_EXECINSTR)
        entries = [symbol for index in executable for symbol in sorted(self._entries[index], key=self.elf.offset_of)]
        names = [symbol.name for symbol in entries]
        if self.elf.os_abi == OS_ABI_PAL:
            from gpuisa.containers import pal

            return pal.shaders(self.elf, target, set(names))
        if config := next((section for section in sections if section.name == elf.AMDGPU_CONFIG), None):
            from gpuisa.containers import shader_config

            found = shader_config.shaders(self.elf, config, target, names)
        every_metadata = cache(partial(kernel_code.metadata_of, self.elf))
        for symbol in entries:
            data = self.elf.contents(sections[symbol.section])[max(self.elf.offset_of(symbol), 0) :]
            if symbol.type == elf.STT_AMDGPU_HSA_KERNEL or kernel_code.is_header(data):
                found[symbol.name] = kernel_code.HeadedKernel(target, symbol.name, data, every_metadata)
        return found

    @cached_property
    def regions(self) -> list[Region]:
        executable = (index for index, section in enumerate(self.elf.sections) if section.flags & elf.SHF_EXECINSTR)
        regions = [region for index in executable for region in self.regions_of(index)]
        check_overlap((len(region.code) for region in regions), len(self.contents), "its kernels")
        return regions

    @cached_property
    def _unlinked(self) -> dict[int, set[int]]:
        """By section, the addresses that have a relocation."""
        found: dict[int, set[int]] = {}
        if self.elf.type != elf.ET_REL:
            return found
        for table in self.elf.sections:
            if table.type in (elf.SHT_REL, elf.SHT_RELA) and table.info < len(self.elf.sections):
                start = self.elf.sections[table.info].address
                found.setdefault(table.info, set()).update(start + entry[0] for entry in self.elf.relocations(table))
        return found

    def _references(self, section: int) -> References:
        return References(unlinked=self._unlinked[section]) if section in self._unlinked else _NO_REFERENCES

    @property
    def contents(self) -> memoryview:
        return self.elf.data

    def regions_of(self, index: int) -> Iterator[Region]:
        section, others = self.elf.sections[index], self.other_kernels
        kernels = self._descriptors or others
        symbols = sorted(self._entries.get(index, ()), key=lambda symbol: (symbol.value, symbol.name not in kernels))
        code, address, references = self.elf.contents(section), section.address, partial(self._references, index)
        if address + len(code) >> 63:
            raise FormatError(f"damaged code object: section {section.name} has an impossible address")
        starts = list(map(self.elf.offset_of, symbols))
        bounds = sorted({len(code), *starts})
        done = 0
        for symbol, start in zip(symbols, starts, strict=True):
            is_kernel = symbol.name in kernels
            if not 0 <= start <= start + symbol.size <= len(code):
                raise FormatError(f"damaged code object: {symbol.name} lies outside section {section.name}")
            if start < done and not is_kernel:
                continue  # another name for code already listed
            if start > done:
                yield Region("gap", section.name, address + done, code[done:start], references, index)
            entry, end = start + (others[symbol.name].header_size if symbol.name in others else 0), start + symbol.size
            if end <= entry:  # hand-written code often states no size
                end = bounds[min(bisect.bisect(bounds, entry), len(bounds) - 1)]
            kind = "kernel" if is_kernel else "function"
            yield Region(kind, symbol.name, address + entry, code[entry:end], references, index)
            done = max(done, end)
        if done < len(code):
            yield Region("gap", section.name, address + done, code[done:], references, index)

    @cached_property
    def _by_address(self) -> list[elf.Symbol]:
        return sorted((symbol for symbol in self._symbols if symbol.size), key=lambda symbol: symbol.value)

    def name_of(self, address: int) -> str:
        """The symbol that an address lies in, with its offset; else its section."""
        after = bisect.bisect(self._by_address, address, key=lambda symbol: symbol.value)
        symbols = self._by_address[max(after - 1, 0) : after]
        names = (
            f"{symbol.name}+{address - symbol.value}" for symbol in symbols if address < symbol.value + symbol.size
        )
        sections = (
            section.name
            for section in self.elf.sections
            if section.address and 0 <= address - section.address < section.size
        )
        return next(names, "") or next(sections, "")

    def features(self, region: Region) -> str:
        if not self._has_wave32:
            return ""
        return self._features_of(region.name) if region.kind == "kernel" else self._features_of_functions

    def _features_of(self, kernel: str) -> str:
        if kernel in self._descriptors:
            return "" if descriptor.is_wave32(self.descriptor(kernel)) else "+wavefrontsize64"
        return "+wavefrontsize64" if self.other_kernels[kernel].wave_size == 64 else ""

    @cached_property
    def _features_of_functions(self) -> str:
        """A function runs at the wave size of its callers, which the object's kernels show."""
        kernels = self._descriptors or self.other_kernels
        return self._features_of(next(iter(kernels))) if kernels else ""

    @cached_property
    def _metadata(self) -> dict[str, dict[str, Any]]:
        from gpuisa.containers import metadata

        kernels: dict[str, dict[str, Any]] = {}
        for owner, note_type, data in self.elf.notes():
            if (owner, note_type) == (metadata.OWNER, metadata.NOTE_TYPE):
                try:
                    kernels |= {kernel[".symbol"]: kernel for kernel in metadata.unpack(data).get(metadata.KERNELS, ())}
                except (TypeError, KeyError, AttributeError):
                    raise FormatError("damaged code object: its metadata cannot be read") from None
        return kernels

    def metadata(self, region: Region) -> Mapping[str, Any]:
        if other := self.other_kernels.get(region.name):
            return other.metadata()
        return self._metadata.get(region.name + DESCRIPTOR_SUFFIX, {})

    def resources(self, region: Region) -> dict[str, int | None]:
        """From the metadata. Without it, the descriptor gives registers as allocated, and spills are unknown."""
        if other := self.other_kernels.get(region.name):
            return other.resources()
        metadata, data = self.metadata(region), self.descriptor(region.name)
        found = {name: metadata.get(key) for name, key in _RESOURCES.items()}
        unknown: tuple[str, ...] = (".sgpr_count",) if self._has_wave32 else ()
        if self.target == amd_target.ANY_PROCESSOR:
            unknown = _BY_CHIP
        for name, key in _RESOURCES.items():
            if isinstance(found[name], int):
                continue
            if key not in descriptor.RESOURCES:
                found[name] = 0 if metadata else None
            elif key in unknown:
                found[name] = None
            else:
                target = AmdTarget.named(self.target)
                found[name] = descriptor.RESOURCES[key](target, descriptor.unpack(target, data))
        return found

    def declarations(self, kernel: Region) -> dict[str, DeclaredValue]:
        from gpuisa.containers import launch

        settings, metadata = self.declared_in(kernel)
        return {**settings, **launch.from_metadata(metadata, _RESOURCES)}

    def declared_in(self, kernel: Region) -> tuple[Mapping[str, DeclaredValue], Mapping[str, Any]]:
        from gpuisa.containers import launch

        if other := self.other_kernels.get(kernel.name):
            return other.settings(), {}
        data = descriptor.without_entry(self.descriptor(kernel.name))
        return launch.from_descriptor(AmdTarget.named(self.target), data), self.metadata(kernel)

    def register_limits(self, kernel: Region) -> "list[Limit]":
        from gpuisa.containers.register_limits import descriptor_limits

        if other := self.other_kernels.get(kernel.name):
            return list(other.limits())
        data = descriptor.without_entry(self.descriptor(kernel.name))
        return list(descriptor_limits(AmdTarget.named(self.target), data))

    def block_size(self, kernel: Region) -> int | None:
        if other := self.other_kernels.get(kernel.name):
            return other.block_size()
        stated = self.metadata(kernel).get(".max_flat_workgroup_size")
        return stated if isinstance(stated, int) and stated > 0 else None

    def allotted(self, kernel: Region, resources: Mapping[str, int | None]) -> Mapping[str, int | None]:
        """The hardware reads the descriptor. Only the runtime reads the metadata."""
        if other := self.other_kernels.get(kernel.name):
            return other.allotted(resources["sgprs"])
        if self.target == amd_target.ANY_PROCESSOR:
            return {}
        found = descriptor.allotted(AmdTarget.named(self.target), self.descriptor(kernel.name), resources["sgprs"])
        required = self.metadata(kernel).get(".reqd_workgroup_size")
        if isinstance(required, list) and required and all(type(size) is int and size > 0 for size in required):
            found["required_threads"] = math.prod(required)
        return found

    def within_reach(self, region: Region) -> list[Region]:
        return [region, *self.regions]
