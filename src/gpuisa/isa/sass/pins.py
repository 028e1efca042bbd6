"""The suffix of a SASS line: `!{descriptor=4, bit72=1, bits32_63=0xfff00000}`.

It names bits by their place, so a stored line means the same with any table that is learned later.
"""

import re
from collections.abc import Iterator

from gpuisa.engine.codec import NO_CLAIM, Claim, Mismatch
from gpuisa.engine.fields import Field, set_bits, spell_bits
from gpuisa.engine.form import Form
from gpuisa.engine.suffix import Suffix, add_pin
from gpuisa.isa.sass.values import field_at

DESCRIPTOR = "descriptor"


def runs(mask: int) -> Iterator[Field]:
    return (field_at(run) for run in spell_bits(tuple(set_bits(mask))).split(",") if run)


def pin(form: Form, descriptor: Field | None, word: int, mask: int) -> Suffix:
    """A suffix that gives at least the bits of `mask`, in whole fields."""
    fields = [descriptor] if descriptor and descriptor.mask & mask else []
    mask &= ~(descriptor.mask if fields and descriptor else 0)
    for field in form.fields:
        # Of the opcode and the unused bits, only those that matter.
        is_whole = not field.mask & (form.mask | form.reserved)
        fields += runs(field.mask if is_whole and field.mask & mask else field.mask & mask)
    return Suffix(tuple((field.name, field.get(word)) for field in fields))


def claim(suffix: Suffix, form: Form, descriptor: Field | None) -> Claim:
    if suffix.encoding or suffix.allowed:
        raise Mismatch("a SASS suffix can only give bits, as in bit72=1 or bits32_63=0x7fc00001")
    pinned = NO_CLAIM
    for name, value in suffix.fields:
        found = re.fullmatch(r"bit(\d{1,3})|bits(\d{1,3})_(\d{1,3})", name, re.ASCII)
        places = [int(place) for place in found.groups() if place] if found else []
        is_run = places and places[0] <= places[-1]
        field = field_at(f"{places[0]}-{places[-1]}") if is_run else descriptor if name == DESCRIPTOR else None
        if not field or field.mask & ~sum(each.mask for each in form.fields):
            raise Mismatch(f"'{name}' is not a field here; write bits as in bit72=1 or bits32_63=0x7fc00001")
        pinned = add_pin(pinned, form, field, value)
    return pinned
