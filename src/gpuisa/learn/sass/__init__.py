"""Learns a SASS table by giving words to nvdisasm and reading what it prints."""

import contextlib
from collections import Counter, deque
from collections.abc import Callable, Iterable, Mapping
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from typing import Any

from gpuisa.isa import store
from gpuisa.isa.sass.table import OPCODE, VERSION, SassTable
from gpuisa.learn.sass import seeds
from gpuisa.learn.sass.export import Row, export, part_name
from gpuisa.learn.sass.fields import Study
from gpuisa.learn.sass.forms import Region, learn_form
from gpuisa.learn.sass.nvdisasm import Answer, Nvdisasm
from gpuisa.learn.sass.score import Score, compare, mutated, random_words

Progress = Callable[[str], None]
_MOST_FORMS, _DEEPEST = 40, 4
"""For one opcode. Regions beyond these are left unlearned, and so decode as data."""


def learn(
    target: str, codes: Iterable[bytes | memoryview], progress: Progress, jobs: int = 1
) -> tuple[str, dict[str, Score]]:
    """The text of a target's table, and how it scores on new words.

    `codes` is compiled code for the target, which shows what compilers put in the bits that text hides.
    """
    oracle = Nvdisasm(target)
    progress("reading compiled code")
    compiled = seeds.sample_compiled(codes)
    progress("sweeping opcodes")
    swept = seeds.sweep(oracle)
    opcodes = sorted(swept.keys() | compiled.keys())
    shares = [
        {opcode: (swept.get(opcode, []), compiled.get(opcode, [])) for opcode in opcodes[start::jobs]}
        for start in range(jobs)
    ]
    with ProcessPoolExecutor(jobs) as pool:
        text = _render([row for rows in pool.map(partial(_learn_opcodes, oracle, progress), shares) for row in rows])
    progress("checking")
    table = SassTable(text)
    trials = {
        "mutated compiled words": mutated([word for words in compiled.values() for word in words], 10_000, seed=1),
        "random words": random_words(table, 5, seed=1),
    }
    return text, {name: compare(table, oracle, words) for name, words in trials.items() if words}


def _learn_opcodes(
    oracle: Nvdisasm, progress: Progress, share: Mapping[int, tuple[list[tuple[int, str]], list[int]]]
) -> list[Row]:
    rows: list[Row] = []
    counts: Counter[int] = Counter()
    fresh: deque[Study[None]] = deque()

    def study_region(region: Region) -> Study[None]:
        if study := (yield from learn_form(region, spawn)):
            rows.append(export(study))

    def spawn(region: Region) -> None:
        counts[region.match & OPCODE.mask] += 1
        if region.depth <= _DEEPEST + 3 * bool(region.compiled) and (
            region.compiled or counts[region.match & OPCODE.mask] <= _MOST_FORMS
        ):
            fresh.append(study_region(region))

    def study_opcode(opcode: int, printed: list[tuple[int, str]], compiled: list[int]) -> Study[None]:
        spawn(Region(OPCODE.mask, opcode, (yield from seeds.repair(printed)) if printed else [], compiled))

    fresh.extend(study_opcode(opcode, *starts) for opcode, starts in share.items())
    waiting: list[tuple[Study[None], list[int]]] = []

    def advance(study: Study[Any], answers: list[Answer] | None) -> None:
        with contextlib.suppress(StopIteration):
            waiting.append((study, next(study) if answers is None else study.send(answers)))

    while fresh or waiting:
        while fresh:
            advance(fresh.popleft(), None)
        asked, waiting = waiting, []
        progress(f"{len(rows)} of {len(rows) + len(asked)} forms, {oracle.probes:,} probes")
        answers = iter(oracle.ask([word for _, words in asked for word in words]))
        for study, words in asked:
            advance(study, [next(answers) for _ in words])
    return [row for row in rows if row.match & OPCODE.mask not in oracle.avoided]


def _render(rows: list[Row]) -> str:
    lines = [store.header("sass", VERSION), "# Written by `gpuisa learn`; do not edit.", "", "[forms]"]
    parts: dict[str, str] = {}
    # Where two forms print alike, the assembler takes the first, so those that compilers use come first.
    for row in sorted(rows, key=lambda row: (row.name, -row.compiled, OPCODE.get(row.match), row.match)):
        parts |= {part_name(text): text for text in row.parts}
        names = " ".join(map(part_name, row.parts))
        lines.append(
            f"{OPCODE.get(row.match):04x} {row.name} {row.mask:x} {row.match | row.usual:x} {row.unsettled:x} {names}"
        )
    return "\n".join([*lines, "", "[parts]", *(f"{name}\t{text}" for name, text in sorted(parts.items()))]) + "\n"
