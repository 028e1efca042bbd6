"""Fitting a line to a SASS form."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from gpuisa.engine.codec import NO_CLAIM, Claim, Mismatch
from gpuisa.engine.expressions import Scope
from gpuisa.engine.fields import mask_of
from gpuisa.engine.fit import Encoded, Refusal
from gpuisa.engine.solve import Choices, Reader, solve
from gpuisa.engine.suffix import Suffix
from gpuisa.isa.sass import pins
from gpuisa.isa.sass.control import CONTROL, REUSE
from gpuisa.isa.sass.pattern import PartPattern
from gpuisa.isa.sass.values import FLOATS

if TYPE_CHECKING:
    from gpuisa.isa.sass.table import SassForm


def _with_nan_payloads(choices: Choices, pinned: Claim) -> Choices:
    """A NaN's text leaves most of its bits open, so the suffix may give them, as long as it stays that kind of NaN."""
    adjusted = []
    for pattern, options in choices:
        for value in pattern.values if isinstance(pattern, PartPattern) else ():
            mask = value.field.mask
            if value.kind in FLOATS and mask & pinned.mask and value.show(pinned.bits).endswith("NAN"):
                options = [
                    each._replace(bits=each.bits & ~mask | pinned.bits & mask)
                    if value.show(each.bits) == value.show(pinned.bits)
                    else each
                    for each in options
                ]
        adjusted.append((pattern, options))
    return adjusted


def _nan_bits(patterns: Sequence[PartPattern], word: int) -> int:
    values = (value for pattern in patterns if pattern.has_float for value in pattern.shown(word))
    return mask_of(value.field for value in values if value.show(word).endswith("NAN"))


def fit(form: "SassForm", pieces: list[str], scope: Scope, suffix: Suffix | None) -> Encoded | Refusal:
    """`pieces` are the control field, which may be empty, and the rest of the line."""
    control, text = pieces
    scheduling = CONTROL.claim(control, scope) if control else NO_CLAIM
    if isinstance(scheduling, Mismatch):
        return Refusal(-1, -1, scheduling)
    reader = Reader(form.spoken, text, scope)
    cuts = reader.cuts()
    if not cuts:
        return reader.refusal(control)
    try:
        pinned = pins.claim(suffix, form, form.descriptor) if suffix else NO_CLAIM
    except Mismatch as mismatch:
        return Refusal(len(text) + 0.5, -1, mismatch)
    if (pinned.bits ^ scheduling.bits) & pinned.mask & scheduling.mask:
        return Refusal(len(text) + 0.5, -1, Mismatch("the suffix contradicts the control field"))
    given = Claim(form.mask | pinned.mask | scheduling.mask, form.match | pinned.bits | scheduling.bits & ~form.mask)
    for choices in cuts:
        choices = _with_nan_payloads(choices, pinned) if pinned.mask else choices
        word = solve(choices, form.checks, given, form.defaults, scope)
        if word is not None and not (word ^ scheduling.bits) & scheduling.mask:
            own = (1 << 8 * form.size) - 1
            return Encoded(
                (word & own).to_bytes(form.size, "little"),
                form,
                guessed=(form.unsettled | _nan_bits(form.patterns, word)) & ~pinned.mask,
                borrowed=word & ~own,
                stated=(scheduling.mask | pinned.mask | word & REUSE) & ~own,
            )
    others = "".join(f", and the {name}" for name, each in (("control field", control), ("suffix", suffix)) if each)
    return Refusal(len(text) + 1, -1, Mismatch(f"no encoding has these modifiers and operands{others} together"))
