"""One decoded instruction, as users see it."""

from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, NamedTuple

from gpuisa.engine.decode import destinations, slot_text
from gpuisa.engine.form import Form

if TYPE_CHECKING:
    from gpuisa.catalog import Target


class Operand(NamedTuple):
    """One operand or modifier."""

    name: str
    text: str
    kind: str
    """`register`, `immediate`, `target` (of a branch), `memory`, `keyword` or `modifier`."""
    value: int | float | None
    """A constant, a memory operand's offset in bytes, a branch's destination, or the bits of a modifier."""
    registers: tuple[str, ...]
    """The 32-bit registers that it names, or the 16-bit half."""
    access: str
    """`r`, `w` or `rw` if it names registers, otherwise empty."""
    space: str = ""
    """For memory, where the operand itself says so: `shared`, `constant`, `local`, `global` or `output`."""
    width: int | None = None
    """On Tesla, how many bytes are read or written."""

    def __str__(self) -> str:
        return self.text


class Instruction:
    """An instruction or, where bytes do not decode, an item of data whose mnemonic is a directive such as `.long`."""

    __slots__ = ("_form", "_target", "address", "bytes", "text")

    def __init__(self, target: "Target", form: Form | None, address: int, data: bytes, text: str) -> None:
        self._target = target
        self._form = form
        self.address = address
        self.bytes = data
        self.text = text

    @property
    def size(self) -> int:
        return len(self.bytes)

    @property
    def is_data(self) -> bool:
        return self._form is None

    @property
    def mnemonic(self) -> str:
        return self._form.mnemonic.partition(" ")[0] if self._form else self.text.partition(" ")[0]

    @property
    def source(self) -> str:
        """One line that encodes to exactly these bytes: `text`, with a suffix if that is not enough."""
        return self._source_with(None)

    def _source_with(self, labels: Mapping[int, str] | None, share: int | None = None) -> str:
        from gpuisa.engine.source import source_line

        return (
            source_line(self._target._encoder, self._form, self.bytes, self.address, labels, share)
            if self._form
            else self.text
        )

    @property
    def _word(self) -> int:
        return int.from_bytes(self.bytes, "little")

    @property
    def _destinations(self) -> list[int]:
        return destinations(self._form, self._word, self.address + self.size) if self._form else []

    def _every_operand(self) -> Iterator[Operand]:
        if not self._form:
            return
        word, end = self._word, self.address + self.size
        for slot, (access, registers) in zip(self._form.slots, self._form.usage(word).operands, strict=True):
            if slot.unofficial or slot.name == "name":
                continue
            kind, value, _, space, width = slot.codec.meaning(word)
            if slot.codec.branch:
                value = slot.codec.branch.destination(word, end)
            yield Operand(
                slot.name,
                (slot_text(slot, word, end) or "").strip(", "),
                kind,
                value,
                registers,
                access if registers else "",
                space,
                width,
            )

    @property
    def operands(self) -> tuple[Operand, ...]:
        """The operands and modifiers that appear in `text`, in that order."""
        return tuple(operand for operand in self._every_operand() if operand.text)

    @property
    def fields(self) -> dict[str, int]:
        """The value of each field of the encoding. Every bit is in exactly one."""
        word = self._word
        fields = self._form.fields_of(word) if self._form else ()
        return {field.name: field.get(word) for field in fields if field.bits[0] < 8 * self.size}

    def _registers(self, access: str) -> tuple[str, ...]:
        if not self._form:
            return ()
        operands, effects = self._form.usage(self._word)
        named = (name for kind, names in operands if access in kind for name in names)
        return tuple(dict.fromkeys((*named, *(effects.reads if access == "r" else effects.writes))))

    @property
    def reads(self) -> tuple[str, ...]:
        """The registers it reads, implicit ones last."""
        return self._registers("r")

    @property
    def writes(self) -> tuple[str, ...]:
        """The registers it writes, implicit ones last."""
        return self._registers("w")

    @property
    def flow(self) -> str:
        """Where execution goes on: `next`, `jump`, `branch` (conditional), `call`, `indirect`, `trap` or `end`."""
        return self._form.usage(self._word).effects.flow if self._form else "next"

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Instruction):
            return NotImplemented
        return (self._target, self.address, self.bytes) == (other._target, other.address, other.bytes)

    def __hash__(self) -> int:
        return hash((self.address, self.bytes))

    def __reduce__(self) -> tuple[object, ...]:
        return _decode_again, (self._target, self.bytes, self.address)

    def __str__(self) -> str:
        return self.text

    def __repr__(self) -> str:
        return f"<Instruction {self.address:#x}: {self.text}>"


class BundledInstruction(Instruction):
    """One that was decoded with its share of its bundle's header."""

    __slots__ = ("_share",)

    def __init__(self, target: "Target", form: Form | None, address: int, data: bytes, text: str, share: int) -> None:
        super().__init__(target, form, address, data, text)
        self._share = share

    @property
    def _word(self) -> int:
        bundle = self._target._table.bundle
        assert bundle
        return int.from_bytes(self.bytes, "little") | bundle.share.put(self._share)

    def __reduce__(self) -> tuple[object, ...]:
        return *super().__reduce__(), (None, {"_share": self._share, "text": self.text})


def _decode_again(target: "Target", data: bytes, address: int) -> Instruction:
    return next(target.disassemble(data, address))
