"""What the commands that analyse code share."""

import argparse
import json
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import partial
from itertools import chain
from typing import Any

from gpuisa.analysis.function import Function
from gpuisa.catalog import Target
from gpuisa.cli.common import add_options, open_output
from gpuisa.cli.parallel import write_in_order
from gpuisa.cli.selection import Selection, bare_code
from gpuisa.containers.code import GpuObject, Region
from gpuisa.views.listing import Write

Record = Mapping[str, Any]


def add_input(parser: argparse.ArgumentParser, *more: str) -> None:
    parser.add_argument(
        "file", metavar="FILE", help="an object, bundle, fatbin, archive or library; - is standard input"
    )
    parser.add_argument("--raw", action="store_true", help="FILE is bare code")
    add_options(parser, "target", "kernel", "object", "mattr", "address", "output", "jobs", *more)


def _functions(owner: GpuObject, blocks: Iterable[tuple[Region, Target]]) -> Iterator[Function]:
    return (Function(owner, region, target) for region, target in blocks if region.kind != "gap")


class Input:
    def __init__(self, options: argparse.Namespace) -> None:
        self._options = options
        self._selection = None if getattr(options, "raw", False) else Selection(options)
        self.jobs: int = options.jobs if self._selection else 1

    def objects(self) -> Iterator[Iterator[Function]]:
        if not self._selection:
            target, code = bare_code(self._options)
            yield iter([Function(None, Region("raw", "", self._options.address, code), target)])
            return
        for _, owner, blocks in self._selection.decodable(getattr(self._options, "mattr", "")):
            yield _functions(owner, blocks)

    def __iter__(self) -> Iterator[Function]:
        return chain.from_iterable(self.objects())

    @property
    def status(self) -> int:
        return self._selection.status if self._selection else 0


def write_records(
    options: argparse.Namespace,
    batches: Iterable[Iterable[Record]],
    lines: Callable[[Record], Iterable[str]],
    jobs: int = 1,
) -> bool:
    """The batches are spread over `jobs` processes. Returns whether there was any record."""

    def job(records: Iterable[Record], write: Write) -> None:
        for record in records:
            write("".join(f"{line}\n" for line in ([json.dumps(record)] if options.json else lines(record))).encode())

    with open_output(options.output, getattr(options, "file", None)) as output:
        return write_in_order((partial(job, each) for each in batches), jobs, output) > 0
