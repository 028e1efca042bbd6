"""The codec for a part."""

import re
from collections.abc import Iterator, Mapping, Sequence

from gpuisa.engine.codec import Meaning
from gpuisa.engine.fields import mask_of, set_bits
from gpuisa.engine.patterns import Option, Pattern
from gpuisa.isa.sass.parts import Key, Selector, Template
from gpuisa.isa.sass.values import FLOATS, REGISTER_FILES, Value, field_at

# nvdisasm puts a space after these floats, which shows when more of the operand follows.
_SPACED = r"(INF|NAN|-0\.0)(?=\.[A-Z]|\|)"
_CONSTANT = r"\bcx?\["


class PartPattern(Pattern):
    def __init__(self, selector: Selector, templates: Mapping[Key, Template], unusual: set[Key], size: int) -> None:
        self.selector, self.templates, self.unusual, self.size = selector, templates, unusual, size
        pieces = (piece for template in dict.fromkeys(templates.values()) for piece in template)
        self.values = list(dict.fromkeys(piece for piece in pieces if isinstance(piece, Value)))
        self.fields = tuple(dict.fromkeys([*(value.field for value in self.values), *selector.cases]))
        self.context = tuple(field_at(str(bit)) for bit in set_bits(selector.mask))
        self.has_float = any(value.kind in FLOATS for value in self.values)

    def template(self, word: int) -> Template | None:
        return self.templates.get(self.selector.key(word))

    def shown(self, word: int) -> list[Value]:
        return [piece for piece in self.template(word) or () if isinstance(piece, Value)]

    def every_option(self) -> Iterator[Option]:
        for key, template in self.templates.items():
            special = [(field, case) for field, case in zip(self.selector.cases, key[1:], strict=True) if case >= 0]
            mask = self.selector.mask | mask_of(field for field, _ in special)
            bits = key[0] | sum(field.put(case) for field, case in special)
            yield Option(template, mask, bits, key in self.unusual, len(special) == len(self.selector.cases))

    def show(self, word: int) -> str | None:
        template = self.templates.get(self.selector.key(word))
        if template is None:
            return None
        text = ""
        for piece in template:
            text += piece if isinstance(piece, str) else piece.show(word)
        return re.sub(_SPACED, r"\1 ", text) if self.has_float and ("N" in text or "-0.0" in text) else text

    def meaning(self, word: int) -> Meaning:
        values, text = self.shown(word), self.show(word) or ""
        numbers = [each for each in values if each.kind not in REGISTER_FILES]
        value = None if not numbers else numbers[-1].real(word) if self.has_float else numbers[-1].number(word)
        if "[" in text:
            # A constant's bank comes first, and an offset of zero is left out.
            is_constant = bool(re.search(_CONSTANT, text))
            has_offset = bool(numbers) and re.search(r"0x\w+\][^[]*$", text)
            return Meaning("memory", value if has_offset else 0, space="constant" * is_constant)
        kind = "register" if len(values) > len(numbers) else "immediate" if numbers else "keyword"
        return Meaning("modifier" if text.startswith(".") else kind, value)


def split_destination(templates: Mapping[Key, Template]) -> tuple[Value, dict[Key, Template]] | None:
    """If a part always ends in a branch's destination: that value, and the templates without it."""
    ends: Sequence[str | Value] = list({template[-1] if template else "" for template in templates.values()})
    if len(ends) == 1 and isinstance(ends[0], Value) and ends[0].is_destination:
        return ends[0], {key: template[:-1] for key, template in templates.items()}
    return None
