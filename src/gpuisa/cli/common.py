"""What the commands share: options, input, output and messages."""

import argparse
import contextlib
import os
import sys
from collections.abc import Iterator, Sequence
from typing import IO, Any, NoReturn

from gpuisa.errors import AsmError
from gpuisa.output import is_same_file, whole_file
from gpuisa.views.terminal import diagnostic, printable

STANDARD_STREAM = "-"


class UsageError(Exception):
    """The command line is wrong, as opposed to the input."""


class _Formatter(argparse.HelpFormatter):
    def __init__(self, prog: str) -> None:
        # With a width given, argparse does not import shutil to find one, which would slow every start.
        super().__init__(prog, width=100, max_help_position=32)


class Parser(argparse.ArgumentParser):
    def __init__(self, **settings: Any) -> None:
        super().__init__(formatter_class=_Formatter, allow_abbrev=False, **settings)

    def error(self, message: str) -> NoReturn:
        raise UsageError(f"{message} (see `{self.prog} --help`)")

    def parse_args(self, args: Sequence[str] = ()) -> argparse.Namespace:  # type: ignore[override]
        # A list of features may begin with a minus, and would be taken for an option.
        joined: list[str] = []
        for argument in args:
            if joined and joined[-1] in ("-mattr", "--mattr"):
                joined[-1] += f"={argument}"
            else:
                joined.append(argument)
        return super().parse_args(joined)


def _positive(text: str) -> int:
    if not text.isdecimal() or not int(text):
        raise argparse.ArgumentTypeError(f"expected a number from 1 up, not '{text}'")
    return int(text)


def _address(text: str) -> int:
    try:
        if 0 <= (address := int(text, 0)) < 1 << 63:
            return address
    except ValueError:
        pass
    raise argparse.ArgumentTypeError(f"expected an address such as 0x1000, not '{text}'")


def _definition(text: str) -> tuple[str, int]:
    name, _, value = text.partition("=")
    try:
        if name and abs(number := int(value, 0)) < 1 << 64:
            return name, number
    except ValueError:
        pass
    raise argparse.ArgumentTypeError(f"expected a name and a number, such as ROWS=4, not '{text}'")


_OPTIONS: dict[str, tuple[tuple[str, ...], dict[str, Any]]] = {
    "target": (("-t", "--target"), {"help": "such as gfx900; needed for bare code, and a filter for files"}),
    "kernel": (
        ("-k", "--kernel"),
        {"action": "append", "metavar": "NAME", "help": "part of a mangled or demangled name; may be repeated"},
    ),
    "object": (
        ("--object",),
        {"type": _positive, "metavar": "N", "help": "only this object, as `dis` and `extract` number them"},
    ),
    "syntax": (("--syntax",), {"help": "for AMD, llvm or llvm16; for Tesla, cuobjdump, decuda or envydis"}),
    "mattr": (("--mattr",), {"default": "", "metavar": "FEATURES", "help": "such as +wavefrontsize64,-real-true16"}),
    "defsym": (
        ("--defsym", "-defsym"),
        {"type": _definition, "action": "append", "default": [], "metavar": "NAME=N", "help": "set a symbol"},
    ),
    "include": (
        ("-I",),
        {"dest": "folders", "action": "append", "default": [], "metavar": "DIR", "help": "where .include looks"},
    ),
    "address": (("--address",), {"type": _address, "default": 0, "help": "where bare code starts (default 0)"}),
    "output": (
        ("-o", "--output"),
        {"default": STANDARD_STREAM, "metavar": "OUT", "help": "write here, not to standard output"},
    ),
    "jobs": (("-j", "--jobs"), {"type": _positive, "default": 1, "metavar": "N", "help": "use up to N processes"}),
    "block_size": (("--block-size",), {"type": _positive, "metavar": "N", "help": "threads, for the occupancy"}),
    "json": (("--json",), {"action": "store_true", "help": "print one JSON object a line"}),
}


def add_options(parser: argparse.ArgumentParser, *names: str) -> None:
    for name in names:
        flags, settings = _OPTIONS[name]
        parser.add_argument(*flags, **settings)


def complain(message: str, severity: str = "error") -> None:
    print(f"gpuisa: {severity}: {printable(message)}", file=sys.stderr)


def report(errors: Sequence[AsmError], warnings: Sequence[AsmError]) -> None:
    problems = [(each, "error") for each in errors] + [(each, "warning") for each in warnings]
    sys.stderr.writelines(
        diagnostic(*problem) for problem in sorted(problems, key=lambda each: (each[0], *each[0].chain)[-1].line)
    )


def shown_name(path: str) -> str:
    return "<stdin>" if path == STANDARD_STREAM else path


def read_input(path: str) -> bytes:
    if path == STANDARD_STREAM:
        return sys.stdin.buffer.read()
    with open(path, "rb") as file:
        return file.read()


@contextlib.contextmanager
def open_output(path: str, source: str | None = None, is_like_source: bool = False) -> Iterator[IO[bytes]]:
    """A file appears whole or not at all, and never takes the place of `source`."""
    if path == STANDARD_STREAM:
        # Buffered even when Python is told not to buffer: listings come in many small pieces.
        with open(sys.stdout.fileno(), "wb", closefd=False) as file:
            yield file
        return
    if os.path.isfile(path) and is_same_file(path, source):
        raise UsageError(f"the output {path} is the input; choose another name")
    with whole_file(path, source if is_like_source else None) as file:
        yield file


def write_binary(data: bytes, path: str, source: str) -> None:
    with open_output(path, source) as output:
        if output.isatty():
            raise UsageError("machine code is not written to a terminal: give -o OUT")
        output.write(data)
