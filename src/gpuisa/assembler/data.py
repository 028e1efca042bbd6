"""Directives that make data and padding."""

import re
import struct
from functools import partial

from gpuisa.assembler import arguments
from gpuisa.assembler.core import Assembler, Directive
from gpuisa.assembler.program import Reference
from gpuisa.assembler.symbols import Kept
from gpuisa.containers import elf
from gpuisa.containers.leb128 import signed_leb, unsigned_leb
from gpuisa.engine.codec import Mismatch
from gpuisa.engine.data import WIDTHS
from gpuisa.engine.expressions import Value

_MORE_WIDTHS = {".2byte": 2, ".hword": 2, ".value": 2, ".4byte": 4, ".8byte": 8}
_FLOATS = {".float": "<f", ".single": "<f", ".double": "<d"}
_PLAIN_WORDS = re.compile(r"0x[0-9a-f]{8}(?:, 0x[0-9a-f]{8})*").fullmatch
"""As `dis` writes tables, of which there may be megabytes."""
_LARGEST_POWER = 31


def packed(number: int, width: int, what: str) -> bytes:
    limit = 1 << 8 * width
    if not -limit // 2 <= number < limit:
        raise Mismatch(f"{what} must be from {-limit // 2} to {limit - 1}, not {number}")
    return (number % limit).to_bytes(width, "little")


class Data:
    def __init__(self, assembler: Assembler) -> None:
        self._assembler, self._scope = assembler, assembler.scope
        plain: dict[str, Directive] = {name: partial(self._floats, layout) for name, layout in _FLOATS.items()} | {
            ".ascii": partial(self._strings, b""),
            ".asciz": partial(self._strings, b"\0"),
            ".string": partial(self._strings, b"\0"),
            ".uleb128": partial(self._leb128, False),
            ".sleb128": partial(self._leb128, True),
            ".fill": self._fill,
            ".org": self._org,
        }
        plain |= dict.fromkeys((".zero", ".skip", ".space"), self._space)
        for suffix, width in (("", 1), ("w", 2), ("l", 4)):
            plain[f".p2align{suffix}"] = partial(self._align, width, True)
            plain[f".balign{suffix}"] = partial(self._align, width, False)
        plain[".align"] = plain[".balign"]
        assembler.add_directives(plain)
        assembler.directives |= {name: partial(self.integers, name) for name in WIDTHS | _MORE_WIDTHS}

    def integers(self, name: str, text: str) -> None:
        assembler, width = self._assembler, WIDTHS.get(name) or _MORE_WIDTHS[name]
        if width == 4 and _PLAIN_WORDS(text) and not assembler.options.is_traced:
            assembler.emit(bytes.fromhex("".join(reversed(text[2:].split(", 0x"))))[::-1])
            return
        values = [self.integer(item, width, f"a {name}") for item in arguments.items(text)]
        assembler.note(name, text, values)

    def integer(self, text: str, width: int, what: str) -> Value:
        assembler, self._scope.guesses = self._assembler, 0
        value = self._scope.evaluate(text)
        if self._scope.guesses or value.anchors or value.variant:
            kept, place = self._scope.keep(text), assembler.place
            assembler.later(partial(self._fill_in, kept, Reference(0, width, value, place), what))
            assembler.emit(b"\1" if assembler.section.has_no_bits else bytes(width))
        else:
            assembler.emit(packed(value.number, width, what))
        return value

    def _fill_in(self, kept: Kept, reference: Reference, what: str) -> None:
        section = self._assembler.sections[kept.section]
        value, offset = self._assembler.final_scope(kept).evaluate(kept.text), kept.address - section.start
        if value.anchors or value.variant:
            self._assembler.refer(section, reference._replace(offset=offset, value=value), kept.text)
        else:
            section.data[offset : offset + reference.size] = packed(value.number, reference.size, what)

    def _floats(self, layout: str, text: str) -> None:
        for item in arguments.items(text):
            try:
                self._assembler.emit(struct.pack(layout, float.fromhex(item) if "p" in item.lower() else float(item)))
            except (ValueError, OverflowError):
                raise Mismatch(f"'{item}' is not a float of {struct.calcsize(layout) * 8} bits") from None

    def _strings(self, end: bytes, text: str) -> None:
        self._assembler.emit(b"".join(arguments.string(item) + end for item in arguments.items(text)))

    def _leb128(self, is_signed: bool, text: str) -> None:
        for number in map(self._scope.integer, arguments.items(text)):
            self._assembler.emit(signed_leb(number) if is_signed else unsigned_leb(number % (1 << 64)))

    def _pattern(self, text: str, width: int) -> bytes:
        return packed(self._scope.integer(text or "0", what="the filler"), width, "the filler")

    def _space(self, text: str) -> None:
        count, filler = [*arguments.items(text, 1, 2), ""][:2]
        self._assembler.emit(self._pattern(filler, 1), self._scope.integer(count, 0, what="the size"))

    def _fill(self, text: str) -> None:
        count, size, filler = [*arguments.items(text, 1, 3), "", ""][:3]
        width = self._scope.integer(size or "1", 0, 8, "the size of one item")
        # Only four bytes of an item come from the value.
        pattern = self._pattern(filler, min(width, 4)).ljust(width, b"\0") if width else b""
        self._assembler.emit(pattern, self._scope.integer(count, 0, what="the count"))

    def _org(self, text: str) -> None:
        where, filler = [*arguments.items(text, 1, 2), ""][:2]
        value = self._scope.destination(where)
        if not value or value.number < self._scope.address:
            raise Mismatch(f"'{where}' must be known at this line, and no less than {self._scope.address:#x}")
        self._assembler.emit(self._pattern(filler, 1), value.number - self._scope.address)

    def _align(self, width: int, is_power: bool, text: str) -> None:
        amount, filler, most = [*arguments.items(text, 1, 3), "", ""][:3]
        number = self._scope.integer(amount, 0, _LARGEST_POWER if is_power else 1 << _LARGEST_POWER, "the alignment")
        alignment, section = 1 << number if is_power else number or 1, self._assembler.section
        if alignment & alignment - 1:
            raise Mismatch(f"the alignment must be a power of two, not {alignment}")
        section.alignment = max(section.alignment, alignment)
        size = -section.end % alignment
        if most and size > self._scope.integer(most, 1, what="the most bytes to add"):
            return
        if not filler and section.flags & elf.SHF_EXECINSTR:
            self._assembler.pad_code(size)
        elif size % width:
            raise Mismatch(f"{size} bytes cannot be filled with items of {width}")
        else:
            self._assembler.emit(self._pattern(filler, width), size // width)
