"""One SASS target as a table for the engine; docs/tables.md describes the file."""

import re
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from typing import TYPE_CHECKING

from gpuisa.engine.codec import Branch, Mismatch
from gpuisa.engine.codecs import Destination
from gpuisa.engine.expressions import Scope
from gpuisa.engine.fields import Layout, mask_of, set_bits
from gpuisa.engine.form import Behaviour, Effects, Form, Slot
from gpuisa.engine.table import Family, Statement, Table
from gpuisa.isa import store
from gpuisa.isa.sass.control import Control
from gpuisa.isa.sass.parts import Selector, parse_part
from gpuisa.isa.sass.pattern import Pattern, split_destination
from gpuisa.isa.sass.values import WORD_SIZE, field_at

if TYPE_CHECKING:
    from gpuisa.engine.fit import Encoded, Refusal
    from gpuisa.engine.suffix import Suffix

VERSION = 1
LAYOUT = Layout("opcode:0-11,91")
OPCODE = LAYOUT["opcode"]
_ALL_BITS = (1 << 8 * WORD_SIZE) - 1
_CONTROL = Slot("control", Control(), "", unofficial=True)
_Part = tuple[Pattern, list[Pattern | Destination]]
_FLOW = {
    "jump": ("BRA", "JMP"),
    "call": ("CALL",),
    "indirect": ("BRX", "BRXU", "JMX", "JMXU", "RET", "RTT"),
    "trap": ("BPT",),
    "end": ("EXIT", "KILL"),
}


class SassTable(Table):
    unit = longest = WORD_SIZE
    word_size = 8
    comment = r"//|;\s*$|;(?=\s*(?:/\*|//))"

    def __init__(self, text: str) -> None:
        forms, _, self._parts_text = text.partition("\n[forms]\n")[2].partition("\n[parts]\n")
        self._rows = forms.splitlines()
        self._forms: dict[str, Form] = {}
        self._patterns: dict[Form, tuple[list[Pattern], int]] = {}
        self._parts: dict[str, _Part] = {}

    @staticmethod
    def load(name: str) -> "SassTable":
        return SassTable(store.read(name, "sass", VERSION))

    @cached_property
    def _part_texts(self) -> dict[str, str]:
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

    def _part(self, name: str) -> _Part:
        """The pattern that reads it, and the codecs that print it: the engine prints destinations itself."""
        if name not in self._parts:
            selector, templates, unusual = parse_part(self._part_texts[name])
            whole = Pattern(selector, templates, unusual)
            codecs: list[Pattern | Destination] = [whole]
            if found := split_destination(templates):
                branch = Branch(found[0].field, 1 << found[0].shift, shows_address=True)
                codecs = [Pattern(selector, found[1], unusual), Destination(branch, WORD_SIZE)]
            self._parts[name] = whole, codecs
        return self._parts[name]

    def _form(self, row: str) -> Form:
        if row not in self._forms:
            opcode, name, mask_text, usual_text, unsettled, guard, *rest = row.split()
            mask, usual = int(mask_text, 16), int(usual_text, 16)
            mnemonic = Pattern(Selector(), {(0,): (name,)}, set())
            parts: list[_Part] = [self._part(guard), (mnemonic, [mnemonic]), *map(self._part, rest)]
            codecs = [codec for _, each in parts for codec in each]
            slots = [
                _CONTROL,
                *(
                    Slot({0: "guard", 1: "name"}.get(index, f"part{index - 1}"), each, "")
                    for index, each in enumerate(codecs)
                ),
            ]
            owned = mask_of(field for slot in slots for field in slot.codec.fields)
            switches = mask_of(field for codec in codecs for field in codec.context) & ~owned & ~mask
            flow = next((flow for flow, names in _FLOW.items() if name in names), "next")
            form = Form(
                name,
                f"{opcode}.{self._by_opcode[opcode].index(row)}",
                LAYOUT,
                WORD_SIZE,
                mask,
                usual & mask,
                slots,
                selectors=[field_at(str(bit)) for bit in set_bits(switches)],
                reserved=_ALL_BITS & ~(mask | owned | switches),
                defaults=usual,
                behaviour=lambda form: Behaviour([""] * len(form.slots), Effects(flow=flow), knows_registers=False),
                head="",
            )
            self._patterns[form] = [pattern for pattern, _ in parts], int(unsettled, 16)
            self._forms[row] = form
        return self._forms[row]

    def families(self) -> Sequence[Family]:
        return [
            Family(
                0,
                0,
                OPCODE.mask,
                lambda word: list(map(self._form, self._by_opcode.get(f"{OPCODE.get(word):04x}", ()))),
            )
        ]

    def forms(self) -> Iterator[Form]:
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

    def fit(self, form: Form, pieces: list[str], scope: Scope, suffix: "Suffix | None") -> "Encoded | Refusal":
        from gpuisa.isa.sass.solve import fit

        return fit(form, *self._patterns[form], pieces, scope, suffix)

    def lost_bits(self, form: Form, word: int, texts: list[str], scope: Scope) -> int:
        """Pin the fields that come out wrong, until none does."""
        from gpuisa.engine.fit import Encoded
        from gpuisa.engine.suffix import Suffix

        pieces, lost = self.split("".join(texts)).pieces, 0
        while True:
            suffix = Suffix(tuple((field.name, field.get(word)) for field in form.fields if field.mask & lost))
            outcome = self.fit(form, pieces, scope, suffix)
            wrong = (
                int.from_bytes(outcome.data, "little") ^ word | outcome.guessed
                if isinstance(outcome, Encoded)
                else _ALL_BITS & ~form.mask
            )
            if not wrong & ~lost:
                return lost
            lost |= wrong
