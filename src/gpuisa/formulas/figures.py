"""Tables for what a formula says badly: truth tables, selectors of bytes, and patterns of lanes."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from gpuisa.emulator.single_wave import SingleWave
from gpuisa.formulas.places import OF_THE_MACHINE, Roles
from gpuisa.formulas.statements import InstructionMeaning
from gpuisa.formulas.writing import FormulaWriter
from gpuisa.semantics.actions import RegisterWrite
from gpuisa.semantics.idioms import bitwise_formula
from gpuisa.semantics.types import U32
from gpuisa.semantics.values import PER_LANE, Term, Verb, constant, parts_of, register

_INPUT_TABLES = (0xF0, 0xCC, 0xAA)
_TRUTH_ROWS = 8
_LANES_IN_A_ROW = 16
_GETS_ZERO, _IS_KEPT = "z", "-"


class Figure(NamedTuple):
    caption: str
    head: Sequence[str]
    rows: Sequence[Sequence[str]]
    groups: Sequence[Sequence[int]] = ()
    """For a drawing: for each cell after a row's first, a number that cells of one colour share, or -1."""


def written_terms(meaning: InstructionMeaning) -> Iterator[Term]:
    """All parts of what it writes to registers, before they are simplified."""
    values = [action.value for action in meaning.computation.actions if isinstance(action, RegisterWrite)]
    return parts_of(Term(Verb.JOIN, U32, values))


def _text(meaning: InstructionMeaning, term: Term, roles: Roles) -> str:
    return FormulaWriter(meaning.semantics, (), roles).write(meaning.simplify(term), ignores_sign=True).text


def _truth_table(meaning: InstructionMeaning, term: Term, roles: Roles) -> Figure:
    table, names = term.detail.truth_table, [_text(meaning, own, roles) for own in term.operands[1:]]
    a, b, c = (register(hex(rows), PER_LANE) for rows in _INPUT_TABLES)  # so that they are shown, and not computed
    formula = bitwise_formula(a, b, c, table)
    recipe = _text(meaning, formula, {})
    caption = (
        f"Bit 4a + 2b + c of the table is the result for bits a, b and c of {names[0]}, {names[1]} and {names[2]}. "
        "To build a table, apply your formula to 0xf0, 0xcc and 0xaa, and keep the low 8 bits"
    )
    if formula.verb is not Verb.CONSTANT:
        caption += f": {recipe} gives {table:#04x}"
    rows = [(str(row), *f"{row:03b}", str(table >> row & 1)) for row in range(_TRUTH_ROWS)]
    return Figure(f"{caption}.", ("bit", "a", "b", "c", "result"), rows)


def _cases(meaning: InstructionMeaning, term: Term, roles: Roles) -> Figure:
    *sources, selector = term.operands[1:]
    notation = term.detail
    results = (notation.function(*sources, constant(case, selector.type)) for case in range(notation.cases))
    rows = [(str(case), _text(meaning, result, roles)) for case, result in enumerate(results)]
    caption = f"Each byte of the result has a selector of its own. The lowest is {_text(meaning, selector, roles)}."
    return Figure(caption, ("selector", "gives"), rows)


def _is_fixed(meaning: InstructionMeaning, term: Term) -> bool:
    """It depends on no register that a program sets."""
    names = {part.detail for part in parts_of(meaning.simplify(term)) if part.verb is Verb.REGISTER}
    return names <= {*meaning.semantics.usual_values, *OF_THE_MACHINE}


def _cell(lane: int, is_written: int) -> str:
    if not is_written:
        return _IS_KEPT
    return str(lane) if lane >= 0 else _GETS_ZERO


def lane_pattern(meaning: InstructionMeaning) -> Figure | None:
    """It is found by running that part, with each lane's number in the source."""
    terms = list(written_terms(meaning))
    moves = [term for term in terms if term.verb is Verb.FROM_LANE and term.operands[0].verb is Verb.REGISTER]
    if not moves or moves[0].extent != PER_LANE or not _is_fixed(meaning, moves[0].operands[1]):
        return None
    move, wave = moves[0], SingleWave(meaning.instruction, meaning.semantics)
    source = move.operands[0]
    if source.extent != PER_LANE:
        return None
    wave.put(source, range(1, wave.lanes + 1))
    zeroing = (
        term
        for term in terms
        if term.verb is Verb.SELECT and term.operands[1] is move and term.operands[2].verb is Verb.CONSTANT
    )
    sources = wave.value_of(next(zeroing, move))
    masks = [action.lanes for action in meaning.computation.actions if isinstance(action, RegisterWrite)]
    if masks[0] is None:
        return None  # a comparison gives only a mask, which does not show the lanes that have no partner
    is_written = wave.value_of(meaning.simplify.in_lane(masks[0]))
    lanes = [source - 1 if writes else -1 for source, writes in zip(sources, is_written, strict=True)]
    cells = [_cell(lane, writes) for lane, writes in zip(lanes, is_written, strict=True)]
    caption = f"The lane whose {source.detail} each lane reads, while all are on."
    if _GETS_ZERO in cells:
        caption += f" With {_GETS_ZERO} it reads 0."
    if _IS_KEPT in cells:
        caption += f" With {_IS_KEPT} it writes nothing."
    starts = range(0, wave.lanes, _LANES_IN_A_ROW)
    return Figure(
        caption,
        ("lane", *(f"+{offset}" for offset in range(_LANES_IN_A_ROW))),
        [(str(start), *cells[start : start + _LANES_IN_A_ROW]) for start in starts],
        [lanes[start : start + _LANES_IN_A_ROW] for start in starts],
    )


def figures_of(meaning: InstructionMeaning, roles: Roles) -> Iterator[Figure]:
    named = [term for term in written_terms(meaning) if term.verb is Verb.NAMED]
    yield from (_truth_table(meaning, term, roles) for term in named if term.detail.truth_table is not None)
    choices = [term for term in named if term.detail.cases]
    if choices:
        yield _cases(meaning, choices[0], roles)
    if pattern := lane_pattern(meaning):
        yield pattern
