"""AMD code objects, versions 3 to 6."""

import bisect
from collections.abc import Iterator, Mapping
from functools import cached_property
from itertools import pairwise
from typing import Any

from gpuisa.containers import descriptor, elf
from gpuisa.containers.amd_target import AmdTarget, target_name
from gpuisa.containers.code import Region
from gpuisa.containers.reading import check_overlap, part
from gpuisa.errors import FormatError

EM_AMDGPU = 224
OS_ABI_HSA = 64
DESCRIPTOR_SUFFIX = ".kd"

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


class CodeObject:
    suffix = ".co"

    def __init__(self, file: elf.Elf) -> None:
        self.elf, self.target = file, target_name(file.flags, file.os_abi == OS_ABI_HSA and file.abi_version >= 2)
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

    def descriptor(self, name: str) -> bytes:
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
            if symbol.type == elf.STT_FUNC or is_entry:
                starts.setdefault(symbol.section, []).append(symbol)
        return starts

    @cached_property
    def regions(self) -> list[Region]:
        executable = (index for index, each in enumerate(self.elf.sections) if each.flags & elf.SHF_EXECINSTR)
        regions = [region for index in executable for region in self.regions_of(index)]
        check_overlap((len(each.code) for each in regions), len(self.contents), "its kernels")
        return regions

    def regions_of(self, section: int) -> Iterator[Region]:
        return self._carve(self.elf.sections[section], self._entries.get(section, []))

    @property
    def contents(self) -> memoryview:
        return self.elf.data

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

    @cached_property
    def _by_address(self) -> list[elf.Symbol]:
        return sorted((each for each in self._symbols if each.size), key=lambda each: each.value)

    def name_of(self, address: int) -> str:
        """The symbol that an address lies in, with its offset; else its section."""
        after = bisect.bisect(self._by_address, address, key=lambda each: each.value)
        symbols = self._by_address[max(after - 1, 0) : after]
        names = (f"{each.name}+{address - each.value}" for each in symbols if address < each.value + each.size)
        sections = (each.name for each in self.elf.sections if each.address and 0 <= address - each.address < each.size)
        return next(names, "") or next(sections, "")

    def features(self, region: Region) -> str:
        # A function runs at the wave size of its callers, which the object's kernels show.
        kernel = region.name if region.kind == "kernel" else next(iter(self._descriptors), None)
        is_wide = self._has_wave32 and kernel is not None and not descriptor.is_wave32(self.descriptor(kernel))
        return "+wavefrontsize64" if is_wide else ""

    @cached_property
    def _metadata(self) -> dict[str, dict[str, Any]]:
        from gpuisa.containers import metadata

        kernels: dict[str, dict[str, Any]] = {}
        for owner, note_type, data in self.elf.notes():
            if (owner, note_type) == (metadata.OWNER, metadata.NOTE_TYPE):
                try:
                    kernels |= {each[".symbol"]: each for each in metadata.unpack(data).get(metadata.KERNELS, ())}
                except (TypeError, KeyError, AttributeError):
                    raise FormatError("damaged code object: its metadata cannot be read") from None
        return kernels

    def metadata(self, region: Region) -> Mapping[str, Any]:
        return self._metadata.get(region.name + DESCRIPTOR_SUFFIX, {})

    def resources(self, region: Region) -> dict[str, int | None]:
        """From the metadata. Without it, the descriptor gives registers as allocated, and spills are unknown."""
        metadata, target = self.metadata(region), AmdTarget.named(self.target)
        values = descriptor.unpack(target, self.descriptor(region.name))
        allocated: dict[str, int | None] = {key: read(target, values) for key, read in descriptor.RESOURCES.items()}
        allocated |= {".sgpr_count": None} if self._has_wave32 else {}
        unstated = 0 if metadata else None
        return {
            name: metadata[key] if isinstance(metadata.get(key), int) else allocated.get(key, unstated)
            for name, key in _RESOURCES.items()
        }
