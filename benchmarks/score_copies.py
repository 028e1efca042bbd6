"""Scores `check` on the waits for copies into shared memory, with the emulator as the judge of which are needed.

In each of Triton's pipelined kernels, each wait is taken out, and then made weaker by one. It was needed if a run of
the whole grid then reads a word before its copy was waited for. It needs the package `triton`, and no GPU.
"""

import argparse
import re
from collections import Counter
from collections.abc import Iterator
from typing import Any

import numpy as np
from score_triton import BACKENDS, FAMILIES, Backend, Case, compiled, launch

import gpuisa

TARGETS = ("sm_80", "sm_89", "sm_90a", "sm_120a", "gfx950")
PIPELINED = ("matmul", "oblong", "attention")
STAGES = (2, 3, 4)
_COUNT = re.compile(r"(?<=DEPBAR\.LE SB0, )0x\w+|(?<=vmcnt\()\d+")
_NO_WAIT = 63
_EARLY_READ = re.compile(r"has waited for its copy")


def weakened(program: Any, backend: Backend) -> Iterator[tuple[str, gpuisa.Binary]]:
    data = program.asm[backend.file_kind]
    kernel = gpuisa.open(data).kernels[0]
    target, start = gpuisa.target(kernel.target, kernel.features), data.index(kernel.code) - kernel.address
    for instruction in kernel.instructions():
        if not (count := _COUNT.search(instruction.source)):
            continue
        for name, most in (("removed", _NO_WAIT), ("weakened", int(count[0], 0) + 1)):
            code = target.encode(_COUNT.sub(hex(most), instruction.source))
            place = start + instruction.address
            yield name, gpuisa.open(data[:place] + code + data[place + len(code) :])


def score(case: Case, backend: Backend, stages: int) -> Counter[str]:
    program, tally = compiled(case, backend, num_stages=stages), Counter[str]()
    if program.metadata.shared > backend.shared_bytes:
        return tally
    original = gpuisa.open(program.asm[backend.file_kind])
    if not any(re.match(r"(@\S+ )?LDGSTS|.*\blds\b|.*_lds_", own.text) for own in original.kernels[0].instructions()):
        return tally
    tally.update(kernels=1, findings_in_originals=len(gpuisa.check(original)))
    for name, binary in weakened(program, backend):
        messages = [own["message"] for own in gpuisa.check(binary) if "shared memory" in own["message"]]
        is_found = bool(messages)
        try:
            launch(binary.kernels[0], case, backend, program)
        except gpuisa.RunError as error:
            if _EARLY_READ.search(str(error)):
                tally.update({f"{name}_needed": 1, f"{name}_found": is_found})
                if not is_found:
                    print(f"  missed in {case.name}, with {stages} stages: {error}")
        else:
            # The emulator lets a write overtake a copy, and another size may read what this one does not.
            reads = any("reads shared memory" in message for message in messages)
            tally.update(others=1, others_with_a_read=reads, others_with_a_write=is_found and not reads)
    return tally


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("-t", "--target", action="append", choices=TARGETS, help="only this; may be repeated")
    for target in parser.parse_args().target or TARGETS:
        backend, tally = BACKENDS[target], Counter[str]()
        for family in PIPELINED:
            for case in FAMILIES[family](np.random.default_rng(0), backend):
                for stages in STAGES:
                    tally.update(score(case, backend, stages))
        print(f"{target}:", ", ".join(f"{count} {name.replace('_', ' ')}" for name, count in tally.items()), flush=True)


if __name__ == "__main__":
    main()
