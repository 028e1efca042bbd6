import argparse
import os
import re
import sys
from collections.abc import Iterator, Mapping

import gpuisa
from gpuisa.catalog import canonical_name
from gpuisa.cli.common import UsageError, add_options, complain, open_output
from gpuisa.isa import store
from gpuisa.learn import amd, sass

_FUNCTIONS_PER_OBJECT = 6
_MAIN_CHIPS = {"7": "sm_75", "11": "sm_100"}  # by major version, where it is not the one that ends in 0


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("target", metavar="TARGET", help="such as gfx900 or sm_90")
    parser.add_argument(
        "--code",
        nargs="+",
        default=[],
        metavar="FILE",
        help="for SASS: libraries or cubins to learn compilers' habits from",
    )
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


def _comparison(vendor: str, file_name: str, text: str) -> str:
    shipped = os.path.join(store.shipped_folder(vendor), file_name)
    if not os.path.exists(shipped):
        return "new"
    with open(shipped, encoding="utf-8") as file:
        return "the same as the shipped table" if file.read() == text else "differs from the shipped table"


def _compiled_code(paths: list[str], target: str) -> Iterator[memoryview]:
    """A few functions of each cubin: the rest are mostly instances of the same templates.

    Libraries have little or no code for the rarer chips, so that of the generation's main chip counts too.
    """
    own = target.rstrip("af")
    wanted = own, _MAIN_CHIPS.get(own[3:-1], f"{own[:-1]}0")
    for path in paths:
        for each in gpuisa.open(path)._objects():
            if each.target.rstrip("af") in wanted:
                yield from (
                    region.code for region in each.regions[:: max(1, len(each.regions) // _FUNCTIONS_PER_OBJECT)]
                )


def run(options: argparse.Namespace) -> int:
    name = canonical_name(options.target)
    vendor = "sass" if name.startswith("sm_") else "amd"
    if options.code and vendor == "amd":
        raise UsageError("--code is for SASS targets")
    if vendor == "sass" and not re.fullmatch(r"sm_([7-9]\d|1\d\d)[af]?", name):
        raise UsageError(f"cannot learn {name}: only targets with 128-bit words, from sm_70 on")
    os.makedirs(options.output, exist_ok=True)
    scores: Mapping[str, object] = {}
    if vendor == "sass":
        if not options.code:
            complain("without --code, bits that text hides will not default to what compilers write", "warning")
        text, scores = sass.learn(name, _compiled_code(options.code, name), _show_progress, options.jobs)
        tables = {name: text}
    else:
        tables = amd.learn(gpuisa.target(name).name.partition(":")[0], _show_progress, options.jobs)
    _show_progress("")
    for stem, text in tables.items():
        path, comparison = (
            os.path.join(options.output, stem + store.EXTENSION),
            _comparison(vendor, stem + store.EXTENSION, text),
        )
        with open_output(path) as output:
            output.write(text.encode())
        print(f"{path}: {comparison}")
    for trial, score in scores.items():
        print(f"{trial}: {score}")
    return 0
