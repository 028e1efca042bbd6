"""The line that gives back an instruction's exact bytes."""

from collections.abc import Iterator, Mapping

from gpuisa.engine.codec import Mismatch
from gpuisa.engine.data import show_data
from gpuisa.engine.decode import slot_text
from gpuisa.engine.encode import Encoder
from gpuisa.engine.expressions import Scope
from gpuisa.engine.fields import mask_of
from gpuisa.engine.form import Form
from gpuisa.engine.suffix import UNSPEAKABLE, Suffix, without_remarks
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
    for suffix in _suffixes(form, word, texts, Scope(address)):
        try:
            if encoder.encode(f"{_join(form, texts)}{suffix}", Scope(address)).data != data:
                continue
        except AsmError:
            continue
        for index, slot in enumerate(form.slots):
            if labels and slot.codec.branch:
                texts[index] = labels.get(slot.codec.branch.destination(word, end), texts[index])
        return f"{_join(form, texts)}{suffix}"
    return show_data(data)


def _join(form: Form, texts: list[str]) -> str:
    return form.head + "".join(slot.lead + text for slot, text in zip(form.slots, texts, strict=True) if text)


def _suffixes(form: Form, word: int, texts: list[str], scope: Scope) -> Iterator[Suffix]:
    yield Suffix()
    lost = _lost_bits(form, word, texts, scope)
    fields = form.fields_of(word)
    allowed = tuple(rule.name for rule in form.behaviour.rules if rule.check(form, word))
    # The text may suit another encoding better, or even another opcode of this one.
    for encoding, mask in (("", lost), (form.encoding, lost), (form.encoding, lost | form.mask & ~form.layout.mask)):
        yield Suffix(tuple((field.name, field.get(word)) for field in fields if field.mask & mask), allowed, encoding)


def _lost_bits(form: Form, word: int, texts: list[str], scope: Scope) -> int:
    """The bits that the text gets wrong, and the main field of each operand whose text is refused."""
    lost = claimed = 0
    for slot, text in zip(form.slots, texts, strict=True):
        codec = slot.codec
        if not text:
            lost |= codec.fields[0].mask if codec.required else 0
            continue
        claim = codec.claim(text, scope)
        if not isinstance(claim, Mismatch):
            try:
                codec.confirm(claim, word)
                lost |= (claim.bits ^ word) & claim.mask
                claimed |= claim.mask
                continue
            except Mismatch:
                pass
        lost |= codec.fields[0].mask if codec.fields else codec.reach
        lost |= (form.defaults ^ word) & codec.reach & ~mask_of(codec.context)
    return lost | (form.defaults ^ word) & ~claimed
