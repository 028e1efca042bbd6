"""Which lane and register holds each element of a product's matrices."""

import functools
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from gpuisa.formulas.figures import Figure, written_terms
from gpuisa.formulas.places import Roles, registers_in, spell_registers
from gpuisa.formulas.statements import InstructionMeaning
from gpuisa.formulas.writing import shown_operands
from gpuisa.semantics.actions import RegisterWrite
from gpuisa.semantics.naming import MatrixShape, shapes_of
from gpuisa.semantics.types import U32
from gpuisa.semantics.values import Cell, Term, Verb

_SHORTEST_RUN = 3
_LAYOUTS_KEPT = 64


class MatrixElement(NamedTuple):
    block: int
    row: int
    column: int
    cell: Cell


class MatrixLayout(NamedTuple):
    shape: MatrixShape
    registers: str
    bits: int
    """Of an element."""
    cells: Sequence[Cell]

    def elements(self) -> Iterator[MatrixElement]:
        _, rows, columns, blocks, is_by_columns, interleaving = self.shape
        for index, cell in enumerate(self.cells):
            block, within = divmod(index, rows * columns)
            row, column = divmod(within, rows)[::-1] if is_by_columns else divmod(within, columns)
            part, within_part = divmod(row, rows // interleaving)
            yield MatrixElement(block % blocks, within_part * interleaving + part, column, cell)

    @property
    def title(self) -> str:
        name, rows, columns, blocks, *_ = self.shape
        size = f"{rows}x{columns}" + (f", {blocks} blocks" if blocks > 1 else "")
        return f"{name} ({size}) in {self.registers}"


def _loaded_matrix(term: Term) -> Term | None:
    """The first that is read from registers."""
    if term.verb is Verb.ELEMENTS:
        return term
    found = (_loaded_matrix(operand) for operand in shown_operands(term) if operand.extent > 0)
    return next((matrix for matrix in found if matrix is not None), None)


def _first_register(word: Term) -> Term:
    """Some words are masked, or have signs flipped, before they are used."""
    return word.operands[0] if word.verb in (Verb.AND, Verb.XOR) else word


def _product(terms: Sequence[Term]) -> tuple[Sequence[MatrixShape], Sequence[Term]] | None:
    for term in terms:
        if term.verb is Verb.NAMED and term.detail.matrices:
            return term.detail.matrices, shown_operands(term)
        if term.verb in (Verb.PRODUCT, Verb.ALIGNED_PRODUCT):
            return shapes_of(term.detail if term.verb is Verb.PRODUCT else term.detail[0]), term.operands
    return None


def layouts_of(meaning: InstructionMeaning, roles: Roles) -> Iterator[MatrixLayout]:
    """Of those of A, B, C and the result D that lie in registers."""
    terms = list(written_terms(meaning))
    product = _product(terms)
    if not product:
        return
    for shape, operand in zip(*product, strict=True):
        matrix = _loaded_matrix(operand)
        if matrix is None:
            continue
        names = [name for word in matrix.operands for name in registers_in(_first_register(word))]
        if names and (registers := spell_registers(names, roles)):
            yield MatrixLayout(shape, registers, matrix.type.bits, matrix.detail.cells)
    result = next(term for term in terms if term.verb is Verb.PACKED)
    names = [action.register.detail for action in meaning.computation.actions if isinstance(action, RegisterWrite)]
    shape = product[0][-1]._replace(name="D")
    yield MatrixLayout(shape, spell_registers(names, roles) or "", result.operands[0].type.bits, result.detail[0].cells)


def _runs(numbers: Sequence[int]) -> str:
    if len(numbers) == 1:
        return str(numbers[0])
    runs: list[list[int]] = []
    for number in numbers:
        if runs and runs[-1][-1] == number - 1:
            runs[-1].append(number)
        else:
            runs.append([number])
    return ",".join(f"{run[0]}..{run[-1]}" if len(run) >= _SHORTEST_RUN else ",".join(map(str, run)) for run in runs)


def _holding(elements: Sequence[MatrixElement], has_blocks: bool) -> str:
    """Neighbours in one row, or in one column, are written together."""
    groups: list[tuple[int, list[int], list[int]]] = []
    for block, row, column, _ in elements:
        if groups and groups[-1][0] == block:
            _, rows, columns = groups[-1]
            if rows == [row]:
                if column not in columns:
                    columns.append(column)
                continue
            if columns == [column]:
                if row not in rows:
                    rows.append(row)
                continue
        groups.append((block, [row], [column]))
    return " ".join(
        f"{block if has_blocks else ''}[{_runs(rows)}][{_runs(columns)}]" for block, rows, columns in groups
    )


@functools.lru_cache(_LAYOUTS_KEPT)
def _held_by_lanes(layout: MatrixLayout) -> dict[int, str]:
    held = defaultdict[int, list[MatrixElement]](list)
    for element in sorted(layout.elements(), key=lambda element: element.cell):
        held[element.cell.lane].append(element)
    return {lane: _holding(elements, layout.shape.blocks > 1) for lane, elements in held.items()}


def by_lane(layouts: Sequence[MatrixLayout]) -> Figure:
    """What each lane holds of each matrix. A result that lies as the addend does shares its column."""
    holdings: dict[str, dict[int, str]] = {}
    for layout in layouts:
        # Without its names, so that it is the same for the many variants that share it.
        unnamed = MatrixLayout(layout.shape._replace(name=""), "", layout.bits, tuple(layout.cells))
        column = _held_by_lanes(unnamed)
        name = layout.shape.name
        if name == "D" and holdings.get("C") == column:
            del holdings["C"]
            name = "C and D"
        holdings[name] = column
    lanes = sorted({lane for column in holdings.values() for lane in column})
    caption = (
        f"{'; '.join(layout.title for layout in layouts)}. "
        "Each lane's elements are given as [row][column], from the lowest bits of its first register."
    )
    if any(layout.shape.blocks > 1 for layout in layouts):
        caption += " The block comes before them."
    rows = [(str(lane), *(column.get(lane, "") for column in holdings.values())) for lane in lanes]
    return Figure(caption, ("lane", *holdings), rows)


def drawing(layout: MatrixLayout) -> Figure:
    """The first block as it stands on paper, with the lane of each element, coloured by its register."""
    _, rows, columns, blocks, *_ = layout.shape
    elements = reversed(list(layout.elements()))  # of copies, the first counts
    cells = {(element.row, element.column): element.cell for element in elements if not element.block}
    title = f"{layout.title}; the first block" if blocks > 1 else layout.title
    caption = f"{title}. Each element has its lane, and a colour for each register."
    return Figure(
        caption,
        ("", *map(str, range(columns))),
        [(str(row), *(str(cells[row, column].lane) for column in range(columns))) for row in range(rows)],
        [[cells[row, column].bit // U32.bits for column in range(columns)] for row in range(rows)],
    )
