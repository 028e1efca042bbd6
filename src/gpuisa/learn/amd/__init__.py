"""Learns AMD tables from LLVM 22. The result depends on nothing but LLVM's answers."""

from concurrent.futures import ProcessPoolExecutor, wait

from gpuisa.isa.amd.chips import Chip, find_chip
from gpuisa.isa.amd.rows import WAVE_TAGS, FormBuilder
from gpuisa.isa.amd.syntax import DUAL, without_suffix
from gpuisa.isa.amd.table import table_name
from gpuisa.isa.amd.tablefile import ALIASES, Sections, render
from gpuisa.learn.amd import forms, names
from gpuisa.learn.amd.llvm import Llvm
from gpuisa.learn.amd.probe import run
from gpuisa.learn.progress import POLL_SECONDS, Progress

Rows = dict[str, list[str]]


def learn(processor: str, progress: Progress, jobs: int = 1) -> dict[str, str]:
    """The text of each table of a processor, by name."""
    usual = find_chip(processor)
    oracle(usual)  # fails now if LLVM is missing
    chips = [usual, usual._replace(true16=not usual.true16)] if "real-true16" in usual.generation.features else [usual]
    with ProcessPoolExecutor(min(jobs, len(chips))) as pool:
        runs = [pool.submit(_learn_chip, chip) for chip in chips]
        while pending := wait(runs, POLL_SECONDS).not_done:
            progress("learning tables", len(runs) - len(pending), len(runs))
    first, *others = (each.result() for each in runs)
    children = {
        table_name(chip): render(sections, table_name(usual), first)
        for chip, sections in zip(chips[1:], others, strict=True)
    }
    return {table_name(usual): render(first), **children}


def oracle(chip: Chip) -> Llvm:
    return Llvm(chip.processor, chip.features)


def _learn_chip(chip: Chip) -> Sections:
    llvm = oracle(chip)
    value_names = names.value_names(llvm)
    examples: dict[str, str] = {}
    waves = (False, True) if "wavefrontsize64" in chip.generation.features else (True,)
    learned = [
        _learn_rows(chip._replace(wave64=wave64), value_names, examples if wave64 == chip.wave64 else {})
        for wave64 in waves
    ]
    sections = {name: _merge_waves(rows, learned[-1][name]) for name, rows in learned[0].items()}
    sections[ALIASES] = names.aliases(llvm, examples)
    return sections | {
        f"names {kind}": {hex(value): [name] for value, name in each.items()} for kind, each in value_names.items()
    }


def _learn_rows(chip: Chip, value_names: dict[str, dict[int, str]], examples: dict[str, str]) -> dict[str, Rows]:
    llvm, builder, encodings = oracle(chip), FormBuilder(chip, value_names.__getitem__), chip.generation.encodings()
    sections: dict[str, Rows] = {}
    for encoding in encodings:
        rows = sections[encoding.name] = {}
        for opcode, row, example in run(llvm, list(forms.studies(llvm, builder, encoding, encodings))):
            rows.setdefault(hex(opcode), []).append(row)
            mnemonic, _, operands = example.partition(" ")
            if DUAL not in example:
                examples.setdefault(without_suffix(mnemonic)[0], operands)
    return sections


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
