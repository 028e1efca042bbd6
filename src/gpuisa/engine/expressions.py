"""Constant expressions, with llvm-mc's operators, precedence and 64-bit arithmetic."""

import operator
import re
from collections.abc import Callable, Mapping, Sequence
from functools import lru_cache, partial
from typing import NamedTuple

from gpuisa.engine.codec import CACHE_LIMIT, Mismatch
from gpuisa.engine.fields import signed
from gpuisa.engine.once import cache
from gpuisa.engine.spelling import nearest

NAME = r"[A-Za-z_.$][\w.$]*"
STRING = r'"(?:[^"\\\n]|\\.)*"'
TOKEN = rf"{NAME}(?:@\w+)*|\d[\w.]*|'\\?.'|{STRING}(?:@\w+)*|<<|>>|<=|>=|<>|==|!=|&&|\|\||\S"
INTEGER = r"(?i)(?:0x([0-9a-f]+)|0b([01]+)|(0[0-7]*)|([1-9][0-9]{0,30}))u?l?l?"
MAX_DEPTH = 100
ESCAPES = {"n": "\n", "t": "\t", "r": "\r", "b": "\b", "f": "\f"}

Anchors = tuple[tuple[str, int], ...]
Function = Callable[[Sequence[int]], int]


class Value(NamedTuple):
    number: int
    anchors: Anchors = ()
    """The sections and outside symbols whose addresses are still to be added, each with its factor."""
    late: bool = False
    """It depends on the layout, so its size must not decide the size of an instruction."""
    guessed: bool = False
    """A symbol that was computed from a name which was not yet defined."""
    symbol: str = ""
    """The name from which an address was reckoned."""
    variant: str = ""
    """What follows that name after an `@`, such as `rel32@lo`."""

    @property
    def addresses(self) -> int:
        """How many are summed in it: 1 for a label, 0 for a number or a distance between labels."""
        return sum(factor for _, factor in self.anchors)


class Scope:
    """What an operand's text may refer to. With `guessing`, an unknown name is a label that is yet to come."""

    functions: Mapping[str, Function] = {}

    def __init__(self, address: int = 0, symbols: Mapping[str, Value] | None = None, guessing: bool = False) -> None:
        self.address, self.symbols, self.guessing = address, {} if symbols is None else symbols, guessing
        self.section = ""
        self.lookups = 0  # lets caches tell whether an answer depended on this scope
        self.guesses = 0
        self.warnings: list[tuple[str, str]] = []  # (operand text, message)

    def here(self) -> int:
        self.lookups += 1
        return self.address

    def lookup(self, name: str) -> Value:
        self.lookups += 1
        if name in self.symbols:
            value = self.symbols[name]
            self.guesses += value.guessed
            return value
        if name != "." and not self.guessing:
            raise Mismatch(f"'{name}' is not defined{nearest(name, self.symbols)}")
        self.guesses += name != "."
        return Value(self.address, ((self.section, 1),), True)

    def is_defined(self, name: str) -> bool:
        return self.guessing or name in self.symbols

    def evaluate(self, text: str) -> Value:
        stack: list[Value] = []
        for step in _compiled(text):
            if isinstance(step, Value):
                stack.append(step)
            elif isinstance(step, str):
                stack.append(self.lookup(step))
            else:
                stack[-step.arity :] = (step.apply(self, step.name, *stack[-step.arity :]),)
        return stack[0]

    def integer(self, text: str, low: int = -(1 << 63), high: int = 1 << 63, what: str = "the value") -> int:
        """A number that is known now, from `low` to `high`."""
        guesses = self.guesses
        value = self.evaluate(text)
        if value.anchors or self.guesses > guesses:
            unknown = [name for name in names_in(text) if name != "." and name not in self.symbols]
            reason = f"'{unknown[0]}' is not defined{nearest(unknown[0], self.symbols)}" if unknown else ""
            raise Mismatch(f"{what} must be a number that is known at this line, and {reason or f'{text!r} is not'}")
        if not low <= value.number <= high:
            raise Mismatch(f"{what} must be from {low} to {high}, not {value.number}")
        return value.number

    def destination(self, text: str) -> Value | None:
        """A number, or a place in this section. None while it depends on a name that is yet to come."""
        guesses = self.guesses
        value = self.evaluate(text)
        if self.guesses > guesses:
            return None
        if value.variant or value.anchors not in ((), ((self.section, 1),)):
            raise Mismatch(f"'{text}' is not a place in this section")
        return value

    def relocate(self, value: Value, text: str) -> None:
        """Take note that an operand is an address, which is to be filled in later."""
        raise Mismatch(
            f"'{text}' is an address, which is not known until the code is loaded; use a distance between labels"
        )


def _quotient(left: int, right: int) -> int:
    if not right:
        raise Mismatch("division by zero")
    return abs(left) // abs(right) * (1 if (left < 0) == (right < 0) else -1)


def _shift_count(count: int) -> int:
    if not 0 <= count < 64:
        raise Mismatch(f"a shift must be from 0 to 63, not {count}")
    return count


BINARY: dict[str, tuple[int, Callable[[int, int], int]]] = {
    "||": (1, lambda a, b: int(bool(a or b))),
    "&&": (2, lambda a, b: int(bool(a and b))),
    "==": (3, lambda a, b: -(a == b)),
    "!=": (3, lambda a, b: -(a != b)),
    "<>": (3, lambda a, b: -(a != b)),
    "<": (3, lambda a, b: -(a < b)),
    "<=": (3, lambda a, b: -(a <= b)),
    ">": (3, lambda a, b: -(a > b)),
    ">=": (3, lambda a, b: -(a >= b)),
    "+": (4, operator.add),
    "-": (4, operator.sub),
    "|": (5, operator.or_),
    "!": (5, lambda a, b: a | ~b),
    "^": (5, operator.xor),
    "&": (5, operator.and_),
    "*": (6, operator.mul),
    "/": (6, _quotient),
    "%": (6, lambda a, b: a - b * _quotient(a, b)),
    "<<": (6, lambda a, b: a << _shift_count(b)),
    ">>": (6, lambda a, b: a % (1 << 64) >> _shift_count(b)),
}
UNARY: dict[str, Callable[[int], int]] = {
    "-": operator.neg,
    "+": operator.pos,
    "~": operator.inv,
    "!": lambda a: int(not a),
}
_SIGNS = {"+": 1, "-": -1}
_DISTANCE = rf"({NAME})-({NAME})"  # debug tables have millions
_pattern = cache(partial(re.compile, flags=re.ASCII))  # on first use, as a listing needs none


class _Operation(NamedTuple):
    apply: Callable[..., Value]
    name: str
    arity: int


def _sum(scope: Scope, symbol: str, left: Value, right: Value) -> Value:
    sign, late = _SIGNS[symbol], left.late or right.late
    number = signed(left.number + sign * right.number, 64)
    if not (right.anchors or right.variant):
        return Value(number, left.anchors, late, False, left.symbol, left.variant)
    if sign < 0 and left.anchors == right.anchors and not (left.variant or right.variant):
        return Value(number, (), late)
    if right.variant and (left.variant or sign < 0):
        raise Mismatch(f"a name with @{right.variant} can only have numbers added to it")
    factors = dict(left.anchors)
    for anchor, factor in right.anchors:
        factors[anchor] = factors.get(anchor, 0) + sign * factor
    anchors = tuple(item for item in factors.items() if item[1])
    lead = right if sign > 0 and not left.symbol else left
    return Value(number, anchors, late, False, lead.symbol if anchors else "", left.variant or right.variant)


def _arithmetic(scope: Scope, name: str, function: Function, values: Sequence[Value]) -> Value:
    late = any(each.late for each in values)
    if late and scope.guesses:
        return Value(0, (), True)  # a guess must not cause an error, such as a division by zero
    if late and any(each.anchors or each.variant for each in values):
        raise Mismatch(f"'{name}' cannot be applied to an address, only to a distance between labels")
    return Value(signed(function([each.number for each in values]), 64), (), late)


def _binary(scope: Scope, symbol: str, left: Value, right: Value) -> Value:
    function = BINARY[symbol][1]
    if left.late or right.late:
        return _arithmetic(scope, symbol, lambda numbers: function(*numbers), (left, right))
    return Value(signed(function(left.number, right.number), 64))


def _unary(scope: Scope, symbol: str, value: Value) -> Value:
    if symbol in _SIGNS:
        return _sum(scope, symbol, Value(0), value)
    return _arithmetic(scope, symbol, lambda numbers: UNARY[symbol](numbers[0]), (value,))


def _call(scope: Scope, name: str, *arguments: Value) -> Value:
    scope.lookups += 1
    if name not in scope.functions:
        raise Mismatch(f"there is no function '{name}'{nearest(name, scope.functions)}")
    try:
        return _arithmetic(scope, name, scope.functions[name], arguments)
    except (ValueError, ZeroDivisionError):
        raise Mismatch(f"{name}() cannot take these arguments") from None


def _with_variant(scope: Scope, variant: str, value: Value) -> Value:
    return value._replace(variant=variant, late=True)


Step = Value | str | _Operation
_MINUS = _Operation(_sum, "-", 2)


@lru_cache(CACHE_LIMIT)
def _compiled(text: str) -> list[Step]:
    """In postfix order. Macros evaluate the same texts again and again."""
    if found := _pattern(_DISTANCE).fullmatch(text):
        return [found[1], found[2], _MINUS]
    reader = _Reader(text)
    reader.binary(1, 0)
    if reader.tokens:
        raise Mismatch(f"unexpected '{reader.tokens[-1]}' in '{text}'")
    return reader.steps


def names_in(text: str) -> list[str]:
    """Those that any text, such as a whole instruction, may refer to."""
    tokens = (token.partition("@")[0] for token in _pattern(TOKEN).findall(text))
    return [token.strip('"') for token in tokens if token and _is_name(token)]


def _is_name(token: str) -> bool:
    """`1b` and `1f` are the nearest label `1` backward and forward."""
    first = token[0]
    if first.isdigit():
        return token[-1] in "bf" and token[:-1].isdecimal()
    return (first.isascii() and first.isalpha()) or first in "_.$" or (first == '"' and len(token) > 2)


class _Reader:
    def __init__(self, text: str) -> None:
        self.tokens: list[str] = _pattern(TOKEN).findall(text)[::-1]
        self.steps: list[Step] = []

    def _take(self, token: str) -> bool:
        return self.tokens[-1:] == [token] and bool(self.tokens.pop())

    def binary(self, floor: int, depth: int) -> None:
        self.unary(depth)
        while self.tokens and self.tokens[-1] in BINARY and BINARY[self.tokens[-1]][0] >= floor:
            symbol = self.tokens.pop()
            self.binary(BINARY[symbol][0] + 1, depth + 1)
            self.steps.append(_Operation(_sum if symbol in _SIGNS else _binary, symbol, 2))

    def _bracketed(self, depth: int, is_list: bool) -> int:
        count = 0
        while not count or (is_list and self._take(",")):
            self.binary(1, depth + 1)
            count += 1
        if not self._take(")"):
            raise Mismatch("a ')' is missing")
        return count

    def unary(self, depth: int) -> None:
        if depth > MAX_DEPTH:
            raise Mismatch(f"the expression is nested more than {MAX_DEPTH} deep")
        if not self.tokens:
            raise Mismatch("a number is missing")
        token = self.tokens.pop()
        if token in UNARY:
            self.unary(depth + 1)
            self.steps.append(_Operation(_unary, token, 1))
        elif token == "(":
            self._bracketed(depth, is_list=False)
        elif token[0] == "'" and len(token) > 2:
            self.steps.append(Value(ord(ESCAPES.get(token[2], token[2]) if len(token) == 4 else token[1])))
        elif _is_name(token) and self._take("("):
            self.steps.append(_Operation(_call, token, self._bracketed(depth, is_list=True)))
        elif _is_name(token):
            name, _, variant = token.partition("@")
            self.steps += [name.strip('"'), *[_Operation(_with_variant, variant.lower(), 1)] * bool(variant)]
        elif token[0] in "0123456789":
            self.steps.append(Value(_integer(token)))
        else:
            raise Mismatch(f"unexpected '{token}' where a number belongs")


def _integer(token: str) -> int:
    found = _pattern(INTEGER).fullmatch(token)
    if not found or not found.lastindex:
        raise Mismatch(f"'{token}' is not an integer")
    number = int(found[found.lastindex], (16, 2, 8, 10)[found.lastindex - 1])
    if number >> 64:
        raise Mismatch(f"{token} does not fit 64 bits")
    return signed(number, 64)
