"""Inserts an instruction at the top of each loop of some AMD kernels. Branches and descriptors follow.

python examples/sleep_in_loop.py examples/saxpy.bundle slower.bundle
"""

import sys

import gpuisa


def main(source: str, output: str) -> None:
    binary = gpuisa.open(source)
    for kernel in binary.kernels:
        instructions = {each.address: each for each in kernel.instructions()}
        tops = {
            operand.value
            for branch in instructions.values()
            for operand in branch.operands
            if operand.kind == "target" and operand.value <= branch.address
        }
        for address in sorted(tops):
            kernel.insert_before(instructions[address], "s_sleep 1")
            print(f"{kernel.target} {kernel.demangled}: a loop at {address:#x}")
    binary.save(output)


if __name__ == "__main__":
    main(*sys.argv[1:])
