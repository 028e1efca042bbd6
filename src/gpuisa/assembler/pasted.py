"""Bits that an instruction's text cannot give, taken from the hex in a pasted listing."""

import re
from collections.abc import Sequence

from gpuisa.engine.decode import form_text
from gpuisa.engine.fit import Encoded
from gpuisa.engine.suffix import Suffix

# nvdisasm and cuobjdump put the high word on the next line; our listings have both on one.
_WORDS = (
    r"(?i)/\* *0x([0-9a-f]{16}) *\*/\s*\n\s*/\* *0x([0-9a-f]{16}) *\*/|// *[0-9a-f]+: ([0-9a-f]{16}) ([0-9a-f]{16})"
)


def settle_guesses(encoded: Encoded, lines: Sequence[str], address: int) -> tuple[Encoded, str]:
    """The instruction with its guessed bits from the hex beside it, or as it is with a warning.

    `lines` are its own line and the next. The hex counts only if it leaves the text as it is.
    """
    form, word, size = encoded.form, int.from_bytes(encoded.data, "little"), len(encoded.data)
    assert form
    found = re.search(_WORDS, "\n".join(lines))
    if found and found.start() < len(lines[0]):
        low, high = (int(digits, 16) for digits in found.groups() if digits)
        pasted = low | high << 64
        settled = word & ~encoded.guessed | pasted & encoded.guessed
        if pasted & form.mask == form.match and form_text(form, settled, address + size) == form_text(
            form, word, address + size
        ):
            return encoded._replace(data=settled.to_bytes(size, "little"), guessed=0), ""
    suffix = Suffix(tuple((field.name, field.get(word)) for field in form.fields if field.mask & encoded.guessed))
    return (
        encoded,
        f"the text hides some bits, and the usual ones were taken; to state them, end it with{suffix}",
    )
