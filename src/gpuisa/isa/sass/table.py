"""One SASS target as a table for the engine."""

import itertools
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING

from gpuisa.engine.codec import Branch, Mismatch
from gpuisa.engine.codecs import Destination
from gpuisa.engine.decode import form_text
from gpuisa.engine.expressions import Scope
from gpuisa.engine.fields import Field, mask_of, set_bits, spell_bits
from gpuisa.engine.form import Behaviour, Form, Slot
from gpuisa.engine.once import cache, cached_property
from gpuisa.engine.table import Family, Statement, Table
from gpuisa.isa.sass.control import CONTROL, REUSE
from gpuisa.isa.sass.generations import VOLTA
from gpuisa.isa.sass.parts import Selector, parse_part
from gpuisa.isa.sass.pattern import PartPattern, split_destination
from gpuisa.isa.sass.tablefile import Row
from gpuisa.isa.sass.values import field_at

if TYPE_CHECKING:
    from gpuisa.engine.fit import Encoded, Refusal
    from gpuisa.engine.suffix import Suffix

_CONTROL = Slot("control", CONTROL, "", unofficial=True)
_Part = tuple[PartPattern, list[PartPattern | Destination]]


def _part_names(patterns: Sequence[PartPattern]) -> Iterator[str]:
    yield from ("guard", "name")
    operands = itertools.count(1)
    for pattern in patterns[2:]:
        start = next((str(template[0]) for template in pattern.templates.values() if template), "")
        yield "modifiers" if start.startswith(".") else f"operand{next(operands)}" if start else "name"


@cache
def _switch_fields(switches: int, masks: tuple[int, ...]) -> list[Field]:
    """Neighbouring bits that choose the same modifiers are one field. An operand's flags stay apart."""

    def readers(bit: int) -> object:
        return [index for index, mask in enumerate(masks) if mask >> bit & 1] or bit

    groups = (list(bits) for _, bits in itertools.groupby(set_bits(switches), readers))
    return [field_at(run) for bits in groups for run in spell_bits(bits).split(",")]


@cache
def _mnemonic(name: str, size: int) -> PartPattern:
    return PartPattern(Selector(), {(0,): (name,)}, set(), size)


class SassForm(Form):
    def __init__(self, table: "SassTable", row: Row, priority: int) -> None:
        self._table, self.row, generation = table, row, table.generation
        mnemonic = _mnemonic(row.name, generation.size)
        parts: list[_Part] = [table.part(row.parts[0]), (mnemonic, [mnemonic]), *map(table.part, row.parts[1:])]
        self.patterns = [pattern for pattern, _ in parts]
        codecs = [codec for _, each in parts for codec in each]
        slots = [
            _CONTROL,
            *(
                Slot(name, codec, "")
                for name, (_, own) in zip(_part_names(self.patterns), parts, strict=True)
                for codec in own
            ),
        ]
        owned = mask_of(field for slot in slots for field in slot.codec.fields)
        switches = mask_of(field for codec in codecs for field in codec.context) & ~owned & ~row.mask
        super().__init__(
            row.name,
            row.opcode,
            generation.layout,
            generation.size,
            row.mask,
            row.usual & row.mask,
            slots,
            selectors=_switch_fields(switches, tuple(slot.codec.mask for slot in slots if slot.name == "modifiers")),
            reserved=generation.all_bits & ~(row.mask | owned | switches),
            defaults=row.usual,
            borrowed=generation.all_bits,
            behaviour=lambda _: self._describe(),
            priority=priority,
            head="",
        )

    @cached_property
    def _usage(self) -> list[PartPattern]:
        return [self._table.part(name)[0] for name in self.row.usage]

    def _describe(self) -> Behaviour:
        from gpuisa.isa.sass.usage import Usages

        return Behaviour(usage=Usages(self, self._usage))

    @cached_property
    def spoken(self) -> list[PartPattern]:
        return [pattern for pattern in self.patterns if any(pattern.options)]

    @cached_property
    def checks(self) -> list[PartPattern]:
        """The parts that have no text, and only say what is legal."""
        return [pattern for pattern in self.patterns if not any(pattern.options)]

    @property
    def unsettled(self) -> int:
        return self.row.unsettled

    @cached_property
    def descriptor(self) -> Field | None:
        """The uniform registers that a memory instruction reads without showing them."""
        fields = (value.field for pattern in self._usage for value in pattern.values if value.kind == "UR")
        return next((Field("descriptor", each.bits) for each in fields if each.mask & self.unsettled), None)


class SassTable(Table):
    generation = VOLTA
    unit = longest = VOLTA.size
    word_size = 8
    reuse_bits = REUSE
    filler = "[B------:R-:W-:Y:S00] NOP"
    comment = r"//|;\s*$|;(?=\s*(?:/\*|//|\}))"
    # nvdisasm's own notes, and the braces around two instructions that issue together.
    remark = rf"{Table.remark}|\(\*\".*?\"\*\)|(?<!\S)[{{}}](?!\S)"

    def __init__(self, rows: list[str], parts: str) -> None:
        self._rows, self._parts_text = rows, parts
        self._forms: dict[str, SassForm] = {}
        self._parts: dict[str, _Part] = {}

    @cached_property
    def part_texts(self) -> dict[str, str]:
        return dict(line.partition("\t")[::2] for line in self._parts_text.splitlines())

    def _index(self, column: int) -> dict[str, list[str]]:
        index: dict[str, list[str]] = {}
        for row in self._rows:
            index.setdefault(row.split(" ", 2)[column], []).append(row)
        return index

    @cached_property
    def _by_opcode(self) -> dict[str, list[str]]:
        return self._index(0)

    @cached_property
    def _by_name(self) -> dict[str, list[str]]:
        return self._index(1)

    def part(self, name: str) -> _Part:
        """The pattern that reads it, and the codecs that print it: the engine prints destinations itself."""
        if name not in self._parts:
            (selector, templates, unusual), size = parse_part(self.part_texts[name]), self.generation.size
            whole = PartPattern(selector, templates, unusual, size)
            codecs: list[PartPattern | Destination] = [whole]
            if found := split_destination(templates):
                branch = Branch(found[0].field, 1 << found[0].shift, shows_address=True)
                codecs = [PartPattern(selector, found[1], unusual, size), Destination(branch, size)]
            self._parts.setdefault(name, (whole, codecs))
        return self._parts[name]

    @cached_property
    def _priorities(self) -> dict[str, int]:
        """Forms overlap where one is a special case of another, which then refuses its words."""
        return dict(zip(self._rows, range(len(self._rows), 0, -1), strict=True))

    def _form(self, row: str) -> SassForm:
        if row not in self._forms:
            self._forms.setdefault(row, SassForm(self, Row.parse(row), self._priorities[row]))
        return self._forms[row]

    def _rows_for(self, word: int) -> Sequence[str]:
        return self._by_opcode.get(f"{self.generation.opcode.get(word):04x}", ())

    def families(self) -> Sequence[Family]:
        return [Family(0, 0, self.generation.opcode.mask, lambda word: list(map(self._form, self._rows_for(word))))]

    def forms(self) -> Iterator[SassForm]:
        return map(self._form, self._rows)

    def split(self, line: str) -> Statement:
        found = re.fullmatch(r"(\[[^]]*\])? ?((?:@\S+ )?(\w+).*?) ?;?", re.sub(" ?, ?", ", ", " ".join(line.split())))
        if not found:
            raise Mismatch("expected an instruction, perhaps after a control field and a guard")
        # nvdisasm has no space in the set of DEPBAR.
        return Statement(
            found[3], [found[1] or "", re.sub(r"\{.*?\}", lambda each: each[0].replace(" ", ""), found[2])]
        )

    def spelled(self, mnemonic: str) -> Sequence[Form]:
        return list(map(self._form, self._by_name.get(mnemonic, ())))

    def mnemonics(self) -> Iterable[str]:
        return self._by_name

    @cached_property
    def _solve(self) -> Callable[[SassForm, list[str], Scope, "Suffix | None"], "Encoded | Refusal"]:
        from gpuisa.isa.sass.solve import fit  # a listing starts sooner without it

        return fit

    def fit(self, form: Form, pieces: list[str], scope: Scope, suffix: "Suffix | None") -> "Encoded | Refusal":
        assert isinstance(form, SassForm)
        return self._solve(form, pieces, scope, suffix)

    def role_name(self, slot: str) -> str:
        return slot if slot == "guard" else ""

    def facts(self, form: Form, word: int, end: int) -> Mapping[str, str]:
        """Operands are counted as they are printed."""
        guard, operation, operands = re.split(
            r"(?<![@!])\b([A-Z_][\w.]*) ?", form_text(form, word, end) or "", maxsplit=1
        )
        numbered = {f"operand {number}": text for number, text in enumerate(operands.split(", "), 1) if text}
        return {"the guard": guard.strip() or "absent", "the operation": operation, **numbered}

    def hidden_meaning(self, form: Form, field: Field, word: int) -> str:
        descriptor = form.descriptor if isinstance(form, SassForm) else None
        if descriptor and descriptor.mask & field.mask:
            return f"bits {spell_bits(descriptor.bits)} name the descriptor, UR{descriptor.get(word)}"
        return "reuse, which this text does not show" if field.mask & REUSE and not field.mask & ~REUSE else ""

    def pin(self, form: Form, word: int, mask: int) -> "Suffix":
        from gpuisa.isa.sass.pins import pin

        assert isinstance(form, SassForm)
        return pin(form, form.descriptor, word, mask)

    def suffixes(self, form: Form, word: int, texts: list[str], scope: Scope, unsaid: int) -> Iterator["Suffix"]:
        from gpuisa.engine.solve import pinning_suffixes

        return pinning_suffixes(self, form, word, form.spell(texts), scope, unsaid)
