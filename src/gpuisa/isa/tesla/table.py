"""One Tesla target in one dialect, as a table for the engine."""

import importlib
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import partial
from typing import TYPE_CHECKING

from gpuisa.engine.codec import Mismatch
from gpuisa.engine.decode import form_text
from gpuisa.engine.expressions import Scope
from gpuisa.engine.fields import Field
from gpuisa.engine.form import Form
from gpuisa.engine.once import cached_property
from gpuisa.engine.table import LEADING_WORDS, Family, Statement, Table
from gpuisa.errors import FormatError
from gpuisa.isa.tesla import meanings
from gpuisa.isa.tesla.fields import ENCODINGS
from gpuisa.isa.tesla.forms import TeslaForm
from gpuisa.isa.tesla.model import Operation, trace
from gpuisa.isa.tesla.names import TARGETS
from gpuisa.isa.tesla.operations import operations
from gpuisa.isa.tesla.spelling import Dialect

if TYPE_CHECKING:
    from gpuisa.engine.fit import Encoded, Refusal
    from gpuisa.engine.suffix import Suffix

_Named = tuple[Operation, str]
"""An operation with the bits fixed that decide its mnemonic, and that mnemonic."""


class TeslaTable(Table):
    unit = word_size = 4
    longest = 8
    comment = r"//|;\s*$|;(?=\s*(?:/\*|//))"
    remark = rf"{Table.remark}|{re.sub(r'[(](?![?])', '(?:', LEADING_WORDS)}|\[unknown[^]]*\]"
    is_aligned = True
    trusts_pasted_hex = True

    def __init__(self, target: str, syntax: str) -> None:
        self._dialect: Dialect = importlib.import_module(f"{__package__}.{syntax}").DIALECT
        self._operations = sorted(operations(TARGETS[target]), key=lambda each: ENCODINGS.index(each.encoding))
        self._forms: dict[tuple[str, int, int], TeslaForm] = {}

    def _named(self, operations: Iterable[Operation]) -> Iterator[_Named]:
        for operation in operations:
            for path, name in trace(operation, self._dialect.mnemonic):
                if name:
                    yield operation._replace(mask=operation.mask | path.mask, match=operation.match | path.bits), name

    def _form(self, named: _Named) -> TeslaForm:
        operation, name = named
        key = operation.encoding.name, operation.mask, operation.match
        if key not in self._forms:
            self._forms.setdefault(key, TeslaForm(operation, name, self._dialect))
        return self._forms[key]

    def _forms_for(self, named: _Named, word: int) -> list[TeslaForm]:
        return [self._form(named)]

    def families(self) -> Sequence[Family]:
        """One for each form, so that only those which occur are traced: that is what takes the time."""
        everything = self._named(self._operations)
        return [Family(each[0].mask, each[0].match, 0, partial(self._forms_for, each)) for each in everything]

    @cached_property
    def _by_name(self) -> dict[str, list[_Named]]:
        index: dict[str, list[_Named]] = {}
        for named in self._named(self._operations):
            index.setdefault(named[1], []).append(named)
        return index

    def forms(self) -> Iterator[TeslaForm]:
        return (form for form in map(self._form, self._named(self._operations)) if form.is_possible)

    def spelled(self, mnemonic: str) -> Sequence[Form]:
        return list(map(self._form, self._by_name.get(mnemonic, ())))

    def mnemonics(self) -> Iterable[str]:
        return self._by_name

    def split(self, line: str) -> Statement:
        """The pieces are envyas's `long`, if the line begins with it, and the rest."""
        words = line.rstrip("; \t").split()
        is_long = words[:1] == ["long"]
        text = self._dialect.tidy(" ".join(words[is_long:]))
        found = re.match(self._dialect.head, text)
        if not found:
            raise Mismatch("expected an instruction")
        return Statement(found[1], ["long" * is_long, text])

    def fit(self, form: Form, pieces: list[str], scope: Scope, suffix: "Suffix | None") -> "Encoded | Refusal":
        assert isinstance(form, TeslaForm)
        return form.fit(*pieces, scope=scope, suffix=suffix)

    def pin(self, form: Form, word: int, mask: int) -> "Suffix":
        from gpuisa.engine.suffix import Suffix

        return Suffix(tuple((field.name, field.get(word)) for field in form.fields if field.mask & mask))

    def suffixes(self, form: Form, word: int, texts: list[str], scope: Scope, unsaid: int) -> Iterator["Suffix"]:
        from gpuisa.engine.solve import pinning_suffixes

        return pinning_suffixes(self, form, word, form.spell(texts), scope, unsaid)

    def facts(self, form: Form, word: int, end: int) -> Mapping[str, str]:
        assert isinstance(form, TeslaForm)
        return meanings.facts(form.view(word))

    def role_name(self, slot: str) -> str:
        return meanings.ROLES.get(slot, slot.strip(", "))

    def hidden_meaning(self, form: Form, field: Field, word: int) -> str:
        assert isinstance(form, TeslaForm)
        choices = (
            name for name, each in form.operation.modifiers.items() if not isinstance(each, str) and each.field is field
        )
        return next((f"{form.view(word)[name] or 'off'}, which this dialect does not show" for name in choices), "")

    def word_order(self, number: int) -> int:
        """cuobjdump has printed a long instruction with either word first. Nearly always only one order decodes."""
        orders = [each for each in dict.fromkeys((number, number >> 32 | (number & 0xFFFFFFFF) << 32)) if each & 1]
        fitting = [each for each in orders if self._is_clean(each)] or orders or [number]
        if len(fitting) > 1:
            raise FormatError(
                f"the word order of {number:#018x} is ambiguous: write two 8-digit words, the low one first"
            )
        return fitting[0]

    def _is_clean(self, word: int) -> bool:
        forms = (form for form in self.candidates(word) if word & form.mask == form.match and not word & form.reserved)
        return any(form_text(form, word, 0) is not None for form in forms)

    def notes(self, form: Form, word: int) -> list[str]:
        assert isinstance(form, TeslaForm)
        return list(meanings.notes(form.view(word)))
