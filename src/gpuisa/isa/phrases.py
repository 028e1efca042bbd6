"""The words of the reference pages, which are kept in text files beside each instruction set.

A file has sections, and in each a line for each key: `[Section]`, then the key, two or more spaces, and the text.
A key is a regular expression, and the first that matches wins. Further columns follow after ` || `.
"""

import os
import re
from collections.abc import Callable, Iterator
from typing import NamedTuple

from gpuisa.engine.once import cache

_INNERMOST_GROUP = re.compile(r"\\.|\[[^]]*\]|\([^()[\\]*\)")
_LITERAL_START = re.compile(r"(?:[\w ](?![?*{]))*")
_PLAIN_WORDS = re.compile(r"[\w |]*")
_BEGINNING = 4
_compiled = cache(re.compile)


class Summary(NamedTuple):
    text: str
    category: str


UNKNOWN = Summary("The purpose of this instruction is not publicly known", "Purpose not known")


class Phrase(NamedTuple):
    section: str
    pattern: str
    text: str
    more: tuple[str, ...] = ()

    @property
    def key(self) -> re.Pattern[str]:
        return _compiled(self.pattern)


@cache
def _matcher(pattern: str) -> Callable[[str], object]:
    if _PLAIN_WORDS.fullmatch(pattern):  # most are, and compiling them would take far longer
        return frozenset(pattern.split("|")).__contains__
    return _compiled(pattern).fullmatch


def _starts(pattern: str) -> tuple[str, ...]:
    """Whatever it matches begins with one of these. So most patterns need never be compiled.

    >>> _starts(r"s_add(_co|c)?|v_nops?|[sv]_mov")
    ('s_add', 'v_nop', '')
    """
    if _PLAIN_WORDS.fullmatch(pattern):
        return tuple(pattern.split("|"))
    groups = 1
    while groups:
        pattern, groups = _INNERMOST_GROUP.subn(".", pattern)
    return tuple(found[0] for choice in pattern.split("|") if (found := _LITERAL_START.match(choice)))


class Phrases:
    def __init__(self, text: str) -> None:
        self.all: list[Phrase] = []
        section = ""
        for line in text.splitlines():
            if re.fullmatch(r"\[[^]]*\]", line):
                section = line[1:-1]
            elif line and not line.startswith("#"):
                key, columns = re.split(" {2,}", line, maxsplit=1)
                first, *more = columns.split(" || ")
                self.all.append(Phrase(section, key, first, tuple(more)))
        self._starts = [(_starts(phrase.pattern), phrase) for phrase in self.all]
        self._by_beginning: dict[str, list[int]] = {}
        """The places of those that have a start with these first letters, or a shorter one that is just these."""
        for place, (starts, _) in enumerate(self._starts):
            for start in starts:
                self._by_beginning.setdefault(start[:_BEGINNING], []).append(place)
        self.find, self._candidates = cache(self._find), cache(self._find_candidates)

    def _find_candidates(self, beginning: str) -> list[tuple[tuple[str, ...], Phrase]]:
        shorter = (beginning[:length] for length in range(_BEGINNING + 1))
        places = {place for start in shorter for place in self._by_beginning.get(start, ())}
        return [self._starts[place] for place in sorted(places)]

    def matching(self, name: str) -> Iterator[Phrase]:
        for starts, phrase in self._candidates(name[:_BEGINNING]):
            if name.startswith(starts) and _matcher(phrase.pattern)(name):
                yield phrase

    def _find(self, name: str) -> Phrase | None:
        return next(self.matching(name), None)

    def text(self, name: str) -> str:
        found = self.find(name)
        return found.text if found else ""


@cache
def phrases(vendor: str, name: str) -> Phrases:
    with open(os.path.join(os.path.dirname(__file__), vendor, "texts", f"{name}.txt"), encoding="utf-8") as file:
        return Phrases(file.read())
