"""Removes waits from compiled code, one at a time, and counts how many of those that are needed `check` misses.

Whether a wait is needed is decided apart from `check`: random paths through the code are run with real queues, and a
wait is needed if, without it, some path touches a register that a result is still on its way to.
"""

import argparse
import functools
import random
import re
from collections import Counter
from collections.abc import Iterator

import gpuisa
from gpuisa import Instruction
from gpuisa.analysis.check import findings
from gpuisa.analysis.function import Function
from gpuisa.catalog import is_supported

PATHS, STEPS_BEFORE, STEPS_AFTER = 12, 150, 400
CONTROL = re.compile(r"\[B(.{6}):R(.):W(.)")
COUNTERS = {"ds_": "lgkm ds", "s_": "lgkm km", "image_s": "vm sample", "": "vm load"}
source_of = functools.cache(lambda instruction: instruction.source)
registers_of = functools.cache(lambda instruction: (set(instruction.reads), set(instruction.writes)))


def without_each_wait(kernel: gpuisa.Kernel) -> Iterator[tuple[Instruction, str]]:
    for each in kernel.instructions():
        if re.match(r"s_waitcnt |s_wait_(load|ds|km|sample)cnt", each.text):
            yield each, "s_nop 0"
        elif kernel.target.startswith("sm_") and each.size == 16 and each._word >> 116 & 63:
            source = each.source
            yield from ((each, source[:at] + "-" + source[at + 1 :]) for at in range(2, 8) if source[at] != "-")


class Run:
    """One path. Each entry of `flight` is the counters or barriers that cover it, and the registers that it holds."""

    def __init__(self) -> None:
        self.flight: list[tuple[list[str], Instruction, set[str], bool]] = []

    def wait(self, name: str, most: int) -> None:
        own = [each for each in self.flight if name in each[0]]
        ordered = [each for each in own if not each[1].text.startswith("s_")]
        done = own if not most else ordered[: max(len(ordered) - most, 0)]
        self.flight = [each for each in self.flight if not any(each is other for other in done)]

    def step(self, each: Instruction) -> set[tuple[int, int]]:
        control = CONTROL.match(source_of(each)) if each._target.name.startswith("sm_") else None
        if control:
            for barrier in control[1].replace("-", "") + "".join(re.findall(r"DEPBAR.LE SB(\d)", each.text)):
                self.wait(barrier, 0)
        elif found := re.match(r"s_wait_(\w+)cnt_dscnt (\w+)", each.text):
            self.wait(found[1], int(found[2], 0) >> 8)
            self.wait("ds", int(found[2], 0) & 63)
        for name, most in re.findall(r"([a-z]+)cnt(?:\(| (?=0x))(\w+)", each.text) if "cnt_ds" not in each.text else ():
            self.wait(name, int(most, 0))
        reads, writes = registers_of(each)
        clashes = {
            (other.address, each.address)
            for _, other, held, is_source in self.flight
            if held & (writes if is_source else reads | writes)
            and ((held & reads and not is_source) or other.mnemonic[:2] != each.mnemonic[:2])
        }
        if control:
            sources = {name for name in reads if re.fullmatch(r"R\d+", name)}
            self.flight += [([control[3]], each, writes, False)] * (control[3] != "-")
            self.flight += [([control[2], control[3]], each, sources, True)] * (control[2] != "-")
        elif re.match(r"ds_|s_(buffer_)?load|(global|flat|buffer|scratch|image)_", each.text):
            names = next(names for prefix, names in COUNTERS.items() if each.text.startswith(prefix)).split()
            if writes or names[0] != "vm" or each._target.name[3] in "6789":
                self.flight.append((names, each, writes, False))
        return clashes


def is_needed(old: Function, new: Function, index: int, rng: random.Random) -> str:
    """Empty, or the addresses of two instructions that then clash."""
    graph = old.graph
    home = next(number for number, block in enumerate(graph.blocks) if block.start <= index < block.end)
    for _ in range(PATHS):
        path, number = list(range(graph.blocks[home].start, graph.blocks[home].end)), home
        while len(path) < STEPS_BEFORE and graph.predecessors[number]:
            block = graph.blocks[number := rng.choice(graph.predecessors[number])]
            if old.facts[block.end - 1].flow == "call":
                break
            path[:0] = range(block.start, block.end)
        number, end = home, len(path) + STEPS_AFTER
        while len(path) < end and graph.blocks[number].successors and old.facts[path[-1]].flow != "call":
            block = graph.blocks[number := rng.choice(graph.blocks[number].successors)]
            path += range(block.start, block.end)
        path = path[max(path.index(index) - STEPS_BEFORE, 0) :][: STEPS_BEFORE + STEPS_AFTER]
        before, after = (
            {clash for at in path for clash in run.step(each.instructions[at])}
            for each, run in ((old, Run()), (new, Run()))
        )
        if after - before:
            return " and ".join(map(hex, min(after - before)))
    return ""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="+")
    parser.add_argument("--waits", type=int, default=200, help="how many to try for each target")
    parser.add_argument("--largest", type=int, default=40_000, help="leave out kernels of more bytes")
    options, rng, targets = parser.parse_args(), random.Random(0), {}
    for kernel in (each for path in options.files for each in gpuisa.open(path).kernels):
        if is_supported(kernel.target) and kernel.size <= options.largest:
            targets.setdefault(kernel.target, []).append(kernel)
    for target, kernels in targets.items():
        waits, tally = (
            [
                (kernel, *each)
                for kernel in rng.sample(kernels, min(len(kernels), 20))
                for each in without_each_wait(kernel)
            ],
            Counter[str](),
        )
        for kernel, wait, line in rng.sample(waits, min(len(waits), options.waits)):
            old, offset = Function(kernel._owner, kernel._region), wait.address - kernel.address
            code = kernel.code[:offset] + old.target.encode(line, wait.address) + kernel.code[offset + wait.size :]
            new = Function(kernel._owner, kernel._region._replace(code=memoryview(code)))
            is_caught = any(each.rule == "missing-wait" for each in findings(new))
            needed = is_needed(old, new, old.instructions.index(wait), rng)
            tally.update(
                ["tried", *["caught"] * is_caught, *["needed"] * bool(needed), *["both"] * bool(is_caught and needed)]
            )
            if needed and not is_caught:
                print(f"  missed: {kernel.name[-30:]} {wait.address:#x} {wait.source} -> {line[:8]}; {needed}")
        print(f"{target}: {tally['both']} of {tally['needed']} needed; {tally['caught']} of all {tally['tried']}")


if __name__ == "__main__":
    main()
