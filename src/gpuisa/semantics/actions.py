"""What one instruction does. All its values are computed before any of its actions takes effect."""

from collections.abc import Callable, Collection, Mapping, Sequence
from enum import Enum, auto
from typing import NamedTuple

from gpuisa.engine.form import Form
from gpuisa.semantics.types import BOOL, U32
from gpuisa.semantics.values import PER_LANE, UNIFORM, Term, constant, join, register

WINDOW_BITS = 36
"""Each memory has a window of addresses to itself. The first is empty, so that a null pointer faults."""
BUFFER_START = 1 << 32
"""Where a buffer begins in its window, so that a negative index is seen to belong to it."""
SHARED_START, PRIVATE_START = 1 << 48, 2 << 48
"""The memory of a block, and that of one lane. Every buffer lies below them."""

MACHINE_REGISTERS: list[Term] = []
"""The machine keeps these up to date, and knows them by their order."""


def _machine_register(name: str, extent: int = UNIFORM) -> Term:
    MACHINE_REGISTERS.append(register(name, extent))
    return MACHINE_REGISTERS[-1]


def _machine_pair(name: str) -> Term:
    return join(_machine_register(f"{name}_lo"), _machine_register(f"{name}_hi"))


NEXT = _machine_pair("next")
"""The address of the next instruction."""
BLOCK_X, BLOCK_Y, BLOCK_Z, WAVE = map(_machine_register, ("block_x", "block_y", "block_z", "wave"))
CLOCK = _machine_register("clock")
"""How many instructions the wave has run."""
TALLY = _machine_register("tally")
"""The sum of what the waves brought to their last barrier."""
PRESENT = _machine_pair("present")
"""The mask of the lanes that have a thread."""
ACTIVE = _machine_pair("active")
"""Where lanes have their own addresses: the mask of those that are at this instruction."""
ACTIVE_LANES = ACTIVE.read_as(U32)
ALIVE = _machine_pair("alive")
"""And of those whose threads have not ended."""
THREAD_X, THREAD_Y, THREAD_Z = (_machine_register(f"thread_{axis}", PER_LANE) for axis in "xyz")
_ZERO = constant(0, U32)
ALWAYS, NEVER = constant(True, BOOL), constant(False, BOOL)


def in_window(start: int, offset: Term) -> Term:
    """The address of an offset of 32 bits in shared or private memory."""
    return join(offset, constant(start >> 32, U32))


class Unrunnable(Exception):
    """An instruction, or a setting of it, has no semantics. The message may say which part."""


class RegisterWrite(NamedTuple):
    register: Term
    value: Term
    lanes: Term | None = None
    """A mask, if the register has a word for each lane."""
    is_mask: bool = False
    """The register has a bit for each lane. Where lanes take turns, each sets only its own."""


class Store(NamedTuple):
    address: Term
    words: Sequence[Term]
    size: int
    lanes: Term
    is_copy: bool = False
    """It goes to shared memory, and is done only once its queue has been waited for."""


class Jump(NamedTuple):
    destination: Term
    condition: Term = ALWAYS


class Arrival(NamedTuple):
    """At a barrier of the block. It is passed once so many waves have arrived, or with 0 all of them."""

    barrier: Term = _ZERO
    waves: Term = _ZERO
    tally: Term = _ZERO


class Signal(Enum):
    AWAIT = auto()
    """Until the barrier at which the wave last arrived is passed."""
    END = auto()
    TRAP = auto()
    SYNCHRONISE = auto()
    """Waves meet in some other way than at a barrier, so no access before it races with one after it."""
    GIVE_WAY = auto()
    """To lanes of this wave that are elsewhere."""


# The next four are for a chip whose lanes have their own addresses. Each concerns the active lanes in its mask.


class Fork(NamedTuple):
    destination: Term
    lanes: Term


class Departure(NamedTuple):
    """Their threads end."""

    lanes: Term


class Push(NamedTuple):
    """An entry on the wave's stack, for all active lanes. One that `repeats` stays when they have come back to it."""

    kind: int
    destination: Term
    repeats: bool = False


class Unwinding(NamedTuple):
    """They leave the stack's entries up to their newest of that kind, and wait there for its other lanes."""

    kind: int
    lanes: Term


Action = RegisterWrite | Store | Jump | Arrival | Signal | Fork | Departure | Push | Unwinding


class Atomicity(Enum):
    """In an atomic instruction the lanes take turns, from the lowest."""

    NONE = auto()
    UPDATE = auto()
    COMPARE_AND_SWAP = auto()
    """Plain loads may run beside it, as a loop round it begins with one."""


class Computation(NamedTuple):
    actions: Sequence[Action]
    lanes: Term | None = None
    """A mask in registers, if no lane outside it matters, and no lane looks at another."""
    atomicity: Atomicity = Atomicity.NONE
    meeting: Term | None = None
    """A mask of lanes. The instruction begins only when all of them that are alive have come.

    Any bits above the last lane's tell apart meetings of the same lanes.
    """
    is_impatient: bool = False
    """Or when the others have long been giving way, as they do while they spin on a lock."""
    # Where the machine model does not say how results are waited for, copies into shared memory are counted in groups.
    ends_copy_group: bool = False
    copy_groups_left: int | None = None
    """It then waits until at most so many are not done."""
    is_issued: bool = True
    """One that is not enters no queue, so no wait counts it."""
    guarded: Term | None = None
    """For formulas: the mask of the lanes that run it, and in which its guard holds."""


Known = Callable[[Term, int], int]
"""Gives the bits that a uniform register has now, under a mask. What is made of them holds while they are the same."""


class Dispatch(NamedTuple):
    """What a launch gives a kernel."""

    settings: Mapping[str, int]
    """What its file declares, under the names that its directives have."""
    block: tuple[int, int, int]
    arguments: bytes
    addresses: Mapping[str, int]
    """Of what its container lays out for it, by name."""


class Semantics:
    """What the instructions of one chip compute."""

    lanes: int
    most_shared_bytes: int
    reserved_shared_bytes = 0
    """What lies before a kernel's own shared memory."""
    needs_alignment = False
    """An access whose address is no multiple of its size is a fault."""
    hidden_registers: Sequence[str] = ()
    """State that no operand names, such as a float mode."""
    running: Term = ACTIVE_LANES
    """The mask of the lanes that are switched on."""
    usual_values: Mapping[str, int] = {"active_lo": U32.highest}
    """Those for which formulas are given: every lane is on, and floats behave as compilers have them by default."""
    first_thread_values: Mapping[str, int] = {}
    """What registers hold when the first thread of any kernel begins, as far as addresses and branches can tell."""
    given_registers: Collection[str] = ()
    """Those that a launch may fill with its arguments, or with where those are."""

    def is_predicate(self, name: str) -> bool:
        """Whether a register is held as a mask, but is a truth of each lane's own to a reader."""
        return False

    def computation(self, form: Form, word: int, known: Known) -> Computation:
        """Raises `Unrunnable`."""
        raise NotImplementedError

    def aliases(self, dispatch: Dispatch) -> tuple[tuple[str, str], ...]:
        """Pairs of names that mean one register in this launch. Messages use the first."""
        return ()

    def fill_constants(self, bank: bytearray, dispatch: Dispatch) -> None:
        """Where a driver puts the launch's constants in a bank before the arguments."""

    def start(self, dispatch: Dispatch) -> Computation:
        """What gives a wave's registers their first values."""
        raise NotImplementedError
