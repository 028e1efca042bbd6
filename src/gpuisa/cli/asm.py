import argparse

from gpuisa.assembler.core import Options
from gpuisa.assembler.reading import Request
from gpuisa.assembler.text import decode_text
from gpuisa.cli.common import UsageError, add_options, read_input, report, shown_name, write_binary
from gpuisa.program.build import build


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", metavar="FILE", help="the source; - is standard input")
    kind = parser.add_mutually_exclusive_group()
    kind.add_argument("-c", dest="relocatable", action="store_true", help="write an object for a linker")
    kind.add_argument("--raw", action="store_true", help="write bare code, with no container")
    add_options(parser, "target", "syntax", "mattr", "defsym", "include", "address", "output", "jobs")


def run(options: argparse.Namespace) -> int:
    if options.address and not options.raw:
        raise UsageError("--address is for bare code, with --raw")
    settings = Options(options.raw, options.address, dict(options.defsym), options.folders)
    text, name = decode_text(read_input(options.file)), shown_name(options.file)
    built = build(Request(text, name, options.target, options.mattr, options.syntax, settings), options.relocatable)
    report(built.errors, built.warnings)
    if not built.errors:
        write_binary(built.data, options.output, options.file)
    return 1 if built.errors else 0
