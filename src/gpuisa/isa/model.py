"""The machine model: what instructions do, as far as analyses and edits need to know it.

Each instruction set has a subclass of `Model` in its `model.py`, which is mostly rows of data. Its units, queues and
limits are in files of those names beside that. Only `registers` is needed; the rest can be left out.
"""

import re
from collections.abc import Mapping, Sequence
from enum import Enum, auto
from functools import lru_cache, partial
from typing import TYPE_CHECKING, NamedTuple

from gpuisa.engine.codec import Codec
from gpuisa.engine.codecs import Choice, Destination, Number
from gpuisa.engine.fields import Field
from gpuisa.engine.form import Effects, Form, Usage
from gpuisa.engine.once import cache, cached_property
from gpuisa.engine.printing import form_text
from gpuisa.isa.aspects import ALL_BITS, Aspect, constant
from gpuisa.isa.registers import Registers
from gpuisa.isa.roles import Role

if TYPE_CHECKING:  # a job loads only what it uses
    from gpuisa.isa.distances import Spacings
    from gpuisa.isa.hints import Hints
    from gpuisa.isa.lanes import LaneMasks
    from gpuisa.isa.limits import ChipLimits
    from gpuisa.isa.queues import Queue, Waiting
    from gpuisa.isa.stalls import Stalls
    from gpuisa.isa.timing import CycleCosts
    from gpuisa.isa.units import Unit, UnitRule

GUARD = "guard"
"""The name of the slot that holds an instruction's predicate."""
_MOST_FACTS = 1 << 18
_pattern = cache(re.compile)
_WITHOUT_REGISTERS = Codec.meaning, Number.meaning, Choice.meaning, Destination.meaning
"""A codec that has inherited one of these never names a register."""

RegisterAspect = Aspect[tuple[int, int]]
"""It gives the masks of some registers that are read, and of some that are written. Its context is the mode."""
OperandAspect = Aspect[tuple[str, tuple[str, ...]]]
"""It gives the access and the registers of one slot. Its context is the mode."""


class RoleRule(NamedTuple):
    """An instruction has the role if the first pattern matches its mnemonic, and the second is found in its text."""

    role: Role
    mnemonics: str
    text: str = ""
    switch: str = ""
    """The name of a modifier that it must show. That is far quicker to tell than what its text has."""


class Guard(NamedTuple):
    register: int
    """As a mask."""
    test: str
    is_negated: bool

    @property
    def opposite(self) -> "Guard":
        return Guard(self.register, self.test, not self.is_negated)


class Facts(NamedTuple):
    """What one word does. Registers are masks; see `Registers`."""

    mnemonic: str
    """For messages, and to tell whether two instructions are of one kind."""
    reads: int = 0
    writes: int = 0
    flow: str = "next"
    guard: Guard | None = None
    """Without one, each write ends the life of the old value."""
    branches: bool = False
    """It names a destination."""
    roles: frozenset[Role] = frozenset()


class Arithmetic(Enum):
    """The operations with which programs compute addresses of code. Each works on its sources, in order."""

    MOVE = auto()
    """The last source is the result."""
    ADD = auto()
    SUBTRACT = auto()
    ADD_WITH_CARRY = auto()
    SUBTRACT_WITH_BORROW = auto()
    ABSOLUTE = auto()
    EXTEND_ADDRESS = auto()
    """It fills the bits above the 48 of an address, and so leaves the address as it is."""
    AT_LEAST = auto()
    """A signed comparison, as are the next three. It sets the condition."""
    ABOVE = auto()
    BELOW = auto()
    AT_MOST = auto()
    BRANCH_IF_SET = auto()
    BRANCH_IF_CLEAR = auto()
    TO_LANE = auto()
    """It puts its first source in one lane of a vector register, whose number is its second."""
    FROM_LANE = auto()


class ArithmeticRule(NamedTuple):
    """The first rule whose pattern matches an instruction's text, less its guard, applies."""

    operation: Arithmetic
    text: str


class Control(NamedTuple):
    """How an instruction is scheduled, where the code itself says so."""

    stall: int
    yields: bool
    read_barrier: int | None
    write_barrier: int | None
    waits: tuple[int, ...]
    """The barriers that it waits for."""


class HiddenRegister(NamedTuple):
    """One that a form reads, though its text does not show it."""

    prefix: str
    field: Field


class Renaming:
    """State that makes an operand mean another register than it names. A *mode* is its value, 0 at an entry."""

    def may_occur(self, code: bytes | memoryview) -> bool:
        """A quick test: if it is false, the mode is 0 throughout."""
        raise NotImplementedError

    def sets_mode(self, form: Form) -> bool:
        raise NotImplementedError

    def mode_after(self, form: Form, word: int, mode: int) -> int:
        raise NotImplementedError

    def places(self, form: Form) -> Sequence[int | None]:
        """For each slot, a number for the part of the mode that renames it; None if no part does."""
        raise NotImplementedError

    def moved(self, registers: tuple[str, ...], place: int, mode: int) -> tuple[str, ...]:
        """The real registers of an operand in such a place."""
        raise NotImplementedError

    def renamed(self, form: Form, usage: Usage, mode: int) -> Usage:
        """With the real registers."""
        operands = [
            (access, names if place is None else self.moved(names, place, mode))
            for (access, names), place in zip(usage.operands, self.places(form), strict=True)
        ]
        return Usage(operands, usage.effects)

    def spell(self, registers: Sequence[str]) -> str:
        """Some real registers as one operand."""
        raise NotImplementedError

    def annotated(self, text: str, real: str) -> str:
        """An operand's text, with a comment that has its real registers."""
        raise NotImplementedError


class Model:
    registers: Registers
    counted_banks: Mapping[str, str] = {}
    """The prefix of each bank that `stats` counts, the main one first, with its title."""
    fixed_banks: Sequence[str] = ()
    """Those in which each register has a meaning of its own, so that a program cannot choose among them."""
    role_rules: Sequence[RoleRule] = ()
    spill_roles: Mapping[str, Role] = {}
    """Where compilers only count spills: the resource that has each count, and the role of their instructions."""
    arithmetic_rules: Sequence[ArithmeticRule] = ()
    condition = ""
    """The register that holds the carry and the result of a comparison, for `Arithmetic`."""
    stack_pushes: Mapping[str, str] = {}
    """Older chips keep a stack of places. Each key pushes one, to which the instruction that is its value then goes."""
    stack_repeats: Sequence[str] = ()
    """Those of the latter that go back, and leave the place on the stack."""
    always_live: Sequence[str] = ()
    read_as_zero: Sequence[str] = ()
    """Compilers read these without declaring them, as what is beyond the count is zero."""
    renaming: Renaming | None = None
    scheduling_bits = 0
    """Words that differ only in these bits do the same."""
    control_bits = 0
    """Those of them that only a control field gives."""
    filler = ""
    """The instruction that pads code. Without one, zeros do."""
    closing_branch = ""
    """The branch to itself that compilers put after a kernel, if they do."""
    end = "an exit"
    """The instruction that ends a kernel."""
    counts_from_section = False
    """Addresses in registers are offsets from the start of the function's section."""

    def __init__(self) -> None:
        self._facts = lru_cache(_MOST_FACTS)(self._find_facts)
        self._rules_for = cache(self._find_rules)
        self._operand_aspect = cache(self._new_operand_aspect)
        self._names_aspect = cache(self._new_names_aspect)

    @property
    def unit_rules(self) -> "Sequence[UnitRule]":
        return ()

    @property
    def waiting(self) -> "Waiting | None":
        """Its queues, and how code waits for them. None if the chip waits by itself."""
        return None

    @property
    def stalls(self) -> "Stalls | None":
        """Its pipes, if each instruction says how long to stall for results of fixed latency."""
        return None

    @property
    def distances(self) -> "Spacings | None":
        """The rules that keep instructions apart, where code has no field for that."""
        return None

    @property
    def hints(self) -> "Hints | None":
        return None

    @property
    def limits(self) -> "ChipLimits | None":
        return None

    @property
    def lanes(self) -> "LaneMasks | None":
        """None unless the program switches lanes on and off through a register."""
        return None

    @property
    def timing(self) -> "CycleCosts | None":
        return None

    def usage(self, form: Form, word: int, mode: int = 0) -> Usage:
        """The registers of each operand and the implicit ones, by name."""
        usage = form.usage(word)
        if mode and self.renaming:
            return self.renaming.renamed(form, usage, mode)
        return usage

    def unscheduled(self, form: Form, word: int) -> int:
        """With the form's usual scheduling."""
        return word & ~self.scheduling_bits | form.defaults & self.scheduling_bits

    def facts(self, form: Form, word: int, mode: int = 0) -> Facts:
        return self._facts(form, self.unscheduled(form, word) if self.scheduling_bits else word, mode)

    def _find_facts(self, form: Form, word: int, mode: int) -> Facts:
        operands, effects = self.usage(form, word, mode)
        reads, writes = self.registers.mask(effects.reads), self.registers.mask(effects.writes)
        guard = None
        for slot, (access, names) in zip(form.slots, operands, strict=True):
            if not names:
                continue
            own_reads, own_writes = self.masks(access, names)
            reads |= own_reads
            writes |= own_writes
            if slot.name == GUARD:
                guard = self.guard(slot.codec, word, names)
        branches = any(slot.codec.branch for slot in form.slots)
        return Facts(mnemonic_of(form), reads, writes, effects.flow, guard, branches, self.roles(form, word))

    def guard(self, codec: Codec, word: int, names: Sequence[str]) -> Guard | None:
        """From the operand that shows it, and the registers of that."""
        if not names:
            return None
        test = (codec.text(word) or "").replace("!", "")
        return Guard(self.registers.mask(names), test, codec.meaning(word).negated)

    def masks(self, access: str, names: Sequence[str]) -> tuple[int, int]:
        """What an operand reads, and what it writes."""
        registers = self.registers.mask(names)
        return registers if "r" in access else 0, registers if "w" in access else 0

    def register_aspects(self, form: Form) -> Sequence[RegisterAspect]:
        """Together they give the `reads` and `writes` of `facts`, much sooner for many words."""
        accesses, effects, _, usage = form.behaviour
        if usage:
            return [Aspect(ALL_BITS & ~self.scheduling_bits, partial(self._all_masks, form))]
        places = self.renaming.places(form) if self.renaming else [None] * len(form.slots)
        aspects = [
            self._operand_aspect(slot.codec, access, place)
            for slot, access, place in zip(form.slots, accesses, places, strict=True)
            if type(slot.codec).meaning not in _WITHOUT_REGISTERS
        ]
        if effects.reads or effects.writes:
            aspects.append(constant((self.registers.mask(effects.reads), self.registers.mask(effects.writes))))
        return aspects

    def named_aspects(self, form: Form) -> Sequence[RegisterAspect]:
        """Together they give the registers that its operands name, without renaming, each in either mask."""
        if form.behaviour.usage:
            return [Aspect(ALL_BITS & ~self.scheduling_bits, partial(self._named_masks, form))]
        codecs = (slot.codec for slot in form.slots if type(slot.codec).meaning not in _WITHOUT_REGISTERS)
        return [self._operand_aspect(codec, "r", None) for codec in codecs]

    def misaligned_aspects(self, form: Form) -> Sequence[RegisterAspect]:
        """They give the tuples that should begin at a multiple of two, and of four, where a word can say otherwise."""
        return ()

    def _named_masks(self, form: Form, word: int, mode: int) -> tuple[int, int]:
        return self.registers.mask(name for _, names in form.usage(word).operands for name in names), 0

    def _all_masks(self, form: Form, word: int, mode: int) -> tuple[int, int]:
        facts = self.facts(form, word, mode)
        return facts.reads, facts.writes

    def _new_operand_aspect(self, codec: Codec, access: str, place: int | None) -> RegisterAspect:
        names = self._names_aspect(codec, access, place)
        return Aspect(names.bits, lambda word, mode: self.masks(*names.find(word, mode)))

    def _new_names_aspect(self, codec: Codec, access: str, place: int | None) -> OperandAspect:
        def find(word: int, mode: int) -> tuple[str, tuple[str, ...]]:
            names = codec.named_registers(word)
            if mode and self.renaming and place is not None:
                names = self.renaming.moved(names, place, mode)
            return access, names

        return Aspect(0 if type(codec).meaning in _WITHOUT_REGISTERS else codec.naming_bits, find)

    def usage_aspects(self, form: Form) -> tuple[Sequence[OperandAspect], Aspect[Effects]] | None:
        """They give the two halves of `usage`. None if that depends on the whole word."""
        accesses, effects, _, usage = form.behaviour
        if usage:
            return None
        places = self.renaming.places(form) if self.renaming else [None] * len(form.slots)
        codecs = [slot.codec for slot in form.slots]
        return list(map(self._names_aspect, codecs, accesses, places)), constant(effects)

    def flow_aspect(self, form: Form) -> Aspect[str] | None:
        """It gives the `flow` of `facts`. None if that is always `next`."""
        if form.behaviour.usage:
            return Aspect(ALL_BITS & ~self.scheduling_bits, lambda word, _: self.facts(form, word).flow)
        flow = form.behaviour.effects.flow
        return None if flow == "next" else constant(flow)

    def guard_aspect(self, form: Form) -> Aspect[Guard | None] | None:
        """It gives the `guard` of `facts`. None if there never is one."""
        if all(slot.name != GUARD for slot in form.slots):
            return None
        return Aspect(ALL_BITS & ~self.scheduling_bits, lambda word, _: self.facts(form, word).guard)

    def operation(self, form: Form) -> str:
        """The name that the rules for roles, units and queues match."""
        return mnemonic_of(form)

    def _find_rules(self, form: Form) -> tuple[frozenset[Role], list[RoleRule]]:
        """The roles that every word of the form has, and the rules that depend on the word."""
        operation = self.operation(form)
        rules = [rule for rule in self.role_rules if _pattern(rule.mnemonics).fullmatch(operation)]
        rules = [rule for rule in rules if not rule.switch or rule.switch in form.named]
        varying = [rule for rule in rules if rule.text or rule.switch]
        return frozenset(rule.role for rule in rules if rule not in varying), varying

    def roles(self, form: Form, word: int) -> frozenset[Role]:
        roles, rules = self._rules_for(form)
        if not rules:
            return roles
        rules = [rule for rule in rules if not rule.switch or form.named[rule.switch].codec.modifiers(word)]
        text = ""
        if any(rule.text for rule in rules):
            text = form_text(form, word, 0) or ""
        return roles.union(rule.role for rule in rules if re.search(rule.text, text))

    def role_bits(self, form: Form) -> int:
        """Those of a word that `roles` looks at."""
        bits = 0
        for rule in self._rules_for(form)[1]:
            bits |= ALL_BITS if rule.text else form.named[rule.switch].codec.reach
        return bits & ~self.scheduling_bits

    def may_have_role(self, form: Form, role: Role) -> bool:
        """Whether any word of the form has it. That is much quicker to tell than what one word does."""
        roles, rules = self._rules_for(form)
        return role in roles or any(rule.role is role for rule in rules)

    def certain_roles(self, form: Form) -> frozenset[Role]:
        """Those that every word of the form has."""
        return self._rules_for(form)[0]

    def unit(self, form: Form) -> "Unit | None":
        operation = self.operation(form)
        return next((rule.unit for rule in self.unit_rules if re.fullmatch(rule.operations, operation)), None)

    def queue(self, form: Form, has_result: bool) -> "Queue | None":
        """The one that its work goes through, if its result may come late."""
        return self.waiting.queue(self.operation(form), has_result) if self.waiting else None

    def category(self, form: Form) -> str:
        """The heading under which `stats` counts it."""
        unit = self.unit(form)
        return unit.value if unit else "Other"

    def arithmetic(self, text: str) -> Arithmetic | None:
        if text.startswith("@"):
            text = text.partition(" ")[2]
        for pattern, operation in self._arithmetic:
            if pattern.fullmatch(text):
                return operation
        return None

    @cached_property
    def _arithmetic(self) -> list[tuple[re.Pattern[str], Arithmetic]]:
        return [(re.compile(rule.text), rule.operation) for rule in self.arithmetic_rules]

    def modifiers(self, form: Form, word: int) -> dict[str, object]:
        """Those that the text shows, by name."""
        modifiers: dict[str, object] = {}
        for slot in form.slots:
            if not slot.unofficial:
                modifiers |= slot.codec.modifiers(word)
        return modifiers

    def modifier_bits(self, form: Form) -> int:
        """Those that `modifiers` depends on."""
        bits = 0
        for slot in form.slots:
            if slot.codec.keywords or type(slot.codec).modifiers is not Codec.modifiers:
                bits |= slot.codec.reach
        return bits

    def always_runs(self, form: Form, word: int) -> bool:
        """Whether a guard that its text may show has no effect."""
        return False

    def hidden_guard(self, form: Form, word: int) -> tuple[str, ...] | None:
        """If it has a guard that its text does not show: the registers of that."""
        return None

    def control(self, form: Form, word: int) -> Control | None:
        return None

    def with_control(self, form: Form, word: int, control: Control) -> int:
        """Raises `ValueError` for a value that does not fit."""
        raise NotImplementedError

    def control_text(self, word: int) -> str:
        """Its control field, as a line begins with it."""
        raise NotImplementedError

    def line_with_control(self, line: str, word: int) -> str:
        """With the control field of that word."""
        raise NotImplementedError

    def hidden_register(self, form: Form) -> HiddenRegister | None:
        return None

    def may_branch(self, data: bytes) -> bool:
        """Whether bytes that do not decode may be an instruction that depends on where code lies."""
        return True


def mnemonic_of(form: Form) -> str:
    """That of a dual instruction is its first half's."""
    return form.mnemonic.partition(" ")[0]
