"""The semantics of one AMD chip."""

from collections.abc import Sequence
from functools import cache

from gpuisa.engine.form import Form
from gpuisa.isa.amd.chips import Chip
from gpuisa.isa.amd.semantics import (
    atomics,
    comparisons,
    control,
    conversions,
    division,
    floats,
    integers,
    interpolation,
    lanes,
    memory,
    mfma,
    packed,
    small_floats,
    transposes,
    wmma,
)
from gpuisa.isa.amd.semantics.execution import Execution, registers_joined
from gpuisa.isa.amd.semantics.mode import MODE, USUAL_MODE, ModeRegister
from gpuisa.isa.amd.semantics.rules import Rule, matching
from gpuisa.isa.amd.semantics.start import first_values
from gpuisa.isa.amd.syntax import DUAL, without_suffix
from gpuisa.semantics.actions import Computation, Dispatch, Known, Semantics, Unrunnable
from gpuisa.semantics.types import U32

_NAMED_VGPRS = 256
_MOST_GIVEN_SGPRS = 32
_INDICES = ("v0", "v1", "v2", "ttmp7", "ttmp8", "ttmp9")
"""The registers that say which thread, wave and block it is."""
_RULES: Sequence[Rule] = (
    *control.RULES,
    *memory.RULES,
    *integers.RULES,
    *floats.RULES,
    *comparisons.RULES,
    *conversions.RULES,
    *division.RULES,
    *packed.RULES,
    *lanes.RULES,
    *atomics.RULES,
    *interpolation.RULES,
    *mfma.RULES,
    *wmma.RULES,
    *small_floats.RULES,
    *transposes.RULES,
)


@cache
def rule_for(mnemonic: str) -> tuple[Rule, Sequence[str]] | None:
    return matching(_RULES, without_suffix(mnemonic.strip())[0].replace("v_dual_", "v_"))


class AmdSemantics(Semantics):
    hidden_registers = (MODE.detail,)
    given_registers = frozenset(f"s{index}" for index in range(_MOST_GIVEN_SGPRS))

    def __init__(self, chip: Chip, most_shared_bytes: int) -> None:
        self._chip, self.most_shared_bytes = chip, most_shared_bytes
        self.lanes = 64 if chip.wave64 else 32
        self.running = registers_joined(chip.lane_mask("exec"))
        self.usual_values = {MODE.detail: USUAL_MODE} | dict.fromkeys(chip.lane_mask("exec"), U32.highest)
        self.first_thread_values = {**self.usual_values, **dict.fromkeys(_INDICES, 0)}

    def _performed(self, mnemonic: str, execution: Execution) -> Computation:
        found = rule_for(mnemonic)
        if not found:
            raise Unrunnable
        if execution.setting("gds"):
            raise Unrunnable("there is no GDS")
        rule, groups = found
        rule.perform(execution, *groups)
        return execution.computation()

    def computation(self, form: Form, word: int, known: Known) -> Computation:
        if not form.mnemonic.startswith("s_") and ModeRegister(self._chip, known).skips_vectors:
            return Computation([], is_issued=False)
        if DUAL not in form.mnemonic:
            return self._performed(form.mnemonic, Execution(self._chip, form, word, known))
        first, second = (
            self._performed(mnemonic, Execution(self._chip, form, word, known, side))
            for side, mnemonic in zip("xy", form.mnemonic.split(DUAL), strict=True)
        )
        return first._replace(actions=[*first.actions, *second.actions])

    def aliases(self, dispatch: Dispatch) -> tuple[tuple[str, str], ...]:
        """From CDNA 2 on, the AGPRs are the upper part of the VGPRs."""
        first, end = dispatch.settings.get("accum_offset"), min(dispatch.settings["next_free_vgpr"], _NAMED_VGPRS)
        return tuple((f"a{index - first}", f"v{index}") for index in range(first, end)) if first else ()

    def start(self, dispatch: Dispatch) -> Computation:
        return first_values(self._chip, dispatch, self.lanes)
