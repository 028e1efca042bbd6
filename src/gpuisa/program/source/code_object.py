"""What an AMD code object has besides code: descriptors, metadata and the dynamic section."""

import struct
from collections.abc import Mapping
from typing import Any

from gpuisa import catalog
from gpuisa.assembler.amd import NOTE
from gpuisa.assembler.arguments import is_plain_name
from gpuisa.assembler.census import Census
from gpuisa.catalog import Target
from gpuisa.containers import descriptor, elf, metadata
from gpuisa.containers.amd_target import AmdTarget
from gpuisa.containers.amdgpu import DESCRIPTOR_SUFFIX, CodeObject
from gpuisa.containers.code import Region
from gpuisa.containers.descriptor import ENTRY_OFFSET, PREFIX
from gpuisa.containers.reading import aligned
from gpuisa.engine.fit import Encoded
from gpuisa.program.new_code_object import CODE_ALIGNMENT
from gpuisa.program.plan import SIZE_SUFFIX
from gpuisa.program.relocations import KINDS
from gpuisa.program.source.amd_code import AmdCode
from gpuisa.program.source.draft import Code, Draft, Piece, Spot, Symbol

_PRELOAD_ENTRY = 256
"""Where a kernel is entered whose arguments the hardware has loaded."""
_ADDRESS_TAGS = (3, 4, 5, 6, 7, 12, 13, 17, 23, 25, 26, 32, 0x6FFFFEF5, 0x6FFFFFF0, 0x6FFFFFFC, 0x6FFFFFFE)
_SIZE_TAGS = {8: 7, 10: 5, 18: 17, 2: 23, 27: 25, 28: 26}
"""Each with the tag that has the address."""


class CodeObjectReader:
    """`loose` are the kernels that are to declare all the registers they are allotted, and not the metadata's count."""

    def __init__(self, draft: Draft, source: CodeObject, features: str, syntax: str | None, loose: set[str]) -> None:
        self._draft, self._source, self._loose = draft, source, loose
        self._features, self._syntax = features, syntax
        self._target, self._census = AmdTarget.named(source.target), Census()
        self._settings = descriptor.settings_of(self._target)

    def read(self) -> list[str]:
        """Returns the first lines of the program."""
        draft = self._draft
        for index, section in enumerate(draft.file.sections):
            if section.flags & elf.SHF_EXECINSTR and not draft.has_no_bits(index):
                self._read_code(index)
        for index in draft.code:
            AmdCode(draft, index).read()
        for symbol in list(draft.symbols.values()):
            if symbol.name.endswith(DESCRIPTOR_SUFFIX) and symbol.spot and symbol.spot not in draft.pieces:
                self._read_descriptor(symbol, symbol.spot)
        for index, section in enumerate(draft.file.sections):
            if section.type == elf.SHT_DYNAMIC:
                self._read_dynamic(index)
            elif draft.keys[index] == NOTE:
                self._read_notes(index)
        return [f'.amdgcn_target "amdgcn-amd-amdhsa--{self._source.target}"']

    def _read_code(self, index: int) -> None:
        draft, section = self._draft, self._draft.file.sections[index]
        runs: list[tuple[Target, int, memoryview, bool]] = []
        done, target = 0, catalog.target(self._source.target, self._features, self._syntax)
        for region in self._source.regions_of(index):
            start = region.address - section.address
            if region.kind != "gap":
                target = catalog.target(target.name, f"{self._source.features(region)},{self._features}", self._syntax)
                is_aligned = not start % CODE_ALIGNMENT and draft.sections[index].alignment >= CODE_ALIGNMENT
                if is_aligned and (region.kind == "kernel" or (runs and runs[-1][3])):
                    draft.alignments[Spot(index, start)] = CODE_ALIGNMENT
            if start + len(region.code) > done:
                runs.append((target, done, region.code[done - start :], region.kind == "gap"))
                done = start + len(region.code)
        draft.code[index] = Code(run[:3] for run in runs)

    def _entry(self, spot: Spot) -> Spot | None:
        draft, field = self._draft, spot.plus(ENTRY_OFFSET)
        if draft.is_linked:
            distance = draft.number_at(field, 8)
            return draft.spot_of(draft.sections[spot.section].address + spot.offset + distance & (1 << 64) - 1)
        relocation = next(iter(draft.relocations_at.get(field, ())), None)
        home = relocation and relocation.symbol and relocation.symbol.spot
        return home.plus((relocation.addend or 0) - ENTRY_OFFSET) if relocation and home else None

    def _can_name(self, symbol: Symbol, spot: Spot, entry: Spot) -> bool:
        """Whether an `.amdhsa_kernel` block gives the same symbols and relocation."""
        draft, name = self._draft, symbol.key.removesuffix(DESCRIPTOR_SUFFIX)
        code = draft.symbols.get(name)
        if symbol.key != symbol.name or not is_plain_name(name) or name in draft.keys or (code and code.spot != entry):
            return False
        relocations = draft.relocations_at.get(spot.plus(ENTRY_OFFSET), [])
        usual = [(KINDS["rel64"].type, code, ENTRY_OFFSET)] * (not draft.is_linked)
        return [each[2:] for each in relocations] == usual and (
            draft.is_linked or not draft.number_at(spot.plus(ENTRY_OFFSET), 8)
        )

    def _read_descriptor(self, symbol: Symbol, spot: Spot) -> None:
        draft, entry, name = self._draft, self._entry(spot), symbol.key.removesuffix(DESCRIPTOR_SUFFIX)
        bits = draft.number_at(spot, descriptor.SIZE) & ~((1 << 64) - 1 << 8 * ENTRY_OFFSET)
        if not entry or entry.section not in draft.code:
            draft.freeze(f"the descriptor {symbol.key} does not lead to any code")
            return
        allotted = descriptor.unpack(self._target, bits.to_bytes(descriptor.SIZE, "little"))
        has_two_entries = self._target.major == 9 and allotted.get("user_sgpr_kernarg_preload_length")
        if has_two_entries and draft.holds(second := entry.plus(_PRELOAD_ENTRY)):
            draft.alignments[second] = _PRELOAD_ENTRY
            message = (
                f"{name} preloads its arguments, so its second entry must stay {_PRELOAD_ENTRY} bytes from its first"
            )
            draft.notes.append(f'.expect {draft.labels.distance(entry, second)} == {_PRELOAD_ENTRY}, "{message}"')
        stated = self._source.metadata(
            Region("kernel", symbol.name.removesuffix(DESCRIPTOR_SUFFIX), 0, memoryview(b""))
        )
        values = self._can_name(symbol, spot, entry) and self._values(name, allotted, stated, entry)
        if not values:
            if draft.is_linked:
                draft.put(spot.plus(ENTRY_OFFSET), 8, f"{draft.labels.named(entry)}-.+{ENTRY_OFFSET}")
            return
        draft.spoken_for.update(draft.relocations_at.get(spot.plus(ENTRY_OFFSET), ()))
        draft.defined.add(symbol.key)
        if name not in draft.symbols:
            draft.labels.names[entry].append(name)
        if not spot.offset % descriptor.SIZE and draft.sections[spot.section].alignment >= descriptor.SIZE:
            draft.alignments[spot] = descriptor.SIZE
        draft.pieces[spot] = Piece(descriptor.SIZE, self._block(name, values, bits))
        if own := [
            key
            for key, read in descriptor.RESOURCES.items()
            if stated and stated.get(key) != read(self._target, values)
        ]:
            draft.notes.append(f".own_metadata {name}, {', '.join(own)}")

    def _block(self, name: str, values: Mapping[str, int], bits: int) -> list[str]:
        lines = [f"  {PREFIX}{key} {value}" for key, value in values.items()]
        rest = (bits ^ descriptor.pack(self._target, self._settings, values)).to_bytes(descriptor.SIZE, "little")
        words = enumerate(struct.unpack(f"<{descriptor.SIZE // 4}I", rest))
        lines += [f"  {PREFIX}{descriptor.OTHER_BITS} {4 * index}, {word:#x}" for index, word in words if word]
        return [f".amdhsa_kernel {name}", *lines, ".end_amdhsa_kernel"]

    def _is_valid(self, values: Mapping[str, int]) -> bool:
        try:
            descriptor.completed(self._target, self._settings, values)
        except descriptor.Refused:
            return False
        return min(values.values()) >= 0

    def _values(
        self, name: str, allotted: dict[str, int], stated: Mapping[str, Any], entry: Spot
    ) -> dict[str, int] | None:
        """The counts of the metadata where they give the same descriptor; else as many registers as it allots."""
        bits = descriptor.pack(self._target, self._settings, allotted)

        def first_alike(base: dict[str, int], changes: list[dict[str, int]]) -> dict[str, int] | None:
            candidates = (base | change for change in changes)
            alike = (each for each in candidates if descriptor.pack(self._target, self._settings, each) == bits)
            return next(filter(self._is_valid, alike), None)

        is_tight = name not in self._loose
        counts = [
            stated[key] if is_tight and type(stated.get(key)) is int else -1 for key in (".vgpr_count", ".sgpr_count")
        ]
        total, used = descriptor.sgpr_total(self._target, allotted), self._sgprs_used(name, entry)
        choices = []
        for count in (counts[1], total, total - 2, total - 4):
            for vcc, flat in ((1, allotted.get("user_sgpr_flat_scratch_init", 0)), (1, 0), (0, 0)):
                reserved = {"reserve_vcc": vcc} | (
                    {"reserve_flat_scratch": flat} if "reserve_flat_scratch" in allotted else {}
                )
                free = count - descriptor.sgpr_total(self._target, allotted | reserved | {"next_free_sgpr": 0})
                choices += [reserved | {"next_free_sgpr": free}] * (free >= used)
        values = first_alike(allotted, [*choices, {}])
        return values and first_alike(values, [{"next_free_vgpr": counts[0]}, {}])

    def _sgprs_used(self, name: str, entry: Spot) -> int:
        code, symbol = self._draft.code[entry.section], self._draft.symbols.get(name)
        own = code.instructions[
            code.index(entry.offset) : code.index(entry.offset + (symbol.entry.size if symbol else 0))
        ]
        distinct = {each.bytes: each._form for each in own if " s" in each.text}
        return self._census.counts(Encoded(data, form) for data, form in distinct.items()).get("s", 0)

    def _read_notes(self, index: int) -> None:
        data, offset = self._draft.contents(index), 0
        while offset + 12 <= len(data):
            name_size, size, _ = struct.unpack_from("<III", data, offset)
            start = aligned(offset + 12 + name_size, 4)
            end = aligned(start + size, 4)
            if data[offset:end] == metadata.note(data[start : start + size]) and (
                lines := _yaml(data[start : start + size])
            ):
                self._draft.pieces[Spot(index, offset)] = Piece(end - offset, lines)
            offset = end

    def _read_dynamic(self, index: int) -> None:
        draft, data = self._draft, self._draft.contents(index)
        entries = list(struct.iter_unpack("<QQ", data[: len(data) // 16 * 16]))
        homes = {tag: draft.spot_of(value) for tag, value in entries if tag in _ADDRESS_TAGS}
        for position, (tag, value) in enumerate(entries):
            home, text = homes.get(_SIZE_TAGS.get(tag, tag)), hex(value)
            if home and tag in _ADDRESS_TAGS:
                text = draft.labels.named(home) if home.offset else draft.keys[home.section]
            elif home and not home.offset and value == draft.sections[home.section].size:
                text = draft.keys[home.section] + SIZE_SUFFIX
            draft.pieces[Spot(index, 16 * position)] = Piece(16, [f".quad {tag:#x}, {text}"])


def _yaml(data: bytes) -> list[str]:
    """Empty unless the text gives the same bytes."""
    lines = metadata.to_yaml(metadata.unpack(data))
    for flag in ("", " unsorted"):
        try:
            if metadata.pack(metadata.from_yaml("\n".join(lines), is_sorted=not flag)) == data:
                return [f".amdgpu_metadata{flag}", "---", *lines, "...", ".end_amdgpu_metadata"]
        except metadata.BadYaml:
            break
    return []
