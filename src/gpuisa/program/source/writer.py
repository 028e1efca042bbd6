"""The source of a whole object, or of bare code."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

from gpuisa import catalog
from gpuisa.assembler.arguments import is_plain_name, quoted
from gpuisa.assembler.core import Options
from gpuisa.assembler.reading import SOURCE_MARK, SOURCE_VERSION, Request
from gpuisa.catalog import Target
from gpuisa.containers import elf
from gpuisa.containers.amdgpu import CodeObject
from gpuisa.containers.code import GpuObject, Region
from gpuisa.containers.cubin import CODE_PREFIX, Cubin
from gpuisa.containers.textcubin import TextCubin
from gpuisa.errors import Error, FormatError
from gpuisa.program.build import Built, build
from gpuisa.program.source.code import CodeWriter, Edit, Notes
from gpuisa.program.source.code_object import CodeObjectReader
from gpuisa.program.source.cubin import CubinReader, tesla_doubt
from gpuisa.program.source.data import data_lines
from gpuisa.program.source.draft import Code, Draft, Labels, Spot, grouped
from gpuisa.program.source.layout import Layout
from gpuisa.program.source.relocated import relocation_line
from gpuisa.program.source.sections import read_sections
from gpuisa.program.text_cubin import BINCODE, sample

Edits = Mapping[tuple[Region, int], Edit]
"""By function and address."""
_FIRST_LINE = f"{SOURCE_MARK} {SOURCE_VERSION}"
_FLAGS = {"a": elf.SHF_ALLOC, "w": elf.SHF_WRITE, "x": elf.SHF_EXECINSTR}


class Choices(NamedTuple):
    features: str = ""
    syntax: str | None = None
    loose: frozenset[str] = frozenset()
    """The kernels that use more registers than their metadata counts."""
    unchecked: frozenset[str] = frozenset()
    """The functions that use more than they are allotted."""


def _syntax_lines(target: Target) -> list[str]:
    return [f".syntax {target.syntax}"] * (target is not catalog.dialects(target)[0])


def _spots(labels: Labels, *more: Mapping[Spot, object]) -> dict[int, list[int]]:
    return grouped(spot for each in (labels.names, labels.before, labels.on, labels.ends, *more) for spot in each)


def _pin(labels: Labels, section: int) -> None:
    """Each instruction gets a label that says where it must stay."""
    for each in labels.code[section].instructions:
        labels.mark(Spot(section, each.address))


def _keep_line(size: int, reason: str) -> str:
    return f"\t.keep_addresses {size:#x}, {quoted(reason.encode(errors='replace'))}"


def bare_source(target: Target, code: memoryview, address: int) -> str:
    labels = Labels({0: Code([(target, address, code)])})
    labels.bundle_size = target._table.bundle.size if target._table.bundle else 0
    writer = CodeWriter(labels.code[0], 0, labels, Notes())
    writer.prepare()
    lines = [f"{_FIRST_LINE}; assemble with: gpuisa asm --raw" + f" --address {address:#x}" * bool(address)]
    lines += [f".target {target.name}", *_syntax_lines(target), *[f"{labels.start(0)}:"] * (not address)]
    return "\n".join([*lines, *writer.lines(_spots(labels).get(0, ()), ""), ""])


def _text_cubin_lines(source: TextCubin, choices: Choices, edits: Edits) -> Iterator[str]:
    target, text, regions = catalog.target(source.target, "", choices.syntax), bytes(source.contents), source.regions
    blocks = list(BINCODE.finditer(text))
    if len(blocks) != len(regions):
        raise FormatError("each kernel of a text cubin must have one block of code")
    yield from (f".target {target.name}", *_syntax_lines(target))
    labels, keys = Labels({index: Code([(target, 0, each.code)]) for index, each in enumerate(regions)}), []
    notes = Notes(edits={Spot(regions.index(region), address): edit for (region, address), edit in edits.items()})
    for index, region in enumerate(regions):
        key = CODE_PREFIX + region.name
        keys.append(key if is_plain_name(key) and key not in keys else f"{CODE_PREFIX}{index}")
        writer = CodeWriter(labels.code[index], index, labels, notes)
        writer.prepare()
        doubt = writer.doubt or tesla_doubt(labels.code[index])
        yield from ("", f'.section {keys[-1]}, "ax"', f"{labels.start(index)}:")
        if (count := source.resources(region)["registers"]) is not None and count <= 128:
            yield f"\t.registers {count}"
        if doubt:
            _pin(labels, index)
            yield _keep_line(len(region.code), doubt)
        yield from writer.lines(_spots(labels, notes.edits).get(index, ()), "")
    yield ""
    done = 0
    for key, block in zip([*keys, ""], [*blocks, None], strict=True):
        between = text[done : block.start(1) if block else None]
        yield from (f".cubin_text {quoted(line)}" for line in between.splitlines(keepends=True))
        if block:
            yield f".cubin_code {key}, {quoted(sample(block[1]))}"
            done = block.end(1)


class _ElfWriter:
    def __init__(self, source: CodeObject | Cubin, choices: Choices, edits: Edits) -> None:
        self._draft = draft = Draft(source.elf if isinstance(source, CodeObject) else source.file)
        for symbol in draft.symbols.values():
            draft.labels.boundaries.update([symbol.spot, symbol.spot.plus(symbol.entry.size)] if symbol.spot else [])
            is_label = symbol.spot and symbol.key == symbol.name and symbol.key != draft.keys[symbol.spot.section]
            if symbol.spot and is_label and draft.holds(symbol.spot):
                draft.labels.names[symbol.spot].append(symbol.key)
        if isinstance(source, CodeObject):
            self._head = CodeObjectReader(draft, source, choices.features, choices.syntax, set(choices.loose)).read()
        else:
            self._head = CubinReader(draft, source, choices.syntax).read()
        self._head += _syntax_lines(catalog.target(source.target, "", choices.syntax))
        self._settle_names()
        read_sections(draft)
        self._notes = Notes(
            draft.operands, draft.remarks, draft.alignments, {self._spot(*key): each for key, each in edits.items()}
        )

    def _settle_names(self) -> None:
        """A symbol is a label only where a line can begin, and not if a directive defines it."""
        draft, names = self._draft, self._draft.labels.names
        for spot in list(names):
            code, size = draft.code.get(spot.section), draft.labels.bundle_size
            is_between = not code or spot.offset == draft.sections[spot.section].size or code.at(spot.offset)
            if not is_between or (code and size and spot.offset % size == size // 4):
                draft.notes += [f"{name} = {draft.labels.label(spot)}" for name in names[spot]]
                draft.defined.update(names[spot])
            names[spot] = [name for name in names[spot] if name not in draft.defined]
            if not names[spot]:
                del names[spot]

    def _spot(self, region: Region, address: int) -> Spot:
        draft = self._draft
        homes = (each.spot for each in draft.symbols.values() if each.name == region.name and each.spot)
        if not (home := next((each for each in homes if each.section in draft.code), None)):
            raise FormatError(f"the code of {region.name} has no symbol")
        return home.plus(address - region.address)

    def lines(self) -> Iterator[str]:
        draft, layout = self._draft, Layout(self._draft)
        writers = {index: CodeWriter(code, index, draft.labels, self._notes) for index, code in draft.code.items()}
        for index, writer in writers.items():
            writer.prepare()
            if writer.doubt:
                draft.freeze(writer.doubt, index)
        # These come last in the text, but ask for labels.
        entries = {
            index: [f"\t{relocation_line(draft, each)}" for each in table if each not in draft.spoken_for]
            for index, table in draft.relocations.items()
        }
        entries |= {
            table: [layout.symbol_line(table, *each) for each in enumerate(symbols)]
            for table, symbols in draft.tables.items()
        }
        for index in draft.frozen.keys() & draft.code.keys():
            _pin(draft.labels, index)
        spots, features = _spots(draft.labels, draft.pieces, *self._notes), ""
        yield from self._head
        for index, writer in writers.items():
            yield from self._opening(index)
            yield from writer.lines(spots.get(index, ()), features)
            features = next((each._target.features for each in draft.code[index].instructions[-1:]), features)
        others = [
            index for index in range(1, len(draft.sections)) if index not in writers and index not in layout.twins
        ]
        for index in sorted((each for each in others if each not in entries), key=lambda each: _rank(draft, each)):
            data = None if draft.has_no_bits(index) else layout.seeds.get(index, draft.contents(index))
            is_text = draft.sections[index].type == elf.SHT_STRTAB or bool(
                draft.sections[index].flags & elf.SHF_STRINGS
            )
            yield from self._opening(index)
            yield from data_lines(draft, index, spots.get(index, ()), data, is_text)
        yield from (
            "",
            *draft.notes,
            "",
            "// How the file was laid out. Whatever grows pushes the rest on.",
            *layout.header_lines(),
        )
        for index, lines in entries.items():
            yield from (*self._opening(index), *data_lines(draft, index, spots.get(index, ()), b"", False), *lines)

    def _opening(self, index: int) -> list[str]:
        draft, section = self._draft, self._draft.sections[index]
        letters = "".join(letter for letter, flag in _FLAGS.items() if section.flags & flag)
        kind = "nobits" if draft.has_no_bits(index) else "progbits"
        lines = ["", f'.section {draft.keys[index]}, "{letters}", @{kind}', f"{draft.labels.start(index)}:"]
        lines += [f"\t{line}" for line in draft.preambles.get(index, ())]
        is_kept = index in draft.frozen and section.type in (elf.SHT_PROGBITS, elf.SHT_NOBITS)
        return lines + ([_keep_line(section.size, draft.frozen[index])] if is_kept else [])


def _rank(draft: Draft, index: int) -> int:
    """What people look for comes first."""
    name = draft.section_names[index]
    return (
        2 if draft.sections[index].type == elf.SHT_STRTAB or ".merc" in name or "capmerc" in name else "debug" in name
    )


def object_text(source: GpuObject, choices: Choices, edits: Edits) -> str:
    if isinstance(source, TextCubin):
        lines = _text_cubin_lines(source, choices, edits)
    elif isinstance(source, CodeObject | Cubin):
        lines = _ElfWriter(source, choices, edits).lines()
    else:
        raise Error(f"{source.target} is PTX, not machine code")
    return "\n".join([_FIRST_LINE, *lines, *(f".unchecked_registers {name}" for name in sorted(choices.unchecked)), ""])


def rebuilt(text: str, name: str) -> Built:
    return build(Request(text, name, options=Options(folders=None)))


def proven_source(source: GpuObject, choices: Choices) -> tuple[str, Choices]:
    """Text that has been seen to assemble to the same file, and the choices that it took."""
    while True:
        text = object_text(source, choices, {})
        built = rebuilt(text, "its source")
        excessive = frozenset(built.excessive)
        if excessive - choices.loose and isinstance(source, CodeObject):
            choices = choices._replace(loose=choices.loose | excessive)
        elif excessive - choices.unchecked:
            choices = choices._replace(unchecked=choices.unchecked | excessive)
        elif built.data == source.contents:
            return text, choices
        else:
            differences = (
                at for at, pair in enumerate(zip(built.data, source.contents, strict=False)) if len(set(pair)) > 1
            )
            first = built.errors[0] if built.errors else None
            reason = (
                f"'{first.text.strip()[:100]}': {first}"
                if first
                else f"byte {next(differences, len(built.data)):#x} would differ"
            )
            raise FormatError(f"this object cannot be written as source that gives it back: {reason}")
