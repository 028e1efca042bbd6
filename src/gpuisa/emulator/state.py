"""What a machine is given, and what it reports. `native/state.h` has the same numbers.

The machine finds values that nothing wrote by keeping a *twin world*, in which they are not 0 as in the real one.
A step runs there too only while one of its sources is *in doubt*, that is, differs between the two. If a store, an
address or a branch then differs, the result truly depends on what nothing wrote.
"""

from enum import IntEnum, IntFlag, auto
from typing import NamedTuple, Protocol

from gpuisa.microcode.steps import MachineStep

NONE = (1 << 64) - 1
"""For a setting that is off."""
NO_LANE = NO_WAVE = IN_MEMORY = -1
MOST_WAVES, MOST_WORKERS = 32, 126
CODE_UNIT = 4
"""Instructions begin at multiples of this."""
DEFAULT_LIMIT = 100_000_000
Extent = tuple[int, int, int]


def coordinates(number: int, extent: Extent) -> Extent:
    """Of a thread in its block, or of a block in its grid."""
    x, y, _ = extent
    return number % x, number // x % y, number // x // y


class Check(IntFlag):
    UNWRITTEN = 1
    WAITS = auto()
    RACES = auto()
    BARRIERS = auto()
    SHARED_BOUNDS = auto()


CHECK_NAMES = {check.name.lower().replace("_", "-"): check for check in Check if check.name}


class FaultKind(IntEnum):
    NONE = 0
    TRAPPED = auto()
    STRAY_JUMP = auto()
    OUTSIDE = auto()
    READ_ONLY = auto()
    UNWRITTEN_STORED = auto()
    UNWRITTEN_ADDRESS = auto()
    UNWRITTEN_DECIDES = auto()
    EARLY_READ = auto()
    EARLY_WRITE = auto()
    EARLY_COPY = auto()
    RACE = auto()
    LONELY_BARRIER = auto()
    MISALIGNED = auto()
    LANES_STUCK = auto()
    STACK_MISUSED = auto()
    ENDLESS = auto()
    CORES_MET = auto()
    """Two workers share a word that one of them writes, so their timing could matter."""
    STOPPED = auto()


class Incident(NamedTuple):
    """A fault, or the last store to the watched address."""

    kind: int
    wave: int
    lane: int
    subject: int
    """The number of a register or of another wave, or the size of an access."""
    block: int
    address: int
    target: int
    """An address, an offset in shared memory, or the number of a counter."""
    other_address: int
    """Of the other instruction that is involved."""


class Mapped(NamedTuple):
    """What lies in one window of addresses."""

    name: str
    start: int
    data: memoryview
    writable_from: int = 0


class MachineSettings(NamedTuple):
    lanes: int
    register_count: int
    vectors_start: int
    checks: int
    limit: int
    """Of instructions, for all the waves of one block."""
    workers: int
    shared_size: int
    private_size: int
    grid_x: int
    grid_y: int
    grid_z: int
    block_x: int
    block_y: int
    block_z: int
    entry: int
    code_start: int
    code_size: int
    needs_alignment: bool
    bundle_size: int
    header_size: int
    """A wave steps over so many bytes at the start of each bundle. It is 0 where there are none."""
    traced_block: int = NONE
    traced_wave: int = NONE
    watched: int = NONE


class Host(Protocol):
    """What a machine asks of Python."""

    def step_at(self, address: int, uniforms: bytes) -> MachineStep:
        """For an instruction that it has not met with these values in its uniform registers."""

    def trace(self, address: int, step: MachineStep, registers: memoryview) -> None:
        """After each step of the traced wave. The address of the first, which sets the wave up, is 0."""
