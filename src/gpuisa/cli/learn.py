import argparse
import os
import sys

import gpuisa
from gpuisa.cli.common import add_options, open_output
from gpuisa.isa import store
from gpuisa.learn import amd


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("target", metavar="TARGET", help="such as gfx900")
    parser.add_argument(
        "-o",
        "--output",
        metavar="DIR",
        default=store.user_folder(),
        help="the folder to write to (default %(default)s)",
    )
    add_options(parser, "jobs")


def _show_progress(message: str) -> None:
    if sys.stderr.isatty():
        print(f"\r\x1b[K{message}", end="", file=sys.stderr, flush=True)


def _comparison(file_name: str, text: str) -> str:
    shipped = os.path.join(store.shipped_folder("amd"), file_name)
    if not os.path.exists(shipped):
        return "new"
    with open(shipped, encoding="utf-8") as file:
        return "the same as the shipped table" if file.read() == text else "differs from the shipped table"


def run(options: argparse.Namespace) -> int:
    processor = gpuisa.target(options.target).name.partition(":")[0]
    os.makedirs(options.output, exist_ok=True)
    tables = amd.learn(processor, _show_progress, options.jobs)
    _show_progress("")
    for name, text in tables.items():
        path, comparison = (
            os.path.join(options.output, name + store.EXTENSION),
            _comparison(name + store.EXTENSION, text),
        )
        with open_output(path) as output:
            output.write(text.encode())
        print(f"{path}: {comparison}")
    return 0
