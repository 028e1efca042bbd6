"""The forms of one target, and the tree that finds them. Both are built only as far as they are used."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import combinations
from typing import TYPE_CHECKING, NamedTuple

from gpuisa.engine.bundles import Bundle
from gpuisa.engine.fields import Field
from gpuisa.engine.form import Form, TableError
from gpuisa.engine.once import cached_property

if TYPE_CHECKING:
    from gpuisa.engine.expressions import Scope
    from gpuisa.engine.fit import Encoded, Refusal
    from gpuisa.engine.suffix import Suffix

LEADING_WORDS = r"^[ \t]*([0-9a-f]{6,8}): +((?:[0-9a-f]{8}(?: +|$)){1,2})(?:[BC]{1,2} +)?"
"""How decuda and envydis begin a line: the address, the words, and perhaps a mark for the target of a branch."""


class Family(NamedTuple):
    """Forms that share some fixed bits, and are told apart by the bits in `opcode_mask`."""

    mask: int
    match: int
    opcode_mask: int
    forms: Callable[[int], Sequence[Form]]
    """The forms for the opcode in a word."""


class Statement(NamedTuple):
    """A line cut into its mnemonic and the texts of its operands."""

    mnemonic: str
    pieces: list[str]


class Node:
    """Looks at the bits in `mask`, and leads to another node or to the forms that remain."""

    def __init__(self, pending: Sequence[Family], found: Sequence[Form] = (), seen: int = 0) -> None:
        self._pending, self._found = pending, found
        untested = [(family.mask | family.opcode_mask) & ~seen for family in pending]
        shared = -1
        for mask in untested:
            shared &= mask
        self.mask = shared or untested[0]
        self._seen = seen | self.mask
        self._children: dict[int, Node | tuple[Form, ...]] = {}

    def child(self, word: int) -> "Node | tuple[Form, ...]":
        key = word & self.mask
        if key not in self._children:
            self._children.setdefault(key, self._grow(word))
        return self._children[key]

    def _grow(self, word: int) -> "Node | tuple[Form, ...]":
        pending, found = [], list(self._found)
        for family in self._pending:
            if (word ^ family.match) & family.mask & self._seen:
                continue
            if (family.mask | family.opcode_mask) & ~self._seen:
                pending.append(family)
            else:
                found += family.forms(word)
        if pending:
            return Node(pending, found, self._seen)
        for first, second in combinations(found, 2):
            if first.priority == second.priority and first.overlaps(second) and not first.is_data:
                raise TableError(f"{first} and {second} overlap, and neither has priority")
        return tuple(sorted(found, key=lambda form: -form.priority))


class Table:
    """One target in one dialect. An instruction set subclasses this."""

    unit: int
    """The bytes in an item of data."""
    word_size: int
    """The bytes in one word of a listing."""
    longest: int
    """The size of the longest instruction."""
    comment: str
    """A pattern for what starts a comment that runs to the end of the line."""
    remark = r"/\*(?s:.*?)\*/"
    """A pattern for a comment that has an end of its own."""
    has_expressions = False
    """Its codecs read symbols and arithmetic in any number, and not only in a branch's destination."""
    filler = ""
    """The instruction that pads code. Without one, zeros do."""
    bundle: Bundle | None = None
    reuse_bits = 0
    """Those that keep an operand in a cache for the next instruction."""
    is_aligned = False
    """An instruction runs only at a multiple of its size."""
    trusts_pasted_hex = False
    """Any line's text may hide bits, so the hex of a pasted listing counts wherever it prints alike."""

    def families(self) -> Sequence[Family]:
        raise NotImplementedError

    def forms(self) -> Iterator[Form]:
        raise NotImplementedError

    def split(self, line: str) -> Statement:
        """Cut up a line that has no comment. Raises `Mismatch` if it is malformed."""
        raise NotImplementedError

    def spelled(self, mnemonic: str) -> Sequence[Form]:
        """The forms that a mnemonic may stand for, in order of preference."""
        raise NotImplementedError

    def mnemonics(self) -> Iterable[str]:
        raise NotImplementedError

    def elsewhere(self, mnemonic: str) -> list[str]:
        """The targets that have a mnemonic which this one lacks."""
        return []

    def fit(self, form: Form, pieces: list[str], scope: "Scope", suffix: "Suffix | None") -> "Encoded | Refusal":
        """Encode a line's pieces with one form. This suits syntaxes in which each operand has one encoding."""
        return self._fit(form, pieces, scope, suffix)

    @cached_property
    def _fit(self) -> Callable[[Form, list[str], "Scope", "Suffix | None"], "Encoded | Refusal"]:
        from gpuisa.engine.fit import fit  # a listing starts sooner without it

        return fit

    def suffixes(self, form: Form, word: int, texts: list[str], scope: "Scope", unsaid: int) -> Iterator["Suffix"]:
        """What to try, shortest first, when the texts of the slots do not give `word`. `unsaid` bits do not count."""
        from gpuisa.engine.fit import suffixes

        return suffixes(form, word, texts, scope)

    def pin(self, form: Form, word: int, mask: int) -> "Suffix":
        """A suffix that gives the bits of `mask`. Only tables that guess at some bits need it."""
        raise NotImplementedError

    def facts(self, form: Form, word: int, end: int) -> Mapping[str, str]:
        """What an instruction does, by role, in words that are the same in every dialect."""
        from gpuisa.engine.decode import slot_text

        facts: dict[str, str] = {}
        for slot in form.slots:
            if not slot.unofficial and slot.name != "name" and (text := slot_text(slot, word, end)):
                role = self.role_name(slot.name)
                facts[role] = (facts.get(role, "") + text).strip(", ")
        return {"the operation": self.operation_name(form), **facts}

    def operation_name(self, form: Form) -> str:
        """The mnemonic, less whatever only names the encoding."""
        return form.mnemonic

    def role_name(self, slot: str) -> str:
        """A slot's name, for people."""
        return slot

    def hidden_meaning(self, form: Form, field: Field, word: int) -> str:
        """What a field means that changes nothing in the text, if that is known."""
        return ""

    def word_order(self, number: int) -> int:
        """The value of a 64-bit word as the vendor's tools print it."""
        return number

    def notes(self, form: Form, word: int) -> list[str]:
        """Whatever else its reader should know."""
        return []

    @cached_property
    def root(self) -> Node:
        return Node(self.families())

    def candidates(self, word: int) -> tuple[Form, ...]:
        """The few forms that `word` may be, in the order in which to try them."""
        step: Node | tuple[Form, ...] = self.root
        while isinstance(step, Node):
            step = step.child(word)
        return step
