"""Finding what an edit may have broken."""

from collections.abc import Iterator
from typing import NamedTuple

from gpuisa.analysis import facts
from gpuisa.analysis.barriers import Barriers
from gpuisa.analysis.counters import Counters
from gpuisa.analysis.function import Function
from gpuisa.analysis.pending import Hazard
from gpuisa.containers import descriptor
from gpuisa.containers.amd_target import AmdTarget
from gpuisa.containers.amdgpu import CodeObject
from gpuisa.program.resources import Excess, Limit, amd_limits, nvidia_limit

_MOST_NAMED = 4


class Finding(NamedTuple):
    """Something that is wrong in a kernel."""

    target: str
    kernel: str
    address: int
    rule: str
    """`missing-wait`, `bad-branch`, `runs-off-end`, `register-count` or `undecodable`."""
    message: str
    other: int | None = None
    """The address of the instruction that it should wait for."""


Found = tuple[int, str, str, int | None]
"""The index of an instruction, the rule, what is wrong with it, and another's address."""


def _worded(function: Function, hazard: Hazard) -> Found:
    origin = function.instructions[hazard.origin]
    names = facts.names_of(hazard.registers)
    registers = ", ".join(names if len(names) <= _MOST_NAMED else [*names[: _MOST_NAMED - 1], "…", names[-1]])
    is_return = hazard.is_read and not function.facts[hazard.user].reads & hazard.registers
    verb = "returns" if is_return else "reads" if hazard.is_read else "overwrites"
    other = f"'{origin.text}' at {origin.address:#x} has {'read' if hazard.is_source else 'written'}"
    return (
        hazard.user,
        "missing-wait",
        f"{verb} {registers} before {other} {'it' if len(names) == 1 else 'them'}; {hazard.fix}",
        origin.address,
    )


def _stray(function: Function, address: int) -> str:
    """Empty if it is an instruction of another function, to which hand-written AMD code may branch."""
    region, owner = function.region, function.owner
    others = owner.regions if isinstance(owner, CodeObject) else [region]
    home = next((each for each in (region, *others) if 0 <= address - each.address < len(each.code)), None)
    if not home or (home.kind == "gap" and not any(home.code)):
        return "outside the code"
    if home is region or not Function(owner, home, function.target).code.at(address):
        return "inside an instruction"
    return (
        "in the padding between functions"
        if home.kind == "gap"
        and Function(owner, home, function.target).instructions[0].text.startswith(("s_nop", "s_code_end"))
        else ""
    )


def _flow(function: Function) -> Iterator[Found]:
    graph, end = function.graph, "s_endpgm" if function.is_amd else "EXIT"
    for block in (graph.blocks[number] for number in graph.reachable):
        last = function.instructions[block.end - 1]
        is_relocated = last.address in function.references.relocations
        for address in () if is_relocated else block.strays:
            if where := _stray(function, address):
                yield block.end - 1, "bad-branch", f"leads to {address:#x}, which is {where}; aim it with a label", None
        if block.runs_off:
            yield (
                block.end - 1,
                "runs-off-end",
                f"is the last, and execution goes on after it; end the code with {end}",
                None,
            )
        for index in range(block.start, block.end):
            if function.instructions[index].is_data:
                yield (
                    index,
                    "undecodable",
                    f"is no instruction of {function.target.name}, but is executed; replace it",
                    None,
                )


def _limits(function: Function) -> list[Limit]:
    owner = function.owner
    if not owner or function.region.kind != "kernel":
        return []
    if isinstance(owner, CodeObject):
        target = AmdTarget.named(owner.target)
        values = descriptor.unpack(target, owner.descriptor(function.name))
        return [each for each in amd_limits(target, values, is_edit=False) if each.is_strict]
    count = function.resources.get("registers")
    if count is None or any(each.mnemonic == "USETMAXREG" for each in function.facts):
        return []
    return [nvidia_limit(owner.target, count)]


def _registers(function: Function) -> Iterator[Found]:
    used = 0
    for each in function.facts:
        used |= each.reads | each.writes
    names = facts.names_of(used)
    for limit in _limits(function):
        numbers = [int(name[len(limit.prefix) :]) for name in names if name.rstrip("0123456789") == limit.prefix]
        if numbers and max(numbers) >= limit.allowed:
            highest = facts.register_set(f"{limit.prefix}{max(numbers)}")
            index = next(index for index, each in enumerate(function.facts) if (each.reads | each.writes) & highest)
            yield (
                index,
                "register-count",
                "uses too many: " + Excess("the kernel", limit, index, max(numbers) + 1).message,
                None,
            )


def findings(function: Function) -> list[Finding]:
    """In the order of the code. Tesla waits for its results by itself."""
    tracker = Counters(function) if function.is_amd else Barriers(function) if function.is_sass else None
    hazards = (_worded(function, each) for each in (tracker.hazards() if tracker else ()))
    found = sorted([*hazards, *_flow(function), *_registers(function)], key=lambda each: each[:3])
    return [
        Finding(function.target.name, function.name, each.address, rule, f"'{each.text}' {message}", other)
        for index, rule, message, other in found
        for each in [function.instructions[index]]
    ]
