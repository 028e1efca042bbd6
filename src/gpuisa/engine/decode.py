"""Bytes to forms and text, in Python. `native` does the same in C, and tests hold the two together."""

from collections.abc import Callable, Mapping
from typing import NamedTuple

from gpuisa.engine.data import show_data
from gpuisa.engine.form import Form, Slot
from gpuisa.engine.table import Table

Item = tuple[Form | None, int, str]
"""A form (None for data), a size and the text."""

Code = bytes | memoryview


class Style(NamedTuple):
    """In a listing the text fills `width` columns, 64 at most. Then come `comment`, the address and the words."""

    width: int = 59
    comment: str = "// "
    address_digits: int = 12
    label_prefix: str = ".L"


def slot_text(slot: Slot, word: int, end: int) -> str | None:
    """The text of one operand of the instruction that ends at address `end`."""
    branch = slot.codec.branch
    if branch and branch.shows_address:
        return hex(branch.destination(word, end))
    return slot.codec.text(word)


def form_text(
    form: Form, word: int, end: int, labels: Mapping[int, str] | None = None, echoes: Mapping[str, str] | None = None
) -> str | None:
    """None if an operand does not decode. `echoes` gives the text of some operands.

    With `labels`, which names addresses, the text is for a listing, and has the unofficial slots too.
    """
    parts = [form.head]
    for slot in form.slots:
        if slot.unofficial and labels is None:
            continue
        text = slot_text(slot, word, end)
        if text is None:
            return None
        if labels and slot.codec.branch:
            text = labels.get(slot.codec.branch.destination(word, end), text)
        if echoes:
            text = echoes.get(slot.name, text)
        if text:
            parts += slot.lead, text
    return "".join(parts)


def destinations(form: Form, word: int, end: int) -> list[int]:
    return [slot.codec.branch.destination(word, end) for slot in form.slots if slot.codec.branch]


class Decoder:
    def __init__(self, table: Table) -> None:
        self.table = table

    def decode(self, code: Code, offset: int, address: int, count: int) -> list[Item]:
        """Up to `count` items, from `offset` on. `address` is that of the start of `code`."""
        items: list[Item] = []
        while offset < len(code) and len(items) < count:
            items.append(self._item(code, offset, address + offset))
            offset += items[-1][1]
        return items

    def _word(self, code: Code, offset: int, address: int) -> int:
        word, bundle = int.from_bytes(code[offset : offset + self.table.longest], "little"), self.table.bundle
        return word | bundle.share.put(bundle.share_at(code, offset, address)) if bundle else word

    def _item(self, code: Code, offset: int, address: int) -> Item:
        word, bundle = self._word(code, offset, address), self.table.bundle
        for form in (bundle.header,) if bundle and not address % bundle.size else self.table.candidates(word):
            if word & form.mask == form.match and (size := form.size_of(word)) <= len(code) - offset:
                text = form_text(form, word, address + size)
                if text is not None:
                    return None if form.is_data else form, size, text
        data = bytes(code[offset : offset + self.table.unit])
        return None, len(data), show_data(data)

    def listing(self, code: Code, address: int, style: Style, write: Callable[[bytes], object]) -> None:
        """Write a line for each item, and a label wherever a branch lands on one.

        A bundle's header has no text here, as each instruction shows its own share.
        """
        placed, wanted, offset = [], set(), 0
        for form, size, text in self.decode(code, 0, address, len(code)):
            data, word = bytes(code[offset : offset + size]), self._word(code, offset, address + offset)
            placed.append((address + offset, data, word, form, text))
            offset += size
            if form:
                wanted.update(destinations(form, word, address + offset))
        labels = {at: f"{style.label_prefix}{at:x}" for at, *_ in placed if at in wanted}
        lines, unit = [], self.table.word_size
        for at, data, word, form, text in placed:
            if at in labels:
                lines.append(f"{labels[at]}:\n")
            if self.table.bundle and form is self.table.bundle.header:
                text = ""
            elif form and any(slot.codec.branch or slot.unofficial for slot in form.slots):
                text = form_text(form, word, at + len(data), labels) or text
            step = 1 if len(data) % unit else unit
            words = " ".join(data[start : start + step][::-1].hex().upper() for start in range(0, len(data), step))
            lines.append(f"\t{text + ' ':{style.width}}{style.comment}{at:0{style.address_digits}X}: {words}\n")
        write("".join(lines).encode())
