"""Times gpuisa beside the vendors' tools: whole processes, on one core, turn and turn about."""

import argparse
import os
import random
import shutil
import subprocess
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import growth
import macros
import viewer
from timing import GPUISA, compare, measure, median

OBJDUMP, ASSEMBLER = "llvm-objdump-22", "llvm-mc-22"
AMD_TARGETS, SASS_TARGETS = ("gfx900", "gfx1030"), ("sm_90", "sm_75", "sm_120")
PARTS = ("amd", "nvidia", "tesla", "macros", "viewer", "growth")
TESLA_BYTES = 8_000_000
CORES = os.sched_getaffinity(0)
ANALYSES = ("check", "stats", "dis --json", "dis --live", "dis --source", "report", "grep -j1 0x")
LOOP = """import sys, gpuisa
for kernel in gpuisa.open(sys.argv[1]).kernels:
    for instruction in kernel.instructions():
        instruction.text"""
PRINT_LINES = LOOP.replace("instruction.text", "print('\\t' + instruction.text)")
EDIT_EVERY_KERNEL = """import sys, gpuisa
binary = gpuisa.open(sys.argv[1])
for kernel in binary.kernels:
    code = list(kernel.instructions())
    kernel.insert_before(code[len(code) // 2], sys.argv[3])
binary.save(sys.argv[2])"""
VARIANTS = """import sys, gpuisa
binary = gpuisa.open(sys.argv[1])
kernel = max(binary.kernels, key=lambda kernel: kernel.size)
code = list(kernel.instructions())
for number in range(100):
    stall = code[number].control.stall
    kernel.set_control(code[number], stall=stall % 11 + 1)
    binary.to_bytes()
    kernel.set_control(code[number], stall=stall)"""


def on_one_core() -> None:
    os.sched_setaffinity(0, {min(CORES)})


def extracted(library: Path, target: str, folder: Path) -> list[Path]:
    """The largest first."""
    measure([GPUISA, "extract", library, "-t", target, "-o", folder])
    return sorted(folder.iterdir(), key=lambda file: -file.stat().st_size)


def every_command(target: str, file: Path, peer: list[str | Path], nop: str, runs: int) -> Path:
    """Returns a copy of the object with an instruction inserted in each kernel."""
    edited = file.with_suffix(".edited")
    measure([sys.executable, "-W", "ignore", "-c", EDIT_EVERY_KERNEL, file, edited, nop])
    for words in ("dis", *ANALYSES):
        compare(f"{target}: `{words}`", [GPUISA, *words.split(), file], peer, runs)
    compare(f"{target}: `diff`, with each kernel edited", [GPUISA, "diff", file, edited], peer, runs)
    compare(f"{target}: `.text` of each instruction, in Python", [sys.executable, "-c", LOOP, file], peer, runs)
    return edited


def two_cores(ours: list[str | Path], runs: int) -> None:
    """Two plain processes show how much two cores can give on this machine."""
    os.sched_setaffinity(0, CORES)
    rounds = [(measure(ours), measure([*ours, "-j2"]), measure(ours, ours)) for _ in range(runs)]
    one, both, plain = (median(costs).wall_seconds for costs in zip(*rounds, strict=True))
    gain = f"{one / both:.2f} times `-j1`; two processes give {2 * one / plain:.2f}"
    print(f"| the same with `-j2` | {both:.3f} s | | {gain} | |")
    on_one_core()


def layout(target: str, name: str, plain: list[str | Path], peer: list[str | Path], runs: int) -> None:
    """A vendor's layout beside that tool, and beside our own listing of the same code."""
    ours = [*plain, "--format", name]
    compare(f"{target}: `dis --format {name}`", ours, peer, runs)
    compare("the same beside plain `dis`", ours, plain, runs)


def amd(target: str, library: Path, folder: Path, runs: int) -> None:
    files = extracted(library, target, folder / "objects")
    whole = [GPUISA, "dis", library, "-t", target]
    compare(f"{target}: `dis` of all {len(files)} objects", whole, [OBJDUMP, "-d", *files], runs)
    two_cores(whole, runs)
    layout(target, "objdump", whole, [OBJDUMP, "-d", *files], runs)
    peer, source = [OBJDUMP, "-d", files[0]], folder / "plain.s"
    edited = every_command(target, files[0], peer, "s_nop 1", runs)
    compare(f"{target}: `patch` of the object", [GPUISA, "patch", files[0], edited, "-o", "-"], peer, runs)
    with source.open("wb") as output:
        subprocess.run([sys.executable, "-c", PRINT_LINES, files[0]], stdout=output, check=True)
    assembler = [ASSEMBLER, "-triple=amdgcn-amd-amdhsa", f"-mcpu={target}"]
    ours = [GPUISA, "asm", "-c", "-t", target, source]
    compare(f"{target}: `asm -c` of its lines", ours, [*assembler, "-filetype=obj", source, "-o", "-"], runs)
    line = "v_fma_f32 v0, v1, -v2, 2.0"
    source.write_text(line + "\n")
    ours = [GPUISA, "explain", "-t", target, line]
    compare(f"{target}: `explain` of one line", ours, [*assembler, "-show-encoding", source], runs)


def nvidia(target: str, tools: Path, folder: Path, runs: int) -> None:
    library, nvdisasm = tools.parent / "lib" / "libcurand.so.10", tools / "nvdisasm"
    peer = [tools / "cuobjdump", "-sass", "-arch", target, library]
    whole = [GPUISA, "dis", "-t", target, library]
    compare(f"{target}: `dis` of all cuRAND", whole, peer, runs)
    layout(target, "cuobjdump", whole, peer, runs)
    line, source, word = "FFMA R0, R1, R2, R3", folder / "word.s", folder / "word"
    source.write_text(line + "\n")
    measure([GPUISA, "asm", "--raw", "-t", target, source, "-o", word])
    peer = [nvdisasm, "-b", target.replace("sm_", "SM"), word]
    compare(f"{target}: one word", [GPUISA, "dis", "--raw", "-t", target, word], peer, runs)
    compare(f"{target}: `explain` of one line", [GPUISA, "explain", "-t", target, line], peer, runs)
    largest = extracted(library, target, folder / "objects")[0]
    peer = [nvdisasm, largest]
    layout(target, "nvdisasm", [GPUISA, "dis", largest], peer, runs)
    edited = every_command(target, largest, peer, "NOP", runs)
    compare(f"{target}: `patch` of the library", [GPUISA, "patch", library, edited, "-o", "-"], peer, runs)
    compare(f"{target}: 100 variants to bytes", [sys.executable, "-W", "ignore", "-c", VARIANTS, largest], peer, runs)


def all_amd(runs: int) -> None:
    library = next(Path("/usr/lib").glob("*/librocsparse.so.0"), None)
    if not library or not shutil.which(OBJDUMP):
        print("AMD: skipped; it needs Debian's packages llvm-22 and librocsparse0")
        return
    for target in AMD_TARGETS:
        with tempfile.TemporaryDirectory() as folder:
            amd(target, library, Path(folder), runs)


def all_nvidia(runs: int) -> None:
    from gpuisa.tools import find_tools

    tools = (Path(path).parent for path in find_tools("cuobjdump"))
    with_curand = next((folder for folder in tools if (folder.parent / "lib" / "libcurand.so.10").exists()), None)
    if not with_curand:
        print("NVIDIA: skipped; it needs the `judges` extra")
        return
    for target in SASS_TARGETS:
        with tempfile.TemporaryDirectory() as folder:
            nvidia(target, with_curand, Path(folder), runs)


def made_up_tesla_code() -> bytes:
    """20,000 random instructions. They have far more forms and operands than any program has."""
    import gpuisa
    from gpuisa.catalog import architecture_of

    isa, rng = gpuisa.target("sm_13", syntax="envydis"), random.Random(0)
    forms = [form for form in architecture_of(isa).table.forms() if form.size == 8]
    words = (
        form.defaults ^ rng.getrandbits(64) & rng.getrandbits(64) & ~form.mask & ~form.reserved
        for form in rng.choices(forms, k=40_000)
    )
    candidates = (word.to_bytes(8, "little") for word in words)
    return b"".join([data for data in candidates if not next(isa.disassemble(data)).is_data][:20_000])


def tesla(name: str, code: bytes, runs: int) -> None:
    with tempfile.NamedTemporaryFile() as file:
        file.write(code * -(-TESLA_BYTES // len(code)))
        file.flush()
        ours = [GPUISA, "dis", "--raw", "-t", "sm_13", "--syntax", "envydis", file.name]
        work = f"sm_13: `dis` of {TESLA_BYTES // 10**6} MB of {name}"
        if peer := shutil.which("envydis"):
            compare(work, ours, [peer, *"-m g80 -V g200 -O cp -n -i".split(), file.name], runs)
        else:
            print(f"| {work} | {median([measure(ours) for _ in range(runs)]).seconds:.3f} s | | | |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"some of {', '.join(PARTS)}; the default is all")
    parser.add_argument("--runs", type=int, default=5)
    parser.add_argument("--tesla", type=Path, metavar="FILE", help="bare code for sm_13; no such library is packaged")
    parser.add_argument("--programs", type=Path, metavar="LIST", help="real programs with macros; see macros.py")
    options = parser.parse_args()
    parts, runs = options.parts or PARTS, options.runs
    if unknown := set(parts) - set(PARTS):
        parser.error(f"there is no part {unknown.pop()}")
    on_one_core()
    print(subprocess.check_output([GPUISA, "--version"], text=True).strip())
    print("| work | gpuisa | peer | ratio | peak memory |\n|---|---|---|---|---|")
    start = median([measure([sys.executable, "-c", "pass"]) for _ in range(runs)])
    print(f"| Python's own start | {start.seconds:.3f} s | | | |")
    if "amd" in parts:
        all_amd(runs)
    if "nvidia" in parts:
        all_nvidia(runs)
    if "tesla" in parts:
        # In another process, as this one's size is the least peak that can be measured.
        with ProcessPoolExecutor(1) as pool:
            tesla("random instructions", pool.submit(made_up_tesla_code).result(), runs)
        if options.tesla:
            tesla(options.tesla.name, options.tesla.read_bytes(), runs)
    if "macros" in parts and shutil.which(ASSEMBLER):
        macros.compare_convolution(runs)
        if options.programs:
            macros.compare_programs(macros.listed_programs(options.programs), runs)
    if "viewer" in parts:
        print()
        viewer.run()
    if "growth" in parts:
        print()
        growth.run()


if __name__ == "__main__":
    main()
