import argparse
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from functools import partial

import gpuisa
from gpuisa.binary import map_file
from gpuisa.catalog import is_supported
from gpuisa.cli.common import STANDARD_STREAM, UsageError, add_options, complain, open_output, read_input
from gpuisa.cli.selection import Selection, bare_target, read_hex
from gpuisa.containers.code import Region
from gpuisa.containers.cubin import Ptx
from gpuisa.views.listing import Block, Write, write_json, write_listing
from gpuisa.views.terminal import colour_listing, wants_colour

Part = tuple[str, list[Block]]
"""One object's title and code."""
View = Callable[[str, Iterable[Block], Write], None]


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "file",
        metavar="FILE",
        nargs="?",
        help="a code object, bundle, archive, program or library; - is standard input",
    )
    parser.add_argument("--raw", action="store_true", help="FILE is bare code")
    parser.add_argument(
        "--hex", nargs="+", metavar="WORDS", help="bytes or dwords, in place of a file; - is standard input"
    )
    parser.add_argument(
        "--source", action="store_true", help="print a program that `gpuisa asm` turns into the same object"
    )
    add_options(parser, "target", "kernel", "object", "syntax", "mattr", "address", "output", "jobs", "json")


def _bare_code(options: argparse.Namespace) -> Iterator[Part]:
    target = bare_target(options)
    if options.hex:
        code = memoryview(read_hex(options.hex, target))
    else:
        code = memoryview(read_input(options.file) if options.file == STANDARD_STREAM else map_file(options.file))
    bundle = target._table.bundle
    if bundle and len(code) < bundle.size and not options.address % bundle.size:
        size = bundle.header.size
        complain(
            f"the first {size} bytes of a bundle are its control word; for instructions alone, give --address {size}",
            "warning",
        )
    yield "", [Block(Region("raw", "", options.address, code), target)]


def _objects(options: argparse.Namespace) -> Iterator[Part]:
    skipped: Counter[str] = Counter()
    has_listed = False
    for number, each, regions in Selection(options).objects():
        if isinstance(each, Ptx):
            if options.target:
                raise gpuisa.Error(f"{each.target} is PTX, not machine code")
            continue
        if not is_supported(each.target):
            skipped[each.target] += 1
            continue
        has_listed = True
        features = [f"{each.features(region)},{options.mattr}" for region in regions]
        targets = {wanted: gpuisa.target(each.target, wanted, options.syntax) for wanted in set(features)}
        yield (
            f"{each.target}, object {number}",
            [Block(region, targets[wanted]) for region, wanted in zip(regions, features, strict=True)],
        )
    if not has_listed and not skipped:
        raise gpuisa.Error("there is no machine code to list; `gpuisa ls` shows any PTX")
    if skipped:
        message = f"cannot disassemble {', '.join(skipped)}; the supported targets are {', '.join(gpuisa.targets())}"
        if not has_listed:
            raise gpuisa.Error(message)
        complain(f"{skipped.total()} objects were left out: {message}", "warning")


def _source(options: argparse.Namespace) -> str:
    from gpuisa.program.source.writer import Choices, bare_source, proven_source

    if options.raw or options.hex:
        ((_, ((region, target),)),) = _bare_code(options)
        return bare_source(target, region.code, region.address)
    return proven_source(Selection(options).only_object(), Choices(options.mattr, options.syntax))[0]


def run(options: argparse.Namespace) -> int:
    if bool(options.file) == bool(options.hex):
        raise UsageError("give either a FILE or --hex WORDS")
    if options.json and options.source:
        raise UsageError("--json and --source exclude each other; JSON lines have a `source` key")
    if options.source:
        text = _source(options).encode()
        with open_output(options.output, options.file) as output:
            output.write(text)
        return 0
    parts = _bare_code(options) if options.raw or options.hex else _objects(options)
    view: View = write_json if options.json else write_listing
    with open_output(options.output, options.file) as output:
        in_colour = wants_colour(output) and not options.json

        def write(text: bytes) -> None:
            output.write(colour_listing(text) if in_colour else text)

        if options.jobs > 1:
            from gpuisa.cli.parallel import write_in_order

            write_in_order((partial(view, *part) for part in parts), options.jobs, write)
        else:
            for title, blocks in parts:
                view(title, blocks, write)
    return 0
