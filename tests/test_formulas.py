"""Formulas, their figures, and trying one instruction. The emulator is the judge of all three."""

import json
import random
import re

import form_samples
import numpy as np
import pytest
from conftest import BUNDLE

import gpuisa
from gpuisa.catalog import architecture_of
from gpuisa.emulator.single_wave import SingleWave
from gpuisa.formulas.formula import brief_formulas, formula_of
from gpuisa.formulas.statements import InstructionMeaning
from gpuisa.formulas.trial import inputs_of, run_instruction
from gpuisa.isa.decoded import decode_word, disassemble
from gpuisa.reference.behaviour import InstructionBehaviour
from gpuisa.reference.manual import Manual
from gpuisa.reference.page_behaviour import PageBehaviour, roles_of
from gpuisa.semantics import floats
from gpuisa.semantics.actions import RegisterWrite, Unrunnable
from gpuisa.semantics.types import F16, F32
from gpuisa.semantics.values import PER_LANE, Verb, parts_of, register


def decoded(name, line):
    target = gpuisa.target(name)
    instructions = disassemble(architecture_of(target), target.encode(line))
    return next(instruction for instruction in instructions if not instruction.is_bundle_header)


@pytest.mark.parametrize(
    ("target", "line", "formula"),
    [
        ("sm_80", "LOP3.LUT R0, R1, R2, R3, 0x96, !PT", "R0 = R1 ^ R2 ^ R3"),
        ("sm_80", "LOP3.LUT R0, R1, 0xff, RZ, 0xc0, !PT", "R0 = R1 & 0xff"),
        ("sm_80", "IADD3 R0, R1, -R2, RZ", "R0 = R1 - R2"),
        ("sm_80", "IMAD.WIDE R2, R0, 0x4, R6", "R[2:3] = i64(R0.i32) * 4 + R[6:7]"),
        ("sm_80", "ISETP.GE.AND P0, PT, R0, c[0x0][0x160], PT", "P0 = R0.i32 >= c[0][0x160].i32"),
        ("sm_80", "@!P1 LDS.64 R2, [R4+0x10]", "if not P1: R[2:3] = shared[R4 + 16].u64"),
        ("sm_80", "FADD.RZ R0, R1, -0.1", "R0.f32 = rounded_to_zero(R1.f32 + -0.1)"),
        ("sm_80", "BSYNC B1", "wait for the lanes in from_lane(B1, trailing_zeros(active))"),
        ("sm_80", "@P0 BRA 0x40", "if P0: go to 0x40"),
        ("gfx1100", "v_lshl_add_u32 v0, s15, 8, v1", "v0 = (s15 << 8) + v1"),
        ("gfx900", "v_cmp_gt_i32 vcc, s0, v1", "vcc[lane] = s0.i32 > v1.i32 (lanes that are off get 0)"),
        ("gfx900", "v_cndmask_b32 v0, v1, v2, vcc", "v0 = vcc[lane] ? v2 : v1"),
        ("gfx900", "v_swap_b32 v0, v1", "v0 = v1; v1 = v0 (each line reads the old values)"),
        ("gfx900", "s_waitcnt vmcnt(1)", "wait until vmcnt <= 1"),
        ("gfx900", "global_store_dword v0, v1, s[2:3] offset:-8", "memory[u64(v0) + (s[2:3] - 8)].u32 = v1"),
        ("gfx1030", "v_fma_f16 v0, v1, v2, 1.0 op_sel:[1,0,0,1]", "v0.f16[1] = fma(v1.f16[1], v2.f16[0], 1.0)"),
        ("sm_13", "IADD R0, R1, R2", "R0 = R1 + R2"),
    ],
)
def test_a_formula_has_the_instructions_own_operands(target, line, formula):
    assert formula_of(decoded(target, line)).brief == formula


def test_an_instruction_without_semantics_says_so():
    formula = formula_of(decoded("gfx900", "image_load v[0:3], v[4:7], s[8:15] dmask:0xf"))
    assert formula.text_lines == ["It has no formula, and cannot be run: it has no semantics."]


@pytest.mark.parametrize("line", ["HMMA.16816.F32.TF32 R8, R16, R24, R32", "IMMA.8832.S8.S8 R8, R16.ROW, R24.COL, R32"])
def test_a_product_of_a_shape_that_ptx_lacks_has_none(line):
    assert "its shape and its types do not go together" in formula_of(decoded("sm_80", line)).absence


def test_one_word_at_two_addresses_has_two_formulas():
    target = gpuisa.target("gfx900")
    code = target.encode("s_getpc_b64 s[0:1]") * 2
    assert list(brief_formulas(disassemble(architecture_of(target), code))) == ["s[0:1] = 4", "s[0:1] = 8"]


def meanings(name, share):
    architecture = architecture_of(gpuisa.target(name))
    manual, rng = Manual(architecture), random.Random(0)
    variants = [own for each in manual.names.values() if rng.random() < share for own in manual.variants(each)]
    instructions = [decode_word(architecture, variant.word, variant.size, 0) for variant in variants]
    if name.startswith("gfx"):
        instructions += form_samples.sample_of(architecture, 2, share)
    for instruction in filter(None, instructions):
        try:
            yield InstructionMeaning(instruction)
        except Unrunnable:
            continue


def wave_with_random_registers(meaning, terms, rng):
    wave = SingleWave(meaning.instruction, meaning.semantics)
    for part in (part for term in terms for part in parts_of(term)):
        is_register = part.verb in (Verb.REGISTER, Verb.KEPT)
        if is_register and not re.match("exec|active|alive|present|next|mode", part.detail):
            choices = [rng.getrandbits(32), rng.randrange(40), 0x3F800000 + rng.getrandbits(24)]
            wave.put(part, [rng.choice(choices) for _ in range(wave.lanes if part.extent else 1)])
    return wave


def check_formulas(name, share):
    rng, count = random.Random(1), 0
    for meaning in meanings(name, share):
        assert formula_of(meaning.instruction).lines, meaning.instruction.text
        values = [action.value for action in meaning.computation.actions if isinstance(action, RegisterWrite)][:2]
        if any(part.verb in (Verb.LOAD, Verb.PACKED) for value in values for part in parts_of(value)):
            continue
        wave = wave_with_random_registers(meaning, values, rng)
        for value in values:
            count += 1
            assert wave.value_of(meaning.simplify(value)) == wave.value_of(value), meaning.instruction.text
    assert count > 10


@pytest.mark.parametrize(("name", "share"), [("gfx950", 0.03), ("sm_90", 0.1)])
def test_some_formulas_compute_what_the_emulator_does(name, share):
    check_formulas(name, share)


@pytest.mark.exhaustive
@pytest.mark.parametrize("name", ["gfx803", "gfx950", "gfx1201", "sm_13", "sm_61", "sm_75", "sm_90", "sm_120"])
def test_whatever_can_be_run_has_a_formula_that_computes_the_same(name):
    check_formulas(name, 1)


@pytest.mark.parametrize("table", range(1, 255, 3))
def test_python_reads_a_bitwise_formula_as_the_emulator_runs_it(table):
    instruction = decoded("sm_80", f"LOP3.LUT R0, R1, R2, R3, {table:#x}, !PT")
    registers = {"R1": 0xF0, "R2": 0xCC, "R3": 0xAA}
    exec(formula_of(instruction).brief, registers)
    assert registers["R0"] & 0xFF == table


def test_the_truth_table_shows_how_it_is_built():
    (figure,) = InstructionBehaviour(decoded("gfx950", "v_bitop3_b32 v0, v1, v2, v3 bitop3:0xc0")).figures
    assert "0xf0 & 0xcc gives 0xc0" in figure.caption
    assert [row[-1] for row in figure.rows] == list("00000011")


def test_the_selectors_of_bytes_are_listed():
    (figure,) = InstructionBehaviour(decoded("gfx900", "v_perm_b32 v0, v1, v2, v3")).figures
    gives = dict(figure.rows)
    assert (gives["0"], gives["7"], gives["12"], gives["13"]) == ("v2.u8[0]", "v1.u8[3]", "0", "0xff")


@pytest.mark.parametrize(
    ("target", "line", "first_lanes"),
    [
        ("gfx900", "v_mov_b32 v0, v1 row_shr:2 row_mask:0xf bank_mask:0xf", "- - 0 1 2 3"),
        ("gfx900", "v_mov_b32 v0, v1 row_shr:2 row_mask:0xf bank_mask:0xd bound_ctrl:1", "z z 0 1 - -"),
        ("gfx1100", "v_mov_b32 v0, v1 dpp8:[7,6,5,4,3,2,1,0]", "7 6 5 4 3 2"),
        ("gfx900", "ds_swizzle_b32 v0, v1 offset:swizzle(SWAP,2)", "2 3 0 1 6 7"),
        ("sm_80", "SHFL.UP PT, R0, R1, 0x1, 0x0", "0 0 1 2 3 4"),
    ],
)
def test_patterns_of_lanes_are_drawn(target, line, first_lanes):
    (figure,) = InstructionBehaviour(decoded(target, line)).figures
    assert list(figure.rows[0][1:7]) == first_lanes.split()


def test_a_comparison_does_not_show_lane_0_for_a_missing_partner():
    line = "v_cmp_eq_u32_dpp vcc_lo, v1, v2 row_shr:1 row_mask:0xf bank_mask:0xf"
    assert not InstructionBehaviour(decoded("gfx1100", line)).figures


def registers_of(layout):
    bank, first, last = re.fullmatch(r"(\D+?)\[?(\d+):?(\d*)\]?", layout.registers).groups()
    return [register(f"{bank}{index}", PER_LANE) for index in range(int(first), int(last or first) + 1)]


@pytest.mark.parametrize(
    ("target", "line"),
    [
        ("gfx942", "v_mfma_f32_4x4x4_16b_f16 v[0:3], v[4:5], v[6:7], v[8:11]"),
        ("gfx1201", "v_wmma_f32_16x16x16_f16 v[0:7], v[8:11], v[12:15], v[16:23]"),
        ("gfx1100", "v_wmma_f32_16x16x16_f16 v[0:7], v[8:15], v[16:23], v[24:31]"),
        ("sm_80", "HMMA.1688.F32 R0, R4, R8, R12"),
    ],
)
def test_matrices_laid_out_as_shown_give_their_product(target, line):
    instruction, rng = decoded(target, line), np.random.default_rng(0)
    *sources, result = InstructionBehaviour(instruction).layouts
    wave, matrices = SingleWave(instruction, instruction.architecture.semantics), []
    for layout in sources:
        matrix = rng.integers(-4, 5, (layout.shape.blocks, layout.shape.rows, layout.shape.columns))
        held = [0] * wave.lanes
        for block, row, column, cell in layout.elements():
            type = F16 if layout.bits == 16 else F32
            held[cell.lane] |= floats.encode(type, float(matrix[block, row, column])) << cell.bit
        for index, own in enumerate(registers_of(layout)):
            wave.put(own, [bits >> 32 * index & 0xFFFFFFFF for bits in held])
        matrices.append(matrix)
    wave.run()
    expected, words = matrices[0] @ matrices[1] + matrices[2], list(map(wave.get, registers_of(result)))
    for block, row, column, cell in result.elements():
        assert floats.decode(F32, words[cell.bit // 32][cell.lane]) == expected[block, row, column]


@pytest.mark.parametrize(
    ("target", "line", "values", "results"),
    [
        ("gfx900", "v_add_f32 v0, v1, v2", {"v1": "1.5", "v2": "2"}, {"v0": "3.5 (0x40600000)"}),
        ("gfx900", "v_pk_mul_f16 v0, v1, v1", {"v1": "0x40003c00"}, {"v0": "1.0 | 4.0 (0x44003c00)"}),
        ("gfx900", "s_add_u32 s0, s1, s2", {"s1": "-1", "s2": "3"}, {"s0": "2", "scc": "1"}),
        ("gfx900", "v_cmp_lt_f64 vcc, v[0:1], v[2:3]", {"v[2:3]": "1e-300"}, {"vcc": "true"}),
        ("sm_13", "FADD R0, R1, R2 !{end=1}", {"R1": "1", "R2": "2"}, {"R0": "3.0 (0x40400000)"}),
        ("sm_80", "@P0 MOV R0, 0x7", {"P0": "1, 0"}, {"R0": ", ".join(["7, 0"] * 16)}),
        ("sm_80", "SHFL.IDX PT, R0, R1, 0x5, 0x1f", {"R1": "lane"}, {"R0": "5"}),
    ],
)
def test_an_instruction_runs_on_typed_values(target, line, values, results):
    instruction = decoded(target, line)
    assert set(values) <= set(inputs_of(instruction))
    assert dict(run_instruction(instruction, values)) == results


@pytest.mark.parametrize(
    ("line", "values", "message"),
    [
        ("v_mov_b32 v0, s1", {"s1": "1, 2"}, "s1 has one value for all lanes"),
        ("v_mov_b32 v0, v1", {"v1": "0x100000000"}, "does not fit in v1"),
        ("v_mov_b32 v0, v1", {"v1": "one"}, "v1 takes an integer, not 'one'"),
        ("v_mov_b32 v0, v1", {"v2": "1"}, "it reads v1"),
        ("ds_read_b32 v0, v1", {}, "it uses memory"),
        ("s_endpgm", {}, "it computes no value"),
    ],
)
def test_what_cannot_be_tried_is_refused(line, values, message):
    with pytest.raises(gpuisa.RunError, match=message):
        run_instruction(decoded("gfx900", line), values)


def test_a_load_that_the_formula_leaves_out_is_refused_too():
    with pytest.raises(gpuisa.RunError, match="it uses memory"):
        run_instruction(decoded("sm_80", "LOP3.LUT R0, R1, c[0x0][0x160], R2, 0xf0, !PT"), {})


def test_a_page_has_roles_an_example_and_the_effect_of_each_modifier():
    architecture = architecture_of(gpuisa.target("gfx942"))
    page, variants = PageBehaviour(architecture), Manual(architecture).variants("v_sub_f32")
    short, long = (page.of(variant) for variant in variants[:2])
    assert short.formula.lines == ["vdst.f32 = src0.f32 - src1.f32"]
    assert short.example.sentence == "With v1 = 1.5 and v2 = -0.25, it gives v0 = 1.75 (0x3fe00000)."
    assert dict(long.figures[0].rows)["clamp"].startswith("vdst.f32 = clamp01(src0.f32 - src1.f32). clamp01(a) keeps")


@pytest.mark.parametrize(
    ("target", "line", "title", "text"),
    [
        ("gfx900", "ds_read_b32 v0, v1", "waits", "for lgkmcnt, before its result is used"),
        ("gfx1201", "global_store_b32 v[0:1], v2, off", "waits", "for storecnt, to know that it is done"),
        ("sm_80", "LDS R0, [R1]", "latency", "variable"),
        ("sm_80", "FADD R0, R1, R2", "unit", "FMA"),
    ],
)
def test_the_machine_model_gives_the_unit_the_latency_and_the_waits(target, line, title, text):
    assert dict(InstructionBehaviour(decoded(target, line)).facts)[title] == text


def test_a_page_shows_each_kind_of_dpp_pattern():
    architecture = architecture_of(gpuisa.target("gfx900"))
    page, variants = PageBehaviour(architecture), Manual(architecture).variants("v_mov_b32")
    patterns = dict(page.of(next(own for own in variants if own.title.endswith("dpp"))).figures[-1].rows)
    assert patterns["row_half_mirror"].startswith("7 6 5 4 3 2 1 0 15 ")
    assert patterns["row_bcast:31"].endswith("- 31 31 31 31")
    assert not any(name.startswith("row_xmask") for name in patterns)


def test_neighbouring_registers_keep_their_own_roles():
    instruction = decoded("sm_80", "SHF.R.U64 R0, R1, 0x5, R2")
    assert formula_of(instruction, roles_of(instruction)).brief == "Rd = (join(Ra, Rb) >> 5).u32"


@pytest.mark.parametrize(("target", "name"), [("sm_90", "LOP3"), ("gfx950", "v_bitop3_b32")])
def test_an_examples_truth_table_is_not_0(target, name):
    assert "0xea" in Manual(architecture_of(gpuisa.target(target))).variants(name)[0].example


def test_commands_print_formulas(cli):
    assert "does    v0 = v1 + 1\n" in cli("explain", "-t", "gfx900", "v_add_u32 v0, 1, v1").out
    assert "vdst = src0 & src1" in cli("doc", "-t", "gfx900", "v_and_b32").out
    path = BUNDLE
    plain, commented = (cli("dis", path, *more).out for more in (["--arrows"], ["--arrows", "--formulas"]))
    assert "end the wave" in commented
    assert all(long.startswith(short) for short, long in zip(plain.splitlines(), commented.splitlines(), strict=True))
    records = map(json.loads, cli("dis", path, "--formulas", "--json").out.splitlines())
    assert "end the wave" in [record.get("formula") for record in records]
