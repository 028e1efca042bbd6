"""The bytes for one instruction that someone typed, as hex or as text."""

import re
import warnings
from typing import NamedTuple

from gpuisa.analysis.crosscheck import Checker
from gpuisa.assembler.hexdump import parse_hex
from gpuisa.catalog import Target

# Mnemonics such as FADD are hex digits too, but machine code begins with a byte or a whole word.
_HEX = r"(?i)[\s\[{]*(?:/\*|0x|\\x|(?:[0-9a-f]{2}|[0-9a-f]{8,})\b(?![-:]))"


class Line(NamedTuple):
    data: bytes
    address: int
    warnings: list[str]


def looks_like_hex(text: str) -> bool:
    return bool(re.match(_HEX, text))


def read_line(target: Target, text: str, address: int, is_hex: bool, any_dialect: bool = True) -> Line:
    def read(at: int) -> Line:
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            if is_hex:
                data = parse_hex(text, target._table)
            else:
                data = Checker(target).read(text, at).bytes if any_dialect else target.encode(text, at)
        return Line(data, at, list(dict.fromkeys(str(each.message) for each in caught)))

    line, bundle = read(address), target._table.bundle
    if not bundle or address % bundle.size or text.startswith(bundle.header.mnemonic):
        return line
    # One word alone is an instruction, not a control word.
    return read(address + bundle.header.size) if len(line.data) == bundle.header.size else line
