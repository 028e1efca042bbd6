"""One AMD chip as a table for the engine."""

from collections.abc import Iterable, Iterator, Sequence
from functools import partial

from gpuisa.engine.form import Form
from gpuisa.engine.once import cache, cached_property
from gpuisa.engine.table import Family, Statement, Table
from gpuisa.isa.amd import syntax
from gpuisa.isa.amd.chips import MODELS, Chip, find_chip
from gpuisa.isa.amd.encodings import PLAIN_SUFFIX, Encoding
from gpuisa.isa.amd.rows import ALTERNATIVE, NO_SUFFIX, FormBuilder
from gpuisa.isa.amd.tablefile import ALIASES, TableFile
from gpuisa.isa.amd.unknown import data_form

_Place = tuple[Encoding, str, str]
"""A row with its encoding and opcode."""

# A mnemonic without a suffix gets the first of these that fits.
_SUFFIX_ORDER = ("_e32", "_e64", "_sdwa", "_dpp", "_e64_dpp")


def table_name(chip: Chip) -> str:
    """16-bit registers have two spellings from GFX11 on. The one that is not the default has a table of its own."""
    if chip.true16 == chip.generation.features.get("real-true16", False):
        return chip.processor
    return f"{chip.processor}-{'true16' if chip.true16 else 'fake16'}"


def _suffix(place: _Place) -> str:
    return PLAIN_SUFFIX if NO_SUFFIX in place[2] else place[0].suffix


class AmdTable(Table):
    unit = word_size = 4
    longest = 20
    comment = syntax.COMMENT
    has_expressions = True
    filler = "s_nop 0"

    def __init__(self, chip: Chip, file: TableFile | None = None) -> None:
        self.chip = chip
        self.file = file or TableFile(table_name(chip))
        self._builder = FormBuilder(chip, self.file.names)
        self._encodings = chip.generation.encodings()
        self._forms: dict[_Place, Form] = {}
        self._data_form = cache(data_form)
        self._spelled: dict[str, Sequence[Form]] = {}

    def _form(self, place: _Place) -> Form:
        if place not in self._forms:
            encoding, opcode, row = place
            self._forms.setdefault(place, self._builder.form(encoding, int(opcode, 0), row))
        return self._forms[place]

    def _forms_at(self, encoding: Encoding, word: int) -> list[Form]:
        field = encoding.layout.fields.get("op")
        opcode = hex(field.get(word) if field else 0)
        rows = self.file.section(encoding.name).get(opcode, ())
        forms = [self._form((encoding, opcode, row)) for row in rows if self._builder.applies(row)]
        # Encodings that are told apart by their mnemonics have the length of a plainer one.
        is_plain = encoding.name == encoding.family or encoding.priority
        return [*forms, self._data_form(encoding)] if is_plain else forms

    def operation_name(self, form: Form) -> str:
        return syntax.without_suffix(form.mnemonic)[0]

    def families(self) -> Sequence[Family]:
        families = []
        for encoding in self._encodings:
            layout = encoding.layout
            prefix, opcode = layout["encoding"].mask, layout.fields.get("op")
            families.append(
                Family(prefix, layout.match & prefix, opcode.mask if opcode else 0, partial(self._forms_at, encoding))
            )
        return families

    @cached_property
    def _index(self) -> dict[str, list[_Place]]:
        """The rows of each mnemonic, less its suffix."""
        index: dict[str, list[_Place]] = {}
        for encoding in sorted(self._encodings, key=lambda each: _SUFFIX_ORDER.index(each.suffix)):
            for opcode, rows in self.file.section(encoding.name).items():
                for row in filter(self._builder.applies, rows):
                    index.setdefault(syntax.without_suffix(row.partition(" ")[0])[0], []).append(
                        (encoding, opcode, row)
                    )
        return index

    @cached_property
    def operations(self) -> dict[str, list[_Place]]:
        """As `_index`, but a dual instruction is under each of its halves."""
        operations: dict[str, list[_Place]] = {}
        for name, places in self._index.items():
            for half in dict.fromkeys(name.split(syntax.DUAL)):
                operations.setdefault(half, []).extend(places)
        return operations

    def forms_of(self, operation: str) -> list[Form]:
        return list(map(self._form, self.operations.get(operation, ())))

    def forms(self) -> Iterator[Form]:
        return (self._form(place) for places in self._index.values() for place in places)

    def split(self, line: str) -> Statement:
        return syntax.split(line)

    def _places(self, mnemonic: str) -> list[_Place]:
        name, suffix = syntax.without_suffix(mnemonic)
        aliases = self.file.section(ALIASES)
        return [
            place
            for each, only in ((name, ""), *map(syntax.without_suffix, aliases.get(name, ())))
            for place in self._index.get(each, ())
            if {suffix, only} <= {"", _suffix(place)}
        ]

    def _own_forms(self, mnemonic: str) -> list[Form]:
        return [
            self._form(place) for place in sorted(self._places(mnemonic), key=lambda place: ALTERNATIVE in place[2])
        ]

    def elsewhere(self, mnemonic: str) -> list[str]:
        """The first of each model stands for the rest."""
        wide = self.chip.wave64
        if "wavefrontsize64" in self.chip.generation.features and (
            amd_table(self.chip._replace(wave64=not wide))._places(mnemonic)
        ):
            return [f"{self.chip.processor} with +wavefrontsize{32 if wide else 64}"]
        return [name for name in MODELS if name != self.chip.processor and amd_table(find_chip(name))._places(mnemonic)]

    @cached_property
    def _other_spelling(self) -> "AmdTable | None":
        switchable = "real-true16" in self.chip.generation.features
        return amd_table(self.chip._replace(true16=not self.chip.true16)) if switchable else None

    def spelled(self, mnemonic: str) -> Sequence[Form]:
        forms = self._spelled.get(mnemonic)
        if forms is None:
            forms = self._own_forms(mnemonic)
            if self._other_spelling and ("16" in mnemonic or not forms or self._differs(mnemonic)):
                forms += self._other_spelling._own_forms(mnemonic)
            if forms:
                self._spelled[mnemonic] = forms
        return forms

    def _differs(self, mnemonic: str) -> bool:
        assert self._other_spelling
        name = syntax.without_suffix(mnemonic)[0]
        return [place[2] for place in self._index.get(name, ())] != [
            place[2] for place in self._other_spelling._index.get(name, ())
        ]

    def mnemonics(self) -> Iterable[str]:
        return self._index.keys() | self.file.section(ALIASES).keys()


amd_table = cache(AmdTable)
