"""Learns AMD tables from LLVM 22. The result depends on nothing but LLVM's answers."""

from concurrent.futures import ProcessPoolExecutor, wait
from functools import cache

from gpuisa.isa.amd.chips import MODELS, Chip, find_chip
from gpuisa.isa.amd.encodings import Encoding
from gpuisa.isa.amd.rows import WAVE_TAGS, FormBuilder
from gpuisa.isa.amd.syntax import DUAL, without_suffix
from gpuisa.isa.amd.table import table_name
from gpuisa.isa.amd.tablefile import ALIASES, Sections, TableFile, render
from gpuisa.learn.amd import errata, forms, names
from gpuisa.learn.amd.draft import Draft
from gpuisa.learn.amd.llvm import Llvm
from gpuisa.learn.amd.probe import run
from gpuisa.learn.progress import POLL_SECONDS, Progress

Rows = dict[str, list[str]]
Studied = list[tuple[int, str, str]]
"""Each row, with its opcode and an example."""
_WORTH_A_PARENT = 0.6


def learn(processor: str, progress: Progress, jobs: int = 1) -> dict[str, str]:
    """The text of each table of a processor, by name."""
    usual = find_chip(processor)
    Llvm(usual.processor)  # fails now if LLVM is missing
    chips = [usual, usual._replace(true16=not usual.true16)] if "real-true16" in usual.generation.features else [usual]
    with ProcessPoolExecutor(min(jobs, len(chips))) as pool:
        runs = [pool.submit(_learn_chip, chip) for chip in chips]
        while pending := wait(runs, POLL_SECONDS).not_done:
            progress("learning tables", len(runs) - len(pending), len(runs))
    return table_texts(dict(zip(chips, (each.result() for each in runs), strict=True)))


def table_texts(learned: dict[Chip, Sections]) -> dict[str, str]:
    """The chip with the usual features comes first."""
    spellings = {chip.true16: sections for chip, sections in learned.items()}
    if len(spellings) > 1:
        spellings[False] = errata.with_listed_halves(spellings[False], spellings[True])
    usual, *others = learned
    first = spellings[usual.true16]
    children = {table_name(chip): render(spellings[chip.true16], table_name(usual), first) for chip in others}
    return {table_name(usual): _shortest_text(first, MODELS[usual.processor].parent), **children}


def _shortest_text(sections: Sections, parent: str | None) -> str:
    """A generation that renumbers its opcodes has too little in common with its parent to be worth reading both."""
    whole = render(sections)
    change = render(sections, parent, TableFile(parent).sections()) if parent else whole
    return change if len(change) < _WORTH_A_PARENT * len(whole) else whole


@cache
def oracle(chip: Chip) -> Llvm:
    return Draft(chip) if chip.level < 8 else Llvm(chip.processor, chip.features)


def _learn_chip(chip: Chip) -> Sections:
    llvm = oracle(chip)
    value_names = names.value_names(llvm)
    examples: dict[str, str] = {}
    waves = (False, True) if "wavefrontsize64" in chip.generation.features else (True,)
    first = _learn_rows(chip._replace(wave64=waves[0]), chip.generation.encodings(), value_names, examples)
    # Only these have operands whose size follows that of the wave.
    masked = [each for each in chip.generation.encodings() if each.family.startswith(("vop", "global"))]
    learned = [first, *(first | _learn_rows(chip._replace(wave64=True), masked, value_names, {}) for _ in waves[1:])]
    sections = {name: _merge_waves(rows, learned[-1][name]) for name, rows in learned[0].items()}
    sections[ALIASES] = names.aliases(llvm, examples)
    return sections | {
        f"names {kind}": {hex(value): [name] for value, name in each.items()} for kind, each in value_names.items()
    }


def _learn_rows(
    chip: Chip, encodings: list[Encoding], value_names: dict[str, dict[int, str]], examples: dict[str, str]
) -> dict[str, Rows]:
    llvm, builder = oracle(chip), FormBuilder(chip, value_names.__getitem__)
    sections: dict[str, Rows] = {}
    for encoding in encodings:
        rows = sections[encoding.name] = {}
        for opcode, row, example in _study_encoding(llvm, builder, encoding):
            rows.setdefault(hex(opcode), []).append(row)
            mnemonic, _, operands = example.partition(" ")
            if DUAL not in example:
                examples.setdefault(without_suffix(mnemonic)[0], operands)
    return sections


def _study_encoding(llvm: Llvm, builder: FormBuilder, encoding: Encoding) -> Studied:
    return run(llvm, list(forms.studies(llvm, builder, encoding, builder.chip.generation.encodings())))


def _merge_waves(narrow: Rows, wide: Rows) -> Rows:
    """One row for both wave sizes where they have the same operands, with `a|b` for the parts that differ."""
    merged = {}
    for opcode in narrow | wide:
        pair = narrow.get(opcode, []), wide.get(opcode, [])
        outlines = [
            [[token.partition(":")[0] + ":" * token.count(":") for token in row.split()] for row in rows]
            for rows in pair
        ]
        if outlines[0] == outlines[1]:
            merged[opcode] = [
                " ".join(map(_merge_tokens, first.split(), second.split())) for first, second in zip(*pair, strict=True)
            ]
        else:
            merged[opcode] = [f"{row} {tag}" for rows, tag in zip(pair, WAVE_TAGS, strict=True) for row in rows]
    return merged


def _merge_tokens(narrow: str, wide: str) -> str:
    return ":".join(
        first if first == second else f"{first}|{second}"
        for first, second in zip(narrow.split(":"), wide.split(":"), strict=True)
    )
