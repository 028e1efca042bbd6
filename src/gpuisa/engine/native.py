"""Hands tables to the C core, as plain tuples, one piece at a time as it asks for them."""

import os
from collections.abc import Callable
from functools import lru_cache

from gpuisa.engine.bundles import Bundle
from gpuisa.engine.codec import Codec
from gpuisa.engine.data import show_data
from gpuisa.engine.decode import Code, Decoder, Item, Style
from gpuisa.engine.form import Form, Slot
from gpuisa.engine.table import Node, Table

try:
    from gpuisa.engine import _core
except ImportError:
    AVAILABLE = False
else:
    AVAILABLE = not os.environ.get("GPUISA_PURE_PYTHON")


def _packed(word: int) -> bytes:
    return word.to_bytes(_core.WORD_BYTES, "little")


@lru_cache(1 << 12)
def _describe_slot(slot: Slot) -> tuple[object, ...]:
    codec, branch = slot.codec, slot.codec.branch
    tails = tuple(
        (_packed(tail.mask), _packed(tail.match), _packed(tail.field.mask), tail.size) for tail in codec.tails
    )
    jump = (
        (bytes(branch.field.bits), branch.field.flip, branch.scale, branch.shows_address, branch.is_absolute)
        if branch
        else (b"", 0, 0, 0, 0)
    )
    return (codec, slot.lead.encode(), _packed(codec.mask), tails, slot.unofficial, *jump)


def _describe_form(form: Form) -> tuple[object, ...]:
    slots = tuple(map(_describe_slot, form.slots))
    return None if form.is_data else form, form.head.encode(), _packed(form.mask), _packed(form.match), form.size, slots


def _describe_step(step: Node | tuple[Form, ...]) -> tuple[object, ...]:
    if isinstance(step, Node):
        return step, _packed(step.mask), ()
    return None, _packed(0), tuple(map(_describe_form, step))


def _describe(bundle: Bundle | None) -> tuple[object, ...] | None:
    if not bundle:
        return None
    return _describe_step((bundle.header,)), bundle.size, bundle.share.bits[0], len(bundle.share.bits), bundle.default


def _descend(node: Node, word: bytes) -> tuple[object, ...]:
    return _describe_step(node.child(int.from_bytes(word, "little")))


def _show(codec: Codec, word: bytes) -> str | None:
    return codec.show(int.from_bytes(word, "little"))


class NativeDecoder(Decoder):
    def __init__(self, table: Table) -> None:
        super().__init__(table)
        sizes = table.unit, table.word_size, table.longest
        self._core = _core.Core(_describe_step(table.root), _descend, _show, show_data, *sizes, _describe(table.bundle))

    def decode(self, code: Code, offset: int, address: int, count: int) -> list[Item]:
        return self._core.decode(code, offset, address, count)

    def listing(self, code: Code, address: int, style: Style, write: Callable[[bytes], object]) -> None:
        self._core.listing(code, address, style, write)


def fastest_decoder(table: Table) -> Decoder:
    return NativeDecoder(table) if AVAILABLE else Decoder(table)
