"""Cutting a line of LLVM's AMDGPU syntax into operands. Commas between them are optional there."""

import re

from gpuisa.engine.codec import Mismatch
from gpuisa.engine.table import Statement

COMMENT = r";|//|^[ \t]*#"
DUAL = "::"
SUFFIXES = ("_e64_dpp", "_e32", "_e64", "_dpp", "_sdwa")

# Most lines have no spaces inside an operand, and can be cut with one pattern.
_SIMPLE_PIECE = r"-?(?:\w[\w.]*(?::-?\w+|:?\[[\d:,]+\]|\(\w+\))?|\|[\w.]+\|)"
_SIMPLE_LINE = rf"(?:{_SIMPLE_PIECE}(?:, *| +(?![-|])|$))*"
_TOKEN = r"""[\w.$@]+(?:(?<=[\d.][eEpP])[-+]\d+)?|"[^"]*"|'\\?.'|\S"""
_REGISTER = r"-?\s*(?:[vsa]\d+(?:\.[lh])?|ttmp\d+|m0|null|off|(?:vcc|exec)(?:_lo|_hi)?)"
_OPENERS, _CLOSERS = "([{", ")]}"


def without_suffix(mnemonic: str) -> tuple[str, str]:
    for suffix in SUFFIXES:
        if mnemonic.endswith(suffix):
            return mnemonic[: -len(suffix)], suffix
    return mnemonic, ""


def split(line: str) -> Statement:
    if DUAL in line:
        halves = line.split(DUAL)
        if len(halves) > 2 or not all(map(str.strip, halves)):
            raise Mismatch(f"a dual instruction is two instructions with '{DUAL}' between them")
        first, second = map(split, halves)
        return Statement(first.mnemonic + DUAL + second.mnemonic, first.pieces + second.pieces)
    mnemonic, *rest = line.split(None, 1)
    operands = rest[0].strip() if rest else ""
    if operands.startswith("a16,"):
        operands = "a[16]" + operands.removeprefix("a16")  # not the modifier of that name
    if re.fullmatch(_SIMPLE_LINE, operands):
        return Statement(mnemonic.lower(), re.findall(_SIMPLE_PIECE, operands))
    return Statement(mnemonic.lower(), _split_operands(operands))


def _split_operands(text: str) -> list[str]:
    pieces: list[str] = []
    start = depth = 0
    complete = False  # the text since `start` could be a whole operand
    in_bars = closed = False
    for found in re.finditer(_TOKEN, text):
        token, so_far = found[0], text[start : found.start()].strip()
        if depth == 0 and token == ",":
            if not so_far:
                raise Mismatch("an operand is missing before a comma")
            pieces.append(so_far)
            start, complete, in_bars, closed = found.end(), False, False, False
            continue
        is_value = token[0].isalnum() or token[0] in "_.$\"'?"
        if depth == 0 and complete and not in_bars:
            # After a register, `-` and `|` start the next operand; after a number they are arithmetic.
            follows_register = token in "-|[" and (closed or re.fullmatch(_REGISTER, so_far))
            if (is_value and token not in (".l", ".h")) or follows_register:
                pieces.append(so_far)
                start, complete = found.start(), False
        closed = token == "]"
        if token == "|" and depth == 0 and (in_bars or not complete):
            closed = complete = in_bars
            in_bars = not in_bars
            continue
        depth += (token in _OPENERS) - (token in _CLOSERS)
        if depth < 0:
            raise Mismatch(f"'{token}' closes nothing")
        complete = is_value or token in _CLOSERS
    if depth:
        raise Mismatch("a bracket is not closed")
    return [*pieces, text[start:].strip()] if text[start:].strip() else pieces
