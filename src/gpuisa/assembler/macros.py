"""Macros and repetitions, as llvm-mc reads them."""

import re
from collections.abc import Mapping, Sequence
from functools import lru_cache, partial
from typing import NamedTuple

from gpuisa.assembler import arguments
from gpuisa.assembler.core import Assembler
from gpuisa.assembler.lines import MAX_LINE_LENGTH, Body, Runaway
from gpuisa.engine.codec import CACHE_LIMIT, Mismatch
from gpuisa.engine.expressions import NAME, STRING
from gpuisa.engine.spelling import nearest

_MACRO_ENDS = (".endm", ".endmacro")
_REPETITIONS = (".rept", ".rep", ".irp", ".irpc")
_TOKEN = re.compile(rf"\s+|{STRING}|'\\?.'|[\w.$]+|<<|>>|<=|>=|<>|==|!=|&&|\|\||.", re.ASCII)
# Blanks part arguments as commas do, except before one of these.
_JOINING = {*"+-~/*.=|^&!<>", "==", "||", "&&", "!=", "<=", "<<", "<>", ">=", ">>"}
_ESCAPED = re.compile(r"\\([\w.$]+|[@+]|\(\))", re.ASCII)
_ESCAPED_OR_BARE = re.compile(r"\\([@+]|\(\))|\\?([\w.$]+)&?", re.ASCII)
_PARAMETER = re.compile(rf"[\s,]*({NAME})\s*(?::\s*(\w+))?\s*(=\s*)?", re.ASCII)
_KEYWORD = re.compile(rf"({NAME})\s*=(?!=)\s*", re.ASCII)


@lru_cache(CACHE_LIMIT)
def first_word(line: str) -> str:
    """A directive's name, if the line begins with one."""
    found = re.match(r"\s*(\.\w+)(?![\w.$\\])", line)
    return found[1].lower() if found else ""


class _Parameter(NamedTuple):
    name: str
    default: str = ""
    qualifier: str = ""


def _argument(text: str, start: int) -> tuple[str, int]:
    """The one that begins at `start`, and where the blank or comma after it is."""
    pieces, depth, position, is_joined = [], 0, start, False
    while found := _TOKEN.match(text, position):
        token = found[0]
        if not depth and token == ",":
            break
        if not depth and token.isspace():
            following = _TOKEN.match(text, found.end())
            if following and following[0] in _JOINING:
                pieces.append(following[0])
                position, is_joined = following.end(), True
                continue
            if not is_joined:
                break
        else:
            depth = max(depth + (token == "(") - (token == ")"), 0)
            pieces.append(token[1:-1] if len(token) > 1 and token[0] == '"' else token)
        position, is_joined = found.end(), False
    if depth:
        raise Mismatch("a ')' is missing in this argument")
    return "".join(pieces), position


class Macros:
    def __init__(self, assembler: Assembler) -> None:
        self._assembler, self._is_alternate, self._calls = assembler, False, 0
        self._calls_of: dict[str, int] = {}
        assembler.directives |= {
            ".macro": self._define,
            ".purgem": self._purge,
            ".exitm": self._exit,
            ".altmacro": lambda _: setattr(self, "_is_alternate", True),
            ".noaltmacro": lambda _: setattr(self, "_is_alternate", False),
            ".rept": self._repeat,
            ".rep": self._repeat,
            ".irp": partial(self._for_each, ".irp"),
            ".irpc": partial(self._for_each, ".irpc"),
        }
        assembler.directives |= {name: partial(self._stray, name) for name in (*_MACRO_ENDS, ".endr")}

    @staticmethod
    def _stray(name: str, text: str) -> None:
        raise Mismatch(f"{name} ends nothing")

    def _body(self, openers: Sequence[str], closers: Sequence[str]) -> Body:
        start, lines, depth = self._assembler.place, list[str](), 1
        for line in start.frame.rest:
            word = first_word(line)
            depth += (word in openers) - (word in closers)
            if not depth:
                return Body(lines, start.frame.file, start.line + 1)
            lines.append(line)
        raise start.error(f"this block has no {closers[0]}", 0)

    def _define(self, text: str) -> None:
        assembler, place = self._assembler, self._assembler.place
        body = self._body((".macro",), _MACRO_ENDS)
        with assembler.catching(place):
            name, parameters = _signature(text)
            if name in assembler.macros:
                raise Mismatch(f"macro '{name}' is already defined")
            assembler.macros[name] = partial(self._call, name, parameters, body, "\n".join(body.lines))
            assembler.forget_lines()

    def _purge(self, text: str) -> None:
        if not self._assembler.macros.pop(text, None):
            raise Mismatch(f"macro '{text}' is not defined{nearest(text, self._assembler.macros)}")

    def _exit(self, text: str) -> None:
        frames = self._assembler.stack.frames
        if not frames[-1].is_expansion:
            raise Mismatch(".exitm is outside any macro")
        frames.pop()

    def _next_argument(self, text: str, start: int) -> tuple[str, int]:
        """An argument, and where the next begins; past the end if there is none."""
        if self._is_alternate and text.startswith("%", start):
            expression = arguments.items(text[start + 1 :])[0] if text[start + 1 :] else ""
            value = str(self._assembler.scope.integer(expression, what="an argument with %"))
            end = text.index(expression, start) + len(expression)
        elif self._is_alternate and (found := re.compile(r"<((?:!.|[^!>])*)>").match(text, start)):
            value, end = re.sub("!(.)", r"\1", found[1]), found.end()
        else:
            value, end = _argument(text, start)
        rest = text[end:].lstrip()
        return value, len(text) - len(rest.removeprefix(",").lstrip()) + (not rest)

    def _bind(self, name: str, parameters: Sequence[_Parameter], text: str) -> dict[str, str]:
        names, given = [each.name for each in parameters], dict[str, str]()
        position, count, has_keyword = 0 if text else 1, 0, False
        while position <= len(text):
            if keyword := _KEYWORD.match(text, position):
                if keyword[1] not in names:
                    raise Mismatch(f"macro '{name}' has no parameter '{keyword[1]}'{nearest(keyword[1], names)}")
                parameter, position, has_keyword = parameters[names.index(keyword[1])], keyword.end(), True
            elif position == len(text):
                break
            elif has_keyword:
                raise Mismatch("an argument without a name cannot follow one with a name")
            elif count >= len(names):
                raise Mismatch(f"macro '{name}' takes {len(names)} argument{'s' * (len(names) != 1)}, and no more")
            else:
                parameter = parameters[count]
            if parameter.qualifier == "vararg":
                value, position = text[position:], len(text) + 1
            else:
                value, position = self._next_argument(text, position)
            given[parameter.name], count = value or given.get(parameter.name, ""), count + 1
        for each in parameters:
            if each.qualifier == "req" and not given.get(each.name):
                raise Mismatch(f"macro '{name}' needs a value for '{each.name}'")
        return {each.name: given.get(each.name) or each.default for each in parameters}

    def _substituted(self, template: str, values: Mapping[str, str]) -> list[str]:
        if "\\" not in template and not self._is_alternate:
            return template.split("\n")
        pieces = _pieces(template, self._is_alternate)
        longest = max(map(len, values.values()))
        if longest > MAX_LINE_LENGTH:
            raise Runaway(f"a macro's argument is longer than {MAX_LINE_LENGTH:,} characters")
        if longest > 1000:
            self._assembler.stack.spend(0, longest * len(pieces))
        return "".join([values.get(key, text) for key, text in pieces]).split("\n")

    def _specials(self, rounds: int) -> dict[str, str]:
        return {"@": str(self._calls), "+": str(rounds), "()": ""}

    def _call(self, name: str, parameters: Sequence[_Parameter], body: Body, template: str, text: str) -> None:
        rounds = self._calls_of.get(name, 0)
        lines = self._substituted(template, self._bind(name, parameters, text) | self._specials(rounds))
        self._calls, self._calls_of[name] = self._calls + 1, rounds + 1
        self._assembler.stack.expand(body, lines, f"macro '{name}'")

    def _repeat(self, text: str) -> None:
        assembler, place = self._assembler, self._assembler.place
        body = self._body(_REPETITIONS, (".endr",))
        count = 0
        with assembler.catching(place):
            count = assembler.scope.integer(text, 0, what="the count")
        if any("\\+" in line for line in body.lines):
            assembler.stack.spend(count * len(body.lines), 0, place)
            lines = [line.replace("\\+", str(index)) for index in range(count) for line in body.lines]
            assembler.stack.expand(body, lines, "this repetition", caller=place)
        else:
            assembler.stack.expand(body, body.lines, "this repetition", count, place)

    def _for_each(self, directive: str, text: str) -> None:
        place = self._assembler.place
        body = self._body(_REPETITIONS, (".endr",))
        name, _, rest = (part.strip() for part in text.partition(","))
        if not arguments.is_plain_name(name):
            raise place.error(f"{directive} takes a name, a comma and its values", 0)
        values, position = list(rest.strip('"')) if directive == ".irpc" else [], 0
        while directive == ".irp" and position < len(rest):
            value, position = self._next_argument(rest, position)
            values.append(value)
        template, lines = "\n".join(body.lines), list[str]()
        self._assembler.stack.spend(0, len(template) * len(values), place)
        for value in values if body.lines else ():
            lines += self._substituted(template, {name: value, "@": str(self._calls), "()": ""})
        self._assembler.stack.expand(body, lines, "this repetition", caller=place)


def _signature(text: str) -> tuple[str, list[_Parameter]]:
    name = re.match(NAME, text, re.ASCII)
    if not name:
        raise Mismatch("a macro needs a name")
    parameters: list[_Parameter] = []
    position = name.end()
    while text[position:].strip(", \t"):
        found = _PARAMETER.match(text, position)
        if not found:
            raise Mismatch(f"expected the name of a parameter, not '{text[position:].strip(', ')}'")
        if found[2] not in (None, "req", "vararg"):
            raise Mismatch(f"a parameter may be :req or :vararg, not :{found[2]}")
        if any(each.name == found[1] or each.qualifier == "vararg" for each in parameters):
            raise Mismatch(f"parameter '{found[1]}' is named twice, or follows a :vararg")
        default, position = _argument(text, found.end()) if found[3] else ("", found.end())
        parameters.append(_Parameter(found[1], default, found[2] or ""))
    return name[0], parameters


@lru_cache(1024)
def _pieces(template: str, is_alternate: bool) -> list[tuple[str, str]]:
    """Each piece of text, with the name of the value that may take its place."""
    pieces, start = [], 0
    for found in (_ESCAPED_OR_BARE if is_alternate else _ESCAPED).finditer(template):
        pieces += [("", template[start : found.start()]), (found[found.lastindex or 0], found[0])]
        start = found.end()
    return [*pieces, ("", template[start:])]
