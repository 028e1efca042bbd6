"""Learning the names of values, and the other mnemonics that the assembler takes."""

import re
from collections.abc import Iterable, Mapping
from functools import cache

from gpuisa.isa.amd import encodings
from gpuisa.isa.amd.syntax import without_suffix
from gpuisa.learn.amd.forms import sweep
from gpuisa.learn.amd.llvm import Llvm
from gpuisa.learn.amd.probe import read, word_of

# For each kind: an instruction that has it, the lowest bit and the count of its values, and where the name prints.
_NAMED_VALUES = {
    "hwreg": ("s_getreg_b32 s0, hwreg(0)", 0, 64, r"hwreg\((HW_\w+)\)"),
    "sendmsg": ("s_sendmsg 0", 0, 1024, r"sendmsg\((MSG_.*)\)"),
    "version": ("s_version 0", 0, 256, r" (UC_\w+)"),
    "target": ("exp mrt0 v0, v0, v0, v0", 4, 64, r"exp (?!invalid)(\w+)"),
    "format": ("tbuffer_load_format_x v0, off, s[0:3], 0 format:0", 19, 128, r"\[(BUF_FMT_\w+)\]"),
}
_UNPRINTED = {"format": {1: "BUF_FMT_8_UNORM"}}  # the default


def value_names(llvm: Llvm) -> dict[str, dict[int, str]]:
    kinds = {}
    answers = llvm.assemble([line for line, *_ in _NAMED_VALUES.values()])
    for (kind, (_, shift, count, pattern)), answer in zip(_NAMED_VALUES.items(), answers, strict=True):
        numbers: dict[str, int] = {}
        if not isinstance(answer, str):
            for value, printed in enumerate(read(llvm, [word_of(answer) | value << shift for value in range(count)])):
                if printed and (found := re.search(pattern, printed.text)):
                    numbers.setdefault(found[1], value)  # higher values repeat a name when they add ignored bits
        kinds[kind] = {value: name for name, value in numbers.items()} | (_UNPRINTED.get(kind, {}) if numbers else {})
    return kinds


# An alias is nearly always the name that another generation prints. These are swept for candidates, each with
# the formats that come closest to its own.
_NEIGHBOURS = {
    "gfx803": encodings.gfx9,
    "gfx950": encodings.gfx9,
    "gfx1010": encodings.gfx11,
    "gfx1030": encodings.gfx11,
    "gfx1200": encodings.gfx11,
}
_RESPELLINGS = (
    (r"(v_cmpx?)_t_", r"\1_tru_"),
    (r"(v_cmpx?)_tru_", r"\1_t_"),
    (r"(v_cmpx?)_ne_", r"\1_lg_"),
    (r"_iu(\d)", r"_i\1"),
    (r"v_mul_lo_u32", "v_mul_lo_i32"),
    (r"^exp$", "export"),
    (r"_d16_format_(\w+)", r"_format_d16_\1"),
    (r"_d16_hi_format_x", "_format_d16_hi_x"),
    (r"csub_u32", "csub"),
    (r"_(min|max|cmpswap)_f32", r"_f\1"),
    (r"_addtid_b32", "_dword_addtid"),
    (r"_nc_", "_"),
    (r"_add3_", "_add3_nc_"),
    (r"_xad_", "_xor_add_"),
    (r"_p2_", "_p2_new_"),
    (r"_(add|sub|subrev)_(?=[iu]\d)", r"_\1_nc_"),
)


@cache
def _neighbours_names() -> set[str]:
    names: set[str] = set()
    for processor, formats in _NEIGHBOURS.items():
        llvm, rivals = Llvm(processor), formats()
        for encoding in rivals:
            if encoding.name == encoding.family != "vopd":
                names |= {
                    without_suffix(each.mnemonic)[0]
                    for _, found in sweep(llvm, encoding, rivals)
                    for each in found.values()
                }
    return names


def candidate_names(own: Iterable[str]) -> set[str]:
    names = _neighbours_names().union(own)
    return names | {re.sub(pattern, spelling, name) for name in names for pattern, spelling in _RESPELLINGS}


def aliases(llvm: Llvm, examples: Mapping[str, str]) -> dict[str, list[str]]:
    """Each further mnemonic, with what it stands for. `examples` has valid operands for each real mnemonic."""
    names = sorted(candidate_names(examples) - examples.keys())
    answers = llvm.assemble(names)
    known = [
        name
        for name, answer in zip(names, answers, strict=True)
        if not isinstance(answer, str)
        or ("instruction not supported" not in answer and "invalid instruction" not in answer)
    ]
    operand_lists: dict[str, set[str]] = {}
    for name, operands in examples.items():
        operand_lists.setdefault(name.partition("_")[0], set()).add(operands)
    trials = [
        (name, operands)
        for name in known
        for operands in sorted(operand_lists.get(name.partition("_")[0], examples.values()))
    ]
    found: dict[str, set[str]] = {}
    for (name, _), answer in zip(
        trials, llvm.assemble([f"{name} {operands}" for name, operands in trials]), strict=True
    ):
        if not isinstance(answer, str) and (printed := read(llvm, [word_of(answer)])[0]):
            found.setdefault(name, set()).add(without_suffix(printed.mnemonic)[0])
    return {name: sorted(meanings) for name, meanings in found.items()}
