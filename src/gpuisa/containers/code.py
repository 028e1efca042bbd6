"""What every kind of GPU object offers: a target, and its code in regions."""

from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any, NamedTuple, Protocol


class References(NamedTuple):
    """What a file says about places in a region, by address."""

    symbols: Mapping[int, str] = {}
    """The functions that begin inside it."""
    relocations: Mapping[int, str] = {}
    """What the loader or linker puts into an instruction, such as `32@lo(table+0x8)`."""
    targets: Mapping[int, Sequence[int]] = {}
    """Where an indirect jump may go."""
    spills: Collection[int] = ()
    """The instructions that the compiler marked as spills or refills."""
    marked: Collection[int] = ()
    """Those that the whole warp or group runs together."""


class Region(NamedTuple):
    """A stretch of executable bytes."""

    kind: str
    """`kernel`, `function`, or `gap` for the bytes between them, which is named after its section."""
    name: str
    address: int
    code: memoryview
    references: Callable[[], References] = References


class GpuObject(Protocol):
    target: str
    suffix: str
    """For a file of its own."""

    @property
    def contents(self) -> memoryview: ...

    @property
    def regions(self) -> Sequence[Region]:
        """Every executable byte, once, except that two kernels may share their code."""

    def features(self, region: Region) -> str:
        """The target features with which to decode a region."""

    def resources(self, region: Region) -> dict[str, int | None]: ...

    def metadata(self, region: Region) -> Mapping[str, Any]: ...
