import argparse

from gpuisa.analysis.check import findings
from gpuisa.cli.analysing import Input, add_input, write_records
from gpuisa.views.figures import finding_lines


def configure(parser: argparse.ArgumentParser) -> None:
    add_input(parser, "json")


def run(options: argparse.Namespace) -> int:
    functions = Input(options)
    records = ((each._asdict() for function in own for each in findings(function)) for own in functions.objects())
    return 1 if write_records(options, records, finding_lines, functions.jobs) else functions.status
