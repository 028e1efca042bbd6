"""Disassemble and assemble GPU machine code.

>>> import gpuisa
>>> isa = gpuisa.target("gfx900")
>>> isa.decode(bytes.fromhex("8002007e")).text
'v_mov_b32_e32 v0, 0'
>>> isa.encode("s_endpgm").hex()
'000081bf'
"""

from gpuisa.errors import AsmError, AsmWarning, DecodeError, Error, FormatError, RunError, TargetError
from gpuisa.light_typing import TYPE_CHECKING

if TYPE_CHECKING:
    from gpuisa.analysis.library import check, control_flow, diff, grep, stats
    from gpuisa.binary import Binary, Kernel, assemble, open
    from gpuisa.catalog import Target, target
    from gpuisa.emulator.library import run
    from gpuisa.instruction import Instruction, Operand
    from gpuisa.isa.instruction_sets import targets

__version__ = "0.2.0"

__all__ = [
    "AsmError",
    "AsmWarning",
    "Binary",
    "DecodeError",
    "Error",
    "FormatError",
    "Instruction",
    "Kernel",
    "Operand",
    "RunError",
    "Target",
    "TargetError",
    "assemble",
    "check",
    "control_flow",
    "diff",
    "grep",
    "open",
    "run",
    "stats",
    "target",
    "targets",
]

# Every command imports this package, and most need few of these. So each is imported when it is first used.
_MODULES = {
    **dict.fromkeys(("check", "control_flow", "diff", "grep", "stats"), "gpuisa.analysis.library"),
    **dict.fromkeys(("Binary", "Kernel", "assemble", "open"), "gpuisa.binary"),
    **dict.fromkeys(("Target", "target"), "gpuisa.catalog"),
    **dict.fromkeys(("Instruction", "Operand"), "gpuisa.instruction"),
    "run": "gpuisa.emulator.library",
    "targets": "gpuisa.isa.instruction_sets",
}

if not TYPE_CHECKING:  # or a misspelt name would pass the check of types

    def __getattr__(name):
        if name not in _MODULES:
            raise AttributeError(f"module 'gpuisa' has no attribute '{name}'")
        globals()[name] = getattr(__import__(_MODULES[name], fromlist=[name]), name)
        return globals()[name]

    def __dir__():
        return sorted({*globals(), *__all__})
