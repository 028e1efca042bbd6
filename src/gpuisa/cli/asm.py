import argparse

import gpuisa
from gpuisa.assembler.flat import assemble_flat
from gpuisa.assembler.text import decode_text
from gpuisa.cli.common import UsageError, add_options, open_output, read_input, report, shown_name


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", metavar="FILE", help="the source; - is standard input")
    parser.add_argument("--raw", action="store_true", help="write bare code, with no container")
    add_options(parser, "target", "syntax", "mattr", "address", "output", "jobs")


def run(options: argparse.Namespace) -> int:
    if not options.raw:
        raise UsageError("only bare code can be assembled, not code objects: add --raw")
    if not options.target:
        raise UsageError("give a target, such as -t gfx900")
    target = gpuisa.target(options.target, options.mattr, options.syntax)
    assembly = assemble_flat(
        target._encoder, decode_text(read_input(options.file)), shown_name(options.file), options.address
    )
    report(assembly.errors, assembly.warnings)
    if assembly.errors:
        return 1
    with open_output(options.output, options.file) as output:
        if output.isatty():
            raise UsageError("machine code is not written to a terminal: give -o OUT")
        output.write(assembly.code)
    return 0
