"""Times gpuisa beside the vendors' tools: whole processes, on one core, turn and turn about."""

import argparse
import os
import random
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import gpuisa
from gpuisa.containers.amdgpu import CodeObject
from gpuisa.tools import find_tools

PEER, ASSEMBLER = "llvm-objdump-22", "llvm-mc-22"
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


def compare(ours: list[str], peer: list[str], runs: int) -> str:
    rounds = [(measure(GPUISA, *ours)[0], measure(*peer)[0]) for _ in range(runs)]
    our_time, peer_time = map(statistics.median, zip(*rounds, strict=True))
    return (
        f"  gpuisa {our_time:.3f} s, {Path(peer[0]).name} {peer_time:.3f} s: {peer_time / our_time:.1f} times as fast"
    )


def amd(runs: int) -> None:
    library = next(Path("/usr/lib").glob("*/librocsparse.so.0"), None)
    if not library or not shutil.which(PEER):
        print("AMD: skipped; it needs Debian's packages llvm-22 and librocsparse0")
        return
    objects = (each for each in gpuisa.open(library)._objects() if each.target.startswith(TARGET))
    largest = max((each for each in objects if isinstance(each, CodeObject)), key=lambda each: len(each.elf.data))
    name = next(region.name for region in largest.regions if region.kind == "kernel")
    # First, while this process is small: a child's peak is never below its parent's size at the fork.
    seconds, megabytes = measure(GPUISA, "dis", str(library), "-t", TARGET, "-k", name)
    print(f"one kernel of {library.name}: {seconds:.2f} s, peak {megabytes:.0f} MB resident")
    isa = gpuisa.target(TARGET)
    regions = [region.code for region in largest.regions if region.kind != "gap"]
    count = sum(1 for code in regions for _ in isa.disassemble(code))
    print(f"its largest {TARGET} object, {count:,} instructions, median of {runs}:")
    with tempfile.TemporaryDirectory() as folder:
        file, source = Path(folder, "largest.co"), Path(folder, "largest.s")
        file.write_bytes(largest.elf.data)
        source.write_text("".join(f"\t{each.text}\n" for code in regions for each in isa.disassemble(code)))
        print(compare(["dis", str(file)], [PEER, "-d", str(file)], runs))
        print("the same instructions, assembled:")
        peer = [ASSEMBLER, "-triple=amdgcn-amd-amdhsa", f"-mcpu={TARGET}", "-filetype=obj", str(source), "-o", "-"]
        print(compare(["asm", "-c", "-t", TARGET, str(source)], peer, runs))


def nvidia(runs: int) -> None:
    peer = next(iter(find_tools("cuobjdump")), "")
    library = Path(peer).parent.parent / "lib" / "libcurand.so.10"
    if not library.exists():
        print("NVIDIA: skipped; it needs the `judges` extra")
        return
    count = sum(kernel.size // 16 for kernel in gpuisa.open(library).kernels if kernel.target == "sm_90")
    print(f"the sm_90 code of {library.name}, {count:,} instructions, median of {runs}:")
    print(compare(["dis", "-t", "sm_90", str(library)], [peer, "-sass", "-arch", "sm_90", str(library)], runs))


def made_up_tesla_code() -> bytes:
    """20,000 random instructions. They have far more forms and operands than any program has."""
    isa, rng = gpuisa.target("sm_13", syntax="envydis"), random.Random(0)
    forms = [form for form in isa._table.forms() if form.size == 8]
    words = (
        form.defaults ^ rng.getrandbits(64) & rng.getrandbits(64) & ~form.mask & ~form.reserved
        for form in rng.choices(forms, k=40_000)
    )
    candidates = (word.to_bytes(8, "little") for word in words)
    return b"".join([data for data in candidates if not next(isa.disassemble(data)).is_data][:20_000])


def tesla(runs: int, sample: bytes, least: int) -> None:
    count = sum(1 for _ in gpuisa.target("sm_13").disassemble(sample))
    rounds = -(-least // count)
    with tempfile.NamedTemporaryFile() as file:
        file.write(sample * rounds)
        file.flush()
        ours = ["dis", "--raw", "-t", "sm_13", "--syntax", "envydis", file.name]
        seconds = statistics.median(measure(GPUISA, *ours)[0] for _ in range(runs))
        print(
            f"{count:,} Tesla instructions {rounds} times, median of {runs}: {count * rounds / seconds:,.0f} a second"
        )
        if (peer := shutil.which("envydis")) and least <= 1_000_000:
            print(compare(ours, [peer, "-m", "g80", "-V", "g200", "-O", "cp", "-n", "-i", file.name], runs))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=7)
    parser.add_argument(
        "--tesla", type=Path, metavar="FILE", help="bare code for sm_13; no such library can be installed"
    )
    options = parser.parse_args()
    runs = options.runs
    os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
    print(subprocess.check_output([GPUISA, "--version"], text=True).strip())
    amd(runs)
    nvidia(runs)
    tesla(runs, made_up_tesla_code(), 10_000_000)
    if options.tesla:
        tesla(runs, options.tesla.read_bytes(), 1_000_000)


if __name__ == "__main__":
    main()
