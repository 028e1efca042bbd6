"""The instruction sets, and finding an architecture by its name."""

from functools import lru_cache

from gpuisa.engine.spelling import nearest
from gpuisa.errors import TargetError
from gpuisa.isa.amd.architecture import AMD
from gpuisa.isa.architecture import Architecture, InstructionSet
from gpuisa.isa.sass.architecture import SASS
from gpuisa.isa.tesla.architecture import TESLA

INSTRUCTION_SETS: list[InstructionSet] = [AMD, TESLA, SASS]


def targets() -> list[str]:
    """Every target name."""
    return [name for instruction_set in INSTRUCTION_SETS for name in instruction_set.names()]


def instruction_set_of(name: str) -> InstructionSet | None:
    """Modes such as `xnack-` follow a processor's name, after a colon."""
    processor = name.partition(":")[0]
    for instruction_set in INSTRUCTION_SETS:
        if (processor if instruction_set.has_modes else name) in instruction_set.names():
            return instruction_set
    return None


def record_of(own: Architecture) -> InstructionSet:
    found = instruction_set_of(own.name)
    assert found, "an architecture comes from its instruction set"
    return found


def record_named(name: str) -> InstructionSet:
    return next(instruction_set for instruction_set in INSTRUCTION_SETS if instruction_set.name == name)


def is_supported(name: str) -> bool:
    return instruction_set_of(name) is not None


def may_label_object(name: str) -> bool:
    """Whether a file may have an object for this target, be it one that can be decoded or not."""
    return is_supported(name) or any(instruction_set.may_label_object(name) for instruction_set in INSTRUCTION_SETS)


def name_in_object(name: str) -> str:
    """What an object for this target says of itself, once it is taken out of the file that holds it."""
    for instruction_set in INSTRUCTION_SETS:
        if name in instruction_set.names() or instruction_set.is_real(name):
            return instruction_set.name_in_object(name)
    return name


def canonical_name(name: str) -> str:
    """A target's name as its vendor spells it."""
    name = name.strip().lower()
    for instruction_set in INSTRUCTION_SETS:
        if canonical := instruction_set.canonical_name(name):
            return canonical
    return name


@lru_cache(256)
def suits(wanted: str, actual: str) -> bool:
    """Whether one who asks for the first target wants an object that names the second."""
    return wanted == actual or any(instruction_set.suits(wanted, actual) for instruction_set in INSTRUCTION_SETS)


@lru_cache(256)
def is_fallback(wanted: str, actual: str) -> bool:
    """Whether an object for the second target, such as a generic one, gives way to one for the first."""
    return any(instruction_set.is_fallback(wanted, actual) for instruction_set in INSTRUCTION_SETS)


def leaves_open(actual: str) -> bool:
    """Whether an object with this target does not name its chip."""
    return any(instruction_set.leaves_open(actual) for instruction_set in INSTRUCTION_SETS)


def architecture(name: str, features: str | None = "", syntax: str | None = None) -> Architecture:
    """Raises `TargetError`."""
    name = canonical_name(name)
    if instruction_set := instruction_set_of(name):
        return instruction_set.find(name, features or "", syntax)
    if leaves_open(name):
        raise TargetError(f"'{name}' names no chip; give the target, such as gfx1100")
    processor, every_target = name.partition(":")[0], f"; the targets are {', '.join(targets())}"
    # A real chip that lacks a table is no misspelling of its neighbour.
    if any(instruction_set.is_real(processor) for instruction_set in INSTRUCTION_SETS):
        raise TargetError(f"unsupported target '{name}'{every_target}")
    raise TargetError(f"unknown target '{name}'{nearest(processor, targets()) or every_target}")


def dialects(own: Architecture) -> list[Architecture]:
    """The architecture in each of its syntaxes, the default first."""
    return [architecture(own.name, own.features, syntax) for syntax in own.syntaxes]
