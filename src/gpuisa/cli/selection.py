"""The code that a command is to work on: a file, narrowed with -t and -k, or bare code for a target."""

import argparse
import re
from collections.abc import Iterator

import gpuisa
from gpuisa.binary import demangle
from gpuisa.catalog import canonical_name
from gpuisa.cli.common import STANDARD_STREAM, UsageError, read_input, shown_name
from gpuisa.containers.amd_target import PROCESSORS
from gpuisa.containers.code import GpuObject, Region
from gpuisa.containers.cubin import Ptx

_NVIDIA = r"(sm|compute)_\d{2,3}[af]?"
_MOST_SHOWN = 12


def _suits(wanted: str, actual: str) -> bool:
    """An object that names no mode, such as `xnack-`, runs in either. `sm_90` also finds `sm_90a`."""
    if wanted.startswith("sm_"):
        return wanted in (actual, actual.rstrip("af"))
    processor, *modes = wanted.split(":")
    actual_processor, *actual_modes = actual.split(":")
    return processor == actual_processor and not any(
        mode[:-1] == other[:-1] and mode != other for mode in modes for other in actual_modes
    )


def bare_target(options: argparse.Namespace) -> gpuisa.Target:
    if not options.target:
        raise UsageError("bare code and text do not say what they are for: give a target, such as -t gfx900")
    if getattr(options, "kernel", None):
        raise UsageError("bare code has no kernel names for -k to choose from")
    return gpuisa.target(options.target, options.mattr, getattr(options, "syntax", None))


def read_hex(words: list[str], target: gpuisa.Target) -> bytes:
    from gpuisa.assembler.hexdump import parse_hex
    from gpuisa.assembler.text import decode_text

    pasted = read_input(STANDARD_STREAM) if words == [STANDARD_STREAM] else " ".join(words).encode(errors="replace")
    return parse_hex(decode_text(pasted), target._table)


class Selection:
    def __init__(self, options: argparse.Namespace, data: bytes | None = None) -> None:
        """`data` is the file's, if it has been read."""
        self.target = canonical_name(options.target) if options.target else None
        if (
            self.target
            and self.target.partition(":")[0] not in PROCESSORS.values()
            and not re.fullmatch(_NVIDIA, self.target)
        ):
            gpuisa.target(self.target)  # for its error
        self.names: list[str] = getattr(options, "kernel", None) or []
        self.number: int | None = getattr(options, "object", None)
        self.file = shown_name(options.file)
        self.binary = gpuisa.open(
            data or (read_input(options.file) if options.file == STANDARD_STREAM else options.file)
        )

    def _is_wanted(self, region: Region) -> bool:
        if not self.names:
            return True
        spellings = (spell(region.name) for spell in (str, demangle))
        return region.kind != "gap" and any(name in spelling for spelling in spellings for name in self.names)

    def objects(self, with_empty: bool = False) -> Iterator[tuple[int, GpuObject, list[Region]]]:
        """Each object that has something wanted, with its number in the file. Finding none is an error."""
        targets: dict[str, None] = {}
        has_target = has_match = False
        try:
            for number, each in enumerate(self.binary._objects(), 1):
                targets[each.target] = None
                if self.number in (None, number) and (not self.target or _suits(self.target, each.target)):
                    has_target = True
                    regions = list(filter(self._is_wanted, each.regions))
                    if regions or (with_empty and not self.names):
                        has_match = True
                        yield number, each, regions
        except gpuisa.FormatError as error:
            raise gpuisa.FormatError(f"{self.file}: {error}") from None
        if not has_target and self.number:
            raise gpuisa.Error(f"{self.file} has no object {self.number}" + f" for {self.target}" * bool(self.target))
        if not has_target:
            raise gpuisa.Error(f"{self.file} has no code for {self.target}, only for {', '.join(targets)}")
        if self.names and not has_match:
            raise gpuisa.Error(
                f"no kernel in {self.file} has {' or '.join(map(repr, self.names))} in its name; `gpuisa ls` lists them"
            )

    def only_object(self) -> GpuObject:
        found = [(number, each) for number, each, _ in self.objects(with_empty=True)]
        found = [each for each in found if not isinstance(each[1], Ptx)] or found
        if len(found) > 1:
            shown = ", ".join(f"{number} ({each.target})" for number, each in found[:_MOST_SHOWN])
            raise gpuisa.Error(
                f"{len(found)} objects of {self.file} are chosen: {shown}{', …' * (len(found) > _MOST_SHOWN)}; "
                "choose one with -t, -k or --object"
            )
        return found[0][1]
