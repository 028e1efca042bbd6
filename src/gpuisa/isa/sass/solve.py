"""Fitting a line to a SASS form.

Several settings of a part's bits may print alike, and parts share bits. So the line is first cut into the parts' texts,
and then a search finds settings that agree with each other and stay closest to what compilers write.
"""

from collections.abc import Iterator, Sequence

from gpuisa.engine.codec import NO_CLAIM, Claim, Mismatch
from gpuisa.engine.expressions import Scope
from gpuisa.engine.fields import mask_of
from gpuisa.engine.fit import Encoded, Refusal
from gpuisa.engine.form import Form
from gpuisa.engine.spelling import either
from gpuisa.engine.suffix import Suffix
from gpuisa.isa.sass.control import Control
from gpuisa.isa.sass.pattern import Option, Pattern, outline
from gpuisa.isa.sass.values import FLOATS, WORD_SIZE, Value

Choices = list[tuple[Pattern, list[Option]]]
_MOST_STEPS = 20_000
_MOST_WISHES = 6


class _Reader:
    def __init__(self, patterns: Sequence[Pattern], text: str, scope: Scope) -> None:
        self.patterns, self.text, self.scope = patterns, text, scope
        self.faults: list[tuple[int, str]] = []
        self.furthest = 0
        self.wanted: list[Pattern] = []

    def cuts(self, index: int = 0, start: int = 0) -> Iterator[Choices]:
        if start > self.furthest and self.text[start : start + 1] in "., ":
            self.furthest, self.wanted = start, []
        if index == len(self.patterns):
            if start == len(self.text):
                yield []
            return
        pattern = self.patterns[index]
        if start == self.furthest:
            self.wanted.append(pattern)
        for end, options in pattern.matches(self.text, start, self.scope, self.faults):
            for rest in self.cuts(index + 1, end):
                yield [(pattern, options), *rest]

    def refusal(self, control: str) -> Refusal:
        end, reason = max(self.faults, default=(0, ""))
        rest = self.text[self.furthest :]
        skipped = len((control + self.text[: self.furthest]).replace(" ", "")) + rest.startswith(",")
        if end > self.furthest:
            return Refusal(end, -1, Mismatch(reason), skipped)
        is_modifier = rest.startswith(".")
        outlines = (outline(template) for pattern in self.wanted for template in pattern.templates.values())
        wishes = sorted(
            {each for each in outlines if each and each.startswith(".") == is_modifier},
            key=lambda each: (len(each), each),
        )
        expected = (
            either([*wishes[:_MOST_WISHES], *["others"] * (len(wishes) > _MOST_WISHES)]) if wishes else "nothing more"
        )
        found = f", not '{rest.strip(', ')}'" if rest else ""
        return Refusal(
            self.furthest, -1, Mismatch(f"after '{self.text[: self.furthest]}' expected {expected}{found}"), skipped
        )


def _search(choices: Choices, given: Claim, usual: int) -> int | None:
    """Depth first: always the part with the fewest options left, and its most usual option."""
    steps = 0

    def descend(left: Choices, taken: list[tuple[Pattern, Option]], mask: int, bits: int) -> int | None:
        nonlocal steps
        if not left:
            whole = bits | usual & ~mask
            return whole if all(pattern.selector.key(whole) == option.key for pattern, option in taken) else None
        open_options = [[each for each in options if not (each.bits ^ bits) & each.mask & mask] for _, options in left]
        index = min(range(len(left)), key=lambda each: len(open_options[each]))
        rest = [(pattern, open_options[each]) for each, (pattern, _) in enumerate(left) if each != index]
        for option in sorted(
            open_options[index],
            key=lambda each: (each.is_unusual, ((each.bits ^ usual) & each.mask & ~mask).bit_count()),
        ):
            steps += 1
            word = (
                descend(rest, [*taken, (left[index][0], option)], mask | option.mask, bits | option.bits)
                if steps < _MOST_STEPS
                else None
            )
            if word is not None:
                return word
        return None

    return descend(choices, [], given.mask, given.bits)


def _with_nan_payloads(choices: Choices, pinned: Claim) -> Choices:
    """A NaN's text leaves most of its bits open, so the suffix may give them, as long as it stays that kind of NaN."""
    adjusted = []
    for pattern, options in choices:
        for value in pattern.values:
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


def _nan_bits(patterns: Sequence[Pattern], word: int) -> int:
    pieces = (
        piece for pattern in patterns if pattern.values for piece in pattern.templates[pattern.selector.key(word)]
    )
    return mask_of(each.field for each in pieces if isinstance(each, Value) and each.show(word).endswith("NAN"))


def fit(
    form: Form, patterns: Sequence[Pattern], unsettled: int, pieces: list[str], scope: Scope, suffix: Suffix | None
) -> Encoded | Refusal:
    """`pieces` are the control field, which may be empty, and the rest of the line."""
    control, text = pieces
    try:
        pinned = suffix.claim(form) if suffix else NO_CLAIM
        scheduling = Control().parse(control, scope) if control else NO_CLAIM
    except Mismatch as mismatch:
        return Refusal(-1, -1, mismatch)
    if (pinned.bits ^ scheduling.bits) & pinned.mask & scheduling.mask:
        return Refusal(-1, -1, Mismatch("the suffix contradicts the control field"))
    given = Claim(form.mask | pinned.mask | scheduling.mask, form.match | pinned.bits | scheduling.bits & ~form.mask)
    reader, is_readable = _Reader(patterns, text, scope), False
    for choices in reader.cuts():
        is_readable = True
        word = _search(_with_nan_payloads(choices, pinned) if pinned.mask else choices, given, form.defaults)
        if word is not None and not (word ^ scheduling.bits) & scheduling.mask:
            return Encoded(
                word.to_bytes(WORD_SIZE, "little"), form, guessed=(unsettled | _nan_bits(patterns, word)) & ~pinned.mask
            )
    if not is_readable:
        return reader.refusal(control)
    others = "".join(f", and the {name}" for name, each in (("control field", control), ("suffix", suffix)) if each)
    return Refusal(len(text) + 1, -1, Mismatch(f"no encoding has these modifiers and operands{others} together"))
