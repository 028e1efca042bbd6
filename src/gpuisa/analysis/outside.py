"""What the vendors' own disassemblers say about some code, if they are installed."""

import re
import tempfile
from collections.abc import Callable, Sequence

from gpuisa.assembler.listings import listed
from gpuisa.catalog import Target
from gpuisa.instruction import Instruction
from gpuisa.isa.tesla.names import TARGETS as TESLA_TARGETS
from gpuisa.tools import find_tools, run_tool

Answers = dict[int, str]
"""The text at each address. Code that the tool does not decode has none."""

_ENVYDIS_VARIANTS = dict(zip(TESLA_TARGETS, ("g80", "g84", "gt215", "g200"), strict=True))
_MARKER = "s_sleep 0x7b5d"  # no real code sleeps so long


def _llvm_mc(program: str, target: Target, items: Sequence[Instruction]) -> Answers | None:
    """A marker after each instruction shows which lines are whose, even where the tool reads another length."""
    blocks = (f"[{' '.join(map(hex, data))}]\n" for each in items for data in (each.bytes, target.encode(_MARKER)))
    processor, *modes = target.name.split(":")
    features = ",".join(filter(None, [target.features, *(mode[-1] + mode[:-1] for mode in modes)]))
    run = run_tool(
        program, "--disassemble", "-triple=amdgcn", f"-mcpu={processor}", f"-mattr={features}", text="".join(blocks)
    )
    *texts, _ = run.stdout.replace("\t.text\n", "").split(_MARKER)
    if len(texts) != len(items):
        return None
    return {
        each.address: "; ".join(text.strip().split("\n\t"))
        for each, text in zip(items, texts, strict=True)
        if text.strip()
    }


def _nvdisasm(program: str, target: Target, items: Sequence[Instruction]) -> Answers | None:
    """One illegal word silences it, so those that it names are replaced, and it is asked again."""
    bundle, nop = target._table.bundle, target.encode("NOP")
    code = {each.address: each.bytes for each in items if each.size == len(nop)}
    if not code:
        return {}
    size = bundle.size if bundle else len(nop)
    addresses = range(min(code) // size * size, max(code) // size * size + size, len(nop))
    header = target.encode("SCHED" + " [B------:R-:W-:-:S01]" * 3) if bundle else nop
    # It stops at an opcode of zero without naming it.
    code = {address: data for address, data in code.items() if bundle or int.from_bytes(data[:2], "little") & 0xFFF}
    for _ in range(2):
        with tempfile.NamedTemporaryFile() as file:
            file.write(b"".join(code.get(address, nop if address % size else header) for address in addresses))
            file.flush()
            options = ("-b", "SM" + target.name.removeprefix("sm_"), "-base", hex(addresses[0]), "-novliw", "-ndf")
            run = run_tool(program, *options, file.name)
        if not run.returncode:
            lines = (
                (int(address, 16), text) for address, text in re.findall(r"/\*([0-9a-f]{4,})\*/([^;\n]*);", run.stdout)
            )
            return {
                address: text for address, text in lines if address in code and not re.search(r"INVALID|\?\?\?", text)
            }
        for digits in re.findall(r"error.* at address 0x([0-9a-f]+)", run.stderr):
            code.pop(int(digits, 16) + addresses[0], None)
    return None


def _envydis(program: str, target: Target, items: Sequence[Instruction]) -> Answers | None:
    code = b"".join(each.bytes for each in items)
    words = " ".join(f"0x{code[at : at + 4][::-1].hex()}" for at in range(0, len(code) // 4 * 4, 4))
    options = ("-m", "g80", "-V", _ENVYDIS_VARIANTS[target.name], "-O", "cp", "-w", "-n", "-b", f"{items[0].address:x}")
    run = run_tool(program, *options, text=words + "\n")
    lines = listed(run.stdout.splitlines())
    return None if run.returncode else {each.address or 0: each.text for each in lines if "???" not in each.text}


def ask_outside(target: Target, items: Sequence[Instruction]) -> dict[str, Answers | None]:
    """By tool, for consecutive items. None if the tool is there, but fails on this code or target."""
    ask: Callable[[str, Target, Sequence[Instruction]], Answers | None]
    if target.name in TESLA_TARGETS:
        names, ask = ["envydis"], _envydis
    elif target.name.startswith("sm_"):
        names, ask = ["nvdisasm"], _nvdisasm
    else:
        names, ask = ["llvm-mc-22", "llvm-mc"], _llvm_mc
    programs = [program for name in names for program in find_tools(name)]
    answers = (ask(program, target, items) for program in programs)
    return {names[-1]: next((each for each in answers if each is not None), None)} if programs and items else {}
