"""A source file to bare code: instructions, data, labels and symbols, in one section."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from gpuisa.assembler.bundling import Bundler
from gpuisa.assembler.pasted import keep_hidden_bits, settle_guesses
from gpuisa.engine.codec import Mismatch
from gpuisa.engine.data import WIDTHS
from gpuisa.engine.encode import Encoder
from gpuisa.engine.expressions import NAME, Scope, Value
from gpuisa.engine.fit import Encoded
from gpuisa.engine.spelling import nearest
from gpuisa.errors import AsmError

SOURCE_VERSION = 1
SOURCE_MARK = "// gpuisa source"

_LABEL = re.compile(rf"\s*({NAME})\s*:(?!:)", re.ASCII)
_ASSIGNMENT = re.compile(rf"\s*(?:(\.set|\.equ)\s+({NAME})\s*,|({NAME})\s*=(?!=))\s*", re.ASCII)
_DIRECTIVES = (".text", ".set", ".equ", *WIDTHS)


class Statement(NamedTuple):
    kind: str
    """`label`, `symbol`, `section`, `data` or `instruction`."""
    line: int
    text: str
    """The statement alone: labels and comments are blanked, so that columns still hold."""
    name: str = ""
    column: int = 1


class Placed(NamedTuple):
    statement: Statement
    address: int
    encoded: Encoded
    value: Value | None = None
    """Of a symbol."""


class Assembly(NamedTuple):
    placed: list[Placed]
    symbols: dict[str, Value]
    errors: list[AsmError]
    warnings: list[AsmError]

    @property
    def code(self) -> bytes:
        return b"".join(each.encoded.data for each in self.placed)


def _statements(encoder: Encoder, text: str) -> Iterator[Statement]:
    for number, line in enumerate(encoder.without_comments(text).split("\n"), 1):
        while ":" in line and (label := _LABEL.match(line)):
            yield Statement("label", number, "", label[1], label.start(1) + 1)
            line = " " * label.end() + line[label.end() :]
        first = line.lstrip()
        column = len(line) - len(first) + 1
        if ("=" in line or first.startswith(".")) and (assignment := _ASSIGNMENT.match(line)):
            yield Statement("symbol", number, line, assignment[2] or assignment[3], assignment.end() + 1)
        elif first.startswith("."):
            directive = first.split()[0].lower()
            yield Statement("section" if first.rstrip() == ".text" else "data", number, line, directive, column)
        elif first:
            yield Statement("instruction", number, line, column=column)


class _Pass:
    """One walk over the statements. The first guesses at names that are yet to come, and the second knows them."""

    def __init__(
        self, encoder: Encoder, lines: list[str], start: int, earlier: "_Pass | None", externals: bool
    ) -> None:
        self.encoder, self.lines, self.earlier = encoder, lines, earlier
        known = {name: value._replace(late=True) for name, value in earlier.symbols.items()} if earlier else {}
        self.symbols: dict[str, Value] = known
        self.scope = Scope(start, self.symbols, guessing=externals or not earlier)
        self.bundler = Bundler(encoder.table.bundle, encoder) if encoder.table.bundle else None
        self.labels: dict[str, int] = {}
        self.assigned: set[str] = set()
        self.placed: list[Placed] = []
        self.errors: dict[int, AsmError] = {}
        self.warnings: list[AsmError] = []

    def run(self, statements: list[Statement]) -> "_Pass":
        for index, statement in enumerate(statements):
            try:
                placed = self._place(statement)
            except AsmError as error:
                self.errors[index] = AsmError(error.message, column=error.column, line=statement.line)
                placed = Placed(statement, self.scope.address, Encoded(b""))
            size = len((self.earlier.placed[index] if self.earlier else placed).encoded.data)
            if (
                size != len(placed.encoded.data)
                and index not in self.errors
                and self.earlier
                and index not in self.earlier.errors
            ):
                message = "the size of this line depends on a name that is defined later; define it first"
                self.errors[index] = AsmError(message, column=statement.column, line=statement.line)
            self.placed.append(placed)
            self.scope.address += size
        return self

    def _place(self, statement: Statement) -> Placed:
        kind, line, text, name, column = statement
        scope = self.scope
        scope.guesses = 0
        if kind in ("label", "symbol"):
            if name in self.labels or (kind == "label" and name in self.assigned):
                where = f" on line {self.labels[name]}" if name in self.labels else ""
                raise AsmError(f"'{name}' is already defined{where}", column=column)
            self.symbols[name] = value = self._define(statement)
            return Placed(statement, scope.address, Encoded(b""), value)
        if kind == "section":
            return Placed(statement, scope.address, Encoded(b""))
        if kind == "data" and name not in WIDTHS:
            hint = nearest(name, _DIRECTIVES) or f"; bare code may have {', '.join(_DIRECTIVES)}"
            raise AsmError(f"unknown or malformed directive '{name}'{hint}", column=column)
        encoded = (self.bundler or self.encoder).encode(text, scope)
        while scope.warnings:
            operand, message = scope.warnings.pop(0)
            self.warnings.append(AsmError(message, column=text.find(operand) + 1, line=line))
        table, warning = self.encoder.table, ""
        if encoded.guessed:
            encoded, warning = settle_guesses(table, encoded, self.lines[line - 1 : line + 1], scope.address)
        elif table.trusts_pasted_hex and encoded.form:
            encoded, warning = keep_hidden_bits(self.encoder, encoded, text, self.lines[line - 1], scope)
        if table.is_aligned and encoded.form and scope.address % len(encoded.data):
            warning = f"this instruction cannot run at {scope.address:#x}: it must be at a multiple of its size"
        self.warnings += [AsmError(warning, column=column, line=line)] * bool(warning)
        return Placed(statement, scope.address, encoded)

    def _define(self, statement: Statement) -> Value:
        if statement.kind == "label":
            self.labels[statement.name] = statement.line
            return Value(self.scope.address, 1, True)
        try:
            value = self.scope.evaluate(statement.text[statement.column - 1 :])
        except Mismatch as mismatch:
            raise AsmError(mismatch.reason, column=statement.column) from None
        self.assigned.add(statement.name)
        return value._replace(guessed=True) if self.scope.guesses else value


def _with_headers(placed: list[Placed], bundler: Bundler, end: int) -> Iterator[Placed]:
    filler, size = bundler.finish(end), bundler.bundle.header.size
    for each in placed:
        if each.encoded.data and each.address - size in bundler.built:
            header = bundler.built[each.address - size].to_bytes(size, "little")
            yield Placed(each.statement, each.address - size, Encoded(header, bundler.bundle.header))
        yield each
    if filler:
        yield Placed(placed[-1].statement, end, Encoded(filler))


def assemble_flat(encoder: Encoder, text: str, file: str = "", start: int = 0, externals: bool = False) -> Assembly:
    """Assemble every line that can be, and collect the errors of the rest. `externals` lets names stay undefined."""
    lines = text.split("\n")
    version = re.match(rf"{SOURCE_MARK} (\d{{1,9}})", lines[0])
    if version and int(version[1]) > SOURCE_VERSION:
        message = f"this source has format version {version[1]}, and needs a newer gpuisa"
        return Assembly([], {}, [AsmError(message, lines[0], version.start(1) + 1, 1, file)], [])
    statements = list(_statements(encoder, text))
    first = last = _Pass(encoder, lines, start, None, externals).run(statements)
    if first.scope.lookups:
        last = _Pass(encoder, lines, start, first, externals).run(statements)
    errors = first.errors | last.errors

    def located(problem: AsmError) -> AsmError:
        return AsmError(problem.message, lines[problem.line - 1], problem.column, problem.line, file)

    placed = [each for index, each in enumerate(last.placed) if index not in errors]
    if last.bundler and not errors:
        placed = list(_with_headers(placed, last.bundler, last.scope.address))
    return Assembly(
        placed, last.symbols, [located(errors[index]) for index in sorted(errors)], list(map(located, last.warnings))
    )
