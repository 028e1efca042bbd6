"""Words for messages."""

from collections.abc import Iterable


def nearest(word: str, choices: Iterable[str]) -> str:
    """A hint to append to a message, naming the closest choice; empty if none is close."""
    import difflib

    by_lower = {choice.lower(): choice for choice in choices}
    close = difflib.get_close_matches(word.lower()[:200], by_lower, n=1, cutoff=0.65)
    return f"; did you mean '{by_lower[close[0]]}'?" if close and by_lower[close[0]] != word else ""


def either(choices: Iterable[str]) -> str:
    """`a, b or c`."""
    *first, last = dict.fromkeys(choices) or ["nothing"]
    return f"{', '.join(first)} or {last}" if first else last
