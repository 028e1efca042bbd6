"""Named lists of bits."""

from collections.abc import Iterable, Sequence


class Field:
    """Bits of a word, least significant first and not always adjacent. Bits set in `flip` are stored inverted."""

    __slots__ = ("_runs", "bits", "flip", "limit", "mask", "name")

    def __init__(self, name: str, bits: Sequence[int], flip: int = 0) -> None:
        self.name, self.bits, self.flip = name, tuple(bits), flip
        self.limit = 1 << len(bits)
        self._runs: list[tuple[int, int, int]] = []  # (place in the word, place in the value, mask)
        self.mask = start = 0
        for end in range(1, len(bits) + 1):
            if end == len(bits) or bits[end] != bits[end - 1] + 1:
                run = (1 << end - start) - 1
                self._runs.append((bits[start], start, run))
                self.mask |= run << bits[start]
                start = end

    def get(self, word: int) -> int:
        value = 0
        for place, shift, mask in self._runs:
            value |= (word >> place & mask) << shift
        return value ^ self.flip

    def get_signed(self, word: int) -> int:
        return signed(self.get(word), len(self.bits))

    def put(self, value: int) -> int:
        """The word that holds `value` in this field and zero elsewhere."""
        if not 0 <= value < self.limit:
            raise ValueError(f"{value} does not fit {self.name}")
        value ^= self.flip
        word = 0
        for place, shift, mask in self._runs:
            word |= (value >> shift & mask) << place
        return word

    def replace(self, word: int, value: int) -> int:
        return word & ~self.mask | self.put(value)

    def __repr__(self) -> str:
        return f"Field({self.name!r}, {self.bits})"


def signed(value: int, width: int) -> int:
    """The low `width` bits of `value`, read as two's complement."""
    sign = 1 << width - 1
    return (value & sign - 1) - (value & sign)


def set_bits(mask: int) -> list[int]:
    bits = []
    while mask > 0:
        bits.append((mask & -mask).bit_length() - 1)
        mask &= mask - 1
    return bits


def mask_of(fields: Iterable[Field]) -> int:
    mask = 0
    for field in fields:
        mask |= field.mask
    return mask


def parse_bits(text: str) -> list[int]:
    """`0-3,14` is bits 0, 1, 2, 3 and 14."""
    bits: list[int] = []
    for run in text.split(","):
        first, _, last = run.partition("-")
        bits += range(int(first), int(last or first) + 1)
    return bits


def spell_bits(bits: Sequence[int]) -> str:
    runs: list[list[int]] = []
    for bit in bits:
        if runs and runs[-1][-1] == bit - 1:
            runs[-1].append(bit)
        else:
            runs.append([bit])
    return ",".join(f"{run[0]}-{run[-1]}" if len(run) > 1 else str(run[0]) for run in runs)


class Layout:
    """The fields of an encoding format, written `name:bits`, with `^mask` for inverted bits or `=value` if fixed.

    Fields may overlap: they are then alternatives, of which each form uses one.

    >>> layout = Layout("source:0-3,9 kind:4-8=0b10")
    >>> layout["source"].get(0x203), hex(layout.mask), hex(layout.match)
    (19, '0x1f0', '0x20')
    """

    def __init__(self, text: str) -> None:
        self.fields: dict[str, Field] = {}
        self.mask = self.match = 0
        for item in text.split():
            item, _, value = item.partition("=")
            item, _, flip = item.partition("^")
            name, _, bits = item.partition(":")
            field = self.fields[name] = Field(name, parse_bits(bits), int(flip or "0", 0))
            if value:
                self.mask |= field.mask
                self.match |= field.put(int(value, 0))

    def __getitem__(self, name: str) -> Field:
        return self.fields[name]

    def name_bits(self, mask: int) -> tuple[list[Field], int]:
        """The fields that lie wholly inside `mask`, and the bits of it that are left."""
        inside = []
        for field in self.fields.values():
            if not field.mask & ~mask:
                inside.append(field)
                mask &= ~field.mask
        return inside, mask
