"""Words that no form takes. Their format still says how long they are, so the next instruction is read aright."""

from collections.abc import Sequence

from gpuisa.engine.codec import Codec, Tail
from gpuisa.engine.data import show_data
from gpuisa.engine.fields import Field
from gpuisa.engine.form import Form, Slot
from gpuisa.isa.amd.encodings import LITERAL64_CODE, LITERAL_CODE, Encoding

_LITERALS = {"literal": LITERAL_CODE, "literal64": LITERAL64_CODE}
_LOWEST = -1000


class _Words(Codec):
    def __init__(self, size: int, tails: Sequence[Tail]) -> None:
        self.size, self.fields, self.tails = size, (Field("data", range(8 * size)),), tuple(tails)

    def show(self, word: int) -> str:
        size = max((tail.size for tail in self.tails if word & tail.mask == tail.match), default=self.size)
        return show_data(word.to_bytes(size, "little"))


def data_form(encoding: Encoding) -> Form:
    """The more bits an encoding fixes, the sooner it is tried: a marker for DPP adds a dword."""
    layout = encoding.layout
    has_literal = encoding.family.startswith(("sop", "vop")) and not encoding.priority
    sources = (layout.fields.get(name) for name in encoding.registers if "src" in name and has_literal)
    tails = [
        Tail(layout[name], source.mask, source.put(code))
        for source in sources
        for name, code in _LITERALS.items()
        if source and name in layout.fields and len(source.bits) > 7 + encoding.family.startswith("vop")
    ]
    slots = [Slot("data", _Words(encoding.size, tails), "")]
    priority = _LOWEST + layout["encoding"].mask.bit_count() * 16 + layout.mask.bit_count()
    form = Form("", encoding.name, layout, encoding.size, layout.mask, layout.match, slots, priority=priority)
    form.is_data = True
    return form
