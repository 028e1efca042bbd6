"""`check` finds each kind of fault, and nothing in what compilers write."""

import json

import pytest
from conftest import BUNDLE
from samples import FILL, SCALE

import gpuisa
from gpuisa.analysis.check import findings
from gpuisa.analysis.function import Function
from gpuisa.assembler.core import Options
from gpuisa.assembler.reading import Request
from gpuisa.containers.code import Region
from gpuisa.program.build import build

LOAD = "global_load_dword v{}, v[8:9], off"


def found(target, *lines):
    built = build(Request("\n".join(lines), "<test>", target, "", None, Options(True)), False)
    return findings(Function(None, Region("raw", "", 0, memoryview(built.checked())), built.target))


def sass(line, waits="------", read="-", write="-"):
    return f"[B{waits}:R{read}:W{write}:-:S02] {line}"


@pytest.mark.parametrize(
    ("target", "before", "wait", "weaker", "user"),
    [
        ("gfx900", [LOAD.format(0), LOAD.format(1)], "s_waitcnt vmcnt(1)", "s_waitcnt vmcnt(2)", "v_mov_b32 v2, v0"),
        ("gfx900", [LOAD.format(0)], "s_waitcnt vmcnt(0)", "s_waitcnt lgkmcnt(0)", "v_mov_b32 v0, 1"),
        # Scalar loads return in any order.
        (
            "gfx900",
            ["s_load_dword s0, s[2:3], 0", "s_load_dword s1, s[2:3], 4"],
            "s_waitcnt lgkmcnt(0)",
            "s_waitcnt lgkmcnt(1)",
            "s_mulk_i32 s0, 3",
        ),
        # From GFX10 on, a store does not count.
        (
            "gfx1030",
            [LOAD.format(0), "global_store_dword v[8:9], v1, off"],
            "s_waitcnt vmcnt(0)",
            "s_waitcnt vmcnt(1)",
            "v_mov_b32 v2, v0",
        ),
        ("gfx942", ["ds_read_b64 v[0:1], v4"], "s_waitcnt lgkmcnt(0)", "s_nop 0", "v_mov_b32 v2, v1"),
        ("gfx1200", ["ds_load_b32 v0, v4"], "s_wait_loadcnt_dscnt 0x0", "s_wait_loadcnt 0", "v_mov_b32 v2, v0"),
        ("gfx1200", ["s_load_b32 s0, s[2:3], 0"], "s_wait_kmcnt 0", "s_wait_dscnt 0", "v_mov_b32 v2, s0"),
        ("sm_80", [sass("LDS.64 R4, [R2]", write=1)], sass("NOP", "-1----"), sass("NOP", "0-----"), sass("MOV R6, R5")),
        ("sm_90", [sass("STS [R2], R4", read=3)], sass("NOP", "---3--"), sass("NOP"), sass("MOV R4, RZ")),
        ("sm_90", [sass("STL [R1], R4", read=3)], sass("NOP", "---3--"), sass("NOP"), sass("LDL R4, [R1+0x8]")),
        ("sm_52", [sass("LDG R4, [R2]", write=0)], sass("NOP", "0-----"), sass("NOP"), sass("MOV R6, R4")),
    ],
)
def test_a_wait_that_is_too_weak(target, before, wait, weaker, user):
    end = "s_endpgm" if target.startswith("gfx") else sass("EXIT")
    assert found(target, *before, wait, user, end) == []
    (finding,) = found(target, *before, weaker, user, end)
    assert finding.rule == "missing-wait"
    assert all(line.split("] ")[-1 if "S02" in line else 0].split()[0] in finding.message for line in (before[0], user))


def test_one_path_without_a_wait_is_enough():
    lines = [LOAD.format(0), "s_cbranch_scc0 use", "s_waitcnt vmcnt(0)", "use: v_mov_b32 v1, v0", "s_endpgm"]
    (finding,) = found("gfx900", *lines)
    assert (finding.address, finding.other) == (16, 0)
    assert finding.message.endswith("put s_waitcnt vmcnt(0) before it")


def test_a_load_from_the_last_round_of_a_loop():
    lines = ["again: v_mov_b32 v1, v0", LOAD.format(0), "s_cbranch_scc0 again", "s_endpgm"]
    assert [(each.address, each.other) for each in found("gfx900", *lines)] == [(0, 4)]


@pytest.mark.parametrize(
    ("target", "lines", "rule", "words"),
    [
        ("gfx900", ["s_branch 100", "s_endpgm"], "bad-branch", "outside the code"),
        ("gfx900", ["s_cbranch_scc0 1", "s_mov_b32 s0, 0x12345", "s_endpgm"], "bad-branch", "inside an instruction"),
        ("gfx900", ["s_cbranch_scc0 last", "s_endpgm", "last: s_nop 0"], "runs-off-end", "s_endpgm"),
        ("gfx900", [".long 0xffffffff", "s_endpgm"], "undecodable", "gfx900"),
        ("sm_90", [sass("@P0 EXIT")], "runs-off-end", "EXIT"),
        ("sm_90", [sass("BRA 0x400")], "bad-branch", "outside the code"),
    ],
)
def test_faults_of_control_flow(target, lines, rule, words):
    (finding,) = found(target, *lines)
    assert finding.rule == rule
    assert words in finding.message


def test_data_that_is_never_run_is_no_fault():
    assert found("gfx900", "s_endpgm", ".long 0xffffffff") == []


@pytest.mark.parametrize(
    ("text", "target", "old", "new"),
    [(FILL, "gfx942", "v_lshlrev_b32 v1, 2, v0", "v_lshlrev_b32 v90, 2, v0"), (SCALE, "sm_90", None, None)],
)
def test_a_register_beyond_the_declared_count(text, target, old, new):
    data, isa = gpuisa.assemble(text, target), gpuisa.target(target)
    old = old or "[B--2---:R-:W-:Y:S06] MOV R5, 0x3f800000"
    assert gpuisa.check(gpuisa.open(data)) == []
    changed = data.replace(isa.encode(old), isa.encode(new or old.replace("R5", "R90")))
    assert [each["rule"] for each in gpuisa.check(gpuisa.open(changed))] == ["register-count"]


def test_the_command_and_asm_check(cli, tmp_path):
    assert cli("check", BUNDLE, "-j2").out == ""
    (tmp_path / "k.s").write_text(FILL.replace("s_waitcnt lgkmcnt(0)", ""))
    assert "missing-wait" in cli("asm", "--check", "-t", "gfx942", "k.s", "-o", "k.co", status=1).err
    assert not (tmp_path / "k.co").exists()
    cli("asm", "-t", "gfx942", "k.s", "-o", "k.co")
    record = json.loads(cli("check", "k.co", "--json", status=1).out)
    assert (record["kernel"], record["rule"]) == ("fill", "missing-wait")
    assert [record] == gpuisa.check(gpuisa.open(tmp_path / "k.co"))


@pytest.mark.parametrize("level", ["-O0", "-O2"])
@pytest.mark.parametrize("target", ["gfx803", "gfx942", "gfx1100", "gfx1200"])
def test_nothing_is_found_in_what_clang_writes(clang, target, level):
    assert gpuisa.check(gpuisa.open(clang(target, ".co", level))) == []


@pytest.mark.parametrize("target", ["sm_61", "sm_75", "sm_90", "sm_120"])
def test_nothing_is_found_in_what_nvcc_writes(nvcc, target):
    assert gpuisa.check(gpuisa.open(nvcc(target))) == []
