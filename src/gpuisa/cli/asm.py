import argparse
import sys

import gpuisa
from gpuisa.assembler.core import Options
from gpuisa.assembler.reading import Request
from gpuisa.assembler.text import decode_text
from gpuisa.cli.common import UsageError, add_options, read_input, report, shown_name, write_binary
from gpuisa.containers.code import Region
from gpuisa.program.build import Built, build


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", metavar="FILE", help="the source; - is standard input")
    kind = parser.add_mutually_exclusive_group()
    kind.add_argument("-c", dest="relocatable", action="store_true", help="write an object for a linker")
    kind.add_argument("--raw", action="store_true", help="write bare code, with no container")
    parser.add_argument("--check", action="store_true", help="write nothing if `gpuisa check` finds anything")
    add_options(parser, "target", "syntax", "mattr", "defsym", "include", "address", "output", "jobs")


def _passes_check(built: Built, options: argparse.Namespace) -> bool:
    from gpuisa.analysis.check import findings
    from gpuisa.analysis.function import Function
    from gpuisa.views.figures import finding_lines

    if options.raw:
        function = Function(None, Region("raw", "", options.address, memoryview(built.data)), built.target)
        records = [each._asdict() for each in findings(function)]
    else:
        records = gpuisa.check(gpuisa.open(built.data))
    sys.stderr.writelines(f"{line}\n" for record in records for line in finding_lines(record))
    return not records


def run(options: argparse.Namespace) -> int:
    if options.address and not options.raw:
        raise UsageError("--address is for bare code, with --raw")
    settings = Options(options.raw, options.address, dict(options.defsym), options.folders)
    text, name = decode_text(read_input(options.file)), shown_name(options.file)
    built = build(Request(text, name, options.target, options.mattr, options.syntax, settings), options.relocatable)
    report(built.errors, built.warnings)
    if built.errors or (options.check and not _passes_check(built, options)):
        return 1
    write_binary(built.data, options.output, options.file)
    return 0
