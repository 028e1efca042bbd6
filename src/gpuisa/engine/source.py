"""The line that gives back an instruction's exact bytes."""

from collections.abc import Mapping
from itertools import chain

from gpuisa.engine.data import show_data
from gpuisa.engine.decode import slot_text
from gpuisa.engine.encode import Encoder
from gpuisa.engine.expressions import Scope
from gpuisa.engine.form import Form
from gpuisa.engine.suffix import UNSPEAKABLE, Suffix, without_remarks
from gpuisa.errors import AsmError


def source_line(
    encoder: Encoder,
    form: Form,
    data: bytes,
    address: int,
    labels: Mapping[int, str] | None = None,
    share: int | None = None,
) -> str:
    """The text, with the shortest suffix that makes it exact. Every candidate is proved by assembling it.

    Give `share` to have the line state the instruction's share of its bundle's header too.
    """
    word, end, bundle = int.from_bytes(data, "little"), address + len(data), encoder.table.bundle
    unsaid = bundle.share.mask if bundle and share is None else 0
    if bundle and form is not bundle.header:
        word |= bundle.share.put(bundle.default if share is None else share)
    texts = []
    for slot in form.slots:
        text = "" if slot.unofficial and unsaid else slot_text(slot, word, end) or ""
        texts.append(without_remarks(text) or (UNSPEAKABLE if text and not slot.codec.keywords else ""))
    for suffix in chain([Suffix()], encoder.table.suffixes(form, word, texts, Scope(address), unsaid)):
        try:
            line = f"{form.spell(texts)}{suffix}"
            encoded = encoder.recipes.encode(line) or encoder.encode(line, Scope(address))
        except AsmError:
            continue
        if encoded.data != data or encoded.guessed or (share is not None and encoded.word != word):
            continue
        for index, slot in enumerate(form.slots):
            if labels is not None and (branch := slot.codec.branch):
                # In a file, the line may come to lie at another address.
                destination = branch.destination(word, end)
                texts[index] = labels.get(
                    destination, f".{destination - address:+#x}" if branch.shows_address else texts[index]
                )
        return f"{form.spell(texts)}{suffix}"
    return show_data(data)
