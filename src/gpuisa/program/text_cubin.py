"""Tesla's text cubins, both ways. The text around the code is kept as it is."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from gpuisa.assembler import arguments
from gpuisa.assembler.core import Assembler
from gpuisa.assembler.nvidia import NvidiaDirectives
from gpuisa.containers.cubin import CODE_PREFIX
from gpuisa.errors import FormatError

BINCODE = re.compile(rb"\bbincode\s*\{\s*([^{}]*?)\s*\}")
_ZERO = b"0" * 10  # as the compiler writes it


class Style(NamedTuple):
    """How the words of code are laid out."""

    line_break: bytes = b" \n\t\t"
    zero: bytes = _ZERO
    per_line: int = 4

    @staticmethod
    def of(text: bytes) -> "Style":
        line_break = re.search(rb"\s*\n\s*", text)
        zero = _ZERO if _ZERO in text or b"0x00000000" not in text else b"0x00000000"
        return (
            Style(line_break[0], zero, len(text[: line_break.start()].split()))
            if line_break
            else Style(zero=zero, per_line=max(4, len(text.split())))
        )

    def spell(self, code: bytes) -> bytes:
        numbers = (int.from_bytes(code[start : start + 4], "little") for start in range(0, len(code), 4))
        words = [b"0x%08x" % number if number else self.zero for number in numbers]
        return self.line_break.join(
            b" ".join(words[at : at + self.per_line]) for at in range(0, len(words), self.per_line)
        )


def _code_of(text: bytes) -> bytes:
    try:
        return b"".join(int(word, 16).to_bytes(4, "little") for word in text.split())
    except (ValueError, OverflowError):
        return b""


class StatedText:
    """`.cubin_text` gives text, and `.cubin_code` the place of a section's code, with a sample of how it is written."""

    def __init__(self) -> None:
        self.pieces: list[tuple[str, bytes]] = []

    def attach(self, assembler: Assembler) -> None:
        assembler.directives |= {
            ".cubin_text": lambda text: self.pieces.append(("", arguments.string(text))),
            ".cubin_code": self._code,
        }

    def _code(self, text: str) -> None:
        section, sample = arguments.items(text, 2, 2)
        self.pieces.append((arguments.name(section), arguments.string(sample)))

    def write(self, assembler: Assembler, nvidia: NvidiaDirectives) -> bytes:
        texts: list[bytes] = []
        for section, text in self.pieces:
            if section not in ("", *assembler.sections):
                raise FormatError(f".cubin_code names the section {section}, which is not there")
            if section:
                code = bytes(assembler.sections[section].data)
                text = text if _code_of(text) == code else Style.of(text).spell(code)
                if section in nvidia.registers:
                    _state_registers(texts, nvidia.registers[section][0])
            texts.append(text)
        return b"".join(texts)


def _state_registers(texts: list[bytes], count: int) -> None:
    for index in reversed(range(len(texts))):
        texts[index], found = re.subn(rb"(\breg\s*=\s*)\d+", rb"\g<1>%d" % count, texts[index])
        if found:
            return


def sample(text: bytes) -> bytes:
    """The first words, if the rest follow their pattern."""
    start = re.match(rb"(?:.*\n\s*\S+)?", text)
    for candidate in (start[0] if start else b"", (start[0] if start else b"") + b" 0x00000000"):
        if Style.of(candidate).spell(_code_of(text)) == text:
            return candidate
    return text


def _blocks(assembler: Assembler, nvidia: NvidiaDirectives) -> Iterator[bytes]:
    yield f"architecture {{{assembler.target.name}}}\nabiversion {{1}}\nmodname {{cubin}}\n".encode()
    for each in nvidia.kernels:
        section = CODE_PREFIX + each.name
        has_barrier = any("bar" in instruction.text.lower() for instruction in nvidia.instructions(section))
        shared = max(each.shared_start, each.parameter_start) + each.shared
        settings = {
            "name": each.name,
            "lmem": each.stack,
            "smem": shared,
            "reg": nvidia.registers[section][0],
            "bar": int(has_barrier),
        }
        lines = "".join(f"\t{key} = {value}\n" for key, value in settings.items())
        yield b"code {\n%s\tbincode {\n\t\t%s \n\t}\n}\n" % (
            lines.encode(),
            Style().spell(bytes(assembler.sections[section].data)),
        )


def new_text_cubin(assembler: Assembler, nvidia: NvidiaDirectives) -> bytes:
    return b"".join(_blocks(assembler, nvidia))
