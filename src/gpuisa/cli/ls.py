import argparse
import json

from gpuisa.cli.common import add_options, open_output
from gpuisa.cli.selection import Selection
from gpuisa.views.kernels import kernel_record, kernel_table


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "file", metavar="FILE", help="a code object, bundle, archive, program or library; - is standard input"
    )
    add_options(parser, "target", "kernel", "object", "output", "jobs", "json")


def run(options: argparse.Namespace) -> int:
    selection = Selection(options)
    kernels = (
        selection.binary._kernel(number, each, region)
        for number, each, regions in selection.objects()
        for region in regions
        if region.kind == "kernel"
    )
    lines = map(json.dumps, map(kernel_record, kernels)) if options.json else kernel_table(kernels)
    with open_output(options.output, options.file) as output:
        output.writelines(f"{line}\n".encode() for line in lines)
    return selection.status
