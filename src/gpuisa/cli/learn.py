import argparse
import os
from collections.abc import Iterator, Mapping
from pathlib import Path

import gpuisa
from gpuisa.catalog import canonical_name
from gpuisa.cli.common import UsageError, add_options, complain, open_output
from gpuisa.cli.progress import progress_bar
from gpuisa.isa import store
from gpuisa.isa.sass import names as sass_names
from gpuisa.learn import amd, sass
from gpuisa.learn.sass.kernels import find_ptxas

_FUNCTIONS_PER_OBJECT = 6
_MAIN_CHIPS = {"sm_75": "sm_75", "sm_110": "sm_100"}  # where it is not the one that ends in 0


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
    wanted = own, _MAIN_CHIPS.get(own, f"{own[:-1]}0")
    for path in paths:
        for each in gpuisa.open(path)._objects():
            if each.target.rstrip("af") in wanted:
                yield from (
                    region.code for region in each.regions[:: max(1, len(each.regions) // _FUNCTIONS_PER_OBJECT)]
                )


def run(options: argparse.Namespace) -> int:
    name = canonical_name(options.target)
    vendor = "sass" if sass_names.canonical_name(name) else "amd"
    if options.code and vendor == "amd":
        raise UsageError("--code is for SASS targets")
    os.makedirs(options.output, exist_ok=True)
    scores: Mapping[str, object] = {}
    journal = Path(options.output, f"{name}.journal")
    if vendor == "sass" and not options.code and not find_ptxas(name):
        complain("without ptxas or --code, bits that text hides will not default to what compilers write", "warning")
    with progress_bar() as progress:
        if vendor == "sass":
            text, scores = sass.learn(name, _compiled_code(options.code, name), journal, progress, options.jobs)
            tables = {name: text}
        else:
            tables = amd.learn(gpuisa.target(name).name.partition(":")[0], progress, options.jobs)
    for stem, text in tables.items():
        path, comparison = (
            os.path.join(options.output, stem + store.EXTENSION),
            _comparison(vendor, stem + store.EXTENSION, text),
        )
        with open_output(path) as output:
            output.write(text.encode())
        print(f"{path}: {comparison}")
    journal.unlink(missing_ok=True)
    for trial, score in scores.items():
        print(f"{trial}: {score}")
    return 0
