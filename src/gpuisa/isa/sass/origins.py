"""The PTX that leads to each SASS instruction, as benchmarks/score_ptx.py saw ptxas compile it."""

from collections import defaultdict
from functools import cache
from pathlib import Path
from typing import NamedTuple

ORIGINS_FILE = Path(__file__).parent / "texts" / "origins.txt"
_INDENT = "    "


class PtxOrigin(NamedTuple):
    ptx: str
    """One instruction, or a few that ptxas fuses. Its results are `d` and `e`."""
    targets: tuple[str, ...]
    operations: tuple[str, ...]
    """All that it becomes on those targets, each once: a mnemonic with its modifiers."""


def origins_text(origins: list[PtxOrigin]) -> str:
    by_ptx = defaultdict[str, list[str]](list)
    for ptx, targets, operations in origins:
        chips = " ".join(target.removeprefix("sm_") for target in targets)
        by_ptx[ptx].append(f"{_INDENT}{chips}: {' '.join(operations)}\n")
    return "".join(f"{ptx}\n{''.join(lines)}" for ptx, lines in by_ptx.items())


@cache
def all_origins() -> list[PtxOrigin]:
    origins, ptx = [], ""
    for line in ORIGINS_FILE.read_text().splitlines():
        if line.startswith(_INDENT):
            chips, _, operations = line.partition(":")
            origins.append(PtxOrigin(ptx, tuple(f"sm_{chip}" for chip in chips.split()), tuple(operations.split())))
        elif not line.startswith("#"):
            ptx = line
    return origins


@cache
def _origins_by_mnemonic() -> dict[str, list[PtxOrigin]]:
    origins: dict[str, list[PtxOrigin]] = {}
    for origin in all_origins():
        for mnemonic in {operation.partition(".")[0] for operation in origin.operations}:
            origins.setdefault(mnemonic, []).append(origin)
    return origins


def origins_of(operation: str, target: str | None = None) -> list[PtxOrigin]:
    """Those that lead to the mnemonic with at least these modifiers. The most direct come first.

    >>> origins_of("FADD.RM.FTZ", "sm_80")[0].ptx
    'add.rm.ftz.f32 d, a, b'
    """
    mnemonic, *modifiers = operation.split(".")
    found = []
    for origin in _origins_by_mnemonic().get(mnemonic, ()):
        if target and target.rstrip("af") not in (own.rstrip("af") for own in origin.targets):
            continue
        spellings = (own.split(".") for own in origin.operations)
        lengths = [len(words) for words in spellings if words[0] == mnemonic and set(modifiers) <= set(words[1:])]
        if lengths:
            found.append(((len(origin.operations), origin.ptx.count(";"), min(lengths)), origin))
    return [origin for _, origin in sorted(found, key=lambda entry: entry[0])]
