"""Machine code as people paste it."""

import re

from gpuisa.errors import FormatError

# Where a line is from a listing, only its words count.
_LISTING = r"(?i)(?:; *encoding:|// *[0-9a-f]{8,16}:)([^<;]*)"


def parse_hex(text: str) -> bytes:
    """Bytes (`41 01`, `0x41,0x01`, `[0x41, 0x01]`), dwords (`C0140141`, `0xC0140141`), or a run of bytes.

    Exactly eight digits are a dword, as listings print them. More are bytes in memory order, but sixteen after `0x`
    are one 64-bit word.

    >>> parse_hex("C0140141 00000065") == parse_hex("[0x41,0x01,0x14,0xc0,0x65,0,0,0]") == parse_hex("410114c065000000")
    True
    """
    listed = [re.sub(r"\b\w{16}\b", r"0x\g<0>", each) for each in re.findall(_LISTING, text)]
    words = listed or re.findall(r"/\* *(0x\w{16}) *\*/", text) or [re.sub(r"(#|//|;).*", "", text)]
    tokens = re.findall(r"[^\s,\[\]{}\"']+", " ".join(words).replace("\\x", " 0x"))
    if not tokens:
        raise FormatError("there is no hex to read")
    data, sizes = bytearray(), {}
    for token in tokens:
        digits = token[2:] if token[:2].lower() == "0x" else token
        if not re.fullmatch(r"[0-9a-fA-F]+", digits):
            raise FormatError(f"'{token}' is not hex")
        if len(digits) in (1, 2, 8) or (len(digits) == 16 and digits != token):
            data += int(digits, 16).to_bytes((len(digits) + 1) // 2, "little")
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
