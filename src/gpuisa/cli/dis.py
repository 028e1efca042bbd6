import argparse
from collections.abc import Callable, Iterable, Iterator
from functools import partial

from gpuisa.cli.common import UsageError, add_options, open_output
from gpuisa.cli.parallel import write_in_order
from gpuisa.cli.selection import Selection, bare_code
from gpuisa.containers.code import Region
from gpuisa.views.listing import Block, Write, write_json, write_listing
from gpuisa.views.terminal import colour_listing, printable, wants_colour

Part = tuple[str, list[Block]]
"""One object's title and code."""
View = Callable[[str, Iterable[Block], Write], None]
_COLUMNS = {
    "arrows": "draw each branch",
    "loops": "show how deep in loops each instruction is",
    "live": "show how many registers are live",
    "lines": "show source lines, if the file has them",
}


def configure(parser: argparse.ArgumentParser) -> None:
    files = "a code object, bundle, archive, program or library; - is standard input"
    parser.add_argument("file", metavar="FILE", nargs="?", help=files)
    parser.add_argument("--raw", action="store_true", help="FILE is bare code")
    parser.add_argument(
        "--hex", nargs="+", metavar="WORDS", help="bytes or dwords, in place of a file; - is standard input"
    )
    parser.add_argument(
        "--source", action="store_true", help="print a program that `gpuisa asm` turns into the same object"
    )
    parser.add_argument("--dot", action="store_true", help="print each control-flow graph, for Graphviz")
    for name, text in _COLUMNS.items():
        parser.add_argument(f"--{name}", action="store_true", help=text)
    add_options(parser, "target", "kernel", "object", "syntax", "mattr", "address", "output", "jobs", "json")


def _parts(options: argparse.Namespace, selection: Selection | None) -> Iterator[Part]:
    if not selection:
        target, code = bare_code(options)
        yield "", [Block(Region("raw", "", options.address, code), target)]
        return
    for number, owner, blocks in selection.decodable(options.mattr, options.syntax):
        yield f"{owner.target}, object {number}", [Block(region, target, owner) for region, target in blocks]


def _source(options: argparse.Namespace, selection: Selection | None) -> str:
    from gpuisa.program.source.writer import Choices, bare_source, proven_source

    if not selection:
        return bare_source(*bare_code(options), options.address)
    return proven_source(selection.only_object(), Choices(options.mattr, options.syntax))[0]


def _write_analysed(options: argparse.Namespace, title: str, blocks: Iterable[Block], write: Write) -> None:
    from gpuisa.analysis.function import Function
    from gpuisa.views import annotated

    columns = annotated.Columns(*(getattr(options, name) for name in _COLUMNS))
    write(f"// {printable(title)}\n".encode() * bool(title and not options.json))
    for block in (each for each in blocks if each.region.kind != "gap"):
        function = Function(block.owner, block.region, block.target)
        if options.json:
            write_json(title, [block], write, annotated.annotations(function, columns))
            continue
        heading = ["", *[f"// {function.demangled}"] * (function.demangled != function.name), f"{function.name}:"]
        lines = (
            annotated.dot_lines(function)
            if options.dot
            else [*map(printable, heading * bool(title)), *annotated.annotated_lines(function, columns)]
        )
        write("".join(f"{line}\n" for line in lines).encode())


def run(options: argparse.Namespace) -> int:
    has_columns = any(getattr(options, name) for name in _COLUMNS)
    if bool(options.file) == bool(options.hex):
        raise UsageError("give either a FILE or --hex WORDS")
    if options.json and options.source:
        raise UsageError("--json and --source exclude each other; JSON lines have a `source` key")
    if options.source + options.dot + (has_columns or options.json) > 1:
        raise UsageError("--source and --dot exclude each other, and the options that add to a listing")
    selection = None if options.raw or options.hex else Selection(options)
    view: View = (
        partial(_write_analysed, options)
        if has_columns or options.dot
        else write_json
        if options.json
        else write_listing
    )
    source = _source(options, selection).encode() if options.source else b""
    with open_output(options.output, options.file) as output:
        in_colour = wants_colour(output) and not (options.json or options.dot)

        def job(part: Part, write: Write) -> None:
            view(*part, (lambda text: write(colour_listing(text))) if in_colour else write)

        if source:
            output.write(source)
        else:
            jobs = (partial(job, part) for part in _parts(options, selection))
            write_in_order(jobs, options.jobs if selection else 1, output)
    return selection.status if selection else 0
