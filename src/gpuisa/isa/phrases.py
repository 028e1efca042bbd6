"""The words of the reference pages, which are kept in text files beside each instruction set.

A file has sections, and in each a line for each key: `[Section]`, then the key, two or more spaces, and the text.
A key is a regular expression, and the first that matches wins. Further columns follow after ` || `.
"""

import re
from collections.abc import Iterator
from importlib import resources
from typing import NamedTuple

from gpuisa.engine.once import cache


class Phrase(NamedTuple):
    section: str
    key: re.Pattern[str]
    text: str
    more: tuple[str, ...] = ()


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
                self.all.append(Phrase(section, re.compile(key), first, tuple(more)))
        self.find = cache(self._find)

    def matching(self, name: str) -> Iterator[Phrase]:
        return (each for each in self.all if each.key.fullmatch(name))

    def _find(self, name: str) -> Phrase | None:
        return next(self.matching(name), None)

    def text(self, name: str) -> str:
        found = self.find(name)
        return found.text if found else ""


@cache
def phrases(vendor: str, name: str) -> Phrases:
    return Phrases((resources.files("gpuisa.isa") / vendor / "texts" / f"{name}.txt").read_text(encoding="utf-8"))
