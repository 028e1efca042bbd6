"""The groups of instructions, the registers and the sources that the rules share."""

from collections.abc import Callable
from functools import lru_cache

from gpuisa.engine.codec import Codec
from gpuisa.engine.form import Form
from gpuisa.engine.once import CACHE_LIMIT
from gpuisa.isa.amd.units import TRANSCENDENTAL
from gpuisa.isa.decoded import Decoded
from gpuisa.isa.distances import Group

LLVM = "what llc 22 inserts"

VGPRS, AGPRS, VECTOR_REGISTERS = ("v",), ("a",), ("v", "a")
EXEC, VCC, M0 = ("exec_lo", "exec_hi"), ("vcc_lo", "vcc_hi"), ("m0",)
SGPRS = ("s", "ttmp", *VCC)
SCALAR_REGISTERS = (*SGPRS, *EXEC, *M0, "flat_scratch_lo", "flat_scratch_hi")

_VECTOR_MEMORY = r"mubuf.*|mtbuf.*|mimg.*|flat.*|global.*|scratch.*|vbuffer.*|vimage.*|vsample.*"

ANY = Group(".*")
VALU = Group("v_.*")
TRANS = Group(TRANSCENDENTAL)
OTHER_THAN_TRANS = Group(rf"(?!{TRANSCENDENTAL})v_.*")
SALU = Group("s_.*", "sop.*")
SMEM = Group("s_.*", "smem.*|smrd.*")
VMEM = Group(".*", _VECTOR_MEMORY)
DS = Group("ds_.*", "ds.*")
MEMORY = Group(".*", rf"{_VECTOR_MEMORY}|ds.*")
OUTSIDE_VMEM = Group(".*", rf"(?!{_VECTOR_MEMORY}).*")
EXPORT = Group("exp|export")
CMPX = Group("v_cmps?x_.*")
PERMLANE = Group("v_permlane.*")
SETREG, GETREG = Group("s_setreg_.*"), Group("s_getreg_.*")


def modifier(form: Form, word: int, name: str) -> object:
    """None unless the text shows it."""
    for slot in form.slots:
        if name in (shown := slot.codec.modifiers(word)):
            return shown[name]
    return None


def showing(name: str) -> Callable[[Form, int], bool]:
    return lambda form, word: bool(modifier(form, word, name))


@lru_cache(CACHE_LIMIT)
def _registers(codec: Codec, bits: int) -> tuple[str, ...]:
    return codec.meaning(bits).registers


def registers_of(form: Form, word: int, operand: str) -> tuple[str, ...]:
    for slot in form.slots:
        if slot.name == operand:
            return _registers(slot.codec, word & slot.codec.reach)
    return ()


def operand_registers(instruction: Decoded, operand: str) -> tuple[str, ...]:
    """The real ones, where they are renamed."""
    form = instruction.form
    assert form
    usage = instruction.architecture.model.usage(form, instruction.word, instruction.mode)
    return next(
        (names for slot, (_, names) in zip(form.slots, usage.operands, strict=True) if slot.name == operand), ()
    )


def operation_of(instruction: Decoded) -> str:
    assert instruction.form
    return instruction.architecture.model.operation(instruction.form)


def constant_of(form: Form, word: int) -> int:
    """The 16 bits that a scalar instruction has in its first word."""
    return word & 0xFFFF
