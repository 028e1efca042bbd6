"""Maxwell and Pascal, where each three instructions follow a word that holds their control fields."""

from collections.abc import Iterator, Sequence

from gpuisa.engine.bundles import Bundle
from gpuisa.engine.codecs import Number
from gpuisa.engine.expressions import Scope
from gpuisa.engine.fields import Layout
from gpuisa.engine.fit import Encoded, Refusal
from gpuisa.engine.form import Form, Slot
from gpuisa.engine.once import cached_property
from gpuisa.engine.suffix import Suffix
from gpuisa.engine.table import Statement, Table
from gpuisa.isa.sass.control import PLAIN, Control
from gpuisa.isa.sass.generations import MAXWELL, SHARE
from gpuisa.isa.sass.table import SassTable
from gpuisa.isa.sass.tablefile import Row

_CONTROLS = [Control(index * len(SHARE.bits), str(index + 1)) for index in range(3)]
HEADER = Form(
    "SCHED",
    "sched",
    Layout(""),
    MAXWELL.size,
    0,
    0,
    [
        *(Slot(f"control{number}", each, " ") for number, each in enumerate(_CONTROLS, 1)),
        *(Slot(each.reuse.name, Number(each.reuse, each.reuse.name, spell=hex), " ") for each in _CONTROLS),
    ],
    reserved=1 << 63,
)
BUNDLE = Bundle(4 * MAXWELL.size, HEADER, SHARE, SHARE.get(PLAIN), SassTable.filler)


class BundledSassTable(SassTable):
    generation = MAXWELL
    unit = longest = MAXWELL.size
    bundle = BUNDLE

    def _rows_for(self, word: int) -> Sequence[str]:
        opcode = self.generation.opcode.mask
        return [row for row, mask, match in self._fixed_bits if not (word ^ match) & mask & opcode]

    @cached_property
    def _fixed_bits(self) -> list[tuple[str, int, int]]:
        return [(text, row.mask, row.usual) for text, row in zip(self._rows, map(Row.parse, self._rows), strict=True)]

    def split(self, line: str) -> Statement:
        name, *pieces = line.split()
        return Statement(name, pieces) if name == HEADER.mnemonic else super().split(line)

    def spelled(self, mnemonic: str) -> Sequence[Form]:
        return [HEADER] if mnemonic == HEADER.mnemonic else super().spelled(mnemonic)

    def fit(self, form: Form, pieces: list[str], scope: Scope, suffix: Suffix | None) -> Encoded | Refusal:
        return (Table if form is HEADER else SassTable).fit(self, form, pieces, scope, suffix)

    def suffixes(self, form: Form, word: int, texts: list[str], scope: Scope, unsaid: int) -> Iterator[Suffix]:
        return (Table if form is HEADER else SassTable).suffixes(self, form, word, texts, scope, unsaid)
