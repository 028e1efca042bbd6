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

_SCALAR_REGISTERS = frozenset(SORTS) - {"vgpr", "lds", "inline", "literal"}
CLASSES = {
    "vgpr": frozenset({"vgpr"}),
    "sgpr": frozenset({"sgpr"}),
    "sreg": _SCALAR_REGISTERS,
    "scalar": _SCALAR_REGISTERS | {"inline", "literal"},
    "any": frozenset(SORTS) - {"lds"},
}
SCALES = {"sbase": 2, "srsrc": 4, "ssamp": 4}
_SWITCH_FIELDS = {"neg": ("neg", "neg_lo"), "abs": ("abs", "neg_hi"), "sext": ("sext", "neg"), "half": ("op_sel",)}


def switch_field(layout: Layout, operand: str, trait: str) -> Field | None:
    """The bit that would give an operand a trait."""
    index = {"src0": 0, "src1": 1, "src2": 2, "vdst": 3}.get(operand)
    return next(filter(None, (layout.fields.get(f"{stem}{index}") for stem in _SWITCH_FIELDS[trait])), None)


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
    if name == "vdsty":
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
        scale=SCALES.get(name, 1),
        literal=layout.fields.get("literal"),
        refused=traits.get("refuses", none),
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
_HWREG_ALIASES = {"HW_REG_HW_ID1": "HW_REG_HW_ID"}

Maker = Callable[[Site], Codec]


def _small(value: int) -> str:
    return str(value) if value <= 64 else hex(value)


def _flag(name: str, kind: type[Flag] = Flag) -> Maker:
    return lambda site: kind(site.layout[name], name, f"no{name}")


def _number(name: str) -> Maker:
    return lambda site: Number(site.layout[name], name)


def _bit_list(name: str) -> Maker:
    def make(site: Site) -> Codec:
        indices, *traits = site.arguments
        places = [None if index == "-" else site.layout[name + index.rstrip("!")] for index in indices.split(",")]
        refused = [
            place for place, index in zip(places, indices.split(","), strict=True) if place and index.endswith("!")
        ]
        return modifiers.BitList(name, places, usual=int("ones" in traits), refused=refused, strict="strict" in traits)

    return make


def _smem_offset(keyword: str, limits: tuple[int, int] | None) -> Maker:
    return lambda site: Number(site.layout["offset"], keyword, spell=hex, is_signed=True, limits=limits, always=True)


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
    aliases = {
        _HWREG_ALIASES[name]: number
        for number, name in names.items()
        if name in _HWREG_ALIASES and site.chip.level == 10
    }
    return symbolic.HardwareRegister(site.layout["simm16"], names, aliases)


def _message(field: str) -> Maker:
    return lambda site: symbolic.Message(site.layout[field], site.names("sendmsg"), has_operations=site.chip.level < 11)


def _buffer_format(site: Site) -> Codec:
    names = site.names("format")
    return memory.BufferFormat(site.layout["format"], names, memory.format_pairs(names) if names else None)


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


_FLAGS = (
    "clamp",
    "high",
    "glc",
    "slc",
    "dlc",
    "tfe",
    "lwe",
    "unorm",
    "da",
    "a16",
    "r128",
    "d16",
    "done",
    "compr",
    "vm",
    "row_en",
)
BIT_LISTS = ("op_sel", "op_sel_hi", "neg_lo", "neg_hi")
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
    "depctr": lambda site: symbolic.Counters(site.layout["simm16"], _DEPENDENCY_COUNTERS, hex_if_stray=True),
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
    "k16": lambda site: Literal(site.layout["literal"], 16),
    "omod": lambda site: modifiers.Keyed(
        site.layout["omod"], {("mul", 1): 0, ("mul", 2): 1, ("mul", 4): 2, ("div", 1): 0, ("div", 2): 3}
    ),
    "dst_unused": lambda site: modifiers.UnusedBits(site.layout["dst_unused"], site.layout["vdst"]),
    "dpp_ctrl": lambda site: modifiers.DppControl(site.layout["dpp_ctrl"], site.chip.level),
    "bound_ctrl": _bound_control,
    "fi": lambda site: modifiers.Keyed(site.layout["fi"], {("fi", 0): 0, ("fi", 1): 1}),
    "dpp8": lambda site: modifiers.Dpp8(site.layout["dpp8"]),
    "dpp8_fi": lambda site: modifiers.Keyed(site.layout["fi"], {("fi", 0): 1, ("fi", 1): 2}, quiet=1),
    "attr": lambda site: modifiers.Attribute(site.layout["attr"]),
    "parameter": _parameter,
    "wait_exp": lambda site: Number(site.layout["wait_exp"], "wait_exp", always=True),
    "wait_vdst": lambda site: Number(site.layout["wait_vdst"], "wait_vdst", always=True),
    # Memory
    "probe": lambda site: Number(site.layout["sdata"], spell=_small),
    "smem_offset": _smem_offset("", None),
    "smem_uoffset": _smem_offset("", (0, 0xFFFFF)),
    "smem_named_offset": _smem_offset("offset", None),
    "smem_named_uoffset": _smem_offset("offset", (0, 0xFFFFF)),
    "signed_offset": lambda site: Number(site.layout["offset"], "offset", is_signed=True, also="inst_offset"),
    "flat_offset": lambda site: Number(site.layout["offset"], "offset", limits=(0, 0xFFF), also="inst_offset"),
    "swizzle": lambda site: memory.Swizzle(site.layout["offset"]),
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
