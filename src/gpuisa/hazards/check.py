"""Finding what an edit may have broken."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple

from gpuisa.code.function import Function
from gpuisa.engine.once import cache
from gpuisa.hazards.faults import Fault, lateness
from gpuisa.hazards.hints import hint_faults
from gpuisa.hazards.pending import Hazard, Tracker
from gpuisa.hazards.tuples import tuple_faults
from gpuisa.hazards.wait_states import distance_faults
from gpuisa.isa.model import Model
from gpuisa.isa.queues import Scoreboard, WaitCounters
from gpuisa.isa.roles import Role

FaultFinder = Callable[[Function], Iterable[Fault]]


class Finding(NamedTuple):
    """Something that is wrong in a kernel."""

    target: str
    kernel: str
    address: int
    rule: str
    """Such as `missing-wait`; the manual lists them."""
    message: str
    other: int | None = None
    """The address of the instruction that it should wait for."""


@cache
def _tracker(model: Model) -> Tracker[Any, Hazard] | None:
    if isinstance(model.waiting, WaitCounters):
        from gpuisa.hazards.counters import counter_tracker

        return counter_tracker(model, model.waiting)
    if isinstance(model.waiting, Scoreboard):
        from gpuisa.hazards.barriers import barrier_tracker

        return barrier_tracker(model)
    return None


def _missing_wait(function: Function, hazard: Hazard) -> Fault:
    complaint = f"{lateness(function, hazard)}; {hazard.advice}"
    return Fault(hazard.user, "missing-wait", complaint, function.code.address_of(hazard.origin))


def _bad_landing(function: Function, address: int) -> str | None:
    """Where an address lies, unless that is an instruction of another function: hand-written code may branch there."""
    own, owner = function.region, function.owner
    regions = owner.within_reach(own) if owner else [own]
    home = next((region for region in regions if 0 <= address - region.address < len(region.code)), None)
    if not home or (home.kind == "gap" and not any(home.code)):
        return "outside the code"
    if home is own:
        return "inside an instruction"
    neighbour = Function(owner, home, function.architecture)
    if neighbour.index_of(address) is None:
        return "inside an instruction"
    if home.kind == "gap" and Role.FILLER in neighbour.decoded.roles_at(0):
        return "in the padding between functions"
    return None


def _flow_faults(function: Function) -> Iterator[Fault]:
    graph, code = function.graph, function.decoded
    if not (graph.unresolved or graph.runs_off or code.data):
        return
    reachable = set(graph.reachable)
    for number, addresses in graph.unresolved.items():
        last = graph.last_of(number)
        if number in reachable and code.address_of(last) not in function.references.relocations:
            for address in addresses:
                if where := _bad_landing(function, address):
                    yield Fault(last, "bad-branch", f"leads to {address:#x}, which is {where}; aim it with a label")
    if graph.runs_off and graph.block_of(len(code) - 1) in reachable:
        complaint = f"is the last, and execution goes on after it; end the code with {function.model.end}"
        yield Fault(len(code) - 1, "runs-off-end", complaint)
    for index in code.data:
        if graph.block_of(index) in reachable:
            complaint = f"is no instruction of {function.architecture.name}, but is executed; replace it"
            yield Fault(index, "undecodable", complaint)


def _register_faults(function: Function) -> Iterator[Fault]:
    if not function.owner or function.region.kind != "kernel" or function.with_role(Role.SETS_REGISTER_COUNT):
        return
    registers, reads, writes = function.model.registers, function.code.reads, function.code.writes
    used = reads.union() & ~registers.mask(function.model.read_as_zero) | writes.union()
    for limit in function.owner.register_limits(function.region):
        needed = registers.needed(used, limit.prefix)
        if limit.is_strict and needed > max(limit.allowed, 0):
            name = f"{limit.prefix}{needed - 1}" if limit.prefix in registers.banks else limit.prefix
            highest = registers.mask([name])
            first = min(reads.meeting(highest) + writes.meeting(highest))
            yield Fault(first, "register-count", f"uses too many: {limit.complaint('the kernel', needed)}")


def _copy_faults(function: Function) -> Iterator[Fault]:
    if function.decoded.with_role(Role.COPIES_TO_SHARED, Role.COPIES_FROM_SHARED):
        from gpuisa.hazards.copies import copy_faults

        yield from copy_faults(function)


def _scoreboard_faults(function: Function) -> Iterator[Fault]:
    from gpuisa.hazards import allotments, asynchronous, control_fields, handover, reuse

    yield from control_fields.stall_faults(function)
    yield from reuse.reuse_faults(function)
    yield from (_missing_wait(function, hazard) for hazard in asynchronous.product_hazards(function))
    yield from handover.handover_faults(function)
    yield from allotments.barrier_faults(function)
    yield from allotments.resized_register_faults(function)


def faults_apart_from_copies(function: Function) -> list[Fault]:
    """Those that can be told without addresses."""
    tracker = _tracker(function.model)
    by_pair = {(hazard.user, hazard.origin): hazard for hazard in tracker.hazards(function)} if tracker else {}
    found = [_missing_wait(function, hazard) for hazard in by_pair.values()]
    found += [*distance_faults(function), *hint_faults(function)]
    found += [*_flow_faults(function), *_register_faults(function), *tuple_faults(function)]
    if isinstance(function.model.waiting, Scoreboard):
        found += _scoreboard_faults(function)
    return found


def faults(function: Function) -> list[Fault]:
    """In the order of the code."""
    found = [*faults_apart_from_copies(function), *_copy_faults(function)]
    return sorted(found, key=lambda fault: (fault.instruction, fault.rule, fault.complaint))


def _finding(function: Function, fault: Fault) -> Finding:
    instruction = function.code.instruction(fault.instruction)
    message = f"'{instruction.text}' {fault.complaint}"
    return Finding(function.architecture.name, function.name, instruction.address, fault.rule, message, fault.other)


def findings(function: Function, find: FaultFinder = faults) -> list[Finding]:
    return [_finding(function, fault) for fault in find(function)]


def finding_records(function: Function, find: FaultFinder = faults) -> Iterator[dict[str, Any]]:
    """For a function from assembly text, with the lines of both instructions."""
    for finding in findings(function, find):
        record = finding._asdict()
        if line := function.line_at(finding.address):
            record |= {"line": line, "other_line": None if finding.other is None else function.line_at(finding.other)}
        yield record
