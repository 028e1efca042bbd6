"""Constant expressions, with llvm-mc's operators, precedence and 64-bit arithmetic."""

import operator
import re
from collections.abc import Callable, Mapping
from typing import NamedTuple

from gpuisa.engine.codec import Mismatch
from gpuisa.engine.fields import signed
from gpuisa.engine.spelling import nearest

NAME = r"[A-Za-z_.$][\w.$]*"
TOKEN = rf"{NAME}|\d[\w.]*|'\\?.'|<<|>>|<=|>=|<>|==|!=|&&|\|\||\S"
INTEGER = r"(?i)(?:0x([0-9a-f]+)|0b([01]+)|(0[0-7]*)|([1-9][0-9]{0,30}))u?l?l?"
MAX_DEPTH = 100
ESCAPES = {"n": "\n", "t": "\t", "r": "\r", "b": "\b", "f": "\f"}


class Value(NamedTuple):
    number: int
    places: int = 0
    """How many code addresses are summed in it: 1 for a label, 0 for a number or a distance between labels."""
    late: bool = False
    """It depends on the layout, so its size must not decide the size of an instruction."""
    guessed: bool = False
    """A symbol that was computed from a name which was not yet defined."""


class Scope:
    """What an operand's text may refer to. With `guessing`, an unknown name is a label that is yet to come."""

    def __init__(self, address: int = 0, symbols: Mapping[str, Value] | None = None, guessing: bool = False) -> None:
        self.address, self.symbols, self.guessing = address, {} if symbols is None else symbols, guessing
        self.lookups = 0  # lets caches tell whether an answer depended on this scope
        self.guesses = 0
        self.warnings: list[tuple[str, str]] = []  # (operand text, message)

    def here(self) -> int:
        self.lookups += 1
        return self.address

    def lookup(self, name: str) -> Value:
        self.lookups += 1
        if name == ".":
            return Value(self.address, 1, True)
        if name in self.symbols:
            value = self.symbols[name]
            if value.guessed and not self.guessing:
                raise Mismatch(f"'{name}' is used before it is defined, and depends on a name that comes later still")
            self.guesses += value.guessed
            return value
        if not self.guessing:
            raise Mismatch(f"'{name}' is not defined{nearest(name, self.symbols)}")
        self.guesses += 1
        return Value(self.address, 1, True)

    def evaluate(self, text: str) -> Value:
        reader = _Reader(text, self)
        value = reader.binary(1, 0)
        if reader.tokens:
            raise Mismatch(f"unexpected '{reader.tokens[-1]}' in '{text}'")
        return value

    def integer(self, text: str, low: int = -(1 << 63), high: int = 1 << 63, what: str = "the value") -> int:
        """A number that is known now, from `low` to `high`."""
        value = self.evaluate(text)
        if value.places or (value.late and self.guesses):
            raise Mismatch(f"{what} must be a number that is known at this line, and '{text}' is not")
        if not low <= value.number <= high:
            raise Mismatch(f"{what} must be from {low} to {high}, not {value.number}")
        return value.number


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
_tokenize = re.compile(TOKEN, re.ASCII).findall
_match_integer = re.compile(INTEGER).fullmatch


class _Reader:
    def __init__(self, text: str, scope: Scope) -> None:
        self.tokens: list[str] = _tokenize(text)[::-1]
        self.scope = scope

    def binary(self, floor: int, depth: int) -> Value:
        left = self.unary(depth)
        while self.tokens and self.tokens[-1] in BINARY and BINARY[self.tokens[-1]][0] >= floor:
            symbol = self.tokens.pop()
            precedence, function = BINARY[symbol]
            right = self.binary(precedence + 1, depth + 1)
            left = self.apply(symbol, function, left, right)
        return left

    def apply(self, symbol: str, function: Callable[[int, int], int], left: Value, right: Value) -> Value:
        late = left.late or right.late
        if symbol in _SIGNS:
            return Value(
                signed(function(left.number, right.number), 64), left.places + _SIGNS[symbol] * right.places, late
            )
        if late and self.scope.guesses:
            return Value(0, 0, True)  # a guess must not cause an error, such as a division by zero
        if left.places or right.places:
            raise Mismatch(f"'{symbol}' cannot be applied to an address, only to a distance between labels")
        return Value(signed(function(left.number, right.number), 64), 0, late)

    def unary(self, depth: int) -> Value:
        if depth > MAX_DEPTH:
            raise Mismatch(f"the expression is nested more than {MAX_DEPTH} deep")
        if not self.tokens:
            raise Mismatch("a number is missing")
        token = self.tokens.pop()
        if token in UNARY:
            function = UNARY[token]
            return self.apply(token, lambda _, number: function(number), Value(0), self.unary(depth + 1))
        if token == "(":
            value = self.binary(1, depth + 1)
            if not self.tokens or self.tokens.pop() != ")":
                raise Mismatch("a ')' is missing")
            return value
        if token[0] == "'" and len(token) > 2:
            return Value(ord(ESCAPES.get(token[2], token[2]) if len(token) == 4 else token[1]))
        if token[0] in "0123456789":
            return Value(_integer(token))
        if re.fullmatch(NAME, token, re.ASCII):
            return self.scope.lookup(token)
        raise Mismatch(f"unexpected '{token}' where a number belongs")


def _integer(token: str) -> int:
    found = _match_integer(token)
    if not found or not found.lastindex:
        raise Mismatch(f"'{token}' is not an integer")
    number = int(found[found.lastindex], (16, 2, 8, 10)[found.lastindex - 1])
    if number >> 64:
        raise Mismatch(f"{token} does not fit 64 bits")
    return signed(number, 64)
