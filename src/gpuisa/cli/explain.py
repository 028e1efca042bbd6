import argparse
import json
import re

import gpuisa
from gpuisa.analysis.crosscheck import Checker
from gpuisa.analysis.explanation import nearest_instruction
from gpuisa.cli.common import add_options, open_output, report
from gpuisa.cli.selection import bare_target, read_hex
from gpuisa.views.explain import explanation_lines, explanation_record, near_miss_lines, near_miss_record

# Mnemonics such as FADD are hex digits too, but machine code begins with a byte or a whole word.
_HEX = r"(?i)[\s\[{]*(?:/\*|0x|\\x|(?:[0-9a-f]{2}|[0-9a-f]{8,})\b(?![-:]))"


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("words", nargs="+", metavar="WORDS-or-TEXT", help="machine code in hex, or one line of text")
    add_options(parser, "target", "syntax", "mattr", "address", "output", "json")


def _assembled(target: gpuisa.Target, line: str, options: argparse.Namespace) -> bytes:
    """Without --syntax, the line may be in any dialect."""
    return target.encode(line, options.address) if options.syntax else Checker(target).read(line, options.address).bytes


def run(options: argparse.Namespace) -> int:
    target, line = bare_target(options), " ".join(options.words)
    bundle, is_hex = target._table.bundle, bool(re.match(_HEX, line)) or line == "-"
    try:
        data = read_hex(options.words, target) if is_hex else _assembled(target, line, options)
    except gpuisa.AsmError as error:
        report([gpuisa.AsmError(error.message, error.text, error.column, 1, "<text>")], [])
        return 1
    address, status = options.address, 0
    if (
        bundle
        and len(data) == bundle.header.size
        and not address % bundle.size
        and not line.startswith(bundle.header.mnemonic)
    ):
        address += bundle.header.size  # one word alone is an instruction, not a control word
        data = data if is_hex else target.encode(line, address)
    with open_output(options.output) as output:
        for each in target.disassemble(data, address):
            if each.is_data:
                rest = data[each.address - address :][: target._table.longest]
                near, status = nearest_instruction(target, rest, each.address), 1
                record, lines = near_miss_record(target.name, rest, near), near_miss_lines(target.name, rest, near)
            else:
                record, lines = explanation_record(each), explanation_lines(each)
            output.write(
                (json.dumps(record) if options.json else "\n" * (each.address > address) + "\n".join(lines)).encode()
                + b"\n"
            )
            if status:
                break
    return status
