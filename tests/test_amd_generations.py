"""What sets the AMD generations apart. The bytes are llvm-mc 22's."""

import pytest

import gpuisa
from gpuisa.isa.amd.chips import MODELS


@pytest.mark.parametrize(
    ("target", "data", "text"),
    [
        ("tahiti", "01024ad202070200", "v_add_i32_e64 v1, s[2:3], v2, v3"),
        ("gfx600", "ff02027e83f9223e", "v_mov_b32_e32 v1, 0x3e22f983"),
        ("hawaii", "ff8200c000010000", "s_load_dword s1, s[2:3], 0x100"),
        ("gfx700", "008030e002018101", "buffer_load_dword v[1:2], v[2:3], s[4:7], s1 addr64 tfe"),
        ("gfx908", "0140d8d302010018", "v_accvgpr_read_b32 v1, a2"),
        ("gfx942", "0000eed3000502a4", "v_mfma_f64_16x16x4_f64 v[0:7], v[0:1], v[2:3], v[0:7] neg:[1,0,1]"),
        ("gfx942", "0a0be2d30209020c", "v_smfmac_f32_16x16x32_f16 v[10:13], a[2:3], v[4:7], v0 cbsz:3 abid:1"),
        ("gfx942", "016053de03000402", "scratch_load_dword v2, v3, s4 offset:1 sc0 nt sc1"),
        ("gfx950", "fa70047e045101ff", "v_mov_b64_dpp v[2:3], v[4:5] row_newbcast:1 row_mask:0xf bank_mask:0xf"),
        ("gfx1201", "7c0005ee0100140002000000", "global_load_b32 v1, v[2:3], off th:TH_LOAD_NT scope:SCOPE_SE"),
        ("gfx1250", "fe30047e9a9999999999f13f", "v_ceil_f64_e32 v[2:3], 0x3ff199999999999a"),
        ("gfx1250", "fe0180be0000008000000000", "s_mov_b64 s[0:1], lit64(0x80000000)"),
        (
            "gfx1250",
            "022125cf0401030401061405",
            "v_dual_cndmask_b32 v1, v2, v3, s4 :: v_dual_bitop2_b32 v5, v4, v6 bitop3:0x14",
        ),
        ("gfx1010", "f9ec9e7d02eb9006", "v_cmp_o_f16_sdwa vcc_hi, -s2, v118 src0_sel:BYTE_0 src1_sel:DWORD"),
        (
            "gfx1250",
            "000035cc0a010004004088cca26d231d",
            "v_wmma_scale_f32_32x16x128_f4 v[0:15], v[162:177], v[182:189], v[72:87], v10, s0",
        ),
        ("gfx1250", "810071d00000007c00040c10", "tensor_load_to_lds s[0:3], s[4:11], s[12:15], s[16:19] nv"),
    ],
)
def test_both_ways(target, data, text):
    isa = gpuisa.target(target)
    assert (isa.decode(bytes.fromhex(data)).source, isa.encode(text).hex()) == (text, data)


@pytest.mark.parametrize(
    ("target", "text", "reason"),
    [
        ("gfx1250", "v_dual_add_f64 v[8:9], v[2:3], v[0:1] :: v_dual_add_f32 v7, s0, v0", "different VGPR banks"),
        ("gfx90a", "v_add_f64 v[1:2], v[2:3], v[4:5]", "must start at an even register"),
        ("gfx90a", "v_mfma_f32_32x32x1f32 a[0:31], v0, v1, v[0:31]", "both must be VGPRs, or both AGPRs"),
        ("gfx90a", "v_mfma_f32_32x32x1f32 a[0:31], v0, v1, a[2:33]", "same registers as the addend"),
        ("gfx900", "v_mfma_f32_32x32x1f32 a[0:31], v0, v1, 0", "it is on gfx908, gfx90a, gfx942"),
        ("gfx1100", "v_mov_b32_sdwa v0, v1", "it is on gfx803"),
        ("gfx1200", "global_load_b32 v1, v[2:3], off th:TH_LOAD_BYPASS", "SCOPE_SYS"),
        ("gfx1200", "s_mov_b64 s[0:1], lit64(1)", "no 64-bit literals"),
        ("gfx1250", "v_add_nc_u64 v[0:1], v[0:1], lit(0x123456789)", "does not fit"),
    ],
)
def test_refusals(target, text, reason):
    with pytest.raises(gpuisa.AsmError, match=reason):
        gpuisa.target(target).encode(text)


def test_an_integer_fits_where_the_form_carries_64_bits():
    assert (
        gpuisa.target("gfx1250").encode("v_add_nc_u64 v[0:1], lit(0x123456789), v[0:1]")[4:].hex() == "8967452301000000"
    )


def test_a_flag_without_a_bit_gives_a_warning():
    with pytest.warns(gpuisa.AsmWarning, match="no bit for scc"):
        gpuisa.target("gfx90a").encode("flat_atomic_min_f64 v[0:1], v[2:3] scc")


def test_a_high_half_is_never_lost_on_gfx12(cli):
    data, isa = bytes.fromhex("020835d500020200"), gpuisa.target("gfx1200")
    instruction = isa.decode(data)
    assert instruction.text == "v_mul_f16_e64 v2, s0, v1"
    assert instruction.source == "v_mul_f16_e64 v2, s0, v1 op_sel:[1,0,0]" and isa.encode(instruction.source) == data
    assert instruction.source in cli("dis", "-t", "gfx1200", "--hex", data.hex()).out
    assert "op_sel:[1,0,0]" in gpuisa.target("gfx1200", "+real-true16").decode(data).text


@pytest.mark.parametrize("unknown", ["0000ffd700010200", "0000ffd7ff000200deadbeef", "7cc03fee0000000000000000"])
def test_an_unknown_opcode_is_one_item_of_data(unknown):
    isa = gpuisa.target("gfx1250")
    first, second = isa.disassemble(bytes.fromhex(unknown) + isa.encode("s_endpgm"))
    assert first.is_data and isa.encode(first.source).hex() == unknown and second.text == "s_endpgm"


def test_agprs_are_read_and_written():
    isa = gpuisa.target("gfx942")
    instruction = isa.decode(isa.encode("v_mfma_f32_4x4x1_16b_f32 a[0:3], v0, a9, a[4:7]"))
    assert instruction.writes == ("a0", "a1", "a2", "a3")
    assert instruction.reads[:6] == ("v0", "a9", "a4", "a5", "a6", "a7")


@pytest.mark.parametrize("name", MODELS)
def test_every_model_has_its_table(name):
    for each in (name, *MODELS[name].others.split()):
        isa = gpuisa.target(each)
        assert isa.decode(isa.encode("v_mov_b32 v0, 1.0")).text == "v_mov_b32_e32 v0, 1.0"
