"""Symbols, arithmetic and named registers for the instruction sets whose own syntax has only plain numbers."""

import re
from collections.abc import Mapping

from gpuisa.assembler.program import TEMPORARY
from gpuisa.engine.codec import Mismatch
from gpuisa.engine.encode import Encoder
from gpuisa.engine.expressions import BINARY, Scope
from gpuisa.engine.fit import Encoded
from gpuisa.engine.suffix import OPENER
from gpuisa.errors import AsmError

# The control field, a guard and the mnemonic hold no expressions, except a guard's register.
_HEAD = re.compile(r"(\s*(?:\[B[^]]*\]\s*)?)(@\S+\s+)?(\S+)")
_NUMBERED_REGISTER = re.compile(r"(?<![\w.])(U?[RP]|[ABC]|\$[rpac])\[([^]]*)\]")
_WORD = r"(?<![\w.$])[A-Za-z_$]\w*"
_TOKEN = re.compile(r"\s*(?:`?\(|\d[\w.]*|\.L[\w.$]*|[\w$][\w.$]*|<<|>>|\S)", re.ASCII)
_OPERATORS = {"+", "-", "*", "/", "%", "<<", ">>", "&", "^", "|"} & BINARY.keys()


class SymbolicEncoder(Encoder):
    """A line that does not assemble as it stands is tried again with numbers in place of its expressions."""

    def __init__(self, plain: Encoder, aliases: Mapping[str, str]) -> None:
        super().__init__(plain.table)
        self._plain, self._aliases = plain, aliases

    @staticmethod
    def with_registers(text: str, aliases: Mapping[str, str]) -> str:
        return re.sub(_WORD, lambda found: aliases.get(found[0], found[0]), text)

    def encode(self, line: str, scope: Scope) -> Encoded:
        guesses = scope.guesses
        line = self.with_registers(line, self._aliases) if self._aliases else line
        try:
            return self._plain.encode(line, scope)
        except AsmError as error:
            scope.guesses = guesses
            try:
                plain = _with_numbers(line, scope)
            except Mismatch as mismatch:
                raise AsmError(mismatch.reason, line, error.column) from None
            if plain == line:
                raise
        try:
            return self._plain.encode(plain, scope)
        except AsmError as error:
            raise AsmError(f"{error.message} (the line reads as '{plain.strip()}')", line, 0) from None


def _with_numbers(line: str, scope: Scope) -> str:
    def register(found: re.Match[str]) -> str:
        return f"{found[1]}{scope.integer(found[2], 0, 255, 'a register number')}"

    body, opener, suffix = line.partition(OPENER)
    body = _NUMBERED_REGISTER.sub(register, body)
    head = _HEAD.match(body)
    if not head:
        return line
    tokens, pieces, index = _TOKEN.findall(body, head.end()), [head[0]], 0
    while index < len(tokens):
        end = _end_of_expression([token.strip() for token in tokens], index, scope)
        text = "".join(tokens[index : end or index + 1])
        if end and not re.fullmatch(r"\s*-?\d[\w.]*", text):
            # In `[R2-SIZE+4]` the minus belongs to the expression, and something must still join the two.
            is_attached = text.startswith("-") and pieces[-1][-1].isalnum()
            text = "+" * is_attached + " " * text[0].isspace() + hex(_number(text.replace("`", "").strip(), scope))
        pieces.append(text)
        index = end or index + 1
    return "".join(pieces) + body[len(body.rstrip()) :] + opener + suffix


def _number(text: str, scope: Scope) -> int:
    value = scope.destination(text)
    return value.number if value else 0


def _end_of_expression(tokens: list[str], index: int, scope: Scope) -> int:
    """Zero if none starts there."""
    end = _end_of_term(tokens, index, scope)
    while end and end < len(tokens) and tokens[end] in _OPERATORS and (more := _end_of_term(tokens, end + 1, scope)):
        end = more
    return end


def _end_of_term(tokens: list[str], index: int, scope: Scope) -> int:
    while index < len(tokens) and tokens[index] in ("-", "~"):
        index += 1
    token, following = [*tokens[index : index + 2], "", ""][:2]
    if token == "`(" or (token in scope.functions and following == "(") or token == "(":
        depth = 0
        for end in range(index + (token in scope.functions), len(tokens)):
            depth += tokens[end].endswith("(") - (tokens[end] == ")")
            if not depth:
                is_arithmetic = token != "(" or _end_of_expression(tokens, index + 1, scope) == end
                return end + 1 if is_arithmetic else 0
        return 0
    is_symbol = (token in scope.symbols or token.startswith(TEMPORARY)) and following != "["
    return index + 1 if is_symbol or re.fullmatch(r"0[xX][0-9a-fA-F]+|\d+", token) else 0
