"""Names and their values. A program is read once; what needs a later name is kept, and worked out at the end."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass

from gpuisa.assembler.program import AT_INSTRUCTION, TEMPORARY, Declaration
from gpuisa.engine.codec import Mismatch
from gpuisa.engine.expressions import Scope, Value, names_in

_UNKNOWN = Value(0, (), late=True, guessed=True)


@dataclass
class Kept:
    """Text, with what its names meant where it stood."""

    text: str
    section: str
    address: int
    bound: Mapping[str, "Value | Kept"]
    value: Value | None = None
    is_being_resolved: bool = False


class Symbols(Scope):
    """The scope of the line that is being read."""

    symbols: dict[str, Value]

    def __init__(self) -> None:
        super().__init__(guessing=True)
        self.labels: dict[str, int] = {}
        """The line of each."""
        self.declarations: dict[str, Declaration] = {}
        self.computed: dict[str, Callable[[], None]] = {}
        """What brings a built-in symbol up to date."""
        self.waiting: dict[str, Kept] = {}
        self.first: dict[str, Value | Kept] = {}
        """A name that is used before it is set means what it is first set to."""
        self._numbered: dict[str, int] = {}

    def lookup(self, name: str) -> Value:
        if name in self.computed:
            self.computed[name]()
        return super().lookup(name)

    def relocate(self, value: Value, text: str) -> None:
        self.guesses += 1

    def declare(self, name: str) -> Declaration:
        return self.declarations.setdefault(name, Declaration())

    def label(self, name: str, line: int) -> None:
        value = Value(self.address, ((self.section, 1),), True, False, name)
        if name.isdecimal():
            self._numbered[name] = self._numbered.get(name, 0) + 1
            self.symbols[f"{name}b"] = value._replace(symbol="")
            name = self._numbered_name(name, 0)
        elif name in self.symbols:
            raise Mismatch(f"'{name}' is already defined" + self._where(name))
        self.symbols[name] = self.first[name] = value
        self.labels[name] = line

    def _numbered_name(self, number: str, ahead: int) -> str:
        return f"{TEMPORARY}number{number}.{self._numbered.get(number, 0) + ahead}"

    def _where(self, name: str) -> str:
        return f" on line {self.labels[name]}" if name in self.labels else ""

    def assign(self, name: str, text: str) -> Value | Kept:
        if name in self.labels or name == ".":
            raise Mismatch(f"'{name}' is already defined{self._where(name)}")
        if name in self.computed:
            self.computed[name]()
        self.guesses = 0
        value = self.evaluate(text)
        meaning: Value | Kept = value
        if self.guesses:
            meaning = self.waiting[name] = self.keep(text)
        elif self.waiting:
            self.waiting.pop(name, None)
        self.symbols[name] = _UNKNOWN if self.guesses else value
        self.first.setdefault(name, meaning)
        return meaning

    def keep(self, text: str) -> Kept:
        bound: dict[str, Value | Kept] = {}
        for name in names_in(text):
            if name in self.symbols:
                bound[name] = self.waiting.get(name) or self.lookup(name)
            elif name[0].isdigit() and name[-1] == "f":
                bound[name] = Kept(self._numbered_name(name[:-1], 1), self.section, self.address, {})
        return Kept(text, self.section, self.address, bound)

    def resolve(self, meaning: Value | Kept) -> Value:
        """At the end of the program."""
        if isinstance(meaning, Value):
            return meaning
        if meaning.value is None:
            if meaning.is_being_resolved:
                raise Mismatch(f"'{meaning.text}' depends on itself")
            meaning.is_being_resolved = True
            try:
                meaning.value = FinalScope(self, meaning, lambda _: True).evaluate(meaning.text)._replace(late=True)
            except RecursionError:
                raise Mismatch("too long a chain of names leads to one that is defined later") from None
            finally:
                meaning.is_being_resolved = False
        return meaning.value

    def final(self, name: str) -> Value:
        """What a name means in the finished program. One that is not defined is an address outside it."""
        meaning = self.waiting.get(name) or self.symbols.get(name)
        return self.resolve(meaning) if meaning else outside(name)


def outside(name: str) -> Value:
    return Value(0, ((name, 1),), True, False, name)


class _FinalNames(Mapping[str, Value]):
    def __init__(self, symbols: Symbols, kept: Kept) -> None:
        self._symbols, self._bound = symbols, kept.bound

    def __contains__(self, name: object) -> bool:
        return name in self._bound or name in self._symbols.first

    def __getitem__(self, name: str) -> Value:
        if name in self._bound:
            return self._symbols.resolve(self._bound[name])
        value = self._symbols.resolve(self._symbols.first[name])
        return value if value.late else value._replace(late=True)

    def __iter__(self) -> Iterator[str]:
        return iter(self._symbols.first)

    def __len__(self) -> int:
        return len(self._symbols.first)


class FinalScope(Scope):
    """The scope of a kept text, now that every name is known. `is_outside` says which may stay undefined."""

    def __init__(self, symbols: Symbols, kept: Kept, is_outside: Callable[[str], bool]) -> None:
        super().__init__(kept.address, _FinalNames(symbols, kept))
        self.section, self.functions, self._is_outside = kept.section, symbols.functions, is_outside
        self.relocated: dict[str, Value] = {}
        """The addresses among an instruction's operands, by their text."""

    def lookup(self, name: str) -> Value:
        if name.startswith(AT_INSTRUCTION) and name not in self.symbols:
            raise Mismatch(f"the instruction with the label {name} is gone; keep the label, or remove what names it")
        if name == "." or name in self.symbols or not self._is_outside(name):
            return super().lookup(name)
        self.lookups += 1
        return outside(name)

    def is_defined(self, name: str) -> bool:
        return name in self.symbols or self._is_outside(name)

    def relocate(self, value: Value, text: str) -> None:
        self.relocated[text] = value
