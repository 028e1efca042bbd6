"""The machine model of NVIDIA's chips from Maxwell on."""

import re
from collections.abc import Hashable, Sequence
from typing import TYPE_CHECKING

from gpuisa.engine.codec import Codec
from gpuisa.engine.form import Effects, Form
from gpuisa.engine.once import cache, cached_property
from gpuisa.engine.patterns import Pattern
from gpuisa.engine.printing import form_text
from gpuisa.isa.aspects import Aspect
from gpuisa.isa.model import (
    GUARD,
    Arithmetic,
    ArithmeticRule,
    Control,
    Guard,
    HiddenRegister,
    Model,
    OperandAspect,
    RegisterAspect,
    RoleRule,
)
from gpuisa.isa.registers import RegisterBank, Registers
from gpuisa.isa.roles import Role
from gpuisa.isa.sass.control import BARRIERS, CONTROL, FILLER, NO_BARRIER, REUSE, SCHEDULING
from gpuisa.isa.sass.form import SassForm
from gpuisa.isa.sass.usage import FLOW, Contribution, Usages, shown_registers

if TYPE_CHECKING:  # a job loads only what it uses
    from gpuisa.isa.limits import ChipLimits
    from gpuisa.isa.queues import Waiting
    from gpuisa.isa.stalls import Stalls
    from gpuisa.isa.timing import CycleCosts
    from gpuisa.isa.units import UnitRule

_ROLES = (
    RoleRule(Role.CALL, r"CALL|CAL|JCAL"),
    RoleRule(Role.NEEDS_RETURN_ADDRESS, r"CALL", r"\.NOINC"),
    RoleRule(Role.MAY_BE_JUMP, r"CALL", r"\.NOINC"),
    RoleRule(Role.THROUGH_REGISTER, r"CALL", r" U?R\d"),
    RoleRule(Role.THROUGH_REGISTER, r"BRX|BRXU|JMX|JMXU"),
    RoleRule(Role.PUSHES_RETURN, r"PRET"),
    RoleRule(Role.RETURN, r"RET"),
    RoleRule(Role.EXIT, r"EXIT"),
    RoleRule(Role.READS_PC, r"LEPC"),
    RoleRule(Role.TABLE_JUMP, r"BRX|BRXU"),
    RoleRule(Role.ABSOLUTE, r"JMP|JCAL|JMX|JMXU"),
    RoleRule(Role.ABSOLUTE, r"CALL", r"\.ABS"),
    RoleRule(Role.WAIT, r"DEPBAR"),
    RoleRule(Role.FENCE, r"BAR|MEMBAR"),
    RoleRule(Role.STORE, r"ST[GLS]?|STSM|STAS|STTM"),
    RoleRule(Role.WRITES_AFTER_SOURCES, r"SHFL|LDS|LDSM|ATOMS|MOVM|(TEX|TLD|TLD4)S?|TXD|TXQ|SULD"),
    RoleRule(Role.PREDICATE_WITH_SOURCES, r"ATOM"),
    RoleRule(Role.ORDERS_MEMORY, r"CCTL[LT]?|MEMBAR|FENCE|(CGA)?ERRBAR|SYNCS|ARRIVES|UCGABAR_.*|ACQ.*|PREEXIT"),
    RoleRule(Role.ORDERS_MEMORY, r"UBLK.*|UTMA.*|UTC.*|WARPGROUP|USETMAXREG|USETSHMSZ|NANOSLEEP|BPT"),
    RoleRule(Role.ASYNCHRONOUS_PRODUCT, r"[BHIQ]GMMA"),
    RoleRule(Role.COPIES_FROM_SHARED, r"UTMASTG|UTMAREDG"),
    RoleRule(Role.ENDS_GROUP_OF_PRODUCTS, r"[BHIQ]GMMA", r", gsb\d"),
    RoleRule(Role.WAITS_FOR_PRODUCTS, r"WARPGROUP", r"\.DEPBAR"),
    RoleRule(Role.HANDS_OVER_REGISTERS, r"WARPGROUP", r"\.ARRIVE"),
    RoleRule(Role.COPIES_TO_SHARED, r"LDGSTS|UTMALDG"),
    RoleRule(Role.COPIES_TO_SHARED, r"UBLKCP", r"\.S\.G"),
    RoleRule(Role.COPIES_FROM_SHARED, r"UTMASTG|UTMAREDG"),
    RoleRule(Role.ENDS_GROUP_OF_COPIES, r"LDGDEPBAR|UTMACMDFLUSH"),
    RoleRule(Role.MAY_WAIT_FOR_COPIES, r"ARRIVES"),
    RoleRule(Role.HANDS_OVER_COPIES, r"ARRIVES"),
    RoleRule(Role.MAY_WAIT_FOR_COPIES, r"SYNCS", r"\.PHASECHK"),
    RoleRule(Role.READS_SHARED, r"LDS|LDSM|[BHIQ]GMMA"),
    RoleRule(Role.WRITES_SHARED, r"STS?|STSM|STAS|ATOMS?|RED|REDAS|UMEMSETS"),
    RoleRule(Role.FILLER, r"NOP"),
    RoleRule(Role.BARRIER, r"BAR"),
    RoleRule(Role.SPILL, r"LDL|STL"),
    RoleRule(Role.SETS_REGISTER_COUNT, r"USETMAXREG"),
    RoleRule(Role.LOADS_DESCRIPTOR, r"ULDC", r"\.64 UR\d+, c\[0x0\]\[0x118\]$"),
    RoleRule(Role.READS_BLOCK_INDEX, r"S2U?R|CS2U?R", r"SR_CTAID"),
    RoleRule(Role.READS_BLOCK_INDEX_Z, r"S2U?R|CS2U?R", r"SR_CTAID\.Z"),
)
_FIRST_WIDE_CHIP = 70
_ROLES_BEFORE_VOLTA = (*_ROLES, RoleRule(Role.WRITES_AFTER_SOURCES, r"LD[GL]?|ATOM"))

_SOURCE = r"(U?R\d+(\.reuse)?|U?RZ|-?0x\w+)"
_ARITHMETIC = (
    ArithmeticRule(Arithmetic.MOVE, rf"(U?MOV(\.64)?|MOV32I) U?R\d+, {_SOURCE}"),
    ArithmeticRule(Arithmetic.MOVE, rf"IMAD(\.MOV)?(\.U32)? R\d+, RZ, RZ, {_SOURCE}"),
    ArithmeticRule(Arithmetic.ADD, r"U?IADD3? .*"),
)

_REGISTERS = Registers(
    ["CC"],
    [
        RegisterBank("P", 8),
        RegisterBank("UP", 8),
        RegisterBank("SB", 8),
        RegisterBank("B", 16),
        RegisterBank("R", 256),
        RegisterBank("UR", 256),
    ],
)
_COUNTED_BANKS = {"R": "registers", "P": "predicates", "UR": "uniform"}
_STACK_PUSHES = {"SSY": "SYNC", "PBK": "BRK", "PCNT": "CONT", "PLONGJMP": "LONGJMP"}
_OPERATION = re.compile(r"(?:@\S+ )?(\S+)")
_LEADING_CONTROL = re.compile(r"^\s*\[[^]]*\]\s*")
_LONGEST_STALL = 15


@cache
def _may_have_modifiers(codec: Codec) -> bool:
    """Whether its text may be joined to the mnemonic. That of an operand begins with a blank or a comma."""
    templates = codec.options if isinstance(codec, Pattern) else ()
    return any(template and not str(template[0]).startswith((" ", ",")) for template in templates)


class SassModel(Model):
    registers = _REGISTERS
    arithmetic_rules = _ARITHMETIC
    counted_banks = _COUNTED_BANKS
    stack_pushes = _STACK_PUSHES
    stack_repeats = ("CONT",)
    always_live = ("R1",)  # the stack pointer, as nvdisasm counts it
    scheduling_bits = CONTROL.mask | REUSE
    control_bits = SCHEDULING
    filler = FILLER
    closing_branch = "[B------:R-:W-:Y:S00] BRA ."
    end = "EXIT"
    counts_from_section = True

    def __init__(self, chip_number: int) -> None:
        super().__init__()
        self.chip_number = chip_number
        self.role_rules = _ROLES if chip_number >= _FIRST_WIDE_CHIP else _ROLES_BEFORE_VOLTA
        self._register_aspects: dict[Hashable, RegisterAspect] = {}
        self._slot_aspects: dict[Hashable, OperandAspect] = {}
        self._guard_aspects: dict[Hashable, Aspect[Guard | None]] = {}

    def register_aspects(self, form: Form) -> Sequence[RegisterAspect]:
        usages = form.behaviour.usage
        if not isinstance(usages, Usages):
            return super().register_aspects(form)
        return [self._register_aspect(form, contribution) for contribution in usages.contributions()]

    def named_aspects(self, form: Form) -> Sequence[RegisterAspect]:
        usages = form.behaviour.usage
        if not isinstance(usages, Usages):
            return super().named_aspects(form)
        return [self._register_aspect(form, contribution) for contribution in usages.named_contributions()]

    def misaligned_aspects(self, form: Form) -> Sequence[RegisterAspect]:
        from gpuisa.isa.sass.alignment import misaligned_aspects

        return misaligned_aspects(form, self.registers)

    def _register_aspect(self, form: Form, contribution: Contribution) -> RegisterAspect:
        key, bits, uses = contribution

        def find(word: int, mode: int) -> tuple[int, int]:
            reads = writes = 0
            for access, names in uses(self.unscheduled(form, word)):
                own_reads, own_writes = self.masks(access, names)
                reads |= own_reads
                writes |= own_writes
            return reads, writes

        scheduling = self.unscheduled(form, 0) & bits
        return self._register_aspects.setdefault((key, scheduling), Aspect(bits & ~self.scheduling_bits, find))

    def usage_aspects(self, form: Form) -> tuple[Sequence[OperandAspect], Aspect[Effects]] | None:
        usages = form.behaviour.usage
        if not isinstance(usages, Usages):
            return None
        operands = [self._slot_aspect(usages.contribution_of(slot)) for slot in form.slots]
        return operands, Aspect(usages.effects_bits, lambda word, _: usages.effects(word))

    def _slot_aspect(self, contribution: Contribution) -> OperandAspect:
        def find(word: int, _: int) -> tuple[str, tuple[str, ...]]:
            ((access, names),) = contribution.uses(word)
            return access, tuple(names)

        return self._slot_aspects.setdefault(contribution.key, Aspect(contribution.bits, find))

    def flow_aspect(self, form: Form) -> Aspect[str] | None:
        if form.mnemonic not in FLOW:
            return None
        usages = form.behaviour.usage
        assert isinstance(usages, Usages)
        bits = usages.flow_bits & ~self.scheduling_bits
        return Aspect(bits, lambda word, _: usages.flow(self.unscheduled(form, word)))

    def guard_aspect(self, form: Form) -> Aspect[Guard | None] | None:
        """Forms with the same codec for their guard share it."""
        codec = next((slot.codec for slot in form.slots if slot.name == GUARD), None)
        if not codec:
            return None

        def find(word: int, _: int) -> Guard | None:
            return self.guard(codec, word, shown_registers(codec, word))

        return self._guard_aspects.setdefault(codec, Aspect(codec.mask, find))

    @property
    def unit_rules(self) -> "Sequence[UnitRule]":
        from gpuisa.isa.sass.units import UNITS

        return UNITS

    @cached_property
    def waiting(self) -> "Waiting":
        from gpuisa.isa.sass.queues import SassScoreboard

        return SassScoreboard(self.registers, self.chip_number)

    @cached_property
    def stalls(self) -> "Stalls":
        from gpuisa.isa.sass.stalls import SassStalls

        return SassStalls(self, self.chip_number)

    @property
    def limits(self) -> "ChipLimits | None":
        from gpuisa.isa.sass.limits import LIMITS

        return LIMITS.get(self.chip_number)

    @cached_property
    def timing(self) -> "CycleCosts":
        from gpuisa.isa.sass.timing import timing_of

        return timing_of(self, self.chip_number)

    def category(self, form: Form) -> str:
        from gpuisa.isa.phrases import UNKNOWN, phrases

        summary = phrases("sass", "summaries").find(self.operation(form))
        return summary.section if summary else UNKNOWN.category

    def modifiers(self, form: Form, word: int) -> dict[str, object]:
        """Those of the mnemonic, such as `WIDE` and `U32`. The suffixes of operands are not among them."""
        operation = _OPERATION.match(form_text(form, word, 0) or "")
        return dict.fromkeys(operation[1].split(".")[1:], True) if operation else {}

    def modifier_bits(self, form: Form) -> int:
        bits = 0
        for slot in form.slots:
            if not slot.unofficial and slot.name != GUARD and _may_have_modifiers(slot.codec):
                bits |= slot.codec.mask
        return bits

    def hidden_register(self, form: Form) -> HiddenRegister | None:
        descriptor = form.descriptor if isinstance(form, SassForm) else None
        return HiddenRegister("UR", descriptor) if descriptor else None

    def control(self, form: Form, word: int) -> Control | None:
        if not any(slot.codec is CONTROL for slot in form.slots):
            return None
        stall, yields, write_barrier, read_barrier, waits = (field.get(word) for field in CONTROL.fields)
        return Control(
            stall,
            bool(yields),
            None if read_barrier == NO_BARRIER else read_barrier,
            None if write_barrier == NO_BARRIER else write_barrier,
            tuple(barrier for barrier in BARRIERS if waits >> barrier & 1),
        )

    def control_text(self, word: int) -> str:
        return CONTROL.show(word).strip()

    def line_with_control(self, line: str, word: int) -> str:
        return CONTROL.show(word) + _LEADING_CONTROL.sub("", line)

    def with_control(self, form: Form, word: int, control: Control) -> int:
        if not 0 <= control.stall <= _LONGEST_STALL:
            raise ValueError(f"a stall is from 0 to {_LONGEST_STALL} cycles, not {control.stall}")
        for barrier in (control.read_barrier, control.write_barrier, *control.waits):
            if barrier is not None and barrier not in BARRIERS:
                raise ValueError(f"the barriers are {BARRIERS[0]} to {BARRIERS[-1]}, not {barrier}")
        values = (
            control.stall,
            int(control.yields),
            NO_BARRIER if control.write_barrier is None else control.write_barrier,
            NO_BARRIER if control.read_barrier is None else control.read_barrier,
            sum(1 << barrier for barrier in set(control.waits)),
        )
        for field, value in zip(CONTROL.fields, values, strict=True):
            word = field.replace(word, value)
        return word
