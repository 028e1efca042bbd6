"""What `stats`, `check`, `diff` and `grep` print for people."""

from collections.abc import Iterator, Mapping
from typing import Any

from gpuisa.binary import demangle
from gpuisa.views.terminal import printable

Record = Mapping[str, Any]
_LOOP_CATEGORIES = 3


def _title(record: Record) -> str:
    return printable(f"{record['target']} {record.get('demangled') or demangle(record['kernel'])}".rstrip())


def _peaks(record: Record) -> str:
    return ", ".join(f"{count} {name}" for name, count in record["peak_live"].items() if count) or "none"


def _mix(record: Record, most: int | None = None) -> str:
    return ", ".join(f"{count} {name.lower()}" for name, count in list(record["mix"].items())[:most])


def occupancy_text(record: Record) -> str:
    if not (allowed := record["occupancy"]):
        return "not known"
    unit = "waves a SIMD" if record["target"].startswith("gfx") else "warps an SM"
    limit = "the most there is" if allowed["limit"] == "hardware" else f"limited by {allowed['limit']}"
    return f"{allowed['waves']} of {allowed['most']} {unit}, {limit} (blocks of {allowed['block_size']})"


def stats_lines(record: Record) -> Iterator[str]:
    resources = ", ".join(f"{name} {value}" for name, value in record["resources"].items() if value)
    yield _title(record)
    yield f"  instructions  {record['instructions']}: {_mix(record)}"
    yield f"  peak live     {_peaks(record)}"
    yield from (
        [f"  resources     {resources}", f"  occupancy     {occupancy_text(record)}"] if record["resources"] else ()
    )
    if record["spills"]:
        yield f"  spills        {record['spills']} instructions, {record['spills_in_loops']} of them in loops"
    for loop in record["loops"]:
        spills = f"; {loop['spills']} spills" * bool(loop["spills"])
        figures = (
            f"{loop['instructions']} instructions ({_mix(loop, _LOOP_CATEGORIES)}); peak live {_peaks(loop)}{spills}"
        )
        yield f"{'  ' * loop['depth']}loop at {loop['address']:#x}: {figures}"
    yield ""


def finding_lines(record: Record) -> Iterator[str]:
    yield f"{_title(record)}: {record['address']:#x}: {record['rule']}: {printable(record['message'])}"


def difference_lines(record: Record) -> Iterator[str]:
    yield f"{record['change']}: {_title(record)}"
    yield from (f"  {name}: {old} -> {new}" for name, (old, new) in record["resources"].items())
    for hunk in record["hunks"]:
        sides = {"-": hunk["removed"], "+": hunk["added"]}
        yield f"@@ {' '.join(sign + hex(side[0]['address']) for sign, side in sides.items() if side)} @@"
        yield from (f"{sign} {each['text']}" for sign, side in sides.items() for each in side)


def match_lines(record: Record, shows_instructions: bool) -> Iterator[str]:
    yield f"{printable(record['file'])}: {_title(record)}: {record['count']}"
    yield from (f"  {each['address']:#x}: {each['text']}" for each in record["matches"] if shows_instructions)
