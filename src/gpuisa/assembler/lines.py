"""Where lines come from: files, and the expansions of macros and repetitions, one inside another."""

import operator
from collections.abc import Sequence
from typing import NamedTuple

from gpuisa.errors import AsmError

MAX_NESTING = 100
MAX_EXPANDED_LINES = 5_000_000
MAX_EXPANDED_CHARACTERS = 1 << 28
MAX_LINE_LENGTH = 1 << 20
MAX_FILLING = 200 << 20
_EXPANSION_COST = 10  # in lines, so that calls of a short macro reach the limit about as soon
_ENOUGH_TO_PROJECT = 200_000
_LONGEST_CHAIN = 12


class Runaway(Exception):
    """A limit is passed. Assembly ends here, as each further line would only pass it again."""

    def __init__(self, message: str, place: "Place | None" = None) -> None:
        self.message, self.place = message, place


class Place(NamedTuple):
    frame: "Frame"
    position: int

    @property
    def line(self) -> int:
        return self.frame.first + self.position % self.frame.period

    def error(self, message: str, column: int = 1) -> AsmError:
        chain, frame = [], self.frame
        while frame.caller:
            chain.append(frame.caller._located(f"in {frame.title}", 0))
            frame = frame.caller.frame
        if len(chain) > _LONGEST_CHAIN:
            last = chain[-1]
            message_of_last = f"{len(chain) - _LONGEST_CHAIN} more, and then {last.message}"
            chain[_LONGEST_CHAIN - 1 :] = [AsmError(message_of_last, last.text, last.column, last.line, last.file)]
        return self._located(message, column, tuple(chain))

    def _located(self, message: str, column: int, chain: tuple[AsmError, ...] = ()) -> AsmError:
        text = self.frame.written[self.position]
        return AsmError(message, text, column or len(text) - len(text.lstrip()) + 1, self.line, self.frame.file, chain)


class Frame:
    """Lines that are being read. `written` has them with all their comments; `first` is the number of the first."""

    def __init__(
        self, file: str, lines: Sequence[str], written: Sequence[str] = (), first: int = 1, period: int = 0
    ) -> None:
        self.file, self.lines, self.written, self.first = file, lines, written or lines, first
        self.period = period or len(lines) or 1
        """In a repetition, the lines of one round."""
        self.rest = iter(lines)
        self.caller: Place | None = None
        self.title = ""
        self.is_expansion = False
        self.spent_before = 0
        self.conditions: list[tuple[Place, bool]] = []
        """Each open `.if`, and whether its `.else` has been seen."""

    @property
    def place(self) -> Place:
        """That of the line last read."""
        return Place(self, max(len(self.lines) - operator.length_hint(self.rest) - 1, 0))


class Body(NamedTuple):
    """The lines of a macro or a repetition, and where the first of them stands."""

    lines: list[str]
    file: str
    first: int


class Stack:
    def __init__(self) -> None:
        self.frames: list[Frame] = []
        self._lines = self._characters = self._filling = 0

    def push(self, frame: Frame, title: str, caller: Place | None = None) -> None:
        """`caller` is the line that it stands for, if that is not the one last read."""
        if len(self.frames) > MAX_NESTING:
            raise Runaway(f"macros, repetitions and includes are nested more than {MAX_NESTING} deep", caller)
        frame.caller, frame.title = caller or (self.frames[-1].place if self.frames else None), title
        frame.spent_before = self._lines
        self.frames.append(frame)

    def expand(self, body: Body, lines: list[str], title: str, times: int = 1, caller: Place | None = None) -> None:
        self.spend(len(lines) * times, sum(map(len, lines)), caller)
        frame = Frame(body.file, lines * times if lines else lines, (), body.first, len(body.lines))
        frame.is_expansion = True
        self.push(frame, title, caller)

    def spend(self, lines: int, characters: int, place: Place | None = None) -> None:
        self._lines += lines + _EXPANSION_COST
        self._characters += characters
        what = "macros, repetitions and includes expand to more than"
        if self._lines > _ENOUGH_TO_PROJECT and max(self._lines, self._projected() // 4) > MAX_EXPANDED_LINES:
            raise Runaway(f"{what} {MAX_EXPANDED_LINES:,} lines", place)
        if self._characters > MAX_EXPANDED_CHARACTERS:
            raise Runaway(f"{what} {MAX_EXPANDED_CHARACTERS:,} characters", place)

    def fill(self, size: int) -> None:
        self._filling += size
        if self._filling > MAX_FILLING:
            raise Runaway(f"padding and repeated data would be larger than {MAX_FILLING:,} bytes")

    def _projected(self) -> int:
        """What the outermost repetition will come to, if it goes on as it began."""
        frame = next((each for each in self.frames if len(each.lines) > each.period), None)
        spent = self._lines - frame.spent_before if frame else 0
        if not frame or spent < _ENOUGH_TO_PROJECT:
            return 0
        return spent * (len(frame.lines) // frame.period) // (frame.place.position // frame.period + 1)
