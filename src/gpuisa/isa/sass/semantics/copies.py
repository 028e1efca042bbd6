"""Copies from global into shared memory, which are waited for in groups."""

import re

from gpuisa.isa.sass.control import NO_BARRIER, READ_BARRIER, WAIT, WRITE_BARRIER
from gpuisa.isa.sass.semantics.launch import COPY_BARRIERS
from gpuisa.isa.sass.semantics.memory import access_size, offset_in, wide_address
from gpuisa.isa.sass.semantics.operation import SassOperation
from gpuisa.isa.sass.semantics.rules import RuleBook
from gpuisa.isa.sass.semantics.spelling import OperandSort
from gpuisa.semantics.actions import ALWAYS, SHARED_START, RegisterWrite, Store, Unrunnable, in_window
from gpuisa.semantics.types import U8, U32, U64
from gpuisa.semantics.values import WORD_BYTES, Term, ballot, join, lane_bit, load, rarely

RULES = RuleBook()
FIRST_CHIP = 80


def _zero_filled(address: Term, size: int, lanes: Term) -> list[Term]:
    """The low bits of the address say how many bytes at the end are 0. Those are not read, and need not be there."""
    missing = address.to(U32) & size - 1
    start, in_part = address - missing.to(U64), lanes & ballot(missing != 0, U32)

    def byte_at(offset: int) -> Term:
        return load(start + offset, 1, in_part & ballot(missing < size - offset, U32))[0].read_as(U8)

    words = []
    for index, whole in enumerate(load(start, size, lanes & ~in_part)):
        offsets = range(index * WORD_BYTES, (index + 1) * WORD_BYTES)
        words.append(rarely(lane_bit(in_part), join(*map(byte_at, offsets)), whole))
    return words


@RULES.rule("LDGSTS")
def _copy(operation: SassOperation) -> None:
    """A lane whose own predicate is false reads nothing, and stores zeros."""
    operation.ignore("BYPASS", "CONSTANT", "LTC64B", "LTC128B", "LTC256B")
    size, narrow = access_size(operation)
    if narrow or not operation.has("E"):
        raise Unrunnable("it copies less than a word, or from an address of 32 bits")
    destination = in_window(SHARED_START, offset_in(operation))
    source, readers = wide_address(operation), operation.where(operation.truth(ALWAYS))
    words = _zero_filled(source, size, readers) if operation.has("ZFILL") else load(source, size, readers)
    operation.actions.append(Store(destination, words, size, operation.lanes, is_copy=True))


def _runs_in_any_lane(operation: SassOperation) -> bool:
    """Groups are counted for the whole warp."""
    return not operation.is_guarded or bool(operation.known_lanes()[0])


@RULES.rule("LDGDEPBAR")
def _end_group(operation: SassOperation) -> None:
    if not _runs_in_any_lane(operation):
        return
    barriers = {field.get(operation.word) for field in (WRITE_BARRIER, READ_BARRIER)} - {NO_BARRIER}
    operation.actions.append(RegisterWrite(COPY_BARRIERS, COPY_BARRIERS | sum(1 << barrier for barrier in barriers)))
    operation.manner = operation.manner._replace(ends_copy_group=True)


def _await_groups(operation: SassOperation, barriers: int, most: int) -> None:
    if barriers and operation.known(COPY_BARRIERS, barriers):
        operation.manner = operation.manner._replace(copy_groups_left=most)


@RULES.rule("DEPBAR")
def _await_counts(operation: SassOperation) -> None:
    """The first barrier may go on counting so many operations, and those in braces none."""
    counted, most = 0, 0
    if operation.has("LE"):
        counted, most = 1 << int(operation.take(OperandSort.WORD).name.removeprefix("SB")), operation.number()
    listed = re.findall(r"\d", operation.take(OperandSort.WORD).name) if operation.operands else []
    if _runs_in_any_lane(operation):
        _await_groups(operation, counted, most)
        _await_groups(operation, sum(1 << int(barrier) for barrier in listed), 0)


def follow_wait_mask(operation: SassOperation) -> None:
    """Any instruction may wait for the barrier that counts the groups. One that ends a group does so before that."""
    if not operation.manner.ends_copy_group:
        _await_groups(operation, WAIT.get(operation.word), 0)
