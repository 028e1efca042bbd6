"""SASS's queues and scoreboard barriers. NVIDIA does not publish the queues: they are what its compiler counts on."""

import re
from collections.abc import Collection, Mapping

from gpuisa.engine.fields import Field
from gpuisa.engine.form import Form
from gpuisa.engine.once import cache
from gpuisa.isa.queues import BarrierUse, CopyUse, Queue, QueueRule, Scoreboard
from gpuisa.isa.registers import Registers
from gpuisa.isa.roles import Role
from gpuisa.isa.sass.control import BARRIERS, NO_BARRIER, READ_BARRIER, WAIT, WRITE_BARRIER
from gpuisa.isa.sass.form import SassForm

_SHARED_MEMORY = r"LDS|LDSM|ATOMS|STS|STSM|SHFL|MOVM"
_OTHER_MEMORY = r"LD[GL]?|ST[GL]?|ATOMG?|REDG?|LDGSTS|LDGMC|QSPC|STAS|REDAS"
_TEXTURES = r"(TEX|TLD|TLD4)S?|TMML|TXD|TXQ|SU(ATOM|LD|QUERY|RED|ST)"
_BULK = r"UBLK.*|UTMA.*|UTC(?!SHIFT).*|UMEMSETS|UREDGR|USTGR"
"""They read even their uniform registers late."""
_FORWARDING = (r"HMMA", r"IMMA", r"(HADD2|HMUL2|HFMA2)(_32I)?")
"""Where these have barriers, compilers still let one follow another by its distance alone."""
_HALVES = r"(HADD2|HMUL2|HFMA2)(_32I)?|HSETP?2"
_VOLTA, _TURING, _HOPPER = 70, 75, 90
_WITH_FAST_DOUBLES = (60, 70, 80, 90, 100, 107)
"""On the others, doubles go to a slow unit of variable latency."""


def _result_rules(chip_number: int) -> list[QueueRule]:
    special = r"MUFU|F2F|F2I|I2F|FRND|POPC|FLO|BREV"
    if chip_number < _TURING:
        special += r"|I2I"
    if chip_number >= _VOLTA:
        special += r"|FCHK"
    doubles = Queue("doubles", may_be_prompt=chip_number in _WITH_FAST_DOUBLES)
    memory = Queue("global and local memory", is_ordered=False)
    rules = [
        QueueRule(Queue("shared memory"), _SHARED_MEMORY),
        QueueRule(Queue("special functions"), special),
        QueueRule(doubles, r"DADD|DMUL|DFMA|DSETP|DMNMX|DSET|CLMAD"),
        QueueRule(Queue("constants"), r"LDC"),
        QueueRule(Queue("uniform constants"), r"LDCU"),
        QueueRule(Queue("special registers"), r"S2R"),
        QueueRule(Queue("uniform special registers"), r"S2UR"),
        QueueRule(Queue("reductions"), r"REDUX"),
        QueueRule(Queue("matches"), r"MATCH"),
        QueueRule(Queue("tensor memory"), r"LDTM"),
        QueueRule(memory if chip_number < _VOLTA else Queue("textures"), _TEXTURES),
        QueueRule(memory, r"LDG|LDL|LD|STG|STL|ST|LDGSTS|ATOMG?"),
    ]
    if chip_number < _HOPPER:
        rules.append(QueueRule(Queue("uniform copies"), r"R2UR"))
    return rules


_SOURCES = (
    QueueRule(Queue("loads and stores"), rf"{_OTHER_MEMORY}|{_SHARED_MEMORY}|{_TEXTURES}"),
    QueueRule(Queue("bulk operations"), _BULK),
)
_BANKS_READ_AT_ONCE = ("P", "UP", "UR", "B", "SB")
_PREDICATE_BANKS = ("P", "UP")
_CONVERGENCE_BANK = "B"
_SCOREBOARD_BANK = "SB"
_MOST_GROUPS_LEFT = 7
_BARRIER_FIELDS = WAIT.mask | WRITE_BARRIER.mask | READ_BARRIER.mask


def _bit(barrier: int) -> int:
    return 0 if barrier == NO_BARRIER else 1 << barrier


@cache
def _barrier_use(bits: int) -> BarrierUse:
    return BarrierUse(WAIT.get(bits), _bit(WRITE_BARRIER.get(bits)), _bit(READ_BARRIER.get(bits)))


class SassScoreboard(Scoreboard):
    barrier_bits = _BARRIER_FIELDS
    barrier_count = len(BARRIERS)
    copy_bits = _BARRIER_FIELDS
    handover_line = "WARPGROUP.ARRIVE"

    def __init__(self, registers: Registers, chip_number: int) -> None:
        read_at_once = registers.mask(["CC"]) | sum(map(registers.bank_mask, _BANKS_READ_AT_ONCE))
        super().__init__(_result_rules(chip_number), _SOURCES, read_at_once, registers.bank_mask(_CONVERGENCE_BANK))
        self._held, self._uniform = registers.every_register & ~read_at_once, registers.bank_mask("UR")
        self._chip_number, self._forwarding_pipe = chip_number, cache(self._find_forwarding_pipe)
        banks = [registers.banks[prefix] for prefix in _PREDICATE_BANKS]
        self.predicates = [registers.mask([f"{bank.prefix}{index}"]) for bank in banks for index in range(bank.size)]

    def held_sources(self, form: Form) -> int:
        return self._held | self._uniform if re.fullmatch(_BULK, form.mnemonic) else self._held

    def settable(self, form: Form, word: int) -> tuple[bool, bool]:
        assert isinstance(form, SassForm)

        def may_set(field: Field) -> bool:
            changed = field.replace(word, BARRIERS[0])
            checks = (check for check in form.checks if check.mask & field.mask)
            return all(check.template(changed) is not None for check in checks)

        return may_set(WRITE_BARRIER), may_set(READ_BARRIER)

    def usually_set(self, form: Form) -> tuple[bool, bool]:
        use = self.barriers(form.defaults)
        return bool(use.written), bool(use.read)

    def forwarding_pipe(self, form: Form) -> str:
        return self._forwarding_pipe(form.mnemonic)

    def _find_forwarding_pipe(self, mnemonic: str) -> str:
        if self._chip_number < _VOLTA:
            return ""
        return next((pipe for pipe in _FORWARDING if re.fullmatch(pipe, mnemonic)), "")

    def ordered_pipe(self, form: Form) -> str:
        return "halves" if re.fullmatch(_HALVES, form.mnemonic) else ""

    def barriers(self, word: int) -> BarrierUse:
        return _barrier_use(word & _BARRIER_FIELDS)

    def waits(self, form: Form, word: int) -> Mapping[int, int]:
        """`DEPBAR.LE SB1, 0x2, {4,3}` lets barrier 1 count two operations, and the listed ones none."""
        waits: dict[int, int] = {}
        counted = None
        for slot, (_, registers) in zip(form.slots, form.usage(word).operands, strict=True):
            text = "" if slot.unofficial else slot.codec.text(word) or ""
            if registers and registers[0].startswith(_SCOREBOARD_BANK):
                counted = int(registers[0].removeprefix(_SCOREBOARD_BANK))
            elif "{" in text:
                waits |= {barrier: 0 for barrier in BARRIERS if str(barrier) in text}
            elif text and counted is not None and isinstance(most := slot.codec.meaning(word).value, int):
                waits[counted] = most
        return waits

    def copy_use(self, form: Form, word: int, operation: str, roles: Collection[Role]) -> CopyUse:
        """A group of copies may end with any barrier. A bulk copy into shared memory is in no group."""
        use = self.barriers(word)
        waits = dict(self.waits(form, word)) if Role.WAIT in roles else {}
        waits |= {barrier: 0 for barrier in BARRIERS if use.waits >> barrier & 1}
        is_grouped = Role.COPIES_TO_SHARED in roles and not re.fullmatch(_BULK, operation)
        is_grouped |= Role.COPIES_FROM_SHARED in roles
        raised = use.written | use.read if Role.ENDS_GROUP_OF_COPIES in roles else 0
        return CopyUse(
            tuple(map(str, BARRIERS)) if is_grouped else (),
            tuple(str(barrier) for barrier in BARRIERS if raised >> barrier & 1),
            tuple((str(barrier), most) for barrier, most in waits.items()),
            Role.COPIES_FROM_SHARED in roles,
        )

    def copy_advice(self, use: CopyUse | None) -> str:
        if use and use.covering:
            end = "UTMACMDFLUSH" if use.is_outward else "LDGDEPBAR"
            return f"end its group with {end}, and wait for that with DEPBAR.LE"
        return "wait for its barrier with SYNCS.PHASECHK"

    def advice(self, barrier: int | None, is_source: bool) -> str:
        if barrier is not None:
            return f"add barrier {barrier} to the wait mask"
        return f"give that a {'read' if is_source else 'write'} barrier, and wait for it here"

    def groups_left(self, form: Form, word: int) -> int:
        meanings = (slot.codec.meaning(word) for slot in form.slots)
        return next((own.value for own in meanings if own.kind == "immediate" and isinstance(own.value, int)), 0)

    def group_wait(self, most: int) -> str:
        return f"WARPGROUP.DEPBAR.LE gsb0, {min(most, _MOST_GROUPS_LEFT):#x}"

    def group_advice(self, most: int | None) -> str:
        if most is None:
            return f"end its group with gsb0, and put {self.group_wait(0)} before this"
        return f"put {self.group_wait(most)} before it"
