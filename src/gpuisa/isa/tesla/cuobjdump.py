"""The spelling of NVIDIA's disassembler: `IADD32 R3, g [0x4], R0`. It counts memory in elements, not bytes."""

import re
from functools import partial

from gpuisa.isa.tesla.fields import ALWAYS, IMMEDIATE, LONG, SHORT, field
from gpuisa.isa.tesla.model import Operation, Place, View, bits_of, register_bits
from gpuisa.isa.tesla.spelling import Dialect, Hex, Part, Text, condition, condition_names, index, number, word_for

_CONDITIONS = condition_names(
    "FALSE LT EQ LE GT NE GE NUM NAN LTU EQU LEU GTU NEU GEU TRUE "
    "OVERFLOW CARRY HI SIGN NOT_SIGN LS NOT_CARRY NOT_OVERFLOW"
)
_ROUNDINGS = {"nearest": "", "down": ".FLOOR", "up": ".CEIL", "zero": ".TRUNC"}
_LOGIC = {"and": ".AND", "or": ".OR", "xor": ".XOR", "second": ".PASS_B"}
_ATOMICS = _LOGIC | {
    "add": ".IADD",
    "exchange": ".EXCH",
    "swap if equal": ".CAS",
    "increment": ".INC",
    "decrement": ".DEC",
    "max": ".IMAX",
    "min": ".IMIN",
}
_TEXTURES = {
    "sample": "",
    "fetch": ".UN",
    "bias": ".LB",
    "level": ".LL",
    "gather": ".GATHER",
    "coverage": ".CSAA",
    "size": ".SIZE",
    "prepare": ".PREP",
    "query level": ".QLOD",
}
_QUAD = {"add": ".ADD", "reverse": ".SUBR", "subtract": ".SUB", "second": ".PASS_B"}

_LINES = {
    "move": "MOV {sfu}{half} {dst}{guard}, {a}{lanes}",
    "move immediate": "MVI {half} {dst}, {signed_b}",
    "read flags": "C2R  {dst}{guard}, {a}",
    "read address": "A2R  {dst}{guard}, {a}",
    "read special": "S2R  {dst}{guard}, {a}",
    "write flags": "R2C  {flags}{guard}, {a}",
    "write address": "R2A  {dst}{guard}, {a}{shift}",
    "add address": "ADA  {dst}{guard}, {a}, {b}",
    "vote": "VOTE {vote} {flags}{, test}",
    "load constant": "MVC {half} {dst}{guard}, {a}",
    "load shared": "G2R {lock}{type}{sets} {dst}{guard}, {a}",
    "store shared": "R2G {unlock}{type}{element} {dst}{guard}, {a}",
    "store output": "OST  {dst}{guard}, {a}",
    "load local": "LLD {moved} {dst}{guard}, {a}",
    "store local": "LST {moved} {dst}{guard}, {a}",
    "load global": "GLD {moved} {dst}{guard}, {a}",
    "store global": "GST {moved} {dst}{guard}, {a}",
    "reduce": "GRED {atomic}{type} {dst}{guard}, {a}",
    "atomic": "GATOM {atomic}{type} {dst}{guard}, {a}, {b}{, c}",
    "add": "IADD {carry}{half}{saturate}{sets} {dst}{guard}, {a}, {b}",
    "multiply": "IMUL {high}{type}{second_type}{sets} {dst}{guard}, {a}, {b}",
    "multiply add": "IMAD {carry}{high}{saturate}{type}{sets} {dst}{guard}, {a}, {b}, {c}",
    "difference": "ISAD {unusual}{sets} {dst}{guard}, {a}, {b}, {c}",
    "logic": "LOP {logic}{half}{sets} {dst}{guard}, {a}, {b}",
    "compare": "ISET {unusual}{sets} {dst}{guard}, {a}, {b}, {test}",
    **{
        name: f"{mnemonic} {{unusual}}{{sets}} {{dst}}{{guard}}, {{a}}, {{b}}"
        for name, mnemonic in {"max": "IMAX", "min": "IMIN", "shift left": "SHL", "shift right": "SHR"}.items()
    },
    **{
        f"float {name}": f"F{name[:3].upper()} {{round}}{{saturate}}{{sets}} {{dst}}{{guard}}, {{a}}, {{signed_b}}"
        for name in ("add", "multiply", "max", "min")
    },
    "float multiply add": "FMAD {round}{saturate}{sets} {dst}{guard}, {a}, {signed_b}, {c}",
    "float compare": "FSET {sets} {dst}{guard}, {a}, {b}, {test}",
    "select": "FCMP {sets} {dst}{guard}, {a}, {b}, {c}",
    "reduce range": "RRO  {dst}{guard}, {a}, {range}",
    **{
        name: f"{mnemonic} {{saturate}} {{dst}}{{guard}}, {{a}}"
        for name, mnemonic in zip(
            ("reciprocal", "reciprocal root", "logarithm", "sine", "cosine", "power"),
            "RCP RSQ LG2 SIN COS EX2".split(),
            strict=True,
        )
    },
    "quad": "QUADOP {lane0}{lane1}{lane2}{lane3}{sets} {dst}{guard}, {a}, {b}, {lane}",
    "convert": "* {converted}{source}{integral}{round}{saturate}{sets} {dst}{guard}, {a}",
    "texture": "TEX {kind}{cube}{derivatives}{live} {dst}{guard}, {texture}, {sampler}, {count}{channels}{offsets}",
    "nothing": "NOP ",
    "count event": "PMTRIG  {test, }{a}",
    "branch": "BRA  {test, }{target}",
    "push break": "PBK  {target}",
    "push join": "SSY  {target}",
    "push return": "PRET {limited} {target}",
    "call": "CAL {limited} {target}",
    "branch indirect": "BRX {limited} {a}",
    "return": "RET { test}",
    "break": "BRK { test}",
    "enter quads": "QUADON ",
    "leave quads": "QUADPOP ",
    "trap": "TRAP ",
    "breakpoint": "BPT { test}",
    "barrier": "BAR {arrive}{wait} b{barrier}, {warps}",
}
"""The mnemonic, a space, and what follows the mnemonic."""


def _layout(operation: Operation) -> str:
    return "{name}{end}" + _LINES[operation.name].partition(" ")[2]


def _mnemonic(view: View) -> str:
    name, encoding = _LINES[view.operation.name].partition(" ")[0], view.encoding
    if name == "*":
        return "2".join("F" if view[side][0] == "f" else "I" for side in ("source", "type"))
    if view.operation.modifiers.get("type") == "f64":
        return "DFMA" if name == "FMAD" else f"D{name[1:]}"
    return name + ("32" if encoding.size == 4 else "32I" if encoding is IMMEDIATE and name != "MVI" else "")


def _type(type: str) -> str:
    return f".{type.replace('b', 'u').removesuffix('w').upper()}"


def _memory(view: View, place: Place, bars: str) -> Text:
    assert place.field
    if place.space == "global":
        return ["global", index(place.bank), " [R", index(place.field), "]"]
    name = {"shared": "g", "constant": "c", "output": "o"}.get(place.space, place.space)
    base: Text = ["A", index(place.base), "++" * place.advances] if place.base or place.advances else ""
    offset = number(place, scale=1, has_sign=bool(base))
    bank: Text = [" [", Hex(place.bank), "]"] if place.bank else ""
    is_typed = place.space == "shared" or (place.field.name == "offset" and place.space == "constant")
    is_said = view.operation.name in ("store shared", "branch indirect") or (
        place.type == "b32" and view.operation.name != "load shared"
    )
    return [bars, name, bars, bank, " [", base, offset, "]", _type(place.type) * (is_typed and not is_said)]


def _swaps_fields(view: View) -> bool:
    """For an unguarded IMAD that does more than add, cuobjdump mistakes the kind of sum for the flag register."""
    is_long_product = view.operation.name == "multiply add" and view.encoding is LONG
    return is_long_product and view["sum"] != "add" and view.holds(LONG["condition"], ALWAYS)


def _is_negated(name: str, view: View) -> bool:
    last = "c" if "c" in view.operation.operands else "b"
    if name not in ("a", last) or not view["sum"]:
        return bool(view[f"negate_{name}"])
    if _swaps_fields(view):
        return bool(view.read(LONG["flags_in"]) & (2 if name == "a" else 1))
    return view["sum"] == ("reverse" if name == "a" else "subtract")


def _operand(name: str, view: View, is_signed: bool = False) -> Text:
    place = view.place(name)
    assert place
    sign, bars = "-" * _is_negated(name, view) + "~" * bool(view[f"not_{name}"]), "|" * bool(view[f"absolute_{name}"])
    if place.space == "register":
        is_half = register_bits(place.type) == 16 and view.operation.name != "store shared"
        return [sign, bars, "R", index(place.field, ("L", "H") if is_half else ()), bars]
    if place.space in ("immediate", "code", "texture", "sampler"):
        # The minus of a negated constant could not be told from its own.
        return ["-(", number(place), ")"] if sign else [number(place, is_signed=is_signed)]
    if prefix := {"flags": "C", "address": "A", "special": "SR"}.get(place.space):
        return [prefix, index(place.field)]
    return [sign, _memory(view, place, bars)]


def _test(view: View, before: str = "", after: str = "") -> Text:
    """The guard. A flag register other than C0 is named even when it is not tested."""
    name = _CONDITIONS[condition(view)]
    if _swaps_fields(view):
        return [before, f"C{view.read(field('sum', '58-59'))}", after]
    is_silent = name == "TRUE" and (
        view.operation.name == "multiply add" or not view.operation.is_guarded or view.holds(LONG["flags_in"], 0)
    )
    return "" if is_silent else [before, "C", index(LONG["flags_in"]), f".{name}" * (name != "TRUE"), after]


def _carry(view: View) -> Text:
    place = view.place("carry")
    return [".CARRY", index(place.field)] if place and not _swaps_fields(view) else ""


def _converted(side: str, view: View) -> str:
    """A byte is named by the register that holds it."""
    type = view[side]
    if bits_of(type) > 8:
        return _type(type)
    return _type(f"{type[0]}{register_bits(type)}") + (".BEXT" if side == "source" else ".BYTE")


def _offsets(view: View) -> Text:
    """One number, in which the first coordinate's offset is the highest four bits."""
    return [", ", Hex(field("offsets", "48-59"))] if "x" in view.operation.operands else ""


def _tidy(line: str) -> str:
    """Later versions of cuobjdump put no space before a bracket."""
    return re.sub(r" ?\[", " [", re.sub(r" ?, ?", ", ", re.sub(r" ?\(C", " (C", line)))


_FLAG_WORDS = {
    "sfu": "SFU",
    "lock": "LCK",
    "unlock": "UNL",
    "saturate": "SAT",
    "high": "HI",
    "integral": "IR",
    "cube": "CUBE",
    "derivatives": "NDV",
    "live": "NODEP",
    "arrive": "ARV",
    "wait": "WAIT",
}
_PARTS: dict[str, Part] = {
    **{name: partial(_operand, name) for name in "dst a b c flags target texture sampler".split()},
    **{name: word_for(name, f".{word}") for name, word in _FLAG_WORDS.items()},
    **{f"lane{lane}": word_for(f"lane{lane}", _QUAD) for lane in range(4)},
    "signed_b": partial(_operand, "b", is_signed=True),
    ", c": lambda view: [", ", _operand("c", view)] if view.place("c") else "",
    "shift": lambda view: "" if view.holds(field("shift", "16-19"), 0) else [", ", _operand("b", view)],
    "end": lambda view: ".S" * (view["end"] == "join"),
    "guard": partial(_test, before=" (", after=")"),
    " test": partial(_test, before=" "),
    ", test": partial(_test, before=", "),
    "test, ": partial(_test, after=", "),
    "sets": lambda view: [".C", index(LONG["flags_out"])] if view.place("flags") else "",
    "carry": _carry,
    "type": lambda view: _type(view["type"]),
    "second_type": lambda view: _type(view["second_type"] or view["type"]),
    "element": lambda view: _type(view["element"]),
    "half": lambda view: ".U16" * (view["type"] == "b16"),
    "unusual": lambda view: _type(view["type"]).replace(".U32", ""),
    "moved": lambda view: _type(view["type"].replace("b", "s")),
    "converted": partial(_converted, "type"),
    "source": partial(_converted, "source"),
    "integral": lambda view: ".IR" * (bool(view["integral"]) and view["type"][0] == "f"),
    "round": word_for("round", _ROUNDINGS),
    "logic": word_for("logic", _LOGIC),
    "atomic": word_for("atomic", _ATOMICS),
    "vote": word_for("vote", {"any": ".ANY", "all": ".ALL"}),
    "test": word_for("test", _CONDITIONS),
    "range": word_for("range", {"sine": "SIN", "power": "EX2"}),
    "limited": word_for("limited", {"": ".NOINC", "limited": ""}),
    "lanes": lambda view: [", ", Hex(field("lanes", "46-49"))] if view["lanes"] else "",
    "lane": lambda view: f"{'L' if view['source'].isdigit() else 'D'}{view['source'].upper()}",
    "kind": word_for("kind", _TEXTURES),
    "count": lambda view: hex(int(view["count"]) - 1),
    "channels": lambda view: "" if view.encoding is SHORT else f", {view['channels'].upper()}",
    "offsets": _offsets,
    "barrier": lambda view: index(field("barrier", "21-24")),
    "warps": lambda view: "ALL" if view["all"] else _operand("b", view),
}

DIALECT = Dialect(_layout, _mnemonic, _PARTS, _tidy, r"(\w+)")
