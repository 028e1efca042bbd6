"""Machine code as people paste it."""

import re

from gpuisa.assembler.listings import listed
from gpuisa.engine.table import Table
from gpuisa.errors import FormatError


def parse_hex(text: str, table: Table | None = None) -> bytes:
    """Bytes (`41 01`, `0x41,0x01`, `[0x41, 0x01]`), dwords (`C0140141`, `0xC0140141`), or a run of bytes.

    Exactly eight digits are a dword, as listings print them. More are bytes in memory order, but sixteen after `0x`
    are one 64-bit word. Of the lines of a listing, only the machine code counts.

    >>> parse_hex("C0140141 00000065") == parse_hex("[0x41,0x01,0x14,0xc0,0x65,0,0,0]") == parse_hex("410114c065000000")
    True
    """
    if unknown := re.search(r"; *encoding: *\[[^]]*\b[A-D]\b.*", text):
        raise FormatError(f"'{unknown[0]}' leaves bytes to a fixup; assemble the text instead")
    if code := b"".join(each.data for each in listed(text.splitlines())):
        return code
    tokens = re.findall(r"[^\s,\[\]{}\"']+", re.sub(r"(#|//|;).*", "", text).replace("\\x", " 0x"))
    if not tokens:
        raise FormatError("there is no hex to read")
    data, sizes = bytearray(), {}
    for token in tokens:
        digits = token[2:] if token[:2].lower() == "0x" else token
        if not re.fullmatch(r"[0-9a-fA-F]+", digits):
            raise FormatError(f"'{token}' is not hex")
        if len(digits) in (1, 2, 8) or (len(digits) == 16 and digits != token):
            number = table.word_order(int(digits, 16)) if table and len(digits) == 16 else int(digits, 16)
            data += number.to_bytes((len(digits) + 1) // 2, "little")
        elif len(digits) > 8 and len(digits) % 2 == 0 and digits == token:
            data += bytes.fromhex(digits)
        else:
            raise FormatError(f"the byte order of '{token}' is ambiguous: write bytes with 2 digits, or dwords with 8")
        sizes[len(digits) <= 2] = token
    if len(sizes) > 1:
        raise FormatError(
            f"'{sizes[True]}' among words such as '{sizes[False]}' is ambiguous: write all bytes, or all 8-digit dwords"
        )
    return bytes(data)
