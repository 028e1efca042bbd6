"""The semantics of one of NVIDIA's chips from Maxwell on."""

from types import MappingProxyType

from gpuisa.engine.form import Form
from gpuisa.isa.limits import MultiprocessorLimits
from gpuisa.isa.sass.semantics import (
    conversions,
    copies,
    floats,
    flow,
    halves,
    integers,
    matrices,
    matrix_moves,
    mbarriers,
    memory,
    packed_integers,
    packing,
    predicates,
    warpgroups,
    warps,
)
from gpuisa.isa.sass.semantics.launch import BANKS, COPY_BARRIERS, UNKNOWN_CONSTANT, DriverConstants, first_values
from gpuisa.isa.sass.semantics.maxwell.book import maxwell_rules
from gpuisa.isa.sass.semantics.operation import LANES, SassChip, SassOperation, plain_mnemonic
from gpuisa.isa.sass.semantics.rules import SassRule
from gpuisa.isa.sass.semantics.unjudged import refuse_if_unjudged
from gpuisa.semantics.actions import Computation, Dispatch, Known, Semantics, Unrunnable

_FROM_VOLTA = (integers, packed_integers, predicates, floats, conversions, packing, halves, memory, warps, flow)
_FOR_MATRICES = (matrices, matrix_moves, warpgroups, copies, mbarriers)
_FIRST_WIDE_CHIP = 70


class SassSemantics(Semantics):
    lanes = LANES
    needs_alignment = True
    hidden_registers = tuple(
        register.detail for register in (*BANKS, COPY_BARRIERS, UNKNOWN_CONSTANT, flow.BARRIER_TEST, flow.SPARE_WORD)
    )
    first_thread_values = MappingProxyType({own.detail: 0 for own in (BANKS[0], COPY_BARRIERS, UNKNOWN_CONSTANT)})
    """One of the constants that are not known is the generic address of bank 0, through which arguments may be read."""

    def __init__(self, chip_number: int, limits: MultiprocessorLimits) -> None:
        self._chip = SassChip(chip_number, DriverConstants(chip_number))
        self.most_shared_bytes = limits.shared_in_block or limits.shared
        self.reserved_shared_bytes = limits.reserved_shared if limits.declares_reserved else 0
        rules: dict[str, SassRule] = {name: rule for module in _FROM_VOLTA for name, rule in module.RULES.items()}
        if chip_number >= _FIRST_WIDE_CHIP:
            self._rules = rules | {name: rule for module in _FOR_MATRICES for name, rule in module.RULES.items()}
        else:
            self._rules = maxwell_rules(rules)

    def computation(self, form: Form, word: int, known: Known) -> Computation:
        rule = self._rules.get(plain_mnemonic(form.mnemonic))
        if not rule:
            raise Unrunnable
        operation = SassOperation(self._chip, form, word, known)
        refuse_if_unjudged(operation)
        rule(operation)
        if self._chip.number >= copies.FIRST_CHIP:
            copies.follow_wait_mask(operation)
        return operation.computation()

    def is_predicate(self, name: str) -> bool:
        return name.startswith("P")

    def fill_constants(self, bank: bytearray, dispatch: Dispatch) -> None:
        self._chip.constants.fill(bank, dispatch)

    def start(self, dispatch: Dispatch) -> Computation:
        return first_values(dispatch)
