"""llvm-mc's standard output, to the byte."""

import re
from collections.abc import Mapping

from gpuisa.assembler.flat import Placed
from gpuisa.engine.codec import Mismatch
from gpuisa.engine.decode import form_text
from gpuisa.engine.expressions import Scope, Value
from gpuisa.engine.fit import Encoded, Written
from gpuisa.engine.form import Form
from gpuisa.isa.amd import mc_habits

_COMMENT_COLUMN = 40
_FIXUP_BYTE = "A"
_MODES = {"sramecc": r"gfx(90[68a]|9[45-][024]|125)", "xnack": r"gfx(801|810|9|101|10-1|125)"}


def _with_encoding(text: str, shown: list[str], notes: list[str]) -> str:
    lines = [f"\t{text + ' ':{_COMMENT_COLUMN}}; encoding: [{','.join(shown)}]"]
    return "\n".join([*lines, *(f"{'':{_COMMENT_COLUMN}};   {note}" for note in notes)]) + "\n"


def _hex_bytes(data: bytes) -> list[str]:
    return [f"{byte:#04x}" for byte in data]


def preamble(triple: str, processor: str, features: str) -> str:
    """For HSA, the output begins with the target."""
    _, vendor, system, environment = [*triple.split("-"), "", "", ""][:4]
    if system != "amdhsa":
        return ""
    modes = {item.lstrip("+-"): "-" if item.startswith("-") else "+" for item in features.split(",")}
    suffix = "".join(
        f":{mode}{modes[mode]}" for mode, has in _MODES.items() if mode in modes and re.match(has, processor)
    )
    return f'\t.amdgcn_target "amdgcn-{vendor or "unknown"}-amdhsa-{environment}-{processor}{suffix}"\n'


def disassembled(form: Form, data: bytes, text: str, show_encoding: bool) -> str:
    return _with_encoding(text, _hex_bytes(mc_habits.reencoded(form, data)), []) if show_encoding else f"\t{text}\n"


def assembled(placed: Placed, symbols: Mapping[str, Value], show_encoding: bool) -> str:
    kind, _, text, name, column = placed.statement
    scope = Scope(placed.address, symbols, guessing=True)
    if kind == "label":
        return f"{name}:\n"
    if kind == "section":
        return "\t.text\n"
    if kind == "symbol":
        value = placed.value.number if placed.value and not placed.value.late else _squeezed(text[column - 1 :])
        return f".set {name}, {value}\n" + f"\t.no_dead_strip\t{name}\n" * text.lstrip().startswith(".")
    if kind == "data":
        directive = ".long" if name == ".int" else name
        values = [(item, scope.evaluate(item)) for item in text.split(None, 1)[1].split(",")]
        return "".join(f"\t{directive}\t{_squeezed(item) if value.late else value.number}\n" for item, value in values)
    return _instruction(placed.encoded, placed.address, scope, show_encoding)


def _squeezed(expression: str) -> str:
    return "".join(expression.split())


def _late_value(operand: Written, scope: Scope) -> Value | None:
    """The value of an operand that llvm-mc leaves to a fixup."""
    if not operand.claim or not operand.claim.late:
        return None
    try:
        return scope.evaluate(operand.text)
    except Mismatch:
        return None


def _instruction(encoded: Encoded, address: int, scope: Scope, show_encoding: bool) -> str:
    form, word, shown, notes = encoded.form, int.from_bytes(encoded.data, "little"), _hex_bytes(encoded.data), []
    assert form
    echoes = mc_habits.echoes(encoded)
    for operand in encoded.operands:
        if value := _late_value(operand, scope):
            codec = operand.slot.codec
            field = codec.branch.field if codec.branch else codec.tails[0].field
            start, count = field.bits[0] // 8, len(field.bits) // 8
            shown[start : start + count] = _FIXUP_BYTE * count
            echoes[operand.slot.name] = _squeezed(operand.text)
            kind = "fixup_si_sopp_br" if codec.branch else "FK_PCRel_4" if value.places else "FK_Data_4"
            notes.append(f"fixup {_FIXUP_BYTE} - offset: {start}, value: {_squeezed(operand.text)}, kind: {kind}")
    text = form_text(form, word, address + len(encoded.data), echoes=echoes) or ""
    return _with_encoding(text, shown, notes) if show_encoding else f"\t{text}\n"
