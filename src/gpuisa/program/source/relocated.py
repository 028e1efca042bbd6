"""Relocations: the places that they point at, and their entries as text."""

from gpuisa.containers import elf
from gpuisa.containers.amdgpu import EM_AMDGPU
from gpuisa.program.relocations import RELATIVE64
from gpuisa.program.source.draft import Draft, Relocation, Spot

_CUDA_DATA_WIDTHS = {1: 4, 2: 8, 3: 4, 4: 8, 0x66: 8}
_CLEAR_IF_UNUSED = 0x49
"""It names a function only so that the linker can empty the place when that function is dropped."""


def _width(draft: Draft, relocation: Relocation) -> int:
    """Of a place in data that may hold the addend."""
    is_data = relocation.spot.section not in draft.code and draft.file.machine != EM_AMDGPU
    return _CUDA_DATA_WIDTHS.get(relocation.type, 0) * is_data


def relocation_at(draft: Draft, spot: Spot) -> Relocation | None:
    return next((each for each in draft.relocations_at.get(spot, ()) if each.type != _CLEAR_IF_UNUSED), None)


def addend_of(draft: Draft, relocation: Relocation) -> int:
    if relocation.addend is not None:
        return relocation.addend
    width = _width(draft, relocation)
    return draft.number_at(relocation.spot, width) if width else 0


def target_of(draft: Draft, relocation: Relocation) -> Spot | None:
    symbol, addend = relocation.symbol, addend_of(draft, relocation)
    if not symbol and draft.file.machine == EM_AMDGPU and relocation.type == RELATIVE64:
        return draft.spot_of(addend)
    return symbol.spot.plus(addend) if symbol and symbol.spot else None


def _target_label(draft: Draft, relocation: Relocation) -> str:
    """Empty if the symbol and a plain number will do."""
    target, symbol = target_of(draft, relocation), relocation.symbol
    if not target or (symbol and not addend_of(draft, relocation)) or relocation.type == _CLEAR_IF_UNUSED:
        return ""
    if not draft.holds(target):
        if target.section in draft.code:
            draft.freeze(f"a relocation at {relocation.spot.offset:#x} points outside it", target.section)
        return ""
    if target.section in draft.code:
        return (draft.labels.end if relocation.spot in draft.range_ends else draft.labels.named)(target)
    return draft.labels.named(target) if not symbol or symbol.type == elf.STT_SECTION else ""


def relocation_line(draft: Draft, relocation: Relocation) -> str:
    spot, symbol, label = relocation.spot, relocation.symbol, _target_label(draft, relocation)
    width = _width(draft, relocation)
    # NVIDIA's tools write the addend in the place too, even where the table has it.
    if label and symbol and width and draft.number_at(spot, width) == addend_of(draft, relocation):
        draft.put(spot, width, f"{label}-{symbol.key}")
    elif label and symbol and symbol.spot and width and draft.number_at(spot, width):
        if draft.number_at(spot, width) == symbol.spot.offset + addend_of(draft, relocation):
            draft.put(spot, width, f"{label}-{draft.labels.start(symbol.spot.section)}")
    elif relocation.addend is None and not width and symbol and symbol.spot and symbol.spot.section in draft.code:
        _check_plain(draft, relocation)
    where = draft.labels.mark(spot) if spot.section in draft.code else draft.labels.label(spot)
    addend = "" if relocation.addend is None else label or hex(relocation.addend) * bool(relocation.addend)
    return f".reloc {where}, {relocation.type:#x}, {symbol.key if symbol else ''}, {addend}".rstrip(", ")


def _check_plain(draft: Draft, relocation: Relocation) -> None:
    """An addend in a field that we do not know must be zero."""
    assert relocation.symbol and relocation.symbol.spot
    code = draft.code.get(relocation.spot.section)
    instruction = code and code.at(relocation.spot.offset)
    if relocation.type == _CLEAR_IF_UNUSED:
        return
    if instruction:
        is_zero = not any(each.value for each in instruction.operands[-1:] if each.kind == "immediate")
    else:
        is_zero = not code and not draft.number_at(relocation.spot, 4)
    if not is_zero:
        reason = f"a relocation of type {relocation.type:#x} against {relocation.symbol.key} is not understood"
        draft.freeze(reason, relocation.symbol.spot.section)
