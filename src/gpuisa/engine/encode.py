"""One line of text to bytes: find the forms of its mnemonic, and take the first whose operands all fit."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from gpuisa.engine.codec import CACHE_LIMIT, NO_CLAIM, Claim, Codec, Mismatch
from gpuisa.engine.data import encode_data
from gpuisa.engine.expressions import Scope
from gpuisa.engine.form import Form, Slot
from gpuisa.engine.spelling import either, nearest
from gpuisa.engine.suffix import OPENER, UNSPEAKABLE, Suffix, parse_suffix, without_remarks
from gpuisa.engine.table import Table
from gpuisa.errors import AsmError


class Written(NamedTuple):
    """An operand as it stands in the line, and the bits it asks for (None if only the suffix gives them)."""

    slot: Slot
    position: int
    text: str
    claim: Claim | None


class Encoded(NamedTuple):
    data: bytes
    form: Form | None = None
    operands: Sequence[Written] = ()


class Refusal(NamedTuple):
    """Why a form does not fit. The form that got furthest is the one the author most likely meant."""

    progress: float
    position: int
    """The operand to point at: -1 is the mnemonic, and one past the last is the end of the line."""
    mismatch: Mismatch


class Encoder:
    def __init__(self, table: Table) -> None:
        self.table = table
        self._comments = re.compile(rf"(?m)'\\?.'|(/\*(?s:.*?)\*/|(?:{table.comment}).*)")
        self._lines: dict[str, Encoded] = {}  # real kernels repeat themselves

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
        if not forms:
            raise AsmError(f"unknown instruction '{mnemonic}'{nearest(mnemonic, self.table.mnemonics())}", line, column)
        refusals = []
        for form in forms:
            outcome = fit(form, pieces, scope, suffix)
            if isinstance(outcome, Encoded):
                scope.warnings += [
                    (each.text, each.claim.warning) for each in outcome.operands if each.claim and each.claim.warning
                ]
                return outcome
            refusals.append(outcome)
        position, message = _explain(refusals, pieces)
        if position >= 0:
            column = _column(body, column - 1 + len(words[0]), pieces, position)
        raise AsmError(message, line, column)


def _blanked(found: re.Match[str]) -> str:
    if not found[1]:
        return found[0]  # a character constant
    return re.sub(r"[^\n]", " ", found[0]) if found[0].startswith("/*") else ""


def _column(body: str, start: int, pieces: list[str], position: int) -> int:
    for piece in pieces[:position]:
        start = body.find(piece, start) + len(piece)
    return (body.find(pieces[position], start) if position < len(pieces) else len(body)) + 1


def _explain(refusals: list[Refusal], pieces: list[str]) -> tuple[int, str]:
    best = max(refusals, key=lambda refusal: (refusal.progress, bool(refusal.mismatch.reason)))
    if best.mismatch.reason:
        return best.position, best.mismatch.reason
    wishes = (each.mismatch.expected for each in refusals if each[:2] == best[:2])
    wanted = either(choice for wish in wishes for choice in re.split(", | or ", wish))
    found = f", not '{pieces[best.position]}'" if best.position < len(pieces) else ""
    return best.position, f"expected {wanted}{found}"


def _pair(form: Form, pieces: list[str]) -> list[tuple[Slot | None, str]]:
    """Give each piece of text its operand, or None if it has none."""
    named, positional = form.named, form.positional
    if positional and positional[-1].codec.greedy and len(pieces) > len(positional):
        pieces = [*pieces[: len(positional) - 1], " ".join(pieces[len(positional) - 1 :])]
    slots = [named.get(piece.partition(":")[0].rstrip()) for piece in pieces] if named else [None] * len(pieces)
    if slots.count(None) < len(positional):
        essential = tuple(slot for slot in positional if not slot.optional)
        positional = essential if slots.count(None) == len(essential) else positional
    waiting = iter(positional)
    return [(slot or next(waiting, None), piece) for slot, piece in zip(slots, pieces, strict=True)]


def _stray(form: Form, text: str) -> Mismatch:
    keyword = text.partition(":")[0].strip()
    if not form.named:
        return Mismatch(f"unexpected '{text}': {form.mnemonic} has no more operands")
    modifiers = either(slot.codec.keywords[0] for slot in form.named.values())
    return Mismatch(f"unexpected '{keyword}': {form.mnemonic} takes {modifiers}{nearest(keyword, form.named)}")


class _Lazy(Mismatch):
    """The refusal of a stray operand. Its wording is costly, and most refusals are never shown."""

    def __init__(self, form: Form, text: str) -> None:
        self.form, self.text, self.expected = form, text, ""

    def __getattr__(self, name: str) -> str:
        if name != "reason":
            raise AttributeError(name)
        return _stray(self.form, self.text).reason


def fit(form: Form, pieces: list[str], scope: Scope, suffix: Suffix | None = None) -> Encoded | Refusal:
    end = len(pieces)
    pinned = NO_CLAIM
    if suffix:
        try:
            pinned = suffix.claim(form)
        except Mismatch as mismatch:
            return Refusal(-1, end, mismatch)
    mask, bits = form.mask | pinned.mask, form.match | pinned.bits
    operands: list[Written] = []
    last_named: Slot | None = None
    for position, (slot, text) in enumerate(_pair(form, pieces)):
        if slot is None:
            return Refusal(position - 0.5, position, _Lazy(form, text))
        codec = slot.codec
        claim = codec.claim(text, scope)
        if isinstance(claim, Mismatch):
            if not codec.reach & pinned.mask:
                return Refusal(position, position, claim)
            operands.append(Written(slot, position, text, None))
            continue
        wanted = _unpinned(codec, claim, pinned) if pinned.mask else claim.mask
        if last_named and (misplaced := _misplaced(slot, claim, last_named, operands)):
            return Refusal(position + 0.5, position, misplaced)
        if codec.keywords:
            last_named = slot
        if clash := (claim.bits ^ bits) & wanted & mask:
            return Refusal(position + (not clash & form.mask) / 2, position, _clash(form, codec, text, clash, operands))
        mask |= wanted
        bits |= claim.bits & wanted
        operands.append(Written(slot, position, text, claim))
    if missing := _missing(form, operands, pinned):
        return Refusal(end, end, Mismatch(expected=missing.codec.accepts))
    word = bits | form.defaults & ~mask
    size = form.size_of(word)
    return _review(form, word, operands, pinned, suffix, end) or Encoded(word.to_bytes(size, "little"), form, operands)


def _unpinned(codec: Codec, claim: Claim, pinned: Claim) -> int:
    """The bits of a claim that the suffix leaves standing."""
    word = claim.bits & ~pinned.mask | pinned.bits
    mask = claim.mask & ~pinned.mask
    for tail in codec.tails:
        if word & tail.mask != tail.match:
            mask &= ~tail.field.mask
    return mask


def _misplaced(slot: Slot, claim: Claim, last_named: Slot, operands: list[Written]) -> Mismatch | None:
    if slot.rank < last_named.rank:
        return Mismatch(f"{slot.name} must come before {last_named.name}")
    if any(each.slot is slot and each.claim and each.claim.mask & claim.mask for each in operands):
        return Mismatch(f"{slot.name} is given twice")
    return None


def _clash(form: Form, codec: Codec, text: str, clash: int, operands: list[Written]) -> Mismatch:
    for other in operands:
        if other.claim and other.claim.mask & clash:
            field = next(field for field in (*form.fields, *(tail.field for tail in form.tails)) if field.mask & clash)
            return Mismatch(f"'{text}' conflicts with '{other.text}': {codec.conflict(field)}")
    return Mismatch(f"'{text}' is not possible with these operands")


def _missing(form: Form, operands: list[Written], pinned: Claim) -> Slot | None:
    given = [each.slot.name for each in operands]
    for slot in form.positional:
        if slot.name not in given and not slot.optional:
            return slot
    for slot in form.required:
        if slot.name not in given and not slot.codec.mask & pinned.mask:
            return slot
    return None


def _review(
    form: Form, word: int, operands: list[Written], pinned: Claim, suffix: Suffix | None, end: int
) -> Refusal | None:
    """The checks that need the whole word."""
    for slot, position, _, claim in operands:
        if claim and claim.shape and not slot.codec.fields[0].mask & pinned.mask:
            try:
                slot.codec.confirm(claim, word)
            except Mismatch as mismatch:
                return Refusal(end + 1, position, mismatch)
    if pinned.mask and (refusal := _hidden_change(form, word, operands, pinned, end)):
        return refusal
    for rule in form.behaviour.rules:
        if not (suffix and rule.name in suffix.allowed) and (violation := rule.check(form, word)):
            position = next((each.position for each in operands if each.slot is violation.slot), -1)
            return Refusal(end + 2, position, Mismatch(violation.message))
    return None


def _hidden_change(form: Form, word: int, operands: list[Written], pinned: Claim, end: int) -> Refusal | None:
    """A suffix may only add what the text cannot show. Otherwise an edit to the text would be overruled in silence."""
    if word >> 8 * form.size_of(word):
        return Refusal(end + 1, end, Mismatch("the suffix sets a field that these operands do not use"))
    for slot in form.slots:
        codec = slot.codec
        if not codec.reach & pinned.mask:
            continue
        shown = codec.text(word)
        _, position, text, claim = next((each for each in operands if each.slot is slot), Written(slot, end, "", None))
        spellings = [text.replace(UNSPEAKABLE, "")]
        if claim and not claim.shape:
            spellings.append(codec.text(word & ~claim.mask | claim.bits) or "")
        if not text:
            spellings.append(codec.text(codec.default) or "")
        if shown is None or _squeezed(shown) not in map(_squeezed, spellings):
            becomes = "bits that do not decode" if shown is None else f"'{shown}'"
            return Refusal(
                end + 1, position, Mismatch(f"the suffix turns {slot.name} into {becomes}; edit or remove it")
            )
    return None


def _squeezed(text: str) -> str:
    return "".join(without_remarks(text).split())
