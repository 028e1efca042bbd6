"""The descriptors of AMD kernels, as `.amdhsa_kernel` blocks."""

import struct
from collections.abc import Collection, Iterable, Iterator, Mapping
from functools import cache
from typing import Any

from gpuisa.assembler.arguments import is_plain_name
from gpuisa.code.columns import Words
from gpuisa.code.queries import queries
from gpuisa.containers import descriptor, elf
from gpuisa.containers.amd_target import AmdTarget
from gpuisa.containers.amdgpu import DESCRIPTOR_SUFFIX, CodeObject
from gpuisa.containers.code import Region
from gpuisa.containers.descriptor import ENTRY_OFFSET, ENTRY_SIZE, PREFIX
from gpuisa.isa.roles import Role
from gpuisa.program.relocations import KINDS
from gpuisa.program.source.draft import Draft, Piece
from gpuisa.program.source.elf_contents import FileSymbol, Location
from gpuisa.program.source.labels import minus

_SGPRS = "s"
"""Of the field that has the distance from a descriptor to its code."""
_ADDRESS_MASK = (1 << 8 * ENTRY_SIZE) - 1
_MAJOR_WITH_PROLOGUE = 9
_PRELOAD_ENTRY = 256
"""Where a kernel is entered whose arguments the hardware has loaded."""

Values = dict[str, int]
"""By the name of each directive in a block, less its prefix."""


class DescriptorReader:
    """`loose` are the kernels that are to declare all the registers they are allotted, and not the metadata's count."""

    def __init__(self, draft: Draft, source: CodeObject, loose: Collection[str]) -> None:
        self._draft, self._contents, self._source, self._loose = draft, draft.elf, source, loose
        self._target = AmdTarget.named(source.target)
        self._settings = descriptor.settings_of(self._target)
        self._fitted = cache(self._fit)  # many kernels are alike

    def read(self, symbol: FileSymbol, location: Location) -> None:
        """One that no block can give stays bytes."""
        draft, contents = self._draft, self._contents
        entry, name = self._entry(location), symbol.key.removesuffix(DESCRIPTOR_SUFFIX)
        bits = contents.number_at(location, descriptor.SIZE) & ~(_ADDRESS_MASK << 8 * ENTRY_OFFSET)
        if not entry or entry.section not in draft.code:
            draft.freeze(f"the descriptor {symbol.key} does not lead to any code")
            return
        allotted = descriptor.unpack(self._target, bits.to_bytes(descriptor.SIZE, "little"))
        if self._target.major == _MAJOR_WITH_PROLOGUE and allotted.get("user_sgpr_kernarg_preload_length"):
            self._read_prologue(name, entry)
        kernel = Region("kernel", symbol.name.removesuffix(DESCRIPTOR_SUFFIX), 0, memoryview(b""))
        stated = self._source.metadata(kernel)
        if self._can_name(symbol, location, entry) and (values := self._values(name, allotted, stated, entry)):
            self._put_block(symbol, location, entry, self._block(name, values, bits))
            self._keep_metadata(name, stated, values)
        elif contents.is_linked:
            draft.put(location.plus(ENTRY_OFFSET), ENTRY_SIZE, f"{draft.labels.named(entry)}-.+{ENTRY_OFFSET}")

    def read_unnamed(self, kernel: elf.Symbol, own: elf.Symbol) -> None:
        """For an object without symbols. Its descriptor may lead a little way into the code, as tinygrad's do."""
        draft, location, start = self._draft, Location(own.section, 0), Location(kernel.section, 0)
        entry, name = self._entry(location), kernel.name
        if not entry or name in self._contents.keys:
            draft.freeze("its descriptor is not understood")
            return
        draft.labels.symbols[start].append(name)
        draft.labels.functions.add(name)
        bits = self._contents.number_at(location, descriptor.SIZE) & ~(_ADDRESS_MASK << 8 * ENTRY_OFFSET)
        allotted = descriptor.unpack(self._target, bits.to_bytes(descriptor.SIZE, "little"))
        values = self._values(name, allotted, {}, start)
        if not values:
            draft.put(location.plus(ENTRY_OFFSET), ENTRY_SIZE, f"{name}+{entry.offset}-.+{ENTRY_OFFSET}")
            return
        definition = f"{name}.entry = {name}+{entry.offset}  // the hardware drops the low 8 bits"
        draft.put_piece(location, Piece(descriptor.SIZE, [definition, *self._block(f"{name}.entry", values, bits)]))

    def _entry(self, location: Location) -> Location | None:
        contents, field = self._contents, location.plus(ENTRY_OFFSET)
        if contents.is_linked:
            own_address = contents.sections[location.section].address + location.offset
            return contents.location_of((own_address + contents.number_at(field, ENTRY_SIZE)) & _ADDRESS_MASK)
        relocation = next(iter(contents.relocations_at.get(field, ())), None)
        if not (relocation and relocation.symbol and relocation.symbol.location):
            return None
        return relocation.symbol.location.plus((relocation.addend or 0) - ENTRY_OFFSET)

    def _can_name(self, symbol: FileSymbol, location: Location, entry: Location) -> bool:
        """Whether an `.amdhsa_kernel` block gives the same symbols and relocation."""
        contents, name, field = self._contents, symbol.key.removesuffix(DESCRIPTOR_SUFFIX), location.plus(ENTRY_OFFSET)
        kernel = contents.symbols.get(name)
        if symbol.key != symbol.name or not is_plain_name(name) or name in contents.keys:
            return False
        if kernel and kernel.location != entry:
            return False
        relocations = [(found.type, found.symbol, found.addend) for found in contents.relocations_at.get(field, ())]
        if contents.is_linked:
            return not relocations
        is_usual = relocations == [(KINDS["rel64"].type, kernel, ENTRY_OFFSET)]
        return is_usual and not contents.number_at(field, ENTRY_SIZE)

    def _put_block(self, symbol: FileSymbol, location: Location, entry: Location, lines: list[str]) -> None:
        draft, contents, name = self._draft, self._contents, symbol.key.removesuffix(DESCRIPTOR_SUFFIX)
        draft.implied.update(contents.relocations_at.get(location.plus(ENTRY_OFFSET), ()))
        draft.defined.add(symbol.key)
        if name not in contents.symbols:
            draft.labels.symbols[entry].append(name)
        if not location.offset % descriptor.SIZE and contents.sections[location.section].alignment >= descriptor.SIZE:
            draft.notes.alignments[location] = descriptor.SIZE
        draft.put_piece(location, Piece(descriptor.SIZE, lines))

    def _keep_metadata(self, name: str, stated: Mapping[str, Any], values: Values) -> None:
        """What the metadata says differently must not follow the block."""
        own = [key for key, read in descriptor.RESOURCES.items() if stated.get(key) != read(self._target, values)]
        if stated and own:
            self._draft.closing_lines.append(f".own_metadata {name}, {', '.join(own)}")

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

    def _values(self, name: str, allotted: Values, stated: Mapping[str, Any], entry: Location) -> Values | None:
        """The counts of the metadata where they give the same descriptor; else as many registers as it allots."""
        counts: Values = {}
        if name not in self._loose:
            counts = {key: count for key, count in stated.items() if type(count) is int}
        used = self._sgprs_used(name, entry)
        return self._fitted(tuple(allotted.items()), counts.get(".sgpr_count"), counts.get(".vgpr_count"), used)

    def _fit(
        self, settings: Iterable[tuple[str, int]], sgprs: int | None, vgprs: int | None, used: int
    ) -> Values | None:
        allotted = dict(settings)
        values = self._changed_alike(allotted, self._sgpr_choices(allotted, sgprs, used))
        if values and vgprs is not None:
            return self._changed_alike(values, [{"next_free_vgpr": vgprs}])
        return values

    def _changed_alike(self, values: Values, changes: Iterable[Values]) -> Values | None:
        """With the first valid change that gives the same descriptor, or else with none."""
        bits = descriptor.pack(self._target, self._settings, values)
        for change in (*changes, {}):
            changed = values | change
            if descriptor.pack(self._target, self._settings, changed) == bits and self._is_valid(changed):
                return changed
        return None

    def _sgpr_choices(self, allotted: Values, stated_count: int | None, used: int) -> Iterator[Values]:
        """Ways to split a count into reserved pairs and free registers, of which the code needs `used`."""
        total = descriptor.sgpr_total(self._target, allotted)
        counts = [total, total - 2, total - 4]
        if stated_count is not None:
            counts.insert(0, stated_count)
        for count in counts:
            for vcc, flat_scratch in ((1, allotted.get("user_sgpr_flat_scratch_init", 0)), (1, 0), (0, 0)):
                reserved = {"reserve_vcc": vcc}
                if "reserve_flat_scratch" in allotted:
                    reserved["reserve_flat_scratch"] = flat_scratch
                free = count - descriptor.sgpr_total(self._target, allotted | reserved | {"next_free_sgpr": 0})
                if free >= used:
                    yield reserved | {"next_free_sgpr": free}

    def _sgprs_used(self, name: str, entry: Location) -> int:
        code, symbol = self._draft.code[entry.section], self._contents.symbols.get(name)
        indices = range(
            max(code.index(entry.offset), 0), code.index(entry.offset + (symbol.entry.size if symbol else 0))
        )
        if not indices:
            return 0
        function, _, own_indices = code.part_of(indices.start)
        if indices == own_indices:
            words = function.decoded.words
        else:
            words = Words.listed([(item.form, item.data) for item in map(code.item, indices) if item.form])
        return function.model.registers.needed(queries(function.model).named_registers(words), _SGPRS)

    def _read_prologue(self, name: str, entry: Location) -> None:
        """Firmware that loads the arguments itself enters the kernel behind it."""
        draft, code, second = self._draft, self._draft.code[entry.section], entry.plus(_PRELOAD_ENTRY)
        if not (code.is_boundary(entry.offset) and code.is_boundary(second.offset)):
            return
        draft.notes.alignments[second] = _PRELOAD_ENTRY
        start, size = draft.labels.named(entry), _PRELOAD_ENTRY
        distance = minus(draft.labels.label(second), start)
        message = f"{name} preloads its arguments, so its second entry must stay {size} bytes from its first"
        draft.closing_lines.append(f'.expect {distance} == {size}, "{message}"')
        warning = (
            f"the first {size} bytes of {name} are a prologue that firmware skips when it preloads the arguments, "
            "so code that is put there may never run; put it after the prologue"
        )
        draft.prologues[entry] = size, warning
        draft.notes.headings[entry] = "The prologue. Firmware that preloads the arguments skips it."
        draft.notes.headings[second] = "The end of the prologue. Code from here on always runs."
        prologue = list(map(code.item, range(code.index(entry.offset), code.index(second.offset - 1) + 1)))
        while len(prologue) > 1 and Role.FILLER in prologue[-1].facts.roles:
            prologue.pop()
        end = Location(entry.section, prologue[-1].end - code.address)
        draft.labels.boundaries[end.section].add(end.offset)
        length = minus(draft.labels.end(end), start)
        draft.closing_lines += [f".if {length} != {end.offset - entry.offset}", f'.warning "{warning}"', ".endif"]
