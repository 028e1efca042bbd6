"""One way to encode one instruction."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from gpuisa.engine.codec import Codec, Tail
from gpuisa.engine.fields import Field, Layout, mask_of, set_bits
from gpuisa.engine.once import cached_property


class TableError(Exception):
    """A description that contradicts itself."""


class Slot(NamedTuple):
    """An operand of a form."""

    name: str
    codec: Codec
    lead: str = ", "
    """Printed before the operand, unless its text is empty."""
    optional: bool = False
    """A positional operand that may be left out, together with the form's other optional ones."""
    rank: int = 0
    """Operands must be written in order of rank."""
    unofficial: bool = False
    """Listings and `source` show it, but the vendor's text does not."""


class Violation(NamedTuple):
    message: str
    slot: Slot | None = None


class Rule(NamedTuple):
    """A limit that spans operands. Words that break it still decode, and `source` names the rule."""

    name: str
    check: Callable[["Form", int], Violation | None]
    ignores: str = "(?!)"
    """A pattern for the start of operands whose numbers make no difference to it."""


class Effects(NamedTuple):
    """What a form does that its operands do not show."""

    reads: tuple[str, ...] = ()
    writes: tuple[str, ...] = ()
    flow: str = "next"
    """`next`, `jump`, `branch` (conditional), `call`, `indirect`, `trap` or `end`."""


class Usage(NamedTuple):
    """What one word does."""

    operands: Sequence[tuple[str, tuple[str, ...]]]
    """For each slot, its access and its registers."""
    effects: Effects


class Behaviour(NamedTuple):
    """What listing never needs to know of a form, and so is worked out on demand."""

    access: Sequence[str] = ()
    """For each slot `r`, `w` or `rw`: what happens to the registers it names."""
    effects: Effects = Effects()
    rules: Sequence[Rule] = ()
    usage: Callable[[int], Usage] | None = None
    """Takes the place of `access` and `effects` where they depend on the word."""


class Form:
    """Fixed bits, a mnemonic and operands.

    `selectors` are fields that operands look at but none owns.
    `reserved` marks the bits that are neither fixed nor in an operand, and `defaults` gives their usual values.
    `borrowed` marks bits beyond its size, which come from the header of its bundle.
    Of two forms that match one word, the higher `priority` is tried first.
    """

    is_data = False
    """It is no instruction, and only gives the length and the text of an item of data."""

    def __init__(
        self,
        mnemonic: str,
        encoding: str,
        layout: Layout,
        size: int,
        mask: int,
        match: int,
        slots: Sequence[Slot],
        *,
        selectors: Sequence[Field] = (),
        reserved: int = 0,
        defaults: int = 0,
        borrowed: int = 0,
        behaviour: Callable[["Form"], Behaviour] = lambda form: Behaviour("r" * len(form.slots)),
        priority: int = 0,
        head: str | None = None,
    ) -> None:
        self.mnemonic, self.encoding, self.layout, self.size = mnemonic, encoding, layout, size
        self.mask, self.match, self.reserved = mask, match, reserved
        self.slots: tuple[Slot, ...] = tuple(slots)
        self._behaviour, self.priority = behaviour, priority
        self.head = mnemonic if head is None else head
        self.tails: tuple[Tail, ...] = tuple(dict.fromkeys(tail for slot in slots for tail in slot.codec.tails))
        self._selectors = selectors
        owned = mask_of(selectors)
        for slot in slots:
            owned |= mask_of(slot.codec.fields)
            defaults |= slot.codec.default
        self.defaults = defaults & ~mask | match
        if reserved & (mask | owned):
            raise TableError(f"{self}: reserved bits {set_bits(reserved & (mask | owned))} have another owner")
        if unowned := ((1 << 8 * size) - 1 | borrowed) ^ (mask | owned | reserved):
            raise TableError(f"{self}: bits {set_bits(unowned)} have no owner, or lie outside it")

    def __repr__(self) -> str:
        return f"<{self.encoding} form of {self.mnemonic}>"

    def spell(self, texts: Sequence[str]) -> str:
        """The line that has these texts in its slots."""
        return self.head + "".join(slot.lead + text for slot, text in zip(self.slots, texts, strict=True) if text)

    def size_of(self, word: int) -> int:
        size = self.size
        for tail in self.tails:
            if word & tail.mask == tail.match:
                size = max(size, tail.size)
        return size

    def overlaps(self, other: "Form") -> bool:
        return not (self.match ^ other.match) & self.mask & other.mask

    def fields_of(self, word: int) -> list[Field]:
        """Every bit of `word`, each in exactly one field."""
        tails = {
            tail.field.bits[0]: tail.field
            for tail in sorted(self.tails, key=lambda tail: tail.size)
            if word & tail.mask == tail.match
        }
        return [*self.fields, *tails.values()]

    @cached_property
    def fields(self) -> tuple[Field, ...]:
        fields = list(dict.fromkeys(field for slot in self.slots for field in slot.codec.fields))
        fields += self._selectors
        if sum(len(field.bits) for field in fields) != mask_of(fields).bit_count():
            raise TableError(f"{self}: its operands' fields overlap")
        own = (1 << 8 * self.size) - 1
        for name, mask in (("fixed", self.mask & ~mask_of(fields)), ("reserved", self.reserved)):
            named, rest = self.layout.name_bits(mask)
            fields += [*named, *(Field(name, set_bits(part)) for part in (rest & own, rest & ~own) if part)]
        return tuple(sorted(fields, key=lambda field: min(field.bits)))

    @cached_property
    def behaviour(self) -> Behaviour:
        return self._behaviour(self)

    def usage(self, word: int) -> Usage:
        access, effects, _, usage = self.behaviour
        if usage:
            return usage(word)
        registers = (slot.codec.meaning(word).registers for slot in self.slots)
        return Usage(list(zip(access, registers, strict=True)), effects)

    @cached_property
    def positional(self) -> tuple[Slot, ...]:
        return tuple(slot for slot in self.slots if not slot.codec.keywords)

    @cached_property
    def named(self) -> dict[str, Slot]:
        return {keyword: slot for slot in self.slots for keyword in slot.codec.keywords}

    @cached_property
    def required(self) -> tuple[Slot, ...]:
        """Named operands that must be written: those with no default, and those the form fixes to another value."""
        return tuple(
            slot
            for slot in self.slots
            if slot.codec.keywords
            and (slot.codec.required or (slot.codec.default ^ self.match) & self.mask & mask_of(slot.codec.fields))
        )
