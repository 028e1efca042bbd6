"""Text that is safe on a terminal, and colour for it."""

import os
import re
from typing import IO, Any

from gpuisa.errors import AsmError

REGISTERS = {
    "amd": r"\b(?:(?:[vsa]|ttmp)(?:\d+(?:\.[lh])?\b|\[[\d:]+\])|(?:(?:vcc|exec)(?:_lo|_hi)?|m0|null)\b)",
    "sass": r"\b(?:U?[RP](?:\d+|Z|T)|B\d+)\b",
    "tesla": r"\$(?:ofs|[racpo])\d+(?:\.lo|\.hi|[lhdq])?\b|\b[RAC]\d+[LH]?\b",
}
_COLOURS = {"comment": "90", "label": "1;33", "target": "33", "mnemonic": "1;36", "register": "32", "number": "35"}
_LISTING_TOKEN = (
    rb"(?m)(?P<comment>//.*|/\*.*?\*/|(?<=^\t)\[B.*?\])|(?P<label>^\S.*:$)|(?P<target>\.L[0-9a-f]+\b)"
    rb"|(?P<mnemonic>(?<=^\t)[\w.]+|(?<=:: )\S+|(?:(?<=S\d\d\] )|(?<=P[\dT] ))[A-Z][\w.]*)"
    rb"|(?P<register>%s)|(?P<number>\b(?:0x[0-9a-f]+|\d+(?:\.\d+)?)\b)"
) % "|".join(REGISTERS.values()).encode()
_CONTEXT = 100


def printable(text: str) -> str:
    """Control characters as escapes, so that a name from a file cannot steer a terminal or start a line."""
    if text.isprintable():
        return text
    return "".join(each if each.isprintable() else each.encode("unicode_escape").decode() for each in text)


def wants_colour(stream: IO[Any]) -> bool:
    return stream.isatty() and not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"


def colour_listing(lines: bytes) -> bytes:
    return re.sub(
        _LISTING_TOKEN, lambda found: b"\x1b[%sm%s\x1b[0m" % (_COLOURS[found.lastgroup or ""].encode(), found[0]), lines
    )


def diagnostic(problem: AsmError, severity: str) -> str:
    """The place and the message, then the line, with a caret under the column."""
    if not problem.line:
        return printable(f"{problem.file}: {severity}: {problem.message}") + "\n"
    start = max(0, problem.column - 1 - _CONTEXT)
    before, after = problem.text[start : problem.column - 1], problem.text[problem.column - 1 :][: 2 * _CONTEXT]
    before, after = ("\t".join(map(printable, text.split("\t"))) for text in (before, after))
    indent = "".join(each if each == "\t" else " " for each in before)
    heading = printable(f"{problem.file}:{problem.line}:{problem.column}: {severity}: {problem.message}")
    return f"{heading}\n{before}{after}\n{indent}^\n" + "".join(diagnostic(each, "note") for each in problem.chain)
