import argparse

from gpuisa.analysis.stats import stats
from gpuisa.cli.analysing import Input, add_input, write_records
from gpuisa.views.figures import stats_lines


def configure(parser: argparse.ArgumentParser) -> None:
    add_input(parser, "block_size", "json")


def run(options: argparse.Namespace) -> int:
    functions = Input(options)
    records = ((stats(each, options.block_size) for each in own) for own in functions.objects())
    write_records(options, records, stats_lines, functions.jobs)
    return functions.status
