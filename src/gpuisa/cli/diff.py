import argparse

from gpuisa.analysis.diff import Ignored, differences
from gpuisa.cli.analysing import Input, write_records
from gpuisa.cli.common import UsageError, add_options
from gpuisa.output import is_same_file
from gpuisa.views.figures import difference_lines


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", metavar="A", help="the old object or library")
    parser.add_argument("other", metavar="B", help="the new one")
    parser.add_argument("--ignore-registers", action="store_true", help="which register of its kind an operand is")
    parser.add_argument("--ignore-control", action="store_true", help="SASS's control fields and .reuse")
    add_options(parser, "target", "kernel", "output", "jobs", "json")


def run(options: argparse.Namespace) -> int:
    if is_same_file(options.output, options.other):
        raise UsageError(f"the output {options.output} is an input; choose another name")
    old, new = Input(options), Input(argparse.Namespace(**vars(options) | {"file": options.other}))
    records = differences(old, new, Ignored(options.ignore_registers, options.ignore_control))
    return 1 if write_records(options, [records], difference_lines) else old.status or new.status
