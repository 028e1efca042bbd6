"""Instructions that come in groups, each led by a header word that holds some bits of every one of them."""

from typing import NamedTuple

from gpuisa.engine.fields import Field
from gpuisa.engine.form import Form


class Bundle(NamedTuple):
    """A group starts at each multiple of `size`. Its words are all as long as the header.

    An instruction is decoded with its share of the header in the bits of `share`, which lie beyond its own bytes.
    """

    size: int
    header: Form
    share: Field
    default: int
    """The share of an instruction whose header is not at hand."""
    filler: str
    """The instruction that completes a group."""

    def slice_at(self, address: int) -> Field:
        """The bits of the header that belong to the instruction at `address`."""
        width = len(self.share.bits)
        start = max(address % self.size // self.header.size - 1, 0) * width
        return Field("share", range(start, start + width))

    def share_at(self, code: bytes | memoryview, offset: int, address: int) -> int:
        """For the instruction at `offset` in `code`, whose own address is `address`."""
        start = offset - address % self.size
        if start < 0 or start == offset or address % self.header.size:
            return self.default
        return self.slice_at(address).get(int.from_bytes(code[start : start + self.header.size], "little"))
