"""The `.if` family, and the other directives that decide which lines are read."""

import operator
import os
from collections.abc import Callable
from functools import partial

from gpuisa.assembler import arguments
from gpuisa.assembler.core import Assembler
from gpuisa.assembler.lines import MAX_EXPANDED_CHARACTERS
from gpuisa.assembler.macros import first_word
from gpuisa.assembler.text import decode_text
from gpuisa.engine.codec import Mismatch

Test = Callable[[str], bool]

_COMPARISONS = {
    ".if": operator.ne,
    ".ifne": operator.ne,
    ".ifeq": operator.eq,
    ".ifge": operator.ge,
    ".ifgt": operator.gt,
    ".ifle": operator.le,
    ".iflt": operator.lt,
}


def _same_texts(text: str) -> bool:
    first, comma, second = text.partition(",")
    if not comma:
        raise Mismatch("expected two texts with a comma between them")
    return first.strip() == second.strip()


def _same_strings(text: str) -> bool:
    return len(set(map(arguments.string, arguments.items(text, 2, 2)))) == 1


def _opposite(test: Test) -> Test:
    return lambda text: not test(text)


class Conditions:
    def __init__(self, assembler: Assembler) -> None:
        self._assembler = assembler
        self._tests: dict[str, Test] = {name: partial(self._compare, each) for name, each in _COMPARISONS.items()}
        pairs: dict[tuple[str, ...], Test] = {
            (".ifdef", ".ifndef", ".ifnotdef"): lambda text: arguments.name(text) in assembler.scope.symbols,
            (".ifb", ".ifnb"): operator.not_,
            (".ifc", ".ifnc"): _same_texts,
            (".ifeqs", ".ifnes"): _same_strings,
        }
        for (name, *opposites), test in pairs.items():
            self._tests |= {name: test} | dict.fromkeys(opposites, _opposite(test))
        assembler.directives |= {name: partial(self._open, test) for name, test in self._tests.items()} | {
            ".elseif": partial(self._end_branch, ".elseif"),
            ".else": partial(self._end_branch, ".else"),
            ".endif": partial(self._end_branch, ".endif"),
            ".include": self._include,
            ".incbin": self._include_bytes,
            ".end": lambda _: assembler.stack.frames.clear(),
            ".error": self._fail,
            ".err": self._fail,
            ".warning": lambda text: assembler.warn(arguments.word(text) or "the program has a .warning here"),
        }

    def _compare(self, relation: Callable[[int, int], bool], text: str) -> bool:
        return relation(self._assembler.scope.integer(text, what="the condition"), 0)

    @staticmethod
    def _fail(text: str) -> None:
        raise Mismatch(arguments.word(text) or "the program has an .error here")

    def _holds(self, test: Test, text: str) -> bool | None:
        """None after an error; then no branch is taken, which spares the errors that would follow."""
        try:
            return test(text)
        except Mismatch as mismatch:
            self._assembler.fail(self._assembler.place.error(mismatch.reason, 0))
            return None

    def _open(self, test: Test, text: str) -> None:
        place = self._assembler.place
        place.frame.conditions.append((place, False))
        if not (holds := self._holds(test, text)):
            self._skip(is_done=holds is None)

    def _end_branch(self, name: str, text: str) -> None:
        self._note_branch(name)
        if name != ".endif":
            self._skip(is_done=True)

    def _note_branch(self, name: str) -> None:
        conditions = self._assembler.stack.frames[-1].conditions
        if not conditions:
            raise Mismatch(f"{name} has no .if before it")
        place, has_else = conditions.pop()
        if name != ".endif":
            conditions.append((place, has_else or name == ".else"))
            if has_else:
                self._assembler.fail(self._assembler.place.error(f"{name} cannot follow .else", 0))

    def _skip(self, is_done: bool) -> None:
        """Pass over lines, to a branch that is to be taken or to the end."""
        assembler, depth = self._assembler, 0
        for line in assembler.stack.frames[-1].rest:
            if not (word := first_word(line)):
                continue
            if word in self._tests or (depth and word == ".endif"):
                depth += 1 if word in self._tests else -1
            elif not depth and word in (".elseif", ".else", ".endif"):
                self._note_branch(word)
                if word == ".endif" or (word == ".else" and not is_done):
                    return
                if not is_done:
                    text = assembler.encoder.without_comments(line).strip()[len(word) :].strip()
                    if holds := self._holds(self._tests[".if"], text):
                        return
                    is_done = holds is None

    def _read(self, text: str) -> tuple[str, bytes]:
        assembler, name = self._assembler, arguments.string(text).decode(errors="replace")
        if assembler.options.folders is None:
            raise Mismatch("files cannot be included here; give the folders in which to look for them")
        folders = [os.path.dirname(assembler.place.frame.file), "", *assembler.options.folders]
        paths = (os.path.join(folder, name) for folder in folders)
        if not (path := next(filter(os.path.isfile, paths), "")):
            raise Mismatch(f"cannot find the file '{name}'; name its folder with -I")
        try:
            assembler.stack.spend(0, os.path.getsize(path))
            with open(path, "rb") as file:
                return path, file.read(MAX_EXPANDED_CHARACTERS)
        except OSError as error:
            raise Mismatch(f"cannot read {path}: {error.strerror}") from None

    def _include(self, text: str) -> None:
        path, data = self._read(text)
        self._assembler.stack.spend(data.count(b"\n"), 0)
        self._assembler.include(path, decode_text(data), "the file included here")

    def _include_bytes(self, text: str) -> None:
        file, *limits = arguments.items(text, 1, 3)
        data = self._read(file)[1]
        skip, count = [*(self._assembler.scope.integer(each or "0", 0, len(data)) for each in limits), None, None][:2]
        self._assembler.emit(data[skip:][:count])
