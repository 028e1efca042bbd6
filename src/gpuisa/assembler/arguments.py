"""The arguments of directives: lists, names, strings and settings."""

import re
from collections.abc import Collection

from gpuisa.engine.codec import Mismatch
from gpuisa.engine.expressions import ESCAPES, NAME, STRING
from gpuisa.engine.spelling import either, nearest

_ITEM_TOKEN = re.compile(rf"{STRING}|'\\?.'|[(),]")
_PLAIN_NAME = re.compile(NAME, re.ASCII).fullmatch


def items(text: str, least: int = 0, most: int | None = None) -> list[str]:
    """What stands between the commas that are outside brackets and strings."""
    if "(" in text or '"' in text or "'" in text:
        found, start, depth = [], 0, 0
        for token in _ITEM_TOKEN.finditer(text):
            depth += (token[0] == "(") - (token[0] == ")")
            if token[0] == "," and not depth:
                found.append(text[start : token.start()].strip())
                start = token.end()
        found.append(text[start:].strip())
    else:
        found = [item.strip() for item in text.split(",")] if text else []
    if len(found) < least or (most is not None and len(found) > most):
        wanted = f"{least}" if least == most else f"at least {least}" if most is None else f"{least} to {most}"
        raise Mismatch(f"expected {wanted} argument{'s' * ((most or least) != 1)}, not {len(found)}")
    return found


def _unescaped(found: re.Match[bytes]) -> bytes:
    octal, hexadecimal, other = found.groups()
    if other is None:
        number = int(octal, 8) if octal else int(hexadecimal, 16) % 256
        if number > 255:
            raise Mismatch(f"the escape {found[0].decode()} is not a byte")
        return bytes([number])
    character = other.decode("latin-1")
    if character not in '"\\' and character not in ESCAPES:
        raise Mismatch(f"unknown escape '\\{character}'")
    return ESCAPES.get(character, character).encode()


def string(text: str) -> bytes:
    if not re.fullmatch(STRING, text):
        raise Mismatch(f"expected a string in double quotes, not '{text}'")
    return re.sub(rb"\\(?:([0-7]{1,3})|[xX]([0-9a-fA-F]+)|(.))", _unescaped, text[1:-1].encode(errors="replace"))


def quoted(data: bytes) -> str:
    """The other way: printable ASCII only, so that a name from a file stays a name."""
    escaped = re.sub(rb'[^ -~]|["\\]', lambda found: b"\\n" if found[0] == b"\n" else b"\\%03o" % found[0][0], data)
    return f'"{escaped.decode()}"'


def word(text: str) -> str:
    """Text that may be in quotes or not."""
    return string(text).decode(errors="surrogateescape") if text.startswith('"') else text


def is_plain_name(text: str) -> bool:
    return text != "." and bool(_PLAIN_NAME(text))


def name(text: str) -> str:
    if _PLAIN_NAME(text):
        return text
    if len(text) > 2 and re.fullmatch(STRING, text):
        return text[1:-1]
    raise Mismatch(f"expected a name, not '{text}'" if text else "a name is missing")


def settings(texts: list[str], known: Collection[str]) -> dict[str, str]:
    """Items such as `size=4`."""
    found: dict[str, str] = {}
    for key, equals, value in (text.partition("=") for text in texts):
        key = key.strip()
        if key not in known or not equals:
            raise Mismatch(f"'{key}' is not a setting{nearest(key, known) or f'; expected {either(known)}, and ='}")
        if key in found:
            raise Mismatch(f"{key} is given twice")
        found[key] = value.strip()
    return found
