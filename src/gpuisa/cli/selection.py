"""The code that a command is to work on: a file, narrowed with -t, -k and --object, or bare code for a target."""

import argparse
import re
from collections import Counter
from collections.abc import Iterator

import gpuisa
from gpuisa.binary import Selected, map_file
from gpuisa.catalog import canonical_name, is_supported
from gpuisa.cli.common import STANDARD_STREAM, UsageError, complain, read_input, shown_name
from gpuisa.containers.amd_target import PROCESSORS
from gpuisa.containers.code import GpuObject, Region

_NVIDIA = r"(sm|compute)_\d{2,3}[af]?"
_MOST_SHOWN = 12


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


def bare_code(options: argparse.Namespace) -> tuple[gpuisa.Target, memoryview]:
    target = bare_target(options)
    if getattr(options, "hex", None):
        code = memoryview(read_hex(options.hex, target))
    else:
        code = memoryview(read_input(options.file) if options.file == STANDARD_STREAM else map_file(options.file))
    bundle = target._table.bundle
    if bundle and len(code) < bundle.size and not options.address % bundle.size:
        size = bundle.header.size
        advice = f"for instructions alone, give --address {size}"
        complain(f"the first {size} bytes of a bundle are its control word; {advice}", "warning")
    return target, code


def wanted_target(options: argparse.Namespace) -> str | None:
    """As a filter, it may be one that cannot be decoded."""
    name = canonical_name(options.target) if options.target else None
    if name and name.partition(":")[0] not in PROCESSORS.values() and not re.fullmatch(_NVIDIA, name):
        gpuisa.target(name)  # for its error
    return name


def _is_ptx(each: GpuObject) -> bool:
    return each.target.startswith("compute_")


class Selection:
    def __init__(self, options: argparse.Namespace, data: bytes | None = None) -> None:
        """`data` is the file's, if it has been read."""
        self.target, self.file = wanted_target(options), shown_name(options.file)
        self.names: list[str] = getattr(options, "kernel", None) or []
        self.number: int | None = getattr(options, "object", None)
        self.status = 0
        """1 once a damaged object has been passed over."""
        self.binary = gpuisa.open(
            data or (read_input(options.file) if options.file == STANDARD_STREAM else options.file)
        )

    def _damaged(self, message: str) -> None:
        self.status = 1
        complain(f"{self.file}: {message}")

    def objects(self, with_empty: bool = False) -> Iterator[Selected]:
        """Each object that has something wanted, with its number in the file. Finding none is an error."""
        numbers, has_target, has_match = (
            slice(self.number - 1, self.number) if self.number else slice(None),
            False,
            False,
        )
        for number, each, regions in self.binary._selected(self.target, self.names, self._damaged, numbers):
            has_target = True
            if regions or (with_empty and not self.names):
                has_match = True
                yield number, each, regions
        if self.status:
            return
        if not has_target and self.number:
            raise gpuisa.Error(f"{self.file} has no object {self.number}" + f" for {self.target}" * bool(self.target))
        if not has_target:
            targets = dict.fromkeys(each.target for each in self.binary._objects())
            raise gpuisa.Error(f"{self.file} has no code for {self.target}, only for {', '.join(targets)}")
        if self.names and not has_match:
            names = " or ".join(map(repr, self.names))
            raise gpuisa.Error(f"no kernel in {self.file} has {names} in its name; `gpuisa ls` lists them")

    def decodable(
        self, features: str, syntax: str | None = None
    ) -> Iterator[tuple[int, GpuObject, list[tuple[Region, gpuisa.Target]]]]:
        """The same, with the target of each region. Objects that cannot be decoded are counted in a warning."""
        skipped, has_code = Counter[str](), False
        for number, each, regions in self.objects():
            if _is_ptx(each) and self.target:
                raise gpuisa.Error(f"{each.target} is PTX, not machine code")
            if not is_supported(each.target):
                skipped.update([each.target] * (not _is_ptx(each)))
                continue
            try:
                wanted = [f"{each.features(region)},{features}" for region in regions]
            except gpuisa.FormatError as error:
                self._damaged(f"object {number}: {error}")
                continue
            has_code, targets = True, {own: gpuisa.target(each.target, own, syntax) for own in set(wanted)}
            yield number, each, [(region, targets[own]) for region, own in zip(regions, wanted, strict=True)]
        if not (has_code or skipped or self.status):
            raise gpuisa.Error("there is no machine code to list; `gpuisa ls` shows any PTX")
        if skipped:
            message = (
                f"cannot disassemble {', '.join(skipped)}; the supported targets are {', '.join(gpuisa.targets())}"
            )
            if not has_code:
                raise gpuisa.Error(message)
            complain(f"{skipped.total()} objects were left out: {message}", "warning")

    def only_object(self) -> GpuObject:
        found = [(number, each) for number, each, _ in self.objects(with_empty=True)]
        found = [each for each in found if not _is_ptx(each[1])] or found
        if not found:
            raise gpuisa.Error(f"no object of {self.file} that was chosen can be read")
        if len(found) > 1:
            shown = ", ".join(f"{number} ({each.target})" for number, each in found[:_MOST_SHOWN])
            raise gpuisa.Error(
                f"{len(found)} objects of {self.file} are chosen: {shown}{', …' * (len(found) > _MOST_SHOWN)}; "
                "choose one with -t, -k or --object"
            )
        return found[0][1]
