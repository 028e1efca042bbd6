"""The encoding formats of each generation: where the fields lie, and which operands an opcode may have."""

from functools import cache, cached_property

from gpuisa.engine.fields import Layout

LITERAL_CODE = 255
PLAIN_SUFFIX = "_e32"
"""llvm-mc allows it on every instruction that has no other."""


class Encoding:
    """One format, or one variant of it.

    registers  fields that may name a register or a constant
    kinds      the other operands an opcode may have (see `kinds.py`); named ones in the order they print
    suffix     the mnemonic suffix that asks for this encoding
    splits     one-bit fields that may change the list of operands, and then make separate forms
    seeds      field values without which some opcodes do not decode, in the order the learner tries them
    priority   decides between encodings that overlap
    """

    def __init__(
        self,
        name: str,
        size: int,
        layout: str,
        registers: str = "",
        kinds: str = "",
        *,
        suffix: str = PLAIN_SUFFIX,
        splits: str = "",
        seeds: tuple[str, ...] = ("",),
        priority: int = 0,
    ) -> None:
        self.name, self.size, self._layout, self.suffix = name, size, layout, suffix
        self.registers, self.kinds, self.splits = registers.split(), kinds.split(), splits.split()
        self.seeds, self.priority = seeds, priority
        self.family = name.partition(".")[0]

    @cached_property
    def layout(self) -> Layout:
        return Layout(self._layout)


def _bits(name: str, *places: int) -> str:
    """One single-bit field for each source operand."""
    return " ".join(f"{name}{index}:{place}" for index, place in enumerate(places))


# Scalar ALU

_LITERAL_4 = "literal:32-63"
_LITERAL_8 = "literal:64-95"
_LITERAL_12 = "literal:96-127"
_SIMM16 = "hex16 uhex16 small16 branch endpgm waitcnt hwreg sendmsg gpr_idx depctr delay version"
_SCALAR = [
    Encoding("sop2", 4, f"ssrc0:0-7 ssrc1:8-15 sdst:16-22 op:23-29 encoding:30-31=2 {_LITERAL_4}", "sdst ssrc0 ssrc1"),
    Encoding(
        "sopk",
        4,
        f"simm16:0-15 sdst:16-22 op:23-27 encoding:28-31=0xb {_LITERAL_4}",
        "sdst",
        f"{_SIMM16} imm32",
        seeds=("simm16=1", ""),
    ),
    Encoding("sop1", 4, f"ssrc0:0-7 op:8-15 sdst:16-22 encoding:23-31=0x17d {_LITERAL_4}", "sdst ssrc0", "sendmsg_rtn"),
    Encoding(
        "sopc", 4, f"ssrc0:0-7 ssrc1:8-15 op:16-22 encoding:23-31=0x17e {_LITERAL_4}", "ssrc0 ssrc1", "gpr_idx_on"
    ),
    Encoding("sopp", 4, "simm16:0-15 op:16-22 encoding:23-31=0x17f", "", _SIMM16, seeds=("simm16=1", "")),
]


def _smem(name: str, fields: str, kinds: str, priority: int = 0) -> Encoding:
    layout = f"sbase:0-5 sdata:6-12 op:18-25 {fields}"
    seeds = ("offset=0x30", "") if kinds else ("",)
    return Encoding(
        name, 8, layout, "sdata sbase soffset", f"probe {kinds} glc dlc", splits="glc", seeds=seeds, priority=priority
    )


_SMEM_OFFSET = "smem_offset smem_uoffset"
_SMEM_NAMED_OFFSET = "smem_named_offset smem_named_uoffset"
_SMEM9 = "glc:16 encoding:26-31=0x30"
_SMEM11 = "dlc:13 glc:14 encoding:26-31=0x3d"

# Vector ALU. SDWA and DPP put a marker in src0, and the real operand in a further dword.

_VOP_SHORT = {
    "vop1": "op:9-16 vdst:17-24 encoding:25-31=0x3f",
    "vop2": "vdst:17-24 op:25-30 encoding:31=0",
    "vopc": "op:17-24 encoding:25-31=0x3e",
}
_VOP_REGISTERS = "vdst sdst src0 src1 src2"
_OP_SEL = _bits("op_sel", 11, 12, 13, 14)
_VOP3 = (
    f"vdst:0-7 {_bits('abs', 8, 9, 10)} {_OP_SEL} sdst:8-14 clamp:15 op:16-25 "
    f"src1:41-49 src2:50-58 omod:59-60 {_bits('neg', 61, 62, 63)}"
)
_VOP3P = (
    f"vdst:0-7 {_bits('neg_hi', 8, 9, 10)} {_bits('op_sel', 11, 12, 13)} clamp:15 op:16-22 "
    f"src1:41-49 src2:50-58 {_bits('op_sel_hi', 59, 60, 14)} {_bits('neg_lo', 61, 62, 63)}"
)
_VOP3_KINDS = "op_sel high clamp omod"
_VOP3P_KINDS = "op_sel op_sel_hi neg_lo neg_hi clamp"
_VOP3P_SEEDS = ("", "op_sel_hi0=1 op_sel_hi1=1 op_sel_hi2=1")


def _short(name: str, variant: str, size: int, fields: str, kinds: str, suffix: str, *seeds: str) -> Encoding:
    src1 = "" if name == "vop1" or "src1:" in fields else "src1:9-16"
    layout = f"{_VOP_SHORT[name]} {src1} {fields}"
    return Encoding(
        name + variant,
        size,
        layout,
        _VOP_REGISTERS,
        f"vcc {kinds}",
        suffix=suffix,
        seeds=seeds or ("",),
        priority=bool(variant),
    )


def _e32() -> list[Encoding]:
    return [_short(name, "", 4, f"src0:0-8 {_LITERAL_4}", "k32 k16", "_e32") for name in _VOP_SHORT]


def _sdwa() -> list[Encoding]:
    # The ninth bit of each source is set for a scalar, the reverse of every other format.
    src0 = "sdwa:0-8=0xf9 src0:32-39,55^0x100 src0_sel:48-50 sext0:51 neg0:52 abs0:53"
    src1 = "src1_sel:56-58 sext1:59 neg1:60 abs1:61"
    both = f"{src0} src1:9-16,63^0x100 {src1}"
    result = "dst_sel:40-42 dst_unused:43-44 clamp:45 omod:46-47"
    kinds = "clamp omod dst_sel dst_unused src0_sel src1_sel"
    return [
        _short("vop1", ".sdwa", 8, f"{src0} {src1} {result}", kinds, "_sdwa"),
        _short("vop2", ".sdwa", 8, f"{both} {result}", kinds, "_sdwa"),
        _short("vopc", ".sdwa", 8, f"{both} sdst:40-46 sd:47=0", kinds, "_sdwa"),
        _short("vopc", ".sdwa.sdst", 8, f"{both} sdst:40-46 sd:47=1", kinds, "_sdwa"),
    ]


def _dpp16(marker: int, at: int) -> str:
    return (
        f"dpp:{marker}-{marker + 8}=0xfa src0:{at}-{at + 7} dpp_ctrl:{at + 8}-{at + 16} fi:{at + 18} "
        f"bound_ctrl:{at + 19} bank_mask:{at + 24}-{at + 27} row_mask:{at + 28}-{at + 31}"
    )


def _dpp8(marker: int, at: int) -> str:
    # The markers are 0xe9 and 0xea; which of the two it is stands for `fi`.
    markers = f"fi:{marker}-{marker + 1} dpp8_marker:{marker + 2}-{marker + 8}=0x3a"
    return f"{markers} src0:{at}-{at + 7} dpp8:{at + 8}-{at + 31}"


_DPP16_KINDS = "dpp_ctrl row_mask bank_mask bound_ctrl fi"
_DPP8_KINDS = "dpp8 dpp8_fi"
# In a few opcodes LLVM misreads lane controls from 128 to 255 as inline constants.
# These seeds keep the learner clear of them.
_DPP8_SEED = "fi=1 dpp8=0xfac688"
_DPP16_SEED = "dpp_ctrl=0x101"


def _short_dpp16() -> list[Encoding]:
    fields = f"{_dpp16(0, 32)} neg0:52 abs0:53 neg1:54 abs1:55"
    return [_short(name, ".dpp", 8, fields, _DPP16_KINDS, "_dpp", _DPP16_SEED) for name in _VOP_SHORT]


def _short_dpp8() -> list[Encoding]:
    return [_short(name, ".dpp8", 8, _dpp8(0, 32), _DPP8_KINDS, "_dpp", _DPP8_SEED) for name in _VOP_SHORT]


def _long(name: str, fields: str, kinds: str, seeds: tuple[str, ...] = ("",), dpp: bool = False) -> list[Encoding]:
    plain = Encoding(name, 8, f"{fields} src0:32-40", _VOP_REGISTERS, kinds, suffix="_e64", seeds=seeds)
    variants = (
        [(".dpp", _dpp16(32, 64), _DPP16_KINDS, _DPP16_SEED), (".dpp8", _dpp8(32, 64), _DPP8_KINDS, _DPP8_SEED)]
        if dpp
        else []
    )
    return [plain] + [
        Encoding(
            name + variant,
            12,
            f"{fields.replace(_LITERAL_8, _LITERAL_12)} {extra}",
            _VOP_REGISTERS,
            f"{kinds} {more}",
            suffix="_e64_dpp",
            seeds=tuple(f"{seed} {marker}" for seed in seeds),
            priority=1,
        )
        for variant, extra, more, marker in variants
    ]


# Memory


def _ds(fields: str) -> Encoding:
    registers = "addr:32-39 data0:40-47 data1:48-55 vdst:56-63"
    layout = f"offset:0-15 offset0:0-7 offset1:8-15 {fields} encoding:26-31=0x36 {registers}"
    return Encoding("ds", 8, layout, "vdst addr data0 data1", "offset swizzle offset0 offset1 gds", seeds=("", "gds=1"))


def _buffer(name: str, fields: str, format_kind: str = "") -> Encoding:
    layout = f"offset:0-11 glc:14 {fields} vaddr:32-39 vdata:40-47 srsrc:48-52 soffset:56-63"
    kinds = f"off {format_kind} idxen offen offset glc slc dlc lds tfe"
    return Encoding(name, 8, layout, "vdata vaddr srsrc soffset", kinds, splits="idxen offen tfe lds glc")


def _flat(name: str, fields: str, saddr_off: int | None, splits: str) -> Encoding:
    saddr = "saddr:48-54" + ("" if saddr_off is None else f"={saddr_off}")
    layout = f"offset:0-12 {fields} op:18-24 encoding:26-31=0x37 vaddr:32-39 vdata:40-47 {saddr} vdst:56-63"
    registers = "vdst vaddr vdata" + (" saddr" if saddr_off is None else "")
    kinds = "off signed_offset flat_offset glc slc dlc lds"
    return Encoding(
        name, 8, layout, registers, kinds, splits=splits, seeds=("", "saddr=0x7c"), priority=saddr_off is not None
    )


def _flats(fields: str, segment: str, saddr_off: int, splits: str) -> list[Encoding]:
    return [
        _flat("flat", f"{fields} seg:{segment}=0", None, splits),
        _flat("scratch", f"{fields} seg:{segment}=1", saddr_off, splits),
        _flat("scratch.saddr", f"{fields} seg:{segment}=1", None, splits),
        _flat("global", f"{fields} seg:{segment}=2", saddr_off, splits),
        _flat("global.saddr", f"{fields} seg:{segment}=2", None, splits),
    ]


def _image(name: str, size: int, fields: str, kinds: str) -> Encoding:
    layout = f"dmask:8-11 {fields} encoding:26-31=0x3c vaddr:32-39 vdata:40-47 srsrc:48-52"
    seeds = ("dmask=1", "dmask=15 unorm=1 r128=1") if "r128" in fields else ("dmask=1",)
    return Encoding(name, size, layout, "srsrc ssamp", f"image_data image_address {kinds}", splits="glc", seeds=seeds)


def _export(name: str, fields: str, sources: str = "export") -> Encoding:
    layout = f"{_bits('en', 0, 1, 2, 3)} target:4-9 done:11 {fields} src0:32-39 src1:40-47 src2:48-55 src3:56-63"
    return Encoding(name, 8, layout, "", f"target {' '.join(f'{sources}{n}' for n in range(4))} done compr vm row_en")


@cache
def gfx9() -> list[Encoding]:
    return [
        *_SCALAR,
        _smem("smem", f"{_SMEM9} soe:14=0 imm:17=1 offset:32-52 soffset:57-63", _SMEM_OFFSET),
        _smem("smem.sgpr", f"{_SMEM9} soe:14=0 imm:17=0 soffset:32-38", ""),
        _smem("smem.soffset", f"{_SMEM9} soe:14=1 imm:17=0 offset:32-52 soffset:57-63", ""),
        _smem("smem.both", f"{_SMEM9} soe:14=1 imm:17=1 offset:32-52 soffset:57-63", _SMEM_NAMED_OFFSET),
        *_e32(),
        Encoding(
            "vintrp", 4, "src0:0-7 attr:8-15 op:16-17 vdst:18-25 encoding:26-31=0x35", "vdst src0", "attr parameter"
        ),
        *_long("vop3", f"{_VOP3} attr:38-39,32-37 high:40 encoding:26-31=0x34", f"attr parameter {_VOP3_KINDS}"),
        *_long("vop3p", f"{_VOP3P} encoding:23-31=0x1a7", _VOP3P_KINDS, _VOP3P_SEEDS),
        *_sdwa(),
        *_short_dpp16(),
        _ds("gds:16 op:17-24"),
        _buffer("mubuf", "offen:12 idxen:13 lds:16 slc:17 op:18-24 encoding:26-31=0x38 tfe:55"),
        _buffer("mtbuf", "offen:12 idxen:13 op:15-18 format:19-25 encoding:26-31=0x3a slc:54 tfe:55", "format"),
        *_flats("lds:13 glc:16 slc:17 nv:55", "14-15", 0x7F, "glc lds"),
        _image(
            "mimg",
            8,
            "unorm:12 glc:13 da:14 a16:15 tfe:16 lwe:17 op:18-24,0 slc:25 ssamp:53-57 d16:63",
            "dmask unorm glc slc a16 tfe lwe da d16",
        ),
        _export("exp", "compr:10=0 vm:12 encoding:26-31=0x31"),
        _export("exp.compr", "compr:10=1 vm:12 encoding:26-31=0x31", "packed"),
    ]


@cache
def gfx11() -> list[Encoding]:
    image = "dim:2-4 unorm:7 slc:12 dlc:13 glc:14 r128:15 a16:16 d16:17 op:18-25 tfe:53 lwe:54 ssamp:58-62"
    image_kinds = "dmask dim unorm glc slc dlc r128 a16 tfe lwe d16"
    # The hardware takes no literal in buffer, VINTERP or DPP instructions, but LLVM reads one where the code says so.
    buffer = f"slc:12 dlc:13 tfe:53 offen:54 idxen:55 {_LITERAL_8}"
    return [
        *_SCALAR,
        _smem("smem", f"{_SMEM11} offset:32-52 soffset:57-63=0x7c", _SMEM_OFFSET, priority=1),
        _smem("smem.sgpr", f"{_SMEM11} offset:32-52=0 soffset:57-63", "", priority=2),
        _smem("smem.both", f"{_SMEM11} offset:32-52 soffset:57-63", _SMEM_NAMED_OFFSET),
        *_e32(),
        *_short_dpp16(),
        *_short_dpp8(),
        *_long("vop3", f"{_VOP3} {_LITERAL_8} encoding:26-31=0x35", _VOP3_KINDS, ("", "vdst=0x7e"), dpp=True),
        *_long("vop3p", f"{_VOP3P} {_LITERAL_8} encoding:24-31=0xcc", _VOP3P_KINDS, _VOP3P_SEEDS, dpp=True),
        Encoding(
            "vopd",
            8,
            "src0x:0-8 src1x:9-16 op:17-25 encoding:26-31=0x32 src0y:32-40 src1y:41-48 vdsty:49-55 vdstx:56-63 "
            + _LITERAL_8,
            "vdstx src0x src1x vdsty src0y src1y",
            "k32",
        ),
        Encoding(
            "vinterp",
            8,
            f"vdst:0-7 wait_exp:8-10 {_OP_SEL} clamp:15 op:16-22 encoding:24-31=0xcd "
            f"src0:32-40 src1:41-49 src2:50-58 {_bits('neg', 61, 62, 63)} {_LITERAL_8}",
            _VOP_REGISTERS,
            "clamp op_sel wait_exp",
            suffix="_e64",
        ),
        Encoding(
            "ldsdir", 4, "vdst:0-7 attr:8-15 wait_vdst:16-19 op:20-21 encoding:24-31=0xce", "vdst", "attr wait_vdst"
        ),
        _ds("gds:17 op:18-25"),
        _buffer("mubuf", f"{buffer} op:18-25 encoding:26-31=0x38"),
        _buffer("mtbuf", f"{buffer} op:15-18 format:19-25 encoding:26-31=0x3a", "format"),
        *_flats("dlc:13 glc:14 slc:15 sve:55", "16-17", 0x7C, "glc sve"),
        _image("mimg", 8, f"nsa:0=0 {image}", image_kinds),
        _image("mimg.nsa", 12, f"nsa:0=1 {image} vaddr1:64-71 vaddr2:72-79 vaddr3:80-87 vaddr4:88-95", image_kinds),
        _export("exp", "row_en:13 encoding:26-31=0x3e"),
    ]
