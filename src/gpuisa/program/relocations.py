"""What becomes of a place that waits for an address: it is filled in now, or left to the linker or the loader."""

from typing import NamedTuple

from gpuisa.assembler.lines import Place
from gpuisa.assembler.program import Reference, Section
from gpuisa.engine.expressions import Value
from gpuisa.engine.spelling import either

ABS64, RELATIVE64 = 3, 13


class Kind(NamedTuple):
    """One of AMD's relocations."""

    type: int
    size: int
    is_relative: bool = False
    shift: int | None = None
    """If it takes one half of the value."""
    is_through_table: bool = False


KINDS = {
    "abs32@lo": Kind(1, 4, shift=0),
    "abs32@hi": Kind(2, 4, shift=32),
    "abs64": Kind(ABS64, 8),
    "rel32": Kind(4, 4, True),
    "rel64": Kind(5, 8, True),
    "abs32": Kind(6, 4),
    "gotpcrel": Kind(7, 4, True, is_through_table=True),
    "gotpcrel32@lo": Kind(8, 4, True, 0, True),
    "gotpcrel32@hi": Kind(9, 4, True, 32, True),
    "rel32@lo": Kind(10, 4, True, 0),
    "rel32@hi": Kind(11, 4, True, 32),
}
_WRITTEN = [name for name in KINDS if name not in ("rel32", "abs32")]


class Entry(NamedTuple):
    """A relocation. The addend is `value`, less the symbol's own if that is among its anchors."""

    where: Value
    type: int
    symbol: str
    value: Value
    place: Place


def classified(section: Section, reference: Reference) -> tuple[Kind | None, Value]:
    """Its kind, and the address that it wants. There is no kind for a sum that only a finished file can work out."""
    offset, size, value, place = reference
    factors, variant = dict(value.anchors), value.variant
    if not variant and factors.get(section.name) == -1 and len(factors) == 2:
        del factors[section.name]
        value, variant = value._replace(number=value.number + offset, anchors=tuple(factors.items())), f"rel{8 * size}"
    if value.variant and value.variant not in KINDS:
        raise place.error(f"unknown relocation @{variant}; expected {either(_WRITTEN)}", 0)
    kind = KINDS.get(variant or f"abs{8 * size}")
    if value.variant and kind and kind.size > size:
        raise place.error(f"@{variant} needs {kind.size} bytes, and there are {size} here", 0)
    return kind if list(factors.values()) in ([], [1]) else None, value


def filled(kind: Kind | None, number: int, reference: Reference) -> bytes:
    size = kind.size if kind else reference.size
    if kind and kind.shift is not None:
        number = number >> kind.shift & 0xFFFFFFFF
    if not -(1 << 8 * size - 1) <= number < 1 << 8 * size:
        raise reference.place.error(f"{number:#x} does not fit {size} bytes", 0)
    return (number % (1 << 8 * size)).to_bytes(size, "little")
