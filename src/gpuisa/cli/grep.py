import argparse
import os
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack
from functools import partial
from itertools import groupby

from gpuisa.analysis import search
from gpuisa.cli.analysing import Record, write_records
from gpuisa.cli.common import UsageError, add_options, complain
from gpuisa.cli.progress import progress_bar
from gpuisa.cli.selection import wanted_target
from gpuisa.errors import Error
from gpuisa.output import is_same_file
from gpuisa.views.figures import match_lines


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "pattern", metavar="PATTERN", help="a regular expression, looked for in each instruction's text"
    )
    parser.add_argument("paths", metavar="FILE", nargs="+", help="objects, libraries, folders and wheels")
    parser.add_argument("-i", "--ignore-case", action="store_true", help="in the pattern")
    parser.add_argument("-n", "--instructions", action="store_true", help="show each that matches, with its address")
    add_options(parser, "target", "kernel", "output", "jobs", "json")
    parser.set_defaults(jobs=os.cpu_count() or 1)


def _records(options: argparse.Namespace, query: search.Query, problems: list[str]) -> Iterator[Record]:
    tasks, work = list(search.tasks(options.paths, options.jobs)), partial(search.search, query=query)
    with ExitStack() as stack:
        show = stack.enter_context(progress_bar())
        pool = ProcessPoolExecutor(options.jobs) if options.jobs > 1 and len(tasks) > 1 else None
        if pool:
            stack.callback(pool.shutdown, cancel_futures=True)
        results = enumerate(zip(tasks, pool.map(work, tasks) if pool else map(work, tasks), strict=True), 1)
        for _, shares in groupby(results, lambda each: each[1][0].name):
            records = []
            for done, (_, (own, unread)) in shares:
                show("searching", done, len(tasks))
                records += own
                problems += unread
            yield from sorted(records, key=lambda each: each["object"])


def run(options: argparse.Namespace) -> int:
    if any(is_same_file(options.output, each) for each in options.paths):
        raise UsageError(f"the output {options.output} is an input; choose another name")
    try:
        pattern = search.compiled(options.pattern, options.ignore_case)
    except Error as error:
        raise UsageError(str(error)) from None
    query, problems = search.Query(pattern, wanted_target(options), tuple(options.kernel or ())), list[str]()
    has_match = write_records(
        options, [_records(options, query, problems)], partial(match_lines, shows_instructions=options.instructions)
    )
    for problem in dict.fromkeys(problems):
        complain(problem)
    return 0 if has_match and not problems else 1
