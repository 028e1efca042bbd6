"""Compares definitions, uses and live registers with `nvdisasm -plr`, on cubins or the libraries that hold them."""

import argparse
import re
import tempfile
from collections import Counter

import gpuisa
from gpuisa.analysis import facts
from gpuisa.analysis.function import Function
from gpuisa.containers.cubin import Cubin
from gpuisa.learn.sass.lifetimes import read_marks
from gpuisa.learn.sass.nvdisasm import Nvdisasm
from gpuisa.tools import run_tool

FILES = ("R", "P", "UR", "UP")


def counts_of(listing: str) -> dict[tuple[str, int], int]:
    """The live R registers at each instruction, from the first column of the narrow picture."""
    counts = {}
    for function in listing.split("\t.section\t.text.")[1:]:
        for address, count in re.findall(r"(?m)^\s*/\*(\w+)\*/.*?// \| *(\d*)", function):
            counts[function.partition(",")[0], int(address, 16)] = int(count or 0)
    return counts


def score(cubin: Cubin, tally: Counter[str], shown: int) -> None:
    with tempfile.NamedTemporaryFile() as file:
        file.write(cubin.contents)
        file.flush()
        listing = run_tool(Nvdisasm(cubin.target).program, "-c", "-plr", "-lrm", "narrow", file.name).stdout
    marks, counts = {(name, address): each for name, address, each in read_marks(listing)}, counts_of(listing)
    for function in (Function(cubin, region) for region in cubin.regions):
        has_calls = any(each.flow == "call" for each in function.facts)
        blocks = (function.graph.blocks[number] for number in function.graph.reachable)
        for index in (index for block in blocks for index in range(block.start, block.end)):
            instruction, own = function.instructions[index], function.facts[index]
            if (place := (function.name, instruction.address)) not in marks:
                continue
            theirs = [{f"{file}{n}" for file in FILES for n in marks[place].get((access, file), ())} for access in "rw"]
            ours = [{name for name in facts.names_of(each) if name.rstrip("0123456789") in FILES} for each in own[1:3]]
            # At a call, nvdisasm marks the registers that the calling convention gives up, whatever the callee does.
            outcomes = {"calls" if instruction.mnemonic == "CALL" else "definitions and uses": ours == theirs}
            outcomes |= {} if has_calls else {"live registers": facts.count(function.live[index], "R") == counts[place]}
            for what, agrees in outcomes.items():
                tally.update([what, f"{what} agree"][: 1 + agrees])
                if not agrees and what != "calls" and tally[what] - tally[f"{what} agree"] <= shown:
                    print(f"{what}: {place[0][-30:]} {place[1]:#x} {instruction.text}: {theirs} {counts[place]}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="+")
    parser.add_argument("-t", "--target", help="only its cubins")
    parser.add_argument("--show", type=int, default=0, help="print so many differences")
    options, tally = parser.parse_args(), Counter[str]()
    for each in (each for path in options.files for each in gpuisa.open(path)._objects()):
        if isinstance(each, Cubin) and each.regions and options.target in (None, each.target):
            score(each, tally, options.show)
    for what in ("definitions and uses", "calls", "live registers"):
        print(f"{what}: {tally[f'{what} agree']:,} of {tally[what]:,}")


if __name__ == "__main__":
    main()
