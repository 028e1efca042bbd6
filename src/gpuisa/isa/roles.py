"""What an instruction is for, as far as analyses and checks need to know."""

from enum import IntEnum, auto


class Role(IntEnum):
    CALL = auto()
    RETURN = auto()
    """Unless the function shows where it goes, which makes it a jump."""
    EXIT = auto()
    READS_PC = auto()
    WAIT = auto()
    ALSO_WAITS = auto()
    """It does other work, and has a wait among its modifiers."""
    FENCE = auto()
    """After it, the loads and stores before it have read their sources."""
    STORE = auto()
    """On a chip with a scoreboard: a later result of its queue may arrive before it has read its sources."""
    WRITES_AFTER_SOURCES = auto()
    """Its result arrives only when those before it in its queue of sources have read theirs."""
    PREDICATE_WITH_SOURCES = auto()
    """Its predicate is written as soon as its sources have been read."""
    ORDERS_MEMORY = auto()
    """What came before it may have to be done, though they share no register. So it is scheduled after all."""
    ASYNCHRONOUS_PRODUCT = auto()
    """A matrix product that uses its registers until a wait for its group."""
    ENDS_GROUP_OF_PRODUCTS = auto()
    WAITS_FOR_PRODUCTS = auto()
    HANDS_OVER_REGISTERS = auto()
    """Only after it may an asynchronous product use what other instructions have written."""
    COPIES_TO_SHARED = auto()
    """It fills shared memory, and is done only after a wait."""
    COPIES_FROM_SHARED = auto()
    """It reads shared memory until a wait, from where the base of its first address says."""
    ENDS_GROUP_OF_COPIES = auto()
    """Its barrier stays set until the copies before it are done."""
    HANDS_OVER_COPIES = auto()
    """A barrier in memory will tell when the thread's copies so far are done, in place of a counter."""
    MAY_WAIT_FOR_COPIES = auto()
    """Through a barrier in memory."""
    READS_SHARED = auto()
    LOADS_HALF = auto()
    """It may name a whole register, and load only the low half."""
    LOADS_HIGH_HALF = auto()
    """Or the high half. It has the role above too."""
    WRITES_SHARED = auto()
    """It may write that, and is no copy."""
    PREFIX = auto()
    """It sets up the next instruction, which must follow it directly."""
    FILLER = auto()
    SPILL = auto()
    """Compilers spill vector registers with it."""
    SCALAR_SPILL = auto()
    BARRIER = auto()
    """The threads of a block meet at it."""
    RELATIVE_JUMP = auto()
    """It adds its constant to the program counter."""
    TABLE_JUMP = auto()
    """It adds a register and its constant to the program counter. The register comes from a table of offsets."""
    HIDDEN_TABLE_JUMP = auto()
    """It takes its destination from memory, in a place that nothing in the file names."""
    ABSOLUTE = auto()
    """Its destination is an address in memory, which only a relocation or a register can give."""
    NEEDS_RETURN_ADDRESS = auto()
    """A call that saves nothing: the caller must have put the return address in a register."""
    MAY_BE_JUMP = auto()
    """A call that compilers also use as a plain jump, to a place that is no subroutine."""
    THROUGH_REGISTER = auto()
    """A call or jump whose destination is in a register. Any address that it shows is what that counts from."""
    PUSHES_RETURN = auto()
    PREFETCHES_CODE = auto()
    """It only warms a cache, so no result depends on its address."""
    SETS_REGISTER_COUNT = auto()
    LOADS_DESCRIPTOR = auto()
    """It loads what memory instructions need in their hidden register."""
    READS_BLOCK_INDEX = auto()
    READS_BLOCK_INDEX_Z = auto()
