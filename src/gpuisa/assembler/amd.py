"""AMD's directives and built-in symbols."""

import functools
import operator
import re
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from gpuisa.assembler import arguments
from gpuisa.assembler.census import Census
from gpuisa.assembler.core import Assembler
from gpuisa.assembler.lines import Place
from gpuisa.assembler.program import Reference, Section
from gpuisa.containers import descriptor, elf
from gpuisa.containers.amd_target import AmdTarget
from gpuisa.containers.amdgpu import DESCRIPTOR_SUFFIX
from gpuisa.containers.descriptor import PREFIX
from gpuisa.containers.reading import aligned
from gpuisa.engine.codec import Mismatch
from gpuisa.engine.expressions import Value
from gpuisa.engine.spelling import nearest

NOTE = ".note"
TARGET_ID = r"amdgcn-\w*-\w*-\w*-([\w:+-]+)"
_SHN_LDS = 0xFF00
_REQUIRED = ("next_free_vgpr", "next_free_sgpr", "accum_offset")
_OLD = (".hsa_code_object_version", ".hsa_code_object_isa", ".amdgpu_hsa_kernel", ".amd_kernel_code_t")


class KernelBlock(NamedTuple):
    place: Place
    places: dict[str, Place]
    """Of each setting that is given."""
    values: dict[str, int]
    """Empty until the end of the program."""
    section: str
    address: int


class MetadataBlock(NamedTuple):
    place: Place
    document: dict[str, Any]


def _align_to(numbers: Sequence[int]) -> int:
    number, alignment = numbers
    return aligned(number, alignment)


class AmdDirectives:
    def __init__(self, assembler: Assembler, features: str) -> None:
        self._assembler, self._scope = assembler, assembler.scope
        self.target, self._is_cu_mode = (
            AmdTarget.named(assembler.target.name),
            bool(re.search(r"(?<!-)cumode", features)),
        )
        self.version = 6
        self.kernels: dict[str, KernelBlock] = {}
        self.metadata: list[MetadataBlock] = []
        self.census, self._counted = Census(), 0
        self._notes: list[tuple[int, MetadataBlock]] = []
        assembler.add_directives(
            {
                ".amdgcn_target": self._check_target,
                ".amdhsa_code_object_version": self._set_version,
                ".amdhsa_kernel": self._kernel,
                ".amdgpu_metadata": self._metadata,
                ".amdgpu_lds": self._lds,
            }
            | dict.fromkeys(_OLD, self._too_old)
        )
        self._scope.functions = {
            "max": max,
            "or": lambda numbers: functools.reduce(operator.or_, numbers),
            "alignto": _align_to,
            "extrasgprs": lambda numbers: self.target.extra_sgprs(*_exactly(3, numbers)),
            "totalnumvgprs": lambda numbers: self.target.total_vgprs(*_exactly(2, numbers)),
        }
        numbers = zip(("number", "minor", "stepping"), self.target.version, strict=True)
        built_in = {f".amdgcn.gfx_generation_{name}": number for name, number in numbers}
        for name in (".amdgcn.next_free_vgpr", ".amdgcn.next_free_sgpr"):
            built_in[name], self._scope.computed[name] = 0, self._count_registers
        self._scope.symbols |= {name: Value(number) for name, number in built_in.items()}

    def _count_registers(self) -> None:
        instructions, symbols = self._assembler.instructions, self._scope.symbols
        counts, self._counted = self.census.counts(instructions[self._counted :]), len(instructions)
        for bank in "vs":
            name = f".amdgcn.next_free_{bank}gpr"
            if counts.get(bank, 0) > symbols[name].number:
                symbols[name] = Value(counts[bank])

    @staticmethod
    def _too_old(text: str) -> None:
        raise Mismatch("this directive is for version 2 of the code object, which no runtime loads; use .amdhsa_kernel")

    def _check_target(self, text: str) -> None:
        found = re.fullmatch(TARGET_ID, arguments.word(text))
        if not found:
            raise Mismatch('expected a target such as "amdgcn-amd-amdhsa--gfx900"')
        stated = self._assembler.restate_target(found[1])
        self.target = AmdTarget.named(stated)

    def _set_version(self, text: str) -> None:
        self.version = self._scope.integer(text, 3, 6, "the version of the code object")

    def _lds(self, text: str) -> None:
        name, size, alignment = [*arguments.items(text, 2, 3), "4"][:3]
        declaration = self._scope.declare(arguments.name(name))
        declaration.type, declaration.size = elf.STT_OBJECT, self._scope.integer(size, 0, 1 << 20, "the size")
        declaration.common = _SHN_LDS, self._scope.integer(alignment, 1, 1 << 31, "the alignment")

    def _kernel(self, text: str) -> None:
        assembler, place = self._assembler, self._assembler.place
        settings = descriptor.settings_of(
            self.target, "+wavefrontsize64" in assembler.target.features, self._is_cu_mode
        )
        block = KernelBlock(place, {}, {}, assembler.section.name, assembler.section.end)
        numbers: dict[str, Callable[[], int]] = {}
        other_bits = 0
        for line in assembler.lines_until(".end_amdhsa_kernel"):
            directive, value = [*line.split(None, 1), "", ""][:2]
            key = directive.removeprefix(PREFIX)
            with assembler.catching():
                if key == descriptor.OTHER_BITS:
                    offset, bits = arguments.items(value, 2, 2)
                    shift = 8 * self._scope.integer(offset, 0, descriptor.SIZE - 4, "the offset")
                    other_bits ^= self._scope.integer(bits, 0, (1 << 32) - 1, "the bits") << shift
                elif directive:
                    self._check_setting(directive, settings, numbers)
                    numbers[key] = assembler.number_later(value, 0, (1 << settings[key].width) - 1, directive)
                    block.places[key] = assembler.place
        with assembler.catching(place):
            name = arguments.name(text)
            if missing := [key for key in _REQUIRED if key in settings and key not in numbers]:
                raise Mismatch(f"this kernel has no {PREFIX}{missing[0]}")
            self._scope.label(name + DESCRIPTOR_SUFFIX, place.line)
            assembler.emit(bytes(descriptor.SIZE))
            self.kernels[name] = block
            assembler.later(functools.partial(self._describe, name, settings, numbers, other_bits), place=place)

    def _check_setting(self, directive: str, settings: dict[str, descriptor.Setting], given: dict[str, Any]) -> None:
        key = directive.removeprefix(PREFIX)
        if key in given:
            raise Mismatch(f"{directive} is given twice")
        if key not in settings or key == directive:
            hint = nearest(directive, [PREFIX + each for each in settings])
            raise Mismatch(f"a kernel for {self.target.processor} has no setting '{directive}'{hint}")

    def _describe(
        self, name: str, settings: dict[str, descriptor.Setting], numbers: dict[str, Callable[[], int]], other_bits: int
    ) -> None:
        block, scope, given = self.kernels[name], self._scope, {}
        for key, number in numbers.items():
            with self._assembler.catching(block.places[key]):
                given[key] = number()
        if len(given) < len(numbers):
            return
        try:
            block.values.update(descriptor.completed(self.target, settings, given))
        except descriptor.Refused as refused:
            raise block.places.get(refused.setting, block.place).error(refused.reason, 0) from None
        section = self._assembler.sections[block.section]
        offset = block.address - section.start
        bits = descriptor.pack(self.target, settings, block.values) ^ other_bits
        section.data[offset : offset + descriptor.SIZE] = bits.to_bytes(descriptor.SIZE, "little")
        code = scope.final(name)
        entry = code._replace(number=code.number + descriptor.ENTRY_OFFSET, variant="rel64")
        self._assembler.refer(section, Reference(offset + descriptor.ENTRY_OFFSET, 8, entry, block.place), name)
        kernel, own = scope.declare(name), scope.declare(name + DESCRIPTOR_SUFFIX)
        own.binding, own.other, own.type, own.size = kernel.binding, kernel.other, elf.STT_OBJECT, descriptor.SIZE
        # The descriptor holds its distance from the code, so no other object may stand in for that.
        kernel.other = kernel.other or elf.STV_PROTECTED

    def _metadata(self, text: str) -> None:
        from gpuisa.containers import metadata

        assembler, place = self._assembler, self._assembler.place
        lines = list(assembler.lines_until(".end_amdgpu_metadata"))
        if text not in ("", "unsorted"):
            raise place.error(f"unexpected '{text}'", 0)
        try:
            block = MetadataBlock(place, metadata.from_yaml("\n".join(lines), is_sorted=not text))
        except metadata.BadYaml as bad:
            raise Place(place.frame, place.position + min(bad.line + 1, len(lines))).error(bad.reason, 0) from None
        with assembler.within(Section(NOTE, elf.SHT_NOTE, elf.SHF_ALLOC, 4)) as section:
            self._notes.append((len(section.data), block))
        self.metadata.append(block)

    def write_notes(self) -> None:
        """Last of all, as the metadata may be changed until then."""
        while self._notes:
            from gpuisa.containers import metadata

            offset, block = self._notes.pop()
            self._assembler.sections[NOTE].data[offset:offset] = metadata.note(metadata.pack(block.document))


def _exactly(count: int, numbers: Sequence[int]) -> Sequence[int]:
    if len(numbers) != count:
        raise ValueError
    return numbers
