"""A function as the runs of one thread need it. An instruction's meaning is made when a run first asks."""

from bisect import bisect
from collections.abc import Callable, Mapping
from functools import cache, lru_cache
from typing import NamedTuple

from gpuisa.code.function import Function
from gpuisa.engine.form import Form
from gpuisa.engine.once import CACHE_LIMIT, cached_property
from gpuisa.hazards.lane_values import Bits
from gpuisa.isa.roles import Role
from gpuisa.semantics.actions import Computation, RegisterWrite, Semantics, Store, Unrunnable
from gpuisa.semantics.values import Term, Verb, parts_of

Input = int | str
"""A word that the launch decides: an address in global or constant memory, or the name of a register."""


class MemoryAccess(NamedTuple):
    address: Term
    size: int
    lanes: Term | None
    is_write: bool
    is_copy: bool = False


class WordMeaning:
    """What a word does, while some registers have these bits under these masks."""

    def __init__(self, conditions: Mapping[tuple[str, int], Bits], computation: Computation | None) -> None:
        self.conditions, self.computation = conditions, computation
        self.actions = computation.actions if computation else ()
        self.stores = [action for action in self.actions if isinstance(action, Store)]

    @cached_property
    def accesses(self) -> list[MemoryAccess]:
        found = [MemoryAccess(store.address, store.size, store.lanes, True, store.is_copy) for store in self.stores]
        result = next((action.value for action in self.actions if isinstance(action, RegisterWrite)), None)
        for part in parts_of(result) if result is not None else ():
            if part.verb is Verb.LOAD:
                address, *lanes = part.operands
                found.append(MemoryAccess(address, part.detail, lanes[0] if lanes else None, False))
        return found


_UNKNOWN_MEANING = WordMeaning({}, None)


@lru_cache(CACHE_LIMIT)
def _meanings(semantics: Semantics, form: Form, word: int) -> list[WordMeaning]:
    """Those that were met so far."""
    return []


class ThreadCode:
    def __init__(self, function: Function, semantics: Semantics) -> None:
        self.function, self.semantics = function, semantics
        self.running_mask = {part.detail for part in parts_of(semantics.running) if part.verb is Verb.REGISTER}
        """The registers that say which lanes are on."""
        self.spills = function.with_role(Role.SPILL)
        self.barrier_tests = set(function.with_role(Role.MAY_WAIT_FOR_COPIES))
        """A kernel that has barriers in memory may give each warp a part of its own."""
        self.work = 0
        """How often any run has asked for a meaning."""
        self.pointers: set[Input] = set()
        """The inputs that were seen to decide where a buffer is read, or whether."""
        self.writers, self._words = cache(self._find_writers), cache(self._find_word)
        code, references = function.decoded, function.references
        offsets = (address - code.address for address in (*references.relocations, *references.unlinked))
        self._unlinked = {bisect(code.offsets, offset) - 1 for offset in offsets if 0 <= offset < len(code.code)}
        """The instructions that lack a value until the code is linked or loaded."""

    def _find_writers(self, name: str) -> list[int]:
        registers = self.function.model.registers
        return self.function.code.writes.meeting(registers.mask([name])) if registers.has(name) else []

    def _find_word(self, index: int) -> tuple[Form | None, int]:
        code = self.function.decoded
        form = code.words.form_at(index)
        if not form or index in self._unlinked:
            return None, 0
        return form, code.model.unscheduled(form, code.word_at(index))

    def meaning(self, index: int, register: Callable[[str], Bits]) -> WordMeaning:
        """`register` gives what one holds when the instruction runs."""
        self.work += 1
        form, word = self._words(index)
        if not form:
            return _UNKNOWN_MEANING

        def masked(name: str, mask: int) -> Bits:
            bits = register(name)
            return None if bits is None else bits & mask

        meanings = _meanings(self.semantics, form, word)
        for meaning in meanings:
            if all(masked(name, mask) == bits for (name, mask), bits in meaning.conditions.items()):
                return meaning
        asked: dict[tuple[str, int], Bits] = {}

        def known(term: Term, mask: int) -> int:
            bits = asked[term.detail, mask] = masked(term.detail, mask)
            if bits is None:
                raise Unrunnable
            return bits

        try:
            computation = self.semantics.computation(form, word, known)
        except Unrunnable:
            computation = None
        meanings.append(meaning := WordMeaning(asked, computation))
        return meaning
