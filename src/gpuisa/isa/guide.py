"""What the reference pages need to know of an instruction set, beyond what its forms say."""

import zlib
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from gpuisa.engine.decode import form_text
from gpuisa.engine.fields import Field
from gpuisa.engine.form import Form, Slot
from gpuisa.engine.once import cached_property
from gpuisa.engine.table import Table
from gpuisa.isa.phrases import Phrase, phrases


class Summary(NamedTuple):
    text: str
    category: str


UNKNOWN = Summary("The purpose of this instruction is not publicly known", "Purpose not known")


class Accepted(NamedTuple):
    """One sort of thing that an operand takes."""

    term: str
    """The page that explains the sort."""
    label: str
    samples: tuple[str, ...]
    """Whole operands of this sort, its edges among them."""


@dataclass(frozen=True)
class OperandFacts:
    name: str
    meaning: str
    size: str
    accepts: tuple[Accepted, ...]
    caveats: tuple[str, ...] = ()
    refuses: tuple[str, ...] = ()
    """Operands just outside what it accepts."""
    topic: str = ""
    """Tells meanings apart, and stays the same when they are reworded."""

    @cached_property
    def brief(self) -> str:
        """What it accepts, in one short line."""
        sorts = [each for each in self.accepts if each.term != "spelling"]
        return "; ".join(each.label for each in sorts) if len(sorts) < 4 else ", ".join(each.term for each in sorts)

    @cached_property
    def page(self) -> str:
        """Made from the facts and not from their wording, so that links last."""
        facts = self.topic, self.size, [(each.term, each.samples) for each in self.accepts], len(self.caveats)
        return f"{self.name}-{zlib.crc32(repr(facts).encode()):08x}"


class Guide:
    """An instruction set subclasses this. Its words are in the files of its `texts` folder."""

    vendor: str
    """The name of its package."""
    maker: str
    line: str
    """Its name on the front page."""

    def __init__(self, target: str, table: Table) -> None:
        self.target, self.table = target, table

    def lineage(self) -> dict[str, list[str]]:
        """The targets of this instruction set that differ, oldest first, each with those that are the same."""
        raise NotImplementedError

    def predecessor(self) -> str | None:
        groups = list(self.lineage().items())
        place = next(index for index, (name, same) in enumerate(groups) if self.target in (name, *same))
        return groups[place - 1][0] if place else None

    def chip(self, target: str) -> tuple[str, str]:
        """Its name as people know it, and its architecture."""
        known, name = phrases(self.vendor, "chips").find(target), self.chip_name(target)
        return (f"{name} ({known.text})", known.section) if known else (name, "")

    def chip_name(self, target: str) -> str:
        return target.replace("sm_", "SM")

    def names(self) -> Iterable[str]:
        """The instructions, each of which has a page."""
        return self.table.mnemonics()

    def forms(self, name: str) -> Sequence[Form]:
        return self.table.spelled(name)

    def meant(self, word: str) -> Iterable[str]:
        """The pages that a mnemonic with a suffix, or an alias, may stand for."""
        return word.partition(".")[0], word

    def summary(self, name: str) -> Summary:
        raise NotImplementedError

    def words(self, form: Form) -> Iterator[int]:
        """Candidates for a form's example, the best first."""
        raise NotImplementedError

    def is_operand(self, slot: Slot) -> bool:
        """Whether it has a page of its own."""
        raise NotImplementedError

    def operand_names(self) -> Iterable[str]:
        """Every name that an operand may have, found without making the pages."""
        raise NotImplementedError

    def signature(self, form: Form, word: int) -> list[str]:
        raise NotImplementedError

    def key_parts(self, form: Form, word: int) -> list[str]:
        return [form.mnemonic, *self.signature(form, word)]

    def operand(self, form: Form, slot: Slot, word: int) -> OperandFacts:
        raise NotImplementedError

    def has_settings(self, field: Field, slot: Slot) -> bool:
        """Whether its values are worth a table: they have names, and are no registers or numbers."""
        raise NotImplementedError

    def modifiers(self, form: Form) -> Iterable[str]:
        raise NotImplementedError

    def format(self, form: Form, word: int) -> Phrase:
        found = phrases(self.vendor, "formats").find(self.format_key(form, word))
        assert found
        return found

    def format_key(self, form: Form, word: int) -> str:
        return form.encoding

    def with_bits(self, form: Form, word: int, mask: int, bits: int) -> int | None:
        """A legal word of the form that has these bits, as near to `word` as can be found."""
        word = word & ~mask | bits
        return word if self.is_legal(form, word) else None

    def is_legal(self, form: Form, word: int) -> bool:
        return word & form.mask == form.match and form_text(form, word, 0) is not None
