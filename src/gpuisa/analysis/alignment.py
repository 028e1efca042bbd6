"""Lining up two sequences, so that as many items as possible match."""

import bisect
from collections import Counter
from collections.abc import Hashable, Iterator, Sequence

Pairs = list[tuple[int, int]]
_LARGEST_TABLE = 1 << 24
"""The product of two lengths up to which the best alignment is looked for."""
_RUNS = (16, 4, 1)


def _best(old: Sequence[Hashable], new: Sequence[Hashable]) -> Pairs:
    """A longest common subsequence. Each row of the usual table is one integer, with a 0 wherever the length grows."""
    places: dict[Hashable, int] = {}
    for index, item in enumerate(new):
        places[item] = places.get(item, 0) | 1 << index
    rows = [everything := (1 << len(new)) - 1]
    for item in old:
        matched = rows[-1] & places.get(item, 0)
        rows.append((rows[-1] + matched | rows[-1] - matched) & everything)
    pairs, first, second = [], len(old), len(new)
    while first and second:
        if old[first - 1] == new[second - 1]:
            first, second = first - 1, second - 1
            pairs.append((first, second))
        elif rows[first] >> second - 1 & 1:
            second -= 1
        else:
            first -= 1
    return pairs[::-1]


def _anchors(old: Sequence[Hashable], new: Sequence[Hashable], length: int) -> Pairs:
    """The starts of runs that each has once, as many as are in the same order in both."""

    def unique(items: Sequence[Hashable]) -> dict[Hashable, int]:
        runs = list(zip(*(items[start:] for start in range(length)), strict=False))
        counts = Counter(runs)
        return {run: index for index, run in enumerate(runs) if counts[run] == 1}

    theirs = unique(new)
    pairs = [(index, theirs[run]) for run, index in unique(old).items() if run in theirs]
    ends, lasts, earlier = list[int](), list[int](), list[int]()
    for number, (_, place) in enumerate(pairs):
        rank = bisect.bisect(ends, place)
        earlier.append(lasts[rank - 1] if rank else -1)
        ends[rank : rank + 1], lasts[rank : rank + 1] = [place], [number]
    chain = lasts[-1:]
    while chain and earlier[chain[-1]] >= 0:
        chain.append(earlier[chain[-1]])
    return [pairs[number] for number in reversed(chain)]


def _middle(old: Sequence[Hashable], new: Sequence[Hashable], runs: Sequence[int]) -> Iterator[tuple[int, int]]:
    if len(old) * len(new) <= _LARGEST_TABLE:
        yield from _best(old, new)
        return
    anchors = _anchors(old, new, runs[0]) if runs else []
    # With nothing to go by, equal shares of the two are compared.
    cuts = anchors or ([] if runs else [(len(old) // 2, len(new) // 2)])
    first = second = 0
    for end, other_end in [*cuts, (len(old), len(new))]:
        inner = aligned(old[first:end], new[second:other_end], runs[1:])
        yield from ((first + each, second + other) for each, other in inner)
        first, second = end, other_end


def aligned(old: Sequence[Hashable], new: Sequence[Hashable], runs: Sequence[int] = _RUNS) -> Pairs:
    """The indices of the items that match, in order."""
    shortest = min(len(old), len(new))
    head = next((index for index in range(shortest) if old[index] != new[index]), shortest)
    tail = next((index for index in range(shortest - head) if old[~index] != new[~index]), shortest - head)
    middle = _middle(old[head : len(old) - tail], new[head : len(new) - tail], runs) if head + tail < shortest else ()
    return [
        *zip(range(head), range(head), strict=True),
        *((head + each, head + other) for each, other in middle),
        *zip(range(len(old) - tail, len(old)), range(len(new) - tail, len(new)), strict=True),
    ]
