"""Everything that an object tells the driver about a kernel, by name, so that two kernels can be compared."""

import struct
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import lru_cache

from gpuisa.containers import descriptor
from gpuisa.containers.amd_target import AmdTarget
from gpuisa.containers.attributes import KINDS, NO_VALUE, SIZED, Attribute, Kind, Word
from gpuisa.containers.code import DeclaredValue

_DESCRIPTOR_RESOURCES = {
    "next_free_vgpr": "vgprs",
    "next_free_sgpr": "sgprs",
    "accum_offset": "agprs",
    "group_segment_fixed_size": "lds",
    "private_segment_fixed_size": "scratch",
    "kernarg_size": "kernarg",
    "wavefront_size32": "wave_size",
}
_DESCRIPTIVE_KEYS = (".name", ".symbol", ".language", ".language_version", ".type_name", ".vec_type_hint")
"""In metadata. They change nothing about a launch."""

_ATTRIBUTE_RESOURCES = {"REGCOUNT": "registers", "MIN_STACK_SIZE": "stack"}
_ABOUT_INSTRUCTIONS = ("INDIRECT_BRANCH_TARGETS", "COOP_GROUP_MASK_REGIDS", "SYNC_STACK")
"""As the lists of offsets do, these change whenever the code does."""
_ABOUT_THE_COMPILER = ("CUDA_API_VERSION", "LANGUAGE")


@lru_cache(1024)
def from_descriptor(target: AmdTarget, data: bytes) -> Mapping[str, DeclaredValue]:
    """For one `without_entry`."""
    values = descriptor.unpack(target, data)
    found = {
        descriptor.PREFIX + name: DeclaredValue(value, _DESCRIPTOR_RESOURCES.get(name, ""))
        for name, value in values.items()
    }
    bits = int.from_bytes(data, "little") ^ descriptor.pack(target, descriptor.settings_of(target), values)
    for offset in range(0, descriptor.SIZE, 4):
        if word := bits >> 8 * offset & 0xFFFFFFFF:
            found[f"{descriptor.PREFIX}{descriptor.OTHER_BITS} {offset}"] = DeclaredValue(hex(word))
    return found


def _leaves(path: str, value: object) -> Iterator[tuple[str, int | str]]:
    if isinstance(value, Mapping):
        for key, inner in value.items():
            if key not in _DESCRIPTIVE_KEYS:
                yield from _leaves(f"{path}{key}", inner)
    elif isinstance(value, list):
        for index, inner in enumerate(value):
            yield from _leaves(f"{path}[{index}]", inner)
    else:
        yield path, value if isinstance(value, int) else str(value)


def from_metadata(metadata: Mapping[str, object], resources: Mapping[str, str]) -> dict[str, DeclaredValue]:
    """Under names such as `.args[0].offset`. `resources` has the key from which each resource is read."""
    resource_of = {key: name for name, key in resources.items()}
    return {path: DeclaredValue(value, resource_of.get(path, "")) for path, value in _leaves("", metadata)}


def _values(attribute: Attribute, kind: Kind, symbols: Sequence[str]) -> Iterator[int | str]:
    if attribute.form == NO_VALUE:
        yield True
    elif attribute.form != SIZED:
        yield struct.unpack("<H", attribute.value)[0]
    elif not kind.entry or len(attribute.value) % 4:
        yield attribute.value.hex()
    elif kind.entry == (Word.SYMBOL,):
        yield from sorted(symbols[word] if word < len(symbols) else str(word) for word in attribute.words)
    else:
        # A symbol among numbers is the kernel itself, or one of its own sections.
        words = enumerate(attribute.words)
        yield from (word for index, word in words if kind.entry[index % len(kind.entry)] != Word.SYMBOL)


def from_attributes(attributes: Iterable[Attribute], symbols: Sequence[str]) -> dict[str, DeclaredValue]:
    """One that is not known counts too, as it may matter."""
    values: dict[str, list[int | str]] = {}
    for attribute in attributes:
        kind = KINDS.get(attribute.number) or Kind(f"attribute {attribute.number:#x}", attribute.form)
        if Word.OFFSET not in kind.entry and kind.name not in (*_ABOUT_INSTRUCTIONS, *_ABOUT_THE_COMPILER):
            values.setdefault(kind.name, []).extend(_values(attribute, kind, symbols))
    return {
        name: DeclaredValue(own[0] if len(own) == 1 else " ".join(map(str, own)), _ATTRIBUTE_RESOURCES.get(name, ""))
        for name, own in values.items()
    }
