"""Fitting a line to a form whose parts are patterns.

Several settings of a part's bits may print alike, and parts share bits. So the line is first cut into the parts' texts,
and then a search finds settings that agree with each other and stay closest to the form's usual word.
"""

from collections.abc import Callable, Iterator, Sequence

from gpuisa.engine.codec import Claim, Mismatch
from gpuisa.engine.expressions import Scope
from gpuisa.engine.fit import Encoded, Refusal
from gpuisa.engine.form import Form
from gpuisa.engine.once import cached_property
from gpuisa.engine.patterns import Option, Pattern, outline
from gpuisa.engine.spelling import either
from gpuisa.engine.suffix import Suffix
from gpuisa.engine.table import Table

Choices = list[tuple[Pattern, list[Option]]]
_MOST_STEPS = 20_000
_MOST_WISHES = 6


class Reader:
    def __init__(self, patterns: Sequence[Pattern], text: str, scope: Scope) -> None:
        self.patterns, self.text, self.scope = patterns, text, scope
        self.faults: list[tuple[int, str]] = []
        self.tried: list[tuple[int, Pattern | None]] = []

    def cuts(self) -> list[Choices]:
        """Every way to divide the text among the parts."""
        ways: list[tuple[int, Choices]] = [(0, [])]
        for pattern in self.patterns:
            self.tried += [(start, pattern) for start, _ in ways]
            earlier, ways = ways, []
            for start, choices in earlier:
                for length, options in pattern.matches(self.text, start, self.scope):
                    if isinstance(options, str):
                        self.faults.append((start + length, options))
                    else:
                        ways.append((start + length, [*choices, (pattern, options)]))
            if not ways:
                break
        self.tried += [(start, None) for start, _ in ways]
        return [choices for end, choices in ways if end == len(self.text)]

    def refusal(self, before: str = "") -> Refusal:
        """`before` is what the line has before the text."""
        furthest = max(start for start, _ in self.tried if not start or self.text[start : start + 1] in "., ")
        end, reason = max(self.faults, default=(0, ""))
        skipped = len((before + self.text[:furthest]).replace(" ", "")) + self.text.startswith(",", furthest)
        if end > furthest:
            return Refusal(end, -1, Mismatch(reason), skipped)
        return Refusal(furthest, -1, _Unexpected(self, furthest), skipped)


class _Unexpected(Mismatch):
    """Its wording is costly, and most refusals are never shown."""

    def __init__(self, reader: Reader, place: int) -> None:
        self.reader, self.place, self.expected = reader, place, ""

    @cached_property
    def reason(self) -> str:  # type: ignore[override]
        before, rest = self.reader.text[: self.place], self.reader.text[self.place :]
        wanted = (pattern for start, pattern in self.reader.tried if pattern and start == self.place)
        outlines = {outline(template) for pattern in wanted for template in pattern.options}
        wishes = [each for each in outlines if each and each.startswith(".") == rest.startswith(".")]
        wishes.sort(key=lambda each: (len(each), each))
        expected = (
            either([*wishes[:_MOST_WISHES], *["others"] * (len(wishes) > _MOST_WISHES)]) if wishes else "nothing more"
        )
        return f"after '{before}' expected {expected}" + f", not '{rest.strip(', ')}'" * bool(rest)


def _cost(usual: int, mask: int) -> Callable[[Option], tuple[bool, int]]:
    return lambda option: (option.is_unusual, ((option.bits ^ usual) & option.mask & ~mask).bit_count())


def _first_try(choices: Choices, checks: Sequence[Pattern], given: Claim, usual: int) -> int | None:
    """Each part's most usual option, with no going back. That suits nearly every line."""
    mask, bits, doubts = given.mask, given.bits, []
    for pattern, options in sorted(choices, key=lambda choice: len(choice[1])):
        left = [each for each in options if not (each.bits ^ bits) & each.mask & mask]
        if not left:
            return None
        option = min(left, key=_cost(usual, mask)) if len(left) > 1 else left[0]
        mask, bits = mask | option.mask, bits | option.bits
        if not option.is_certain:
            doubts.append((pattern, option.template))
    word = bits | usual & ~mask
    is_legal = all(each.text(word) is not None for each in checks)
    return word if is_legal and all(pattern.template(word) == template for pattern, template in doubts) else None


def _search(choices: Choices, given: Claim, usual: int) -> int | None:
    """Depth first: always the part with the fewest options left, and its most usual option."""
    steps = 0

    def descend(left: Choices, taken: list[tuple[Pattern, Option]], mask: int, bits: int) -> int | None:
        nonlocal steps
        if not left:
            whole = bits | usual & ~mask
            return whole if all(pattern.template(whole) == option.template for pattern, option in taken) else None
        open_options = [[each for each in options if not (each.bits ^ bits) & each.mask & mask] for _, options in left]
        index = min(range(len(left)), key=lambda each: len(open_options[each]))
        rest = [(pattern, open_options[each]) for each, (pattern, _) in enumerate(left) if each != index]
        for option in sorted(open_options[index], key=_cost(usual, mask)):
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


def solve(choices: Choices, checks: Sequence[Pattern], given: Claim, usual: int, scope: Scope) -> int | None:
    """A word with the `given` bits that prints as the line was cut. `checks` have no text, and say what is legal."""
    word = _first_try(choices, checks, given, usual)
    if word is None:
        word = _search([*choices, *((each, each.options.get((), [])) for each in checks)], given, usual)
    if word is not None:
        scope.warnings += [("", options[0].warning) for _, options in choices if options[0].warning]
    return word


def pinning_suffixes(table: Table, form: Form, word: int, line: str, scope: Scope, unsaid: int) -> Iterator[Suffix]:
    """Pin the bits that come out wrong, until none does."""
    (mnemonic, pieces), lost = table.split(line), 0
    wanted = sum(field.mask for field in form.fields) & ~unsaid
    while True:
        suffix = table.pin(form, word, lost)
        outcomes = (table.fit(each, pieces, scope, suffix) for each in table.spelled(mnemonic))
        first = next((outcome for outcome in outcomes if isinstance(outcome, Encoded)), None)
        wrong = (first.word ^ word | first.guessed if first else -1) & wanted & ~lost
        if not wrong:
            yield suffix
            return
        # Another form may print alike. Once that is ruled out, its other bits no longer matter.
        apart = wrong & form.mask & first.form.mask if first and first.form else 0
        lost |= apart & -apart or wrong
