"""The codec for each token of a table row."""

from collections.abc import Callable, Mapping
from typing import NamedTuple

from gpuisa.engine.codec import Branch, Codec
from gpuisa.engine.codecs import Choice, Destination, Fixed, Flag, Number
from gpuisa.engine.fields import Field, Layout
from gpuisa.isa.amd import images, memory, modifiers, symbolic
from gpuisa.isa.amd.chips import Chip
from gpuisa.isa.amd.numbers import TYPES
from gpuisa.isa.amd.operands import Accepted, Literal, Operand, SecondDestination, Switches
from gpuisa.isa.amd.registers import SORTS, RegisterFile


class Site(NamedTuple):
    """Everything that a codec may depend on."""

    chip: Chip
    registers: RegisterFile
    layout: Layout
    names: Callable[[str], Mapping[int, str]]
    arguments: tuple[str, ...] = ()
    """What follows the kind in the token, between colons."""


# Registers and constants: `field:type:class`, then traits.

_SCALAR_REGISTERS = frozenset(SORTS) - {"vgpr", "agpr", "lds", "inline", "literal"}
CLASSES = {
    "vgpr": frozenset({"vgpr"}),
    "agpr": frozenset({"agpr"}),
    "vector": frozenset({"vgpr", "agpr"}),
    "sgpr": frozenset({"sgpr"}),
    "sreg": _SCALAR_REGISTERS,
    "scalar": _SCALAR_REGISTERS | {"inline", "literal"},
    "any": frozenset(SORTS) - {"lds", "agpr"},
}
_SCALES = {"sbase": 2, "srsrc": 4, "ssamp": 4}
_INDEXES = {"vdst": "3", **{f"src{index}{side}": f"{index}{side}" for index in range(3) for side in ("", "x", "y")}}
_MAY_BE_AGPRS = ("vdst", "addr", "vdata", "data0", "data1", "src2")
_SWITCH_FIELDS = {"neg": ("neg", "neg_lo"), "abs": ("abs", "neg_hi"), "sext": ("sext", "neg"), "half": ("op_sel",)}


def scale_of(field: Field) -> int:
    """A field that is too short for all SGPRs counts them in tuples."""
    return _SCALES.get(field.name, 1) if len(field.bits) < 7 else 1


def switch_field(layout: Layout, operand: str, trait: str) -> Field | None:
    """The bit that would give an operand a trait."""
    if trait == "acc" and operand in _MAY_BE_AGPRS:
        return layout.fields.get("acc")
    names = (f"{stem}{_INDEXES.get(operand, '?')}" for stem in _SWITCH_FIELDS.get(trait, (trait,)))
    return next(filter(None, map(layout.fields.get, names)), None)


def _sorts(text: str) -> frozenset[str]:
    """`sreg-m0+inline` is a class, less one sort and with another."""
    name, *changes = text.replace("-", " -").replace("+", " +").split()
    added, removed = ({change[1:] for change in changes if change[0] == sign} for sign in "+-")
    return (CLASSES[name] | added) - removed


def register_codec(name: str, site: Site) -> Operand:
    type_text, class_text, *rest = site.arguments
    traits = {key: frozenset(value.split(",")) for key, _, value in (trait.partition("=") for trait in rest)}
    type_name, _, width_text = type_text.partition("x")
    number_type = TYPES[type_name]
    none: frozenset[str] = frozenset()
    accepted = Accepted(
        _sorts(class_text), traits.get("marks", none), traits.get("fails", none), "".join(traits.get("llvm", none))
    )
    layout = site.layout
    if name == "vdsty" and len(layout[name].bits) < 8:
        return SecondDestination(site.registers, layout[name], layout["vdstx"], accepted)
    return Operand(
        site.registers,
        layout[name],
        number_type,
        int(width_text or 1) * number_type.dwords,
        accepted,
        switches=Switches(
            *(switch_field(layout, name, trait) if trait in traits else None for trait in Switches._fields)
        ),
        halves="half" in traits or "half7" in traits,
        scale=scale_of(layout[name]),
        literal=layout.fields.get("literal"),
        literal64=layout.fields.get("literal64"),
        refused=traits.get("refuses", none),
        idle=traits.get("idle", none),
    )


# All other operands.

_EITHER_SIGN = (-0x8000, 0xFFFF)
_SELECTIONS = dict(enumerate(("BYTE_0", "BYTE_1", "BYTE_2", "BYTE_3", "WORD_0", "WORD_1", "DWORD")))
_DEPENDENCY_COUNTERS = {
    "depctr_hold_cnt": "7",
    "depctr_sa_sdst": "0",
    "depctr_va_vdst": "12-15",
    "depctr_va_sdst": "9-11",
    "depctr_va_ssrc": "8",
    "depctr_va_vcc": "1",
    "depctr_vm_vsrc": "2-4",
}

Maker = Callable[[Site], Codec]


def _small(value: int) -> str:
    return str(value) if value <= 64 else hex(value)


def _flag(name: str, kind: type[Flag] = Flag) -> Maker:
    return lambda site: kind(site.layout[name], name, f"no{name}")


def _number(name: str, always: bool = False, keyword: str = "") -> Maker:
    """The token may give the highest value."""

    def make(site: Site) -> Codec:
        limits = next(((0, int(each)) for each in site.arguments if each.isdigit()), None)
        return Number(site.layout[name], keyword or name, limits=limits, always=always)

    return make


def _bit_list(name: str) -> Maker:
    def make(site: Site) -> Codec:
        indices, *traits = site.arguments
        places = [None if index == "-" else site.layout[name + index.rstrip("!")] for index in indices.split(",")]
        refused = [
            place for place, index in zip(places, indices.split(","), strict=True) if place and index.endswith("!")
        ]
        return modifiers.BitList(
            KEYWORDS.get(name, name),
            places,
            usual=int("ones" in traits),
            refused=refused,
            strict="strict" in traits,
            always="always" in traits,
        )

    return make


def _positive(field: Field) -> tuple[int, int]:
    return 0, field.limit // 2 - 1


def _smem_offset(keyword: str, is_unsigned: bool) -> Maker:
    def make(site: Site) -> Codec:
        field = site.layout["offset"]
        limits = _positive(field) if is_unsigned else None
        return Number(field, keyword, spell=hex, is_signed=True, limits=limits, always=True)

    return make


def _flat_offset(site: Site) -> Codec:
    field = site.layout["offset"]
    return Number(field, "offset", limits=_positive(field), also="inst_offset")


def _buffer_offset(site: Site) -> Codec:
    field = site.layout["buffer_offset"]
    return Number(field, "offset", is_signed=True, limits=_positive(field))


def _choice(name: str, prefix: str, names: str) -> Maker:
    """The first of the names is the default, and is not printed."""
    return lambda site: modifiers.Setting(site.layout[name], name, [prefix + each for each in names.split()])


def _hint(kind: str) -> Maker:
    return lambda site: memory.TemporalHint(site.layout["th"], site.layout["scope"], kind)


def _dependency_counters(site: Site) -> Codec:
    counters = {name: bits for name, bits in _DEPENDENCY_COUNTERS.items() if "hold" not in name or site.chip.level > 10}
    return symbolic.Counters(site.layout["simm16"], counters, hex_if_stray=True)


def _selection(name: str) -> Maker:
    return lambda site: Choice(site.layout[name], _SELECTIONS, name, default=6)


def _lane_mask(name: str) -> Maker:
    return lambda site: Number(site.layout[name], name, spell=hex, default=15, always=True)


def _export_source(index: int, register: int, partner: int) -> Maker:
    names = f"src{register}", f"en{index}", f"en{partner}"
    return lambda site: memory.ExportSource(site.registers, *(site.layout[name] for name in names))


def _bound_control(site: Site) -> Codec:
    # SP3 wrote `bound_ctrl:0` for the set bit. LLVM kept that up to version 16, and still does before GFX11.
    zero_sets = site.chip.level < 11 or site.chip.syntax == "llvm16"
    return modifiers.Keyed(site.layout["bound_ctrl"], {("bound_ctrl", 1): 1, ("bound_ctrl", 0): int(zero_sets)})


def _hardware_register(site: Site) -> Codec:
    names = site.names("hwreg")
    aliases = {name: number for number, each in site.names("hwreg_also").items() for name in each.split()}
    return symbolic.HardwareRegister(site.layout["simm16"], names, aliases)


def _message(field: str) -> Maker:
    return lambda site: symbolic.Message(site.layout[field], site.names("sendmsg"), has_operations=site.chip.level < 11)


def _buffer_format(site: Site) -> Codec:
    names = site.names("format")
    return memory.BufferFormat(
        site.layout["format"], names, memory.format_pairs(names) if names else None, site.chip.level
    )


def _dimension(site: Site) -> Codec:
    short = {name: value for value, name in enumerate(images.DIMENSIONS)}
    return Choice(
        site.layout["dim"],
        {value: f"SQ_RSRC_IMG_{name}" for name, value in short.items()},
        "dim",
        also=short,
        default=None,
    )


def _widths(text: str) -> list[int]:
    return [int(width) for width in text.split(",") if width]


def _image_address(site: Site) -> Codec:
    shapes, also = (*site.arguments, "")[:2]
    return images.ImageAddress(site.registers, site.layout, shapes.split(","), _widths(also))


def _parameter(site: Site) -> Codec:
    field = site.layout.fields.get("src1") or site.layout["src0"]
    return Choice(field, {0: "p10", 1: "p20", 2: "p0"}, unnamed=lambda value: f"invalid_param_{value}")


_FLAGS = """
    clamp high glc slc dlc scc sc0 sc1 nt nv scale_offset addr64 tfe lwe unorm da a16 r128 d16 done compr vm row_en
    matrix_a_reuse matrix_b_reuse
""".split()
BIT_LISTS = ("op_sel", "op_sel_hi", "neg_lo", "neg_hi", "negate")
KEYWORDS = {"negate": "neg"}
"""Where a list is not called as its fields are."""
KINDS: dict[str, Maker] = {
    **{name: _flag(name) for name in (*_FLAGS, "idxen", "offen")},
    **{name: _flag(name, modifiers.AddressedByM0) for name in ("gds", "lds")},
    **{name: _number(name) for name in ("offset", "offset0", "offset1")},
    **{name: _bit_list(name) for name in BIT_LISTS},
    **{name: _selection(name) for name in ("dst_sel", "src0_sel", "src1_sel")},
    **{name: _lane_mask(name) for name in ("row_mask", "bank_mask")},
    **{f"export{index}": _export_source(index, index, index) for index in range(4)},
    **{f"packed{index}": _export_source(index, index // 2, index ^ 1) for index in range(4)},
    "vcc": lambda site: Fixed("vcc" if site.chip.wave64 else "vcc_lo", site.chip.lane_mask("vcc")),
    "off": lambda site: Fixed("off"),
    # Scalar immediates
    "hex16": lambda site: Number(site.layout["simm16"], spell=hex, limits=_EITHER_SIGN),
    "uhex16": lambda site: Number(site.layout["simm16"], spell=hex),
    "small16": lambda site: Number(site.layout["simm16"], spell=_small, limits=_EITHER_SIGN),
    "endpgm": lambda site: Number(site.layout["simm16"], spell=lambda value: str(value or "")),
    "branch": lambda site: Destination(Branch(site.layout["simm16"], 4), 4),
    "waitcnt": lambda site: symbolic.Counters(site.layout["simm16"], site.chip.generation.counters),
    "depctr": _dependency_counters,
    "delay": lambda site: symbolic.Delay(site.layout["simm16"]),
    "version": lambda site: symbolic.Version(site.layout["simm16"], site.names("version")),
    "hwreg": _hardware_register,
    "sendmsg": _message("simm16"),
    "sendmsg_rtn": _message("ssrc0"),
    "gpr_idx": lambda site: symbolic.IndexMode(site.layout["simm16"]),
    "gpr_idx_on": lambda site: symbolic.IndexMode(site.layout["ssrc1"]),
    "imm32": lambda site: Literal(site.layout["literal"], 32, plain=True),
    # Vector ALU
    "k32": lambda site: Literal(site.layout["literal"], 32),
    "k64": lambda site: Literal(site.layout["literal64"], 64),
    "bitop3": lambda site: Number(
        site.layout["bitop3"], "bitop3", spell=lambda value: hex(value) if value > 10 else str(value)
    ),
    "index_key_bit": _number("index_key_bit", keyword="index_key"),
    "byte_sel_source": _number("byte_sel_source", keyword="byte_sel"),
    **{name: _number(name) for name in ("byte_sel", "scale_sel", "index_key", "cbsz", "abid", "blgp")},
    **{f"matrix_{each}_fmt": _choice(f"matrix_{each}_fmt", "MATRIX_FMT_", "FP8 BF8 FP6 BF6 FP4") for each in "ab"},
    **{f"matrix_{each}_scale": _choice(f"matrix_{each}_scale", "MATRIX_SCALE_", "ROW0 ROW1") for each in "ab"},
    **{
        f"matrix_{each}_scale_fmt": _choice(f"matrix_{each}_scale_fmt", "MATRIX_SCALE_FMT_", "E8 E5M3 E4M3")
        for each in "ab"
    },
    "k16": lambda site: Literal(site.layout["literal"], 16),
    "omod": lambda site: modifiers.Keyed(
        site.layout["omod"], {("mul", 1): 0, ("mul", 2): 1, ("mul", 4): 2, ("div", 1): 0, ("div", 2): 3}
    ),
    "dst_unused": lambda site: modifiers.UnusedBits(site.layout["dst_unused"], site.layout["vdst"]),
    "dpp_ctrl": lambda site: modifiers.DppControl(site.layout["dpp_ctrl"], site.chip.level),
    "dpp64_ctrl": lambda site: modifiers.DppControl(site.layout["dpp_ctrl"], site.chip.level, is_double=True),
    "bound_ctrl": _bound_control,
    "fi": lambda site: modifiers.Keyed(site.layout["fi"], {("fi", 0): 0, ("fi", 1): 1}),
    "dpp8": lambda site: modifiers.Dpp8(site.layout["dpp8"]),
    "dpp8_fi": lambda site: modifiers.Keyed(site.layout["fi"], {("fi", 0): 1, ("fi", 1): 2}, quiet=1),
    "attr": lambda site: modifiers.Attribute(site.layout["attr"]),
    "parameter": _parameter,
    **{name: _number(name, always=True) for name in ("wait_exp", "wait_vdst", "wait_va_vdst", "wait_vm_vsrc")},
    # Memory
    "probe": lambda site: Number(site.layout.fields.get("probe") or site.layout["sdata"], spell=_small),
    "smem_offset": _smem_offset("", False),
    "smem_uoffset": _smem_offset("", True),
    "smem_named_offset": _smem_offset("offset", False),
    "smem_named_uoffset": _smem_offset("offset", True),
    "signed_offset": lambda site: Number(site.layout["offset"], "offset", is_signed=True, also="inst_offset"),
    "flat_offset": _flat_offset,
    "buffer_offset": _buffer_offset,
    "smrd_offset": lambda site: Number(site.layout["offset"], spell=hex),
    "count": lambda site: Number(site.layout["count"]),
    **{f"th_{kind}": _hint(kind.upper()) for kind in ("load", "store", "atomic")},
    "scope": _choice("scope", "SCOPE_", "CU SE DEV SYS"),
    "swizzle": lambda site: memory.Swizzle(site.layout["offset"], has_rotations=site.chip.level >= 9),
    "format": _buffer_format,
    "dmask": lambda site: Number(site.layout["dmask"], "dmask", spell=hex),
    "dim": _dimension,
    "image_data": lambda site: images.ImageData(
        site.registers, site.layout, _widths(site.arguments[0]), site.arguments[1:]
    ),
    "image_address": _image_address,
    "target": lambda site: Choice(
        site.layout["target"], site.names("target"), unnamed=lambda value: f"invalid_target_{value}"
    ),
}
