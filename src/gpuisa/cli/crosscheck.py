import argparse
import json
from collections.abc import Iterator, Sequence

import gpuisa
from gpuisa.analysis.crosscheck import Checker, Comparison
from gpuisa.assembler.listings import Listed, listed
from gpuisa.assembler.text import decode_text
from gpuisa.catalog import is_supported
from gpuisa.cli.common import STANDARD_STREAM, UsageError, add_options, open_output, read_input, shown_name
from gpuisa.cli.selection import Selection, bare_target, read_hex
from gpuisa.containers.find import is_container
from gpuisa.views.comparisons import comparison_lines, comparison_record


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", metavar="FILE", nargs="?", help="a binary, or a tool's listing with its hex")
    parser.add_argument("--raw", action="store_true", help="FILE is bare code")
    parser.add_argument("--hex", nargs="+", metavar="WORDS", help="machine code, in place of a file")
    parser.add_argument("--text", action="append", default=[], metavar="LINE", help="in any dialect; may be repeated")
    parser.add_argument("--differences", action="store_true", help="print only what differs in meaning")
    add_options(parser, "target", "kernel", "mattr", "address", "output", "json")


def _listings(target: gpuisa.Target, lines: Sequence[Listed], start: int) -> Iterator[Comparison]:
    """A function at a time, since each has its own labels."""
    breaks = [at for at in range(1, len(lines)) if (lines[at].address or 0) < (lines[at - 1].address or 0)]
    for first, last in zip([0, *breaks], [*breaks, len(lines)], strict=True):
        labels = {label: each.address or 0 for each in lines[first:last] for label in each.labels}
        yield from Checker(target, labels).check_listing(lines[first:last], start)


def _of_lines(options: argparse.Namespace) -> Iterator[Comparison]:
    target, texts = bare_target(options), options.text
    checker, with_code = Checker(target), list(listed(texts, target._table.unit))
    if options.hex:
        first, *rest = checker.check_code(read_hex(options.hex, target), options.address)
        if rest:
            raise UsageError("with --text, --hex must be one instruction")
        readings = [checker.judge(f"line {number}", text, first.instruction) for number, text in enumerate(texts, 1)]
        yield first._replace(readings=first.readings + readings)
    elif with_code and len(with_code) < len(texts):
        raise UsageError("give the machine code on every line or on none, or once with --hex")
    elif with_code:
        yield from checker.check_listing(with_code, options.address)
    else:
        try:
            yield checker.check_lines(texts, options.address)
        except gpuisa.AsmError as error:
            raise gpuisa.Error(f"line 1 is no {target.name} instruction in any dialect: {error}") from None


def _of_file(options: argparse.Namespace) -> Iterator[Comparison]:
    data = read_input(options.file) if options.file == STANDARD_STREAM or options.raw else None
    if data is None:
        with open(options.file, "rb") as file:
            data = file.read(256)
            data += b"" if is_container(memoryview(data)) else file.read()
    if options.raw:
        yield from Checker(bare_target(options)).check_code(data, options.address)
    elif is_container(memoryview(data)):
        objects = Selection(options, data if options.file == STANDARD_STREAM else None).objects()
        regions = [(each, region) for _, each, own in objects if is_supported(each.target) for region in own]
        if not regions:
            raise gpuisa.Error(f"{shown_name(options.file)} has no machine code for a supported target")
        for each, region in regions:
            target = gpuisa.target(each.target, f"{each.features(region)},{options.mattr}")
            yield from Checker(target).check_code(region.code, region.address)
    else:
        target = bare_target(options)
        if not (lines := list(listed(decode_text(data).splitlines(), target._table.unit))):
            raise gpuisa.Error(f"{shown_name(options.file)} is neither a binary nor a listing with machine code")
        yield from _listings(target, lines, options.address)


def run(options: argparse.Namespace) -> int:
    if bool(options.file) == bool(options.hex or options.text):
        raise UsageError("give either a FILE, or --hex WORDS, --text LINE or both")
    if options.file or options.text:
        comparisons = _of_file(options) if options.file else _of_lines(options)
    else:
        target = bare_target(options)
        comparisons = Checker(target).check_code(read_hex(options.hex, target), options.address)
    total = differing = 0
    with open_output(options.output, options.file) as output:
        for each in comparisons:
            total, differing = total + 1, differing + each.differs
            if each.differs or not options.differences:
                lines = [json.dumps(comparison_record(each))] if options.json else [*comparison_lines(each), ""]
                output.writelines(f"{line}\n".encode() for line in lines)
        if (total > 1 or options.differences) and not options.json:
            output.write(f"{differing} of {total} instructions differ in meaning.\n".encode())
    return int(bool(differing))
