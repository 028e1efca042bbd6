"""A line in the wrong letter case, put into the right one. Names that the program defines stay as they are."""

import re
from collections.abc import Container, Iterable, Sequence
from functools import cache

from gpuisa.engine.form import Form
from gpuisa.engine.patterns import Pattern
from gpuisa.engine.suffix import OPENER
from gpuisa.engine.table import Table

_WORD = re.compile(r"\w+", re.ASCII)
_CONTROL = re.compile(r"(?i)^\s*\[B[-\d]{6}:.*?\]")
_REGISTER = re.compile(
    r"(?i)([vsac]|ttmp|u?[rp]|s?b)(\d+[lh]?)?|u?(rz|pt)|(vcc|exec|flat_scratch)(_lo|_hi)?|m0|null|off|[lh]|[a-z]+cnt"
).fullmatch
_NUMBER = re.compile(r"(?i)0x[0-9a-f]+|\d+e\d*").fullmatch


def _by_lower_case(words: Iterable[str]) -> dict[str, str]:
    """Without those that have two spellings."""
    spellings: dict[str, set[str]] = {}
    for word in words:
        spellings.setdefault(word.lower(), set()).add(word)
    return {key: each.pop() for key, each in spellings.items() if len(each) == 1}


@cache
def _mnemonics(table: Table) -> dict[str, str]:
    return _by_lower_case(table.mnemonics())


def _vocabulary(forms: Sequence[Form]) -> dict[str, str]:
    codecs = {slot.codec for form in forms for slot in form.slots}
    templates = (template for each in codecs if isinstance(each, Pattern) for template in each.options)
    texts = [piece for template in templates for piece in template if isinstance(piece, str)]
    texts += (keyword for each in codecs for keyword in each.keywords)
    texts += (each.accepts for each in codecs if each.greedy)
    return _by_lower_case(word for text in set(texts) for word in _WORD.findall(text))


@cache
def _words(table: Table, mnemonic: str) -> dict[str, str]:
    return _vocabulary(table.spelled(mnemonic)) | {mnemonic.lower(): mnemonic}


def recased(table: Table, line: str, defined: Container[str]) -> str:
    body, opener, suffix = line.partition(OPENER)
    control = found[0].upper() if (found := _CONTROL.match(body)) else ""
    body, names = body[len(control) :], _mnemonics(table)
    first = next((word for word in _WORD.findall(body.lower()) if word in names or table.spelled(word)), None)
    if not first:
        return line
    mnemonic = names.get(first, first)
    words, as_mnemonic = _words(table, mnemonic), str.upper if mnemonic.isupper() else str.lower

    def spelled(found: re.Match[str]) -> str:
        word = found[0]
        if word in defined:
            return word
        if _NUMBER(word):
            return word.lower()
        return words.get(word.lower()) or (as_mnemonic(word) if _REGISTER(word) else word)

    return control + _WORD.sub(spelled, body) + opener + suffix.lower()
