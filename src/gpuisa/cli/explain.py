import argparse
import json

import gpuisa
from gpuisa.analysis.explanation import nearest_instruction
from gpuisa.analysis.oneline import looks_like_hex, read_line
from gpuisa.assembler.text import decode_text
from gpuisa.cli.common import STANDARD_STREAM, add_options, complain, open_output, read_input, report
from gpuisa.cli.selection import bare_target
from gpuisa.views.explain import explanation_lines, explanation_record, near_miss_lines, near_miss_record


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("words", nargs="+", metavar="WORDS-or-TEXT", help="machine code in hex, or one line of text")
    add_options(parser, "target", "syntax", "mattr", "address", "output", "json")


def run(options: argparse.Namespace) -> int:
    target, text, status = bare_target(options), " ".join(options.words), 0
    text = decode_text(read_input(text)).strip() if text == STANDARD_STREAM else text
    try:
        data, address, warnings = read_line(target, text, options.address, looks_like_hex(text), not options.syntax)
    except gpuisa.AsmError as error:
        report([gpuisa.AsmError(error.message, error.text, error.column, 1, "<text>")], [])
        return 1
    for warning in warnings:
        complain(warning, "warning")
    with open_output(options.output) as output:
        for each in target.disassemble(data, address):
            if each.is_data:
                rest = data[each.address - address :][: target._table.longest]
                near, status = nearest_instruction(target, rest, each.address), 1
                record, lines = near_miss_record(target.name, rest, near), near_miss_lines(target.name, rest, near)
            else:
                record, lines = explanation_record(each), explanation_lines(each)
            shown = json.dumps(record) if options.json else "\n" * (each.address > address) + "\n".join(lines)
            output.write(shown.encode() + b"\n")
            if status:
                break
    return status
