"""The encoding formats of each generation, as changes to those of the one before."""

from gpuisa.engine.once import cache
from gpuisa.isa.amd.encodings import Encoding, derived, literal
from gpuisa.isa.amd.formats import memory, scalar, vector

_GFX6_IMAGE = "unorm:12 glc:13 da:14 lwe:17 op:18-24,0 slc:25 ssamp:53-57"
_GFX6_BUFFER = "offen:12 idxen:13 glc:14"


@cache
def gfx6() -> list[Encoding]:
    return [
        *scalar.alu(),
        *scalar.smrd(has_literal=False),
        *vector.e32(),
        *vector.vintrp(0x32),
        *vector.vop3_gfx6(),
        *memory.ds("gds:17 op:18-25"),
        *memory.buffers(f"{_GFX6_BUFFER} addr64:15 slc:54 tfe:55", "lds:16 op:18-24", "op:16-18"),
        *memory.images(f"{_GFX6_IMAGE} r128:15 tfe:16"),
        *memory.exports(0x3E),
    ]


@cache
def gfx7() -> list[Encoding]:
    return derived(gfx6(), *scalar.smrd(has_literal=True), *memory.flat_only())


@cache
def gfx8() -> list[Encoding]:
    return derived(
        gfx7(),
        *scalar.smem_gfx8(),
        *vector.e32(),
        *vector.sdwa_gfx8(),
        *vector.short_dpp16(has_broadcast=False),
        *vector.vintrp(0x35),
        *vector.vop3_gfx8(),
        *memory.ds("gds:16 op:17-24"),
        *memory.flat_only("offset:0-12"),  # LLVM prints an offset, and refuses it
        *memory.buffers(f"{_GFX6_BUFFER} tfe:55", "lds:16 slc:17 op:18-24", "op:15-18 slc:54"),
        *memory.images(f"{_GFX6_IMAGE} r128:15 tfe:16 d16:63"),
        *memory.exports(0x31),
        without="smrd",
    )


@cache
def gfx9() -> list[Encoding]:
    return derived(
        gfx8(),
        *scalar.smem_gfx9(),
        *vector.e32(),
        *vector.sdwa(),
        *vector.short_dpp16(has_broadcast=False),
        *vector.vop3p_gfx9(),
        *memory.flats("offset:0-12 lds:13 glc:16 slc:17 nv:55", "14-15", 0x7F),
        *memory.images(f"{_GFX6_IMAGE} a16:15 tfe:16 d16:63"),
    )


@cache
def gfx908() -> list[Encoding]:
    return derived(gfx9(), *vector.vop3p_gfx9(), *vector.mfma())


@cache
def gfx90a() -> list[Encoding]:
    return derived(
        gfx908(),
        *vector.e32(),
        *vector.sdwa(),
        *vector.short_dpp16(),
        *memory.ds("gds:16 op:17-24 acc:25"),
        *memory.buffers(f"{_GFX6_BUFFER} acc:55", "scc:15 lds:16 slc:17 op:18-24", "op:15-18 scc:53 slc:54"),
        *memory.flats("offset:0-12 lds:13 glc:16 slc:17 scc:25 acc:55", "14-15", 0x7F),
        *memory.images(f"{_GFX6_IMAGE} scc:7 a16:15 acc:16 d16:63"),
    )


@cache
def gfx942() -> list[Encoding]:
    return derived(
        gfx90a(),
        *memory.buffers("offen:12 idxen:13 sc0:14 acc:55", "sc1:15 lds:16 nt:17 op:18-24", "op:15-18 sc1:53 nt:54"),
        *memory.flats("offset:0-12 sve:13 sc0:16 nt:17 sc1:25 acc:55", "14-15", 0x7F),
    )


@cache
def gfx950() -> list[Encoding]:
    return derived(gfx942(), *vector.vop3p_gfx9(), *vector.mfma(has_scale=True))


def _gfx10(has_bare_scratch: bool) -> list[Encoding]:
    image = "dim:3-5 dlc:7 unorm:12 glc:13 r128:15 tfe:16 lwe:17 op:18-24,0 slc:25 ssamp:53-57 a16:62 d16:63"
    # The hardware takes no literal in a buffer instruction, but LLVM reads one where the code says so.
    buffer = f"{_GFX6_BUFFER} dlc:15 slc:54 tfe:55 {literal(8)}"
    return derived(
        gfx9(),
        *scalar.smem("dlc:14 glc:16 op:18-25", scalar.NULL_GFX10),
        *vector.e32(),
        *vector.sdwa(),
        *vector.short_dpp16(),
        *vector.short_dpp8(),
        *vector.vintrp(0x32),
        *vector.vop3_gfx10(),
        *vector.vop3p(),
        *memory.ds("gds:17 op:18-25"),
        *memory.buffers(buffer, "lds:16 op:18-25", "op:16-18,53"),
        *memory.flats_gfx10(has_bare_scratch),
        *memory.images(image, "1-2", 3),
        *memory.exports(0x3E),
    )


@cache
def gfx101() -> list[Encoding]:
    return _gfx10(has_bare_scratch=False)


@cache
def gfx103() -> list[Encoding]:
    return _gfx10(has_bare_scratch=True)


@cache
def gfx11() -> list[Encoding]:
    image = "dim:2-4 unorm:7 slc:12 dlc:13 glc:14 r128:15 a16:16 d16:17 op:18-25 tfe:53 lwe:54 ssamp:58-62"
    return derived(
        gfx103(),
        *scalar.smem("dlc:13 glc:14 op:18-25", scalar.NULL_GFX11),
        *vector.e32(),
        *vector.short_dpp16(),
        *vector.short_dpp8(),
        *vector.vop3_gfx11(),
        *vector.vop3p(dpp=True),
        *vector.vopd(),
        *vector.vinterp("wait_vdst:16-19"),
        *memory.buffers(f"slc:12 dlc:13 glc:14 tfe:53 offen:54 idxen:55 {literal(8)}", "op:18-25", "op:15-18"),
        *memory.flats("offset:0-12 dlc:13 glc:14 slc:15 sve:55", "16-17", 0x7C),
        *memory.images(image, "0", 1),
        *memory.exports_gfx11(),
        without="vintrp",
    )


@cache
def gfx12() -> list[Encoding]:
    return derived(
        gfx11(),
        *scalar.smem_gfx12(),
        *vector.vop3p_gfx12(),
        *vector.vinterp("wait_va_vdst:16-19 wait_vm_vsrc:23"),
        *memory.ds("op:18-25"),
        *memory.buffers_gfx12(),
        *memory.flats_gfx12(),
        *memory.images_gfx12(),
        without="mimg",
    )


@cache
def gfx125() -> list[Encoding]:
    return derived(
        gfx12(),
        *scalar.alu(is_wide=True),
        *vector.e32(is_wide=True),
        *vector.short_dpp16(),
        *vector.short_dpp8(),
        *vector.vop3_gfx11(is_wide=True),
        *vector.vop3p_gfx12("16-23", has_formats=True),
        *vector.scaled_wmma(),
        *vector.vopd3(),
        *memory.flats_gfx12(has_flat_base=True),
        *memory.tensors(),
        without="vsample vinterp ldsdir exp",
    )
