"""Lines of the tools' listings, taken apart into an address, the machine code and the text."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from gpuisa.engine.table import LEADING_WORDS

_TRAILING_WORDS = r"(?i)// *([0-9a-f]{8,16}):((?: (?:[0-9a-f]{16}|[0-9a-f]{8})\b)+)"  # llvm-objdump and gpuisa
_ENCODING = r"; *encoding: *\[((?:0x[0-9a-fA-F]{2},? ?)+)\]"  # llvm-mc
_COMMENTED_WORD = r"/\*( ?)0x([0-9a-fA-F]{16}|[0-9a-fA-F]{8}) *\*/"  # nvdisasm and cuobjdump
_COMMENTED_ADDRESS = r"/\*([0-9a-fA-F]{4,16})\*/"
_LABEL = r"^\s*([\w.$]+):(?:\s|$)"


_HEADINGS = {
    "file format elf": r"\S.*:\s+file format elf\S+|Disassembly of section \S+:",
    "Function : ": r"Fatbin elf code:|={16}|(arch|code version|host|compile_size|producer|identifier) = .*|compressed"
    r"|\s+code for sm_\w+|\s+\.headerflags\s.*|\s+\.{10,}",
    ".elftype": r"\s+\.(elftype|headerflags|sectionflags|sectioninfo|other|section\s+\.text\.\S+)(\s.*)?",
}
"""What llvm-objdump, cuobjdump and nvdisasm print around code, by a mark of each."""
_FUNCTION = r"(?m)^\s+Function : (\S+)[ \t]*$|^(?:[0-9a-f]{16} )?<(\S+)>:$"


def without_headings(text: str) -> str:
    """A whole pasted listing as bare code. Lines keep their numbers."""
    patterns = [pattern for mark, pattern in _HEADINGS.items() if mark in text]
    # NVIDIA's addresses begin anew in each function, so a second one is left to be refused.
    if not patterns or text.count("Function : ") > 1 or text.count(".section\t.text.") > 1:
        return text
    text = re.sub(rf"(?m)^(?:{'|'.join(patterns)})[ \t]*$".replace(r"\s", r"[ \t]"), "", text)
    return re.sub(_FUNCTION.replace(r"\s", r"[ \t]"), lambda found: f'"{found[1] or found[2]}":', text)


class Listed(NamedTuple):
    line: int
    address: int | None
    data: bytes
    text: str
    """Without the address, the code and any label, but with other comments."""
    labels: tuple[str, ...] = ()


def _little(digits: str) -> bytes:
    return bytes.fromhex(digits)[::-1]


def _commented(gap: str, digits: str) -> bytes:
    """Before CUDA 5.5, cuobjdump put the low word first, and no space inside the comment."""
    return _little(digits if gap else digits[8:] + digits[:8])


def _take_apart(line: str) -> tuple[int | None, bytes, str]:
    if found := re.search(LEADING_WORDS, line) or re.search(_TRAILING_WORDS, line):
        rest = line[found.end() :] if not found.start() and "//" not in found[0] else line[: found.start()]
        return int(found[1], 16), b"".join(map(_little, found[2].split())), rest
    if found := re.search(_ENCODING, line):
        return None, bytes(int(each, 16) for each in re.findall(r"0x(..)", found[1])), line[: found.start()]
    data = b"".join(_commented(*each) for each in re.findall(_COMMENTED_WORD, line))
    address = re.search(_COMMENTED_ADDRESS, line)
    return int(address[1], 16) if address else None, data, re.sub(f"{_COMMENTED_WORD}|{_COMMENTED_ADDRESS}", "", line)


def listed(lines: Sequence[str], size: int = 0) -> Iterator[Listed]:
    """The lines that have machine code. `size` is that of every instruction, where they are all alike.

    NVIDIA's tools go on in the next line with the code that does not fit, which is given to its instruction here.
    """
    waiting: Listed | None = None
    labels: tuple[str, ...] = ()
    for number, line in enumerate(lines, 1):
        address, data, text = _take_apart(line)
        if label := re.match(_LABEL, text):
            labels, text = (*labels, label[1]), text[label.end() :]
        is_continued = waiting and data and not text.strip() and len(waiting.data) < size
        if waiting and is_continued:
            waiting = waiting._replace(data=waiting.data + data)
        elif data or (address is not None and text.strip()):
            yield from [waiting] if waiting and waiting.data else ()
            if address is None and waiting and waiting.address is not None:
                address = waiting.address + len(waiting.data)
            waiting, labels = Listed(number, address, data, text.strip(), labels), ()
    yield from [waiting] if waiting and waiting.data else ()
