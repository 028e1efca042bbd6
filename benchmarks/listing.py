"""Times `gpuisa dis` beside llvm-objdump: whole processes, on one core, turn and turn about."""

import argparse
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import gpuisa
from gpuisa.containers.amdgpu import CodeObject

PEER = "llvm-objdump-22"
TARGET = "gfx900"
GPUISA = str(Path(sys.executable).with_name("gpuisa"))


def measure(*command: str) -> tuple[float, float]:
    """Seconds, and peak resident megabytes."""
    start = time.perf_counter()
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"{' '.join(command)} failed")
    return time.perf_counter() - start, usage.ru_maxrss / 1024


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "library", nargs="?", type=Path, default=next(Path("/usr/lib").glob("*/librocsparse.so.0"), None)
    )
    parser.add_argument("--runs", type=int, default=7)
    options = parser.parse_args()
    if not options.library or not shutil.which(PEER):
        sys.exit("the benchmark needs Debian's packages llvm-22 and librocsparse0")
    os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})

    objects = (each for each in gpuisa.open(options.library)._objects() if each.target.startswith(TARGET))
    largest = max(
        (each for each in objects if isinstance(each, CodeObject)),
        key=lambda each: len(each.elf.data),
    )
    name = next(region.name for region in largest.regions if region.kind == "kernel")
    # First, while this process is small: a child's peak is never below its parent's size at the fork.
    seconds, megabytes = measure(GPUISA, "dis", str(options.library), "-t", TARGET, "-k", name)
    print(subprocess.check_output([GPUISA, "--version"], text=True).strip())
    print(f"one kernel of {options.library.name}: {seconds:.2f} s, peak {megabytes:.0f} MB resident")

    with tempfile.NamedTemporaryFile(suffix=".co") as file:
        file.write(largest.elf.data)
        file.flush()
        rounds = [
            (measure(GPUISA, "dis", file.name)[0], measure(PEER, "-d", file.name)[0]) for _ in range(options.runs)
        ]
    ours, theirs = map(statistics.median, zip(*rounds, strict=True))
    isa = gpuisa.target(TARGET)
    count = sum(1 for region in largest.regions if region.kind != "gap" for _ in isa.disassemble(region.code))
    print(f"largest {TARGET} object, {count:,} instructions, median of {options.runs}:")
    print(f"  gpuisa dis {ours:.3f} s, {PEER} -d {theirs:.3f} s: {theirs / ours:.1f} times as fast")


if __name__ == "__main__":
    main()
