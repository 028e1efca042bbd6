"""The text of a SASS table; docs/sass.md describes it."""

from typing import TYPE_CHECKING, NamedTuple

from gpuisa.isa import store
from gpuisa.isa.sass.generations import generation_of

if TYPE_CHECKING:
    from gpuisa.isa.sass.table import SassTable

VERSION = 1


class Row(NamedTuple):
    """One form."""

    opcode: str
    name: str
    mask: int
    usual: int
    """The fixed bits, and those that text leaves open as compilers set them."""
    unsettled: int
    """Bits that no text shows, and that compilers do not always set alike."""
    parts: list[str]
    """The guard comes first, and checks last."""
    usage: list[str]
    """A part for each field that names registers."""

    @staticmethod
    def parse(line: str) -> "Row":
        text, _, usage = line.partition("|")
        opcode, name, mask, usual, unsettled, *parts = text.split()
        return Row(opcode, name, int(mask, 16), int(usual, 16), int(unsettled, 16), parts, usage.split())

    def __str__(self) -> str:
        numbers = (f"{number:x}" for number in (self.mask, self.usual, self.unsettled))
        return " ".join([self.opcode, self.name, *numbers, *self.parts, *["|"] * bool(self.usage), *self.usage])


def read_table(target: str, text: str) -> "SassTable":
    from gpuisa.isa.sass.table import SassTable

    forms, _, parts = text.partition("\n[forms]\n")[2].partition("\n[parts]\n")
    if not generation_of(target).is_bundled:
        return SassTable(forms.splitlines(), parts)
    from gpuisa.isa.sass.bundled import BundledSassTable

    return BundledSassTable(forms.splitlines(), parts)


def load_table(target: str) -> "SassTable":
    return read_table(target, store.read(target, "sass", VERSION))
