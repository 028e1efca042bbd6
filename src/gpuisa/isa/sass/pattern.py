"""The codec for a part, and the matching of text against its templates."""

import re
from collections.abc import Iterator, Mapping, Sequence
from functools import cache, cached_property
from typing import NamedTuple

from gpuisa.engine.codec import Codec, Meaning, Mismatch
from gpuisa.engine.expressions import Scope
from gpuisa.engine.fields import mask_of, set_bits
from gpuisa.engine.floats import FloatFormat
from gpuisa.isa.sass.parts import Key, Selector, Template, render
from gpuisa.isa.sass.values import FLOAT_WIDTHS, FLOATS, REGISTER_FILES, WORD_SIZE, Value, field_at, float_value

_INTEGER = r"-?(?:0x[0-9a-fA-F]+|\d+)\b"
_FLOAT = r"[-+]?(?:\d+\.?\d*(?:e[-+]?\d+)?|INF|[QS]NAN)"
_DESTINATION = r"`\([^)]*\)|[^ ,]+"
_EXPONENT_BITS = {"f16": 5, "bf16": 8, "f32": 8, "f64": 11}


class Option(NamedTuple):
    """One way in which a part can print some text."""

    key: Key
    mask: int
    bits: int
    is_unusual: bool


class Pattern(Codec):
    def __init__(self, selector: Selector, templates: Mapping[Key, Template], unusual: set[Key]) -> None:
        self.selector, self.templates, self.unusual = selector, templates, unusual
        pieces = (piece for template in dict.fromkeys(templates.values()) for piece in template)
        self.values = list(dict.fromkeys(piece for piece in pieces if isinstance(piece, Value)))
        self.fields = tuple(dict.fromkeys([*(value.field for value in self.values), *selector.cases]))
        self.context = tuple(field_at(str(bit)) for bit in set_bits(selector.mask))

    def show(self, word: int) -> str | None:
        template = self.templates.get(self.selector.key(word))
        return None if template is None else render(template, word)

    def meaning(self, word: int) -> Meaning:
        values = [piece for piece in self.templates[self.selector.key(word)] if isinstance(piece, Value)]
        registers = tuple(
            name for each in values if each.kind in REGISTER_FILES and (name := each.show(word))[-1].isdigit()
        )
        numbers = [each for each in values if each.kind not in REGISTER_FILES]
        number = None if not numbers else numbers[-1].number(word)
        value = float_value(numbers[-1].kind, number) if number is not None and numbers[-1].kind in FLOATS else number
        text = self.show(word) or ""
        kind = (
            "memory"
            if "[" in text
            else "register"
            if len(values) > len(numbers)
            else "immediate"
            if numbers
            else "keyword"
        )
        return Meaning("modifier" if text.startswith(".") else kind, value, registers)

    @property
    def accepts(self) -> str:
        return " or ".join(sorted(filter(None, map(outline, self._options))))

    @cached_property
    def _options(self) -> dict[Template, list[Option]]:
        options: dict[Template, list[Option]] = {}
        for key, template in self.templates.items():
            special = [(field, case) for field, case in zip(self.selector.cases, key[1:], strict=True) if case >= 0]
            mask = self.selector.mask | mask_of(field for field, _ in special)
            bits = key[0] | sum(field.put(case) for field, case in special)
            options.setdefault(template, []).append(Option(key, mask, bits, key in self.unusual))
        return options

    def matches(
        self, text: str, start: int, scope: Scope, faults: list[tuple[int, str]]
    ) -> Iterator[tuple[int, list[Option]]]:
        """Each way to read `text` from `start`: where it ends, and the options. Refused values go to `faults`."""
        for template, options in self._options.items():
            found = _expression(template).match(text, start)
            if not found:
                continue
            values = (piece for piece in template if isinstance(piece, Value))
            try:
                claims = [
                    (value.field, _encode(value, spelling, scope))
                    for value, spelling in zip(values, found.groups(), strict=True)
                ]
            except Mismatch as mismatch:
                faults.append((found.end(), mismatch.reason))
                continue
            mask, bits = mask_of(field for field, _ in claims), sum({field.put(number) for field, number in claims})
            agreeing = [
                each._replace(mask=each.mask | mask, bits=each.bits | bits)
                for each in options
                if not (each.bits ^ bits) & each.mask & mask
            ]
            if agreeing:
                yield found.end(), agreeing


def outline(template: Template) -> str:
    """A template for people: `-Rn`, `c[N][N]`."""
    names = {"pc": "a label", **dict.fromkeys(FLOATS, "a float"), **{kind: f"{kind}n" for kind in REGISTER_FILES}}
    return "".join(piece if isinstance(piece, str) else names.get(piece.kind, "N") for piece in template).strip(", ")


@cache
def _expression(template: Template) -> re.Pattern[str]:
    def pattern(piece: str | Value) -> str:
        if isinstance(piece, str):
            return re.escape(piece)
        if piece.kind in REGISTER_FILES:
            return rf"{piece.kind}(\d{{1,9}}|[ZT])\b"
        return f"({_FLOAT if piece.kind in FLOATS else _DESTINATION if piece.kind == 'pc' else _INTEGER})"

    return re.compile("".join(map(pattern, template)), re.ASCII)


def _encode(value: Value, text: str, scope: Scope) -> int:
    """What the field must hold."""
    limit = value.field.limit
    if value.kind in FLOATS:
        return _encode_float(value.kind, text)
    if value.kind in REGISTER_FILES:
        if not text.isdigit() and text != REGISTER_FILES[value.kind]:
            raise Mismatch(f"there is no register {value.kind}{text}")
        number, text = int(text) if text.isdigit() else limit - 1, value.kind + text
        if text[-1].isdigit() and number == limit - 1 and REGISTER_FILES[value.kind] and not value.shift:
            raise Mismatch(f"{text} is out of range; that number is {value.kind}{REGISTER_FILES[value.kind]}")
    elif value.kind == "pc":
        guesses = scope.guesses
        destination = scope.evaluate(text.removeprefix("`")).number
        number = 0 if scope.guesses > guesses else destination - scope.here() - WORD_SIZE
    else:
        number = int(text, 16 if "x" in text else 10) if len(text) < 100 else limit << value.shift
    if number % (1 << value.shift):
        raise Mismatch(f"{text} must be a multiple of {1 << value.shift}")
    # A full 32-bit constant is the same bits whether it is written with a sign or without.
    is_signed, is_either = (
        value.kind in ("signed", "pc"),
        limit == 1 << 32 and not value.shift and value.field.bits[0] == 32,
    )
    low, high = -limit // 2 if is_signed or is_either else 0, limit // 2 if is_signed and not is_either else limit
    if not low <= number >> value.shift < high:
        raise Mismatch(
            f"{text} is out of range: this operand holds {low << value.shift:#x} to {high - 1 << value.shift:#x}"
        )
    return (number >> value.shift) % limit


def _encode_float(kind: str, text: str) -> int:
    width, exponent_bits = FLOAT_WIDTHS[kind], _EXPONENT_BITS[kind]
    fraction_bits = width - 1 - exponent_bits
    sign, name = text.startswith("-") << width - 1, text.lstrip("+-")
    if name[0].isdigit():
        return FloatFormat(kind, exponent_bits, fraction_bits).encode(float(text))
    return (
        sign | (1 << exponent_bits) - 1 << fraction_bits | {"INF": 0, "QNAN": 2, "SNAN": 1}[name] << fraction_bits - 2
    )


def split_destination(templates: Mapping[Key, Template]) -> tuple[Value, dict[Key, Template]] | None:
    """If a part always ends in a branch's destination: that value, and the templates without it."""
    ends: Sequence[str | Value] = list({template[-1] if template else "" for template in templates.values()})
    if len(ends) == 1 and isinstance(ends[0], Value) and ends[0].kind == "pc":
        return ends[0], {key: template[:-1] for key, template in templates.items()}
    return None
