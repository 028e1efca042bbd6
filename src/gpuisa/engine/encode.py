"""One line of text to bytes: find the forms of its mnemonic, and take the first whose operands all fit."""

import re

from gpuisa.engine.codec import CACHE_LIMIT, Mismatch
from gpuisa.engine.data import encode_data
from gpuisa.engine.expressions import STRING, Scope
from gpuisa.engine.fit import Encoded, Refusal
from gpuisa.engine.recipes import Recipes
from gpuisa.engine.spelling import either, nearest
from gpuisa.engine.suffix import OPENER, parse_suffix
from gpuisa.engine.table import Table
from gpuisa.errors import AsmError


class Encoder:
    def __init__(self, table: Table) -> None:
        self.table = table
        self._comments = re.compile(rf"(?m)'\\?.'|{STRING}|({table.remark})|((?:{table.comment}).*)")
        self._lines: dict[str, Encoded] = {}  # real kernels repeat themselves
        self.recipes = Recipes()

    def without_comments(self, text: str) -> str:
        """The text with its comments blanked, so that lines and columns stay where they were."""
        return self._comments.sub(_blanked, text).rstrip()

    def encode(self, line: str, scope: Scope) -> Encoded:
        encoded = self._lines.get(line)
        if encoded is None:
            before = scope.lookups, len(scope.warnings)
            encoded = self._encode(line, scope)
            if before == (scope.lookups, len(scope.warnings)):
                if len(self._lines) > 5 * CACHE_LIMIT:
                    self._lines.clear()
                self._lines[line] = encoded
        return encoded

    def _encode(self, line: str, scope: Scope) -> Encoded:
        code = self.without_comments(line)
        body, opener, rest = code.partition(OPENER)
        words = body.split(None, 1)
        column = len(body) - len(body.lstrip()) + 1
        if not words:
            raise AsmError("expected an instruction", line, column)
        if "\n" in code.strip():
            raise AsmError("expected one instruction, not several lines", line, column)
        try:
            if words[0].startswith("."):
                return Encoded(encode_data(words[0].lower(), code.lstrip()[len(words[0]) :], scope))
            mnemonic, pieces = self.table.split(body)
        except Mismatch as mismatch:
            raise AsmError(mismatch.reason, line, column) from None
        try:
            suffix = parse_suffix(rest) if opener else None
        except Mismatch as mismatch:
            raise AsmError(mismatch.reason, line, len(body) + 1) from None
        forms = self.table.spelled(mnemonic)
        if not forms and (others := self.table.elsewhere(mnemonic)):
            raise AsmError(f"this GPU has no instruction '{mnemonic}'; it is on {', '.join(others)}", line, column)
        if not forms:
            raise AsmError(f"unknown instruction '{mnemonic}'{nearest(mnemonic, self.table.mnemonics())}", line, column)
        refusals: list[Refusal] = []
        for form in forms:
            outcome = self.table.fit(form, pieces, scope, suffix)
            if isinstance(outcome, Encoded):
                scope.warnings += [
                    (each.text, each.claim.warning) for each in outcome.operands if each.claim and each.claim.warning
                ]
                if outcome.operands and not suffix:
                    self.recipes.learn(code, outcome, pieces, list(zip(forms, refusals, strict=False)))
                return outcome
            refusals.append(outcome)
        best = max(refusals, key=lambda refusal: (refusal.progress, not refusal.mismatch.expected))
        if best.skipped is not None:
            column = [*(found.end() for found in re.finditer(r"\S", body)), len(body) + 1][best.skipped]
        elif best.position >= 0:
            column = _column(body, column - 1 + len(words[0]), pieces, best.position)
        raise AsmError(_explain(best, refusals, pieces), line, column)


def _blanked(found: re.Match[str]) -> str:
    if found[1]:
        return re.sub(r"[^\n]", " ", found[0])
    return "" if found[2] else found[0]  # a string or a character stays


def _column(body: str, start: int, pieces: list[str], position: int) -> int:
    for piece in pieces[:position]:
        start = body.find(piece, start) + len(piece)
    return (body.find(pieces[position], start) if position < len(pieces) else len(body)) + 1


def _explain(best: Refusal, refusals: list[Refusal], pieces: list[str]) -> str:
    if best.mismatch.reason:
        return best.mismatch.reason
    wishes = (each.mismatch.expected for each in refusals if each[:2] == best[:2])
    wanted = either(choice for wish in wishes for choice in re.split(", | or ", wish))
    found = f", not '{pieces[best.position]}'" if best.position < len(pieces) else ""
    return f"expected {wanted}{found}"
