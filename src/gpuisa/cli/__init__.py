"""The `gpuisa` command. Each subcommand is a module with `configure` and `run`, imported only when it is used."""

import gc
import os
import sys
from collections.abc import Sequence
from types import ModuleType

import gpuisa
from gpuisa.cli import process
from gpuisa.cli.common import UsageError, complain
from gpuisa.cli.plain_parser import PlainParser
from gpuisa.engine.spelling import nearest
from gpuisa.light_typing import NoReturn

COMMANDS = {
    "ls": "list the kernels of a file, with their targets and resources",
    "dis": "disassemble a file, bare code or hex",
    "asm": "assemble a source file",
    "extract": "write out the objects of a bundle, fatbin or library",
    "patch": "put edited objects back",
    "check": "find missing waits, stray branches and undeclared registers",
    "run": "run a kernel on the CPU, or compare what two compute",
    "stats": "show each kernel's instruction mix, register pressure, spills and occupancy",
    "diff": "compare the kernels of two builds",
    "grep": "find the kernels that use an instruction",
    "report": "write one HTML page about the kernels of a file",
    "mc": "stand in for llvm-mc, with its flags and output",
    "explain": "show every bit of one instruction",
    "doc": "print the reference page of an instruction or an operand",
    "site": "write the ISA viewer as static pages",
    "serve": "serve the ISA viewer, with a playground",
    "crosscheck": "compare dialects and tools, and tell spelling from meaning",
    "learn": "rebuild a target's table from the vendor's tool",
    "completion": "print a script that makes a shell complete these commands",
}
_MAY_BE_CUT_SHORT = ("ls", "dis", "stats", "grep", "doc", "report", "completion", "-h", "--help", "--version")
"""A reader that closes their pipe has all it wanted. The others have a verdict to give, or work to finish."""
INTERRUPTED = 130


def _overview() -> str:
    commands = "".join(f"  {name:12}{summary}\n" for name, summary in COMMANDS.items())
    return (
        f"usage: gpuisa COMMAND [options]\n\nDisassemble and assemble GPU machine code.\n\ncommands:\n{commands}\n"
        "`gpuisa COMMAND --help` lists a command's options; `gpuisa --version` says which decoder runs.\n"
    )


def module_of(command: str) -> ModuleType:
    return __import__(f"gpuisa.cli.{command}", fromlist=["run"])  # importlib would first have to be loaded


def _options(name: str, arguments: Sequence[str]) -> object:
    module_of(name).configure(plain := PlainParser())
    if options := plain.parse(arguments):
        return options
    from gpuisa.cli.parser import Parser

    parser = Parser(prog=f"gpuisa {name}", description=COMMANDS[name])
    module_of(name).configure(parser)
    return parser.parse_args(arguments)


def _dispatch(arguments: Sequence[str]) -> int:
    if not arguments:
        process.write_message(_overview(), is_error=True)
        return 2
    name = arguments[0]
    if name in ("-h", "--help"):
        sys.stdout.write(_overview())
        return 0
    if name == "--version":
        from gpuisa.engine import native

        print(f"gpuisa {gpuisa.__version__} ({'C core' if native.AVAILABLE else 'pure Python'})")
        return 0
    if name not in COMMANDS:
        raise UsageError(
            f"unknown command '{name}'{nearest(name, COMMANDS) or '; the commands are ' + ', '.join(COMMANDS)}"
        )
    status: int = module_of(name).run(_options(name, arguments[1:]))
    return status


def main(arguments: Sequence[str] | None = None) -> int:
    gc.freeze()  # what the imports made lives to the end, and need not be scanned again and again
    gc.set_threshold(200_000)  # most of what is made later does too
    arguments = sys.argv[1:] if arguments is None else arguments
    try:
        status = _dispatch(arguments)
        sys.stdout.flush()
    except BrokenPipeError:
        process.discard(sys.stdout.fileno())
        return 0 if arguments[0] in _MAY_BE_CUT_SHORT and not process.has_reported_error else 1
    except KeyboardInterrupt:
        return INTERRUPTED
    except (UsageError, gpuisa.TargetError) as error:
        complain(str(error))
        return 2
    except gpuisa.Error as error:
        complain(str(error))
        return 1
    except OSError as error:
        complain(f"{error.filename}: {error.strerror}" if error.filename else str(error.strerror or error))
        return 1
    except RuntimeError as error:
        from concurrent.futures import BrokenExecutor

        if not isinstance(error, BrokenExecutor):
            raise
        complain("a helping process was killed; if memory ran out, try fewer with -j")
        return 1
    return status


def script() -> NoReturn:
    """The process ends without freeing its objects one by one, which would be a tenth of a short job."""
    process.fill_closed_streams()
    process.keep_freed_memory()
    status = main()
    try:
        sys.stdout.flush()
        sys.stderr.flush()
    except OSError:
        pass
    os._exit(status)
