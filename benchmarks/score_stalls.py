"""Scores `check` and `--fix` on the control fields of compiled SASS: cubins, or the libraries that hold them.

quiet     counts the findings in the code as it is.
cut       shortens needed stalls, one at a time, and counts those that `check` finds at the instruction that suffers.
remove    takes out a wait for copies or a `WARPGROUP.ARRIVE`, and counts how often `check` notices. Not all are needed.
schedule  takes all control fields away, has them made anew, and compares the sum of the stall counts.

Whether a stall is needed is decided apart from the tables, from the text of the same files. A pair of neighbours with
a dependency needs its stall if that is the least distance that the files ever keep between those two opcodes with that
operand, and they keep exactly that many times.
"""

import argparse
import random
import re
from collections import Counter, defaultdict
from collections.abc import Iterator

import gpuisa
from gpuisa.binary import functions_of
from gpuisa.code.function import Function
from gpuisa.engine.expressions import Scope
from gpuisa.hazards.check import findings
from gpuisa.hazards.draft import ControlDraft
from gpuisa.hazards.scheduling import control_mends
from gpuisa.isa.roles import Role

BUSY_STALL = 2
"""Compilers stall so long for a busy pipe, which the chip would see to by itself."""
OFTEN = 5
REMOVED = (
    ("waits_beside_bulk_stores", Role.COPIES_FROM_SHARED, "DEPBAR.LE SB0"),
    ("waits_for_copies", Role.ENDS_GROUP_OF_COPIES, "DEPBAR.LE SB0"),
    ("handovers", Role.ASYNCHRONOUS_PRODUCT, "WARPGROUP.ARRIVE"),
)
"""Each with a role that its kernel has. A wait counts for the first row that it fits."""
OPCODE = re.compile(r"(?:@\S+ +)?(\w+)(?:\S*?(\.WIDE|\.HI|\.MMA|\.[SUF]?64))?")


def sampled(paths: list[str], options: argparse.Namespace) -> dict[str, list[Function]]:
    rng, by_target = random.Random(0), defaultdict(list)
    for path in paths:
        for function in functions_of(gpuisa.open(path), edited=False):
            if not function.model.stalls or len(function.region.code) > options.largest:
                continue
            if options.score != "remove" or any(function.with_role(role) for _, role, _ in REMOVED):
                by_target[function.architecture.name.rstrip("af")].append(Function(function.owner, function.region))
    return {target: rng.sample(own, min(len(own), options.kernels)) for target, own in sorted(by_target.items())}


def quiet(functions: list[Function], options: argparse.Namespace) -> Counter[str]:
    tally = Counter(kernels=len(functions))
    for function in functions:
        found = findings(function)
        tally.update(findings=len(found), kernels_with_findings=bool(found))
        for finding in found[: options.show]:
            print(f"  {function.name[:40]} {finding.address:#x}: {finding.message}")
    return tally


def dependencies(function: Function) -> Iterator[tuple[tuple[str, ...], int, int, int]]:
    """Within blocks: the two opcodes and the operand's place, the indices of the two, and their distance."""
    for block in function.graph.reachable:
        now, written = 0, {}
        for index in range(function.graph.starts[block], function.graph.starts[block + 1]):
            instruction = function.instructions[index]
            if not instruction.control:
                break
            opcode, guard = "".join(OPCODE.match(instruction.text).groups("")), instruction.facts.guard
            for operand in instruction.operands:
                for place, name in enumerate(operand.registers if "r" in operand.access else ()):
                    if name in written and not (guard and guard.opposite == written[name][3]):
                        origin, then, producer, _ = written[name]
                        kind = producer, opcode, name.rstrip("0123456789"), f"{operand.name}.{place}"
                        yield kind, origin, index, now - then
            for place, name in enumerate(instruction.registers("w")):
                written.pop(name, None)
                if instruction.control.write_barrier is None:
                    written[name] = index, now, f"{opcode}.{place}", guard
            now += function.model.stalls.cycles(instruction.word)


def with_stall(function: Function, index: int, stall: int) -> Function:
    draft = ControlDraft(function, ())
    draft.change(index, stall=stall)
    return draft.as_function()


def cut(functions: list[Function], options: argparse.Namespace) -> Counter[str]:
    pairs = [(function, *dependency) for function in functions for dependency in dependencies(function)]
    distances = defaultdict(Counter)
    for _, kind, _, _, distance in pairs:
        distances[kind][distance] += 1
    needed = {
        (function, origin): (kind, distance)
        for function, kind, origin, user, distance in pairs
        if user == origin + 1
        and BUSY_STALL < distance == min(distances[kind]) <= function.model.stalls.longest_stall
        and distances[kind][distance] >= OFTEN
    }
    tally = Counter[str]()
    for function, origin in random.Random(0).sample(list(needed), min(len(needed), options.cuts)):
        kind, stall = needed[function, origin]
        tally["needed"] += 1
        for name, shorter in (("found_one_short", stall - 1), ("found_at_1", 1)):
            places = {finding.address for finding in findings(with_stall(function, origin, shorter))}
            is_found = function.decoded.address_of(origin + 1) in places
            tally[name] += is_found
            if not is_found and options.show:
                print(f"  missed: {' '.join(kind)} from {stall} to {shorter}")
    return tally


def without(function: Function, index: int) -> Function:
    """With a NOP in its place, which keeps its control field."""
    old, code = function.instructions[index], bytearray(function.region.code)
    line = function.model.line_with_control("NOP", old.word)
    code[old.address : old.end] = function.architecture.encoder.encode(line, Scope(old.address)).data
    return Function(function.owner, function.region._replace(code=memoryview(bytes(code))), function.architecture)


def remove(functions: list[Function], options: argparse.Namespace) -> Counter[str]:
    tally, taken = Counter[str](), set[tuple[Function, int]]()
    for name, role, text in REMOVED:
        places = [
            (function, index)
            for function in functions
            if function.with_role(role)
            for index, instruction in enumerate(function.instructions)
            if instruction.text.startswith(text) and (function, index) not in taken
        ]
        taken.update(places)
        for function, index in random.Random(0).sample(places, min(len(places), options.cuts)):
            tally[name] += 1
            tally[f"{name}_found"] += len(findings(without(function, index))) > len(findings(function))
    return tally


def stall_cycles(function: Function) -> int:
    """Of the code that can be reached. A stall that drains counts as one cycle for all."""
    graph, stalls = function.graph, function.model.stalls
    indices = (index for block in graph.reachable for index in range(graph.starts[block], graph.starts[block + 1]))
    cycles = (stalls.cycles(function.decoded.word_at(index)) for index in indices)
    return sum(count if count <= stalls.longest_stall else 1 for count in cycles)


def schedule(functions: list[Function], options: argparse.Namespace) -> Counter[str]:
    tally = Counter[str]()
    for function in functions:
        if function.decoded.data:
            continue
        draft, idle = ControlDraft(function, ()), {}
        for index in range(len(draft.words)):
            draft.change(index, waits=range(6))  # so that nothing of the old field is left by chance
        for mend in control_mends(draft.as_function(), range(len(draft.words))):
            if mend.scheduling is not None:
                draft.words[mend.instruction] &= ~function.model.scheduling_bits
                draft.words[mend.instruction] |= mend.scheduling
            if mend.before:
                idle[mend.instruction] = sum(int(re.search(r":S(\d+)", line)[1]) for line in mend.before)
        fixed = draft.as_function()
        # The new NOPs are counted but not put in, so a finding that they would mend does not count.
        left = [own for own in findings(fixed) if not (idle and own.rule == "short-stall")]
        for finding in left[: options.show]:
            print(f"  {function.name[:40]} {finding.address:#x}: {finding.message}")
        tally.update(kernels=1, kernels_with_new_nops=bool(idle), findings=len(left))
        tally.update(compiler_cycles=stall_cycles(function), our_cycles=stall_cycles(fixed) + sum(idle.values()))
    return tally


def summary(tally: Counter[str]) -> str:
    text = ", ".join(f"{count:,} {name.replace('_', ' ')}" for name, count in tally.items())
    return f"{text}, ratio {tally['our_cycles'] / tally['compiler_cycles']:.3f}" if tally["our_cycles"] else text


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    scores = {score.__name__: score for score in (quiet, cut, remove, schedule)}
    parser.add_argument("score", choices=scores)
    parser.add_argument("files", nargs="+")
    parser.add_argument("--kernels", type=int, default=40, help="how many to take for each target")
    parser.add_argument("--cuts", type=int, default=200, help="how many stalls to cut for each target")
    parser.add_argument("--largest", type=int, default=40_000, help="leave out kernels of more bytes")
    parser.add_argument("--show", type=int, default=0, help="print misses, and so many findings of each kernel")
    options, total = parser.parse_args(), Counter[str]()
    for target, functions in sampled(options.files, options).items():
        tally = scores[options.score](functions, options)
        print(f"{target}: {summary(tally)}", flush=True)
        total.update(tally)
    print(f"all: {summary(total)}")


if __name__ == "__main__":
    main()
