"""The line that gives back an instruction's exact bytes."""

from collections.abc import Iterator, Mapping

from gpuisa.engine.data import show_data
from gpuisa.engine.decode import slot_text
from gpuisa.engine.encode import Encoder
from gpuisa.engine.expressions import Scope
from gpuisa.engine.form import Form
from gpuisa.engine.suffix import UNSPEAKABLE, Suffix, without_remarks
from gpuisa.engine.table import Table
from gpuisa.errors import AsmError


def source_line(
    encoder: Encoder, form: Form, data: bytes, address: int, labels: Mapping[int, str] | None = None
) -> str:
    """The text, with the shortest suffix that makes it exact. Every candidate is proved by assembling it."""
    word, end = int.from_bytes(data, "little"), address + len(data)
    texts = []
    for slot in form.slots:
        text = slot_text(slot, word, end) or ""
        texts.append(without_remarks(text) or (UNSPEAKABLE if text and not slot.codec.keywords else ""))
    for suffix in _suffixes(encoder.table, form, word, texts, Scope(address)):
        try:
            encoded = encoder.encode(f"{_join(form, texts)}{suffix}", Scope(address))
        except AsmError:
            continue
        if encoded.data != data or encoded.guessed:
            continue
        for index, slot in enumerate(form.slots):
            if labels is not None and (branch := slot.codec.branch):
                # In a file, the line may come to lie at another address.
                destination = branch.destination(word, end)
                texts[index] = labels.get(
                    destination, f".{destination - address:+#x}" if branch.shows_address else texts[index]
                )
        return f"{_join(form, texts)}{suffix}"
    return show_data(data)


def _join(form: Form, texts: list[str]) -> str:
    return form.head + "".join(slot.lead + text for slot, text in zip(form.slots, texts, strict=True) if text)


def _suffixes(table: Table, form: Form, word: int, texts: list[str], scope: Scope) -> Iterator[Suffix]:
    yield Suffix()
    lost = table.lost_bits(form, word, texts, scope)
    fields = form.fields_of(word)
    allowed = tuple(rule.name for rule in form.behaviour.rules if rule.check(form, word))
    # The text may suit another encoding better, or even another opcode of this one.
    for encoding, mask in (("", lost), (form.encoding, lost), (form.encoding, lost | form.mask & ~form.layout.mask)):
        yield Suffix(tuple((field.name, field.get(word)) for field in fields if field.mask & mask), allowed, encoding)
