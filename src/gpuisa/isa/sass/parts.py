"""A part of an instruction's text: a guard, some modifiers or an operand, as a small table of templates."""

import itertools
import re
from collections.abc import Iterator, Mapping, Sequence

from gpuisa.engine.fields import Field, set_bits, spell_bits
from gpuisa.engine.once import cache
from gpuisa.isa.sass.control import STALL
from gpuisa.isa.sass.values import Value, field_at, spell_field

POWER_OF_TWO = -1
OTHER = -2
ILLEGAL, EMPTY, UNUSUAL = "!", "_", "%"

Template = tuple[str | Value, ...]
Key = tuple[int, ...]
"""The selector bits of a word, in place, and then the case of each field."""


@cache
def parse_template(text: str) -> Template:
    pieces = re.split(r"<(\w+ [^<>]+)>", text)
    return tuple(Value.parse(piece) if index % 2 else piece for index, piece in enumerate(pieces) if piece)


class Selector:
    """What chooses among a part's templates: some bits, and whether some fields hold one of their special values."""

    def __init__(self, mask: int = 0, cases: Mapping[Field, Sequence[int]] | None = None) -> None:
        self.mask = mask
        self.cases = {
            field: sorted(values) for field, values in sorted((cases or {}).items(), key=lambda item: item[0].bits)
        }

    @staticmethod
    def parse(text: str) -> "Selector":
        """`72,74 24-31=255 32-63=0,1,pow2`"""
        mask, cases = 0, {}
        for item in text.split():
            bits, equals, values = item.partition("=")
            if equals:
                cases[STALL if field_at(bits).mask == STALL.mask else field_at(bits)] = [
                    POWER_OF_TWO if value == "pow2" else int(value, 0) for value in values.split(",")
                ]
            else:
                mask = field_at(bits).mask
        return Selector(mask, cases)

    def __str__(self) -> str:
        items = [spell_bits(tuple(set_bits(self.mask)))] if self.mask else []
        for field, values in self.cases.items():
            items.append(
                f"{spell_field(field)}={','.join('pow2' if value == POWER_OF_TWO else hex(value) for value in values)}"
            )
        return " ".join(items)

    def key(self, word: int) -> Key:
        key: Key = (word & self.mask,)
        for field, values in self.cases.items():
            if (value := field.get(word)) not in values:
                value = POWER_OF_TWO if values[0] == POWER_OF_TWO and value.bit_count() == 1 else OTHER
            key += (value,)
        return key

    def every_key(self) -> Iterator[Key]:
        """In the order of a table's entries: the lowest bit changes fastest, and the first field slowest."""
        settings = [0]
        for bit in set_bits(self.mask):
            settings += [setting | 1 << bit for setting in settings]
        for cases in itertools.product(*([OTHER, *values] for values in self.cases.values())):
            yield from ((setting, *cases) for setting in settings)

    @property
    def size(self) -> int:
        size = 1 << self.mask.bit_count()
        for values in self.cases.values():
            size *= len(values) + 1
        return size


def spell_part(selector: Selector, entries: Sequence[str]) -> str:
    """The selector, then the entries, all between tabs. A run of equal entries is written once, with `#count`."""
    runs = ((entry, len(list(run))) for entry, run in itertools.groupby(entries))
    return "\t".join([str(selector), *(entry + f"#{count}" * (count > 1) for entry, count in runs)])


def parse_part(text: str) -> tuple[Selector, dict[Key, Template], set[Key]]:
    """The selector, the template for each legal key, and the keys that compilers do not use for their text."""
    head, *runs = text.split("\t")
    selector = Selector.parse(head)
    entries = (entry for entry, _, count in (run.partition("#") for run in runs) for _ in range(int(count or 1)))
    legal = [(key, entry) for key, entry in zip(selector.every_key(), entries, strict=True) if entry != ILLEGAL]
    templates = {
        key: () if entry.lstrip(UNUSUAL) == EMPTY else parse_template(entry.lstrip(UNUSUAL)) for key, entry in legal
    }
    return selector, templates, {key for key, entry in legal if entry.startswith(UNUSUAL)}
