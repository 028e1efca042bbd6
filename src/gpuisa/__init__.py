"""Disassemble and assemble GPU machine code.

>>> import gpuisa
>>> isa = gpuisa.target("gfx900")
>>> isa.decode(bytes.fromhex("8002007e")).text
'v_mov_b32_e32 v0, 0'
>>> isa.encode("s_endpgm").hex()
'000081bf'
"""

from gpuisa.analysis.library import check, control_flow, diff, grep, stats
from gpuisa.binary import Binary, Kernel, assemble, open
from gpuisa.catalog import Target, target, targets
from gpuisa.errors import AsmError, AsmWarning, DecodeError, Error, FormatError, TargetError
from gpuisa.instruction import Instruction, Operand

__version__ = "0.1.0"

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
    "Target",
    "TargetError",
    "assemble",
    "check",
    "control_flow",
    "diff",
    "grep",
    "open",
    "stats",
    "target",
    "targets",
]
