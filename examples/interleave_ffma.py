"""Flips the yield and reuse bits on runs of FFMAs that share their first source.

    python examples/interleave_ffma.py kernel.cubin tuned.cubin

An operand stays in the reuse cache only while the warp does not yield, so the two bits go together.
"""

import re
import sys
from itertools import pairwise

import gpuisa


def first_source(instruction: gpuisa.Instruction) -> str:
    return instruction.text.split(", ")[1].removesuffix(".reuse")


def flipped(line: str) -> str:
    """`[…:Y:S01] FFMA R0, R1, …` becomes `[…:-:S01] FFMA R0, R1.reuse, …`, and the other way round."""
    if ".reuse" in line:
        return line.replace(".reuse", "").replace(":-:S", ":Y:S")
    return re.sub(r"(, R\d+)", r"\1.reuse", line.replace(":Y:S", ":-:S"), count=1)


def main(source: str, output: str) -> None:
    binary, count = gpuisa.open(source), 0
    for kernel in binary.kernels:
        for first, second in pairwise(kernel.instructions()):
            is_pair = first.mnemonic == second.mnemonic == "FFMA" and first_source(first) == first_source(second)
            if is_pair and first_source(first) not in first.writes:
                kernel.replace(first, flipped(first.source))
                count += 1
    binary.save(output)
    print(f"{count} instructions changed")


if __name__ == "__main__":
    main(*sys.argv[1:])
