"""The state of a block and its waves, as in `native/state.h`."""

import struct
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from enum import IntEnum, auto

from gpuisa.emulator.state import NO_LANE, FaultKind, Incident, MachineSettings, Mapped
from gpuisa.microcode.steps import AREA_BITS, MOST_QUEUES, TEMPORARY_BYTES, VECTOR_BYTES, WORD_BYTES, MachineStep

REAL_WORLD, TWIN_WORLD = 0, 1
MOST_BARRIERS, DEEPEST_STACK = 16, 1024
ALL_ONES = (1 << 64) - 1
Areas = list[bytearray]


class Own(IntEnum):
    """The numbers of the machine's own registers."""

    NEXT = 0
    BLOCK_X = 2
    BLOCK_Y = auto()
    BLOCK_Z = auto()
    WAVE = auto()
    CLOCK = auto()
    TALLY = auto()
    PRESENT = auto()
    ACTIVE = 10
    ALIVE = 12
    THREAD_X = 14
    COUNT = 17


class Faulted(Exception):
    def __init__(self, incident: Incident) -> None:
        self.incident = incident


class InDoubt(Exception):
    """A load has met what nothing wrote, and its step must begin again in both worlds."""


def lanes_in(mask: int) -> Iterator[int]:
    return (lane for lane in range(mask.bit_length()) if mask >> lane & 1)


def lowest(mask: int) -> int:
    return next(lanes_in(mask))


def place_in(areas: Areas, location: int) -> tuple[bytearray, int]:
    return areas[location % (1 << AREA_BITS)], location >> AREA_BITS


def read(areas: Areas, location: int, count: int, is_wide: bool = False) -> Sequence[int]:
    return struct.unpack_from(f"<{count}{'Q' if is_wide else 'I'}", *place_in(areas, location))


def write(areas: Areas, location: int, numbers: Sequence[int], is_wide: bool = False) -> None:
    struct.pack_into(f"<{len(numbers)}{'Q' if is_wide else 'I'}", *place_in(areas, location), *numbers)


@dataclass
class RegisterState:
    certain: int = 0
    """The lanes in which both worlds agree."""
    has_twin: bool = False
    tickets: Sequence[tuple[int, int]] = ()
    """The queues that its result comes through, each with its place there."""
    loader: int = 0
    origin: tuple[int, int, int] | None = None
    """Of its doubt, as the `target`, `subject` and `other_address` of an incident."""


@dataclass
class BlockBarrier:
    arrived: int = 0
    arrivals: int = 0
    expected: int = 0
    tally: int = 0
    passes: int = 0


@dataclass
class StackEntry:
    address: int
    lanes: int
    kind: int
    repeats: bool
    returned: int = 0


@dataclass
class SharedWord:
    reader: int = 0
    writer: int = 0
    copy: tuple[int, int, int] | None = None
    """The wave, queue and ticket of the copy that fills it."""


@dataclass
class SharedByte:
    """The waves that have touched it since the last barrier."""

    readers: int = 0
    writers: int = 0
    updaters: int = 0


@dataclass
class DoubtedMemory:
    size: int
    data: bytearray = field(init=False)
    doubt: bytearray = field(init=False)
    """The bits in which the twin world differs."""

    def __post_init__(self) -> None:
        self.data, self.doubt = bytearray(self.size), bytearray(b"\xff" * self.size)


class Wave:
    def __init__(self, number: int, settings: MachineSettings) -> None:
        size = settings.vectors_start + settings.register_count * VECTOR_BYTES
        self.number, self.registers = number, (bytearray(size), bytearray(size))
        self.states = defaultdict(RegisterState, {own: RegisterState(ALL_ONES) for own in range(Own.COUNT)})
        self.private = DoubtedMemory(settings.lanes * settings.private_size)
        self.address, self.is_waiting = settings.entry, False
        self.issued, self.done = [0] * MOST_QUEUES, [0] * MOST_QUEUES
        self.barrier: BlockBarrier | None = None
        self.barrier_address = self.passes_needed = 0
        self.addresses, self.companions, self.awaited = ([0] * settings.lanes for _ in range(3))
        self.parked = self.retried = self.stacked = 0
        self.impatient = self.ways_given = 0
        self.excused_at: dict[int, int] = {}
        """By lane, a meeting that was held without it."""
        self.stack: list[StackEntry] = []

    def set_own(self, number: int, value: int, is_wide: bool = False) -> None:
        write([self.registers[REAL_WORLD]], number * WORD_BYTES << AREA_BITS, [value], is_wide)

    def uniform(self, number: int, is_wide: bool = False, world: int = REAL_WORLD) -> int:
        return read([self.registers[world]], number * WORD_BYTES << AREA_BITS, 1, is_wide)[0]

    @property
    def active(self) -> int:
        return self.uniform(Own.ACTIVE, is_wide=True)

    @active.setter
    def active(self, lanes: int) -> None:
        self.set_own(Own.ACTIVE, lanes, is_wide=True)

    @property
    def alive(self) -> int:
        return self.uniform(Own.ALIVE, is_wide=True)

    @alive.setter
    def alive(self, lanes: int) -> None:
        self.set_own(Own.ALIVE, lanes, is_wide=True)


class RunningBlock:
    def __init__(self, number: int, settings: MachineSettings, windows: Sequence[Mapped], start: MachineStep) -> None:
        self.number, self.settings, self.windows = number, settings, windows
        threads = settings.block_x * settings.block_y * settings.block_z
        self.waves = [Wave(index, settings) for index in range(-(-threads // settings.lanes))]
        self.all_lanes, self.ended = (1 << settings.lanes) - 1, 0
        self.barriers = [BlockBarrier() for _ in range(MOST_BARRIERS)]
        self.shared = DoubtedMemory(settings.shared_size)
        self.shared_words, self.shared_bytes = (
            defaultdict[int, SharedWord](SharedWord),
            defaultdict[int, SharedByte](SharedByte),
        )
        self.temporaries = bytearray(TEMPORARY_BYTES), bytearray(TEMPORARY_BYTES)
        self.last_store: Incident | None = None
        # Of the step that is being run.
        self.wave, self.step, self.address = self.waves[0], start, 0
        self.worlds: list[Areas] = []
        self.origin = 0, 0, 0

    def here(self, kind: FaultKind, lane: int = NO_LANE, target: int = 0, subject: int = 0, other: int = 0) -> Incident:
        return Incident(kind, self.wave.number, lane, subject, self.number, self.address, target, other)

    def fault(self, kind: FaultKind, lane: int = NO_LANE, target: int = 0, subject: int = 0, other: int = 0) -> Faulted:
        return Faulted(self.here(kind, lane, target, subject, other))

    def unwritten(self, kind: FaultKind, lane: int = NO_LANE) -> Faulted:
        return self.fault(kind, lane, *self.origin)

    def in_both_worlds(
        self, location: int, count: int = 1, is_wide: bool = True
    ) -> tuple[Sequence[int], Sequence[int]]:
        return read(self.worlds[0], location, count, is_wide), read(self.worlds[-1], location, count, is_wide)
