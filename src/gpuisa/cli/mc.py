import argparse
import bisect
import re
from collections.abc import Iterator
from typing import NamedTuple

import gpuisa
from gpuisa.assembler.core import Options
from gpuisa.assembler.reading import Reading, Request
from gpuisa.assembler.text import decode_text
from gpuisa.cli.common import (
    STANDARD_STREAM,
    UsageError,
    add_options,
    open_output,
    read_input,
    report,
    shown_name,
    write_binary,
)
from gpuisa.engine.codec import Mismatch
from gpuisa.engine.expressions import Scope
from gpuisa.errors import AsmError
from gpuisa.views import mc


class Outcome(NamedTuple):
    lines: list[str]
    errors: list[AsmError]
    warnings: list[AsmError]


def configure(parser: argparse.ArgumentParser) -> None:
    def option(name: str, **settings: object) -> None:
        parser.add_argument(f"-{name}", f"--{name}", **settings)  # type: ignore[arg-type]

    parser.add_argument(
        "file", metavar="FILE", nargs="?", default=STANDARD_STREAM, help="the input (default: standard input)"
    )
    option("arch", choices=["amdgcn"])
    option("triple", default="amdgcn", help="amdgcn, perhaps with a vendor and a system")
    option("mcpu", required=True, help="such as gfx900")
    option("mattr", action="append", default=[], metavar="FEATURES", help="such as +wavefrontsize64")
    option("assemble", dest="disassemble", action="store_false", default=False, help="read text (the default)")
    option("disassemble", action="store_true", help="read bytes, such as 0x00,0x00,0x81,0xbf")
    option("show-encoding", action="store_true", help="print each instruction's bytes")
    option("filetype", choices=["asm", "obj", "null"], default="asm", help="null checks the input and prints nothing")
    option("syntax", help="llvm (the default) or llvm16")
    option("o", dest="output", default=STANDARD_STREAM, metavar="OUT", help="write here, not to standard output")
    add_options(parser, "defsym", "include")


def _request(target: gpuisa.Target, text: str, options: argparse.Namespace) -> Request:
    settings = Options(definitions=dict(options.defsym), folders=options.folders)
    return Request(text, shown_name(options.file), target.name, ",".join(options.mattr), options.syntax, settings)


def _assemble(target: gpuisa.Target, text: str, options: argparse.Namespace) -> Outcome:
    request = _request(target, text, options)
    assembler = Reading(
        request._replace(options=request.options._replace(is_traced=True, has_externals=True))
    ).assembler
    lines = [mc.assembled(each, assembler.scope, options.show_encoding) for each in assembler.trace]
    return Outcome(lines, assembler.errors, assembler.warnings)


def _write_object(request: Request, options: argparse.Namespace) -> int:
    from gpuisa.program.build import build

    built = build(request, is_relocatable=True)
    report(built.errors, built.warnings)
    if not built.errors:
        write_binary(built.data, options.output, options.file)
    return 1 if built.errors else 0


class _Run(NamedTuple):
    """Bytes that are decoded as one stream, with the place of each in the text."""

    data: bytearray
    places: list[int]
    is_bracketed: bool


def _runs(text: str, errors: list[tuple[int, str]]) -> Iterator[_Run]:
    """Bytes run on across lines. Square brackets set some apart, and those must all decode."""
    run, skip_to, numbers = _Run(bytearray(), [], False), 0, {}
    for found in re.finditer(r"#.*|[][]|[^][\s,#]+", text):
        token = found[0]
        if token[0] == "#" or found.start() < skip_to:
            continue
        if token in "[]":
            if (token == "[") == run.is_bracketed:
                errors.append((found.start(), "nested brackets" if token == "[" else "']' closes nothing"))
            yield run
            run = _Run(bytearray(), [], token == "[")
            continue
        try:
            if token not in numbers:
                numbers[token] = Scope().integer(token, 0, 255, "a byte")
            run.data.append(numbers[token])
            run.places.append(found.start())
        except Mismatch:
            errors.append((found.start(), f"expected a byte such as 0x7e, not '{token}'"))
            # As in llvm-mc, the bytes before it and the rest of its line are dropped.
            run, skip_to = _Run(bytearray(), [], run.is_bracketed), text.find("\n", found.end()) % (len(text) + 1)
    if run.is_bracketed:
        errors.append((len(text.rstrip()), "a ']' is missing"))
    yield run


def _as_llvm_reads(target: gpuisa.Target, data: bytes) -> Iterator[gpuisa.Instruction]:
    """After bytes that do not decode, it goes on with the next dword, whatever their format says."""
    start: int | None = 0
    while start is not None:
        items, start = target.disassemble(memoryview(data)[start:], start), None
        for each in items:
            yield each
            if each.is_data and each.size > target._table.unit:
                start = each.address + target._table.unit
                break


def _disassemble(target: gpuisa.Target, text: str, options: argparse.Namespace) -> Outcome:
    lines: list[str] = []
    errors: list[tuple[int, str]] = []
    warnings: list[tuple[int, str]] = []
    for run in _runs(text, errors):
        for each in _as_llvm_reads(target, bytes(run.data)):
            if each._form:
                lines.append(mc.disassembled(each._form, each.bytes, each.text, options.show_encoding))
                continue
            (errors if run.is_bracketed else warnings).append(
                (run.places[each.address], "invalid instruction encoding")
            )
            if run.is_bracketed:
                break
    rows = text.split("\n")
    starts = [0, *(found.end() for found in re.finditer("\n", text))]

    def located(place: int, message: str) -> AsmError:
        line = bisect.bisect(starts, place)
        return AsmError(message, rows[line - 1], place - starts[line - 1] + 1, line, shown_name(options.file))

    return Outcome(lines, [located(*each) for each in errors], [located(*each) for each in warnings])


def run(options: argparse.Namespace) -> int:
    if options.triple.partition("-")[0] != "amdgcn":
        raise UsageError(f"the triple must begin with amdgcn, not '{options.triple}'")
    features = ",".join(options.mattr)
    target = gpuisa.target(options.mcpu, features, options.syntax)
    if not target.name.startswith("gfx"):
        raise UsageError(f"mc stands in for llvm-mc, which has no target {target.name}; use `asm` or `dis`")
    text = decode_text(read_input(options.file))
    if options.filetype == "obj" and not options.disassemble:
        return _write_object(_request(target, text, options), options)
    work = _disassemble if options.disassemble else _assemble
    lines, errors, warnings = work(target, text, options)
    report(errors, warnings)
    # The lines that were right still go to standard output, as tests with `not llvm-mc` expect.
    if not errors or options.output == STANDARD_STREAM:
        with open_output(options.output, options.file) as output:
            if options.filetype == "asm":
                preamble = "" if options.disassemble else mc.preamble(options.triple, target.name, features)
                output.write((preamble + "".join(lines)).encode())
    return 1 if errors else 0
