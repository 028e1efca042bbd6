"""Times gpuisa beside the vendors' tools: whole processes, on one core, turn and turn about."""

import argparse
import os
import random
import re
import resource
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import gpuisa
from gpuisa.tools import find_tools

PEER, ASSEMBLER = "llvm-objdump-22", "llvm-mc-22"
TARGET = "gfx900"
GPUISA = str(Path(sys.executable).with_name("gpuisa"))
CORES = os.sched_getaffinity(0)
LOOP = """import sys, gpuisa
for kernel in gpuisa.open(sys.argv[1]).kernels:
    for instruction in kernel.instructions():
        instruction.text"""


def measure(*command: str, statuses: tuple[int, ...] = (0,)) -> tuple[float, float]:
    """Seconds, and peak resident megabytes."""
    start = time.perf_counter()
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if os.waitstatus_to_exitcode(status) not in statuses:
        sys.exit(f"{' '.join(command)} failed")
    return time.perf_counter() - start, usage.ru_maxrss / 1024


def typical_seconds(runs: int, command: str, *arguments: str) -> float:
    statuses = (0, 1) if command in ("check", "diff") else (0,)  # 1 is a finding or a difference
    return statistics.median(measure(GPUISA, command, *arguments, statuses=statuses)[0] for _ in range(runs))


def compare(work: str, ours: list[str], peer: list[str], runs: int) -> None:
    rounds = [(measure(*ours), measure(*peer)[0]) for _ in range(runs)]
    seconds, megabytes = map(statistics.median, zip(*(each for each, _ in rounds), strict=True))
    theirs = statistics.median(each for _, each in rounds)
    ratios = sorted(other / own for (own, _), other in rounds)
    ratio = f"{statistics.median(ratios):.1f} ({ratios[0]:.1f} to {ratios[-1]:.1f})"
    figures = f"{seconds:.3f} s | {Path(peer[0]).name}, {theirs:.3f} s | {ratio}"
    print(f"| {work} | {figures} |" + f" {megabytes:.0f} MB resident" * (megabytes > own_megabytes()), flush=True)


def own_megabytes() -> float:
    """A child's peak is never below its parent's size at the fork, so only one above this says anything."""
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024


def whole_library(library: Path, folder: Path, runs: int) -> Path:
    """Returns its largest object."""
    measure(GPUISA, "extract", str(library), "-t", TARGET, "-o", str(folder))
    files, ours = sorted(folder.iterdir()), [GPUISA, "dis", str(library), "-t", TARGET]
    peer = [PEER, "-d", *map(str, files)]
    compare(f"list all {len(files)} {TARGET} objects of rocSPARSE", ours, peer, runs)
    os.sched_setaffinity(0, CORES)
    compare("the same with `-j2`, on two cores", [*ours, "-j2"], peer, runs)
    os.sched_setaffinity(0, {min(CORES)})
    return max(files, key=lambda each: each.stat().st_size)


def growth(lines: list[str], folder: Path) -> None:
    """One kernel of each size, so that nothing gains from being cut into small ones."""
    body, times = [each for each in lines if not re.match(r"\ts_(c?branch|endpgm|.etpc|swappc)", each)], {}
    for size in (len(body) // 10, len(body)):
        old, new, source = (str(folder / f"{size}.{suffix}") for suffix in ("old", "new", "s"))
        for output, step in ((old, size), (new, 1000)):
            blocks = (
                f"s_cbranch_scc0 1f\n{''.join(body[at : at + 25])}1: s_waitcnt {int(at % step == 25)}\n"
                for at in range(0, size, 25)
            )
            Path(source).write_text(f".globl f\n.type f, @function\nf:\n{''.join(blocks)}s_endpgm\n")
            measure(GPUISA, "asm", "-t", TARGET, source, "-o", output)
        for command in (("asm", "-t", TARGET, source, "-o", new), ("dis", old), ("check", old), ("diff", old, new)):
            times.setdefault(command[0], []).append(typical_seconds(3, *command))
    print(f"a function of {len(body) // 10:,} instructions, and one of {len(body):,}:")
    print(*(f"  {name}: {small:.2f} s, {large:.2f} s" for name, (small, large) in times.items()), sep="\n")


def amd(runs: int) -> None:
    library = next(Path("/usr/lib").glob("*/librocsparse.so.0"), None)
    if not library or not shutil.which(PEER):
        print("AMD: skipped; it needs Debian's packages llvm-22 and librocsparse0")
        return
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        file, source = str(whole_library(library, folder, runs)), folder / "largest.s"
        lines = [f"\t{each.text}\n" for kernel in gpuisa.open(file).kernels for each in kernel.instructions()]
        source.write_text("".join(lines))
        listing = [PEER, "-d", file]
        compare(f"list the largest of them ({len(lines):,} instructions)", [GPUISA, "dis", file], listing, runs)
        compare("read `.text` of each in a Python loop", [sys.executable, "-c", LOOP, file], listing, runs)
        peer = [ASSEMBLER, "-triple=amdgcn-amd-amdhsa", f"-mcpu={TARGET}", "-filetype=obj", str(source), "-o", "-"]
        compare("assemble them", [GPUISA, "asm", "-c", "-t", TARGET, str(source)], peer, runs)
        growth(lines, folder)


def nvidia(runs: int) -> None:
    peer = next(iter(find_tools("cuobjdump")), "")
    library = Path(peer).parent.parent / "lib" / "libcurand.so.10"
    if not library.exists():
        print("NVIDIA: skipped; it needs the `judges` extra")
        return
    ours = [GPUISA, "dis", "-t", "sm_90"]
    compare("list cuRAND's sm_90 code", [*ours, str(library)], [peer, "-sass", "-arch", "sm_90", str(library)], runs)
    with tempfile.NamedTemporaryFile() as file:
        file.write(gpuisa.target("sm_90").encode("FFMA R0, R1, R2, R3"))
        file.flush()
        nvdisasm = str(Path(peer).with_name("nvdisasm"))
        compare("one SASS word", [*ours, "--raw", file.name], [nvdisasm, "-b", "SM90", file.name], runs)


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
        seconds = typical_seconds(runs, *ours)
        print(
            f"{count:,} Tesla instructions {rounds} times, median of {runs}: {count * rounds / seconds:,.0f} a second"
        )
        if (peer := shutil.which("envydis")) and least <= 1_000_000:
            compare("list them", [GPUISA, *ours], [peer, *"-m g80 -V g200 -O cp -n -i".split(), file.name], runs)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=7)
    parser.add_argument(
        "--tesla", type=Path, metavar="FILE", help="bare code for sm_13; no such library can be installed"
    )
    options = parser.parse_args()
    runs = options.runs
    os.sched_setaffinity(0, {min(CORES)})
    print(subprocess.check_output([GPUISA, "--version"], text=True).strip())
    amd(runs)
    nvidia(runs)
    tesla(runs, made_up_tesla_code(), 10_000_000)
    if options.tesla:
        tesla(runs, options.tesla.read_bytes(), 1_000_000)


if __name__ == "__main__":
    main()
