"""Races with copies that only the addresses show, which come from runs of a kernel's first thread."""

import random
import re

import numpy as np
import pytest
from matrix_kernels import LANES, WORDS, kernels_in, module_text
from sass_lines import at
from test_check import found

import gpuisa
from gpuisa.hazards.lane_values import LaneValues
from gpuisa.microcode.lowering import folded
from gpuisa.semantics.types import BOOL, I16, I32, I64, U8, U32, U64
from gpuisa.semantics.values import from_bits, join, maximum, minimum, select

END = at(5, "EXIT")
GROUP = at(4, "LDGDEPBAR", write=0)


def step(line):
    """It waits for every barrier but that of the copies."""
    return f"[B-12345:R-:W-:Y:S11] {line}"


def copy(address, guard=""):
    return step(f"{guard} LDGSTS.E.128 [{address}], desc[UR4][R2.64]") + "\n" + GROUP


def wait(groups):
    return step(f"DEPBAR.LE SB0, {groups}")


def read(address):
    return f"[B-12345:R2:W1:Y:S11] LDS R4, [{address}]"


def messages(*lines, target="sm_90"):
    return [finding.message for finding in found(target, *lines) if "shared memory" in finding.message]


TWO_BUFFERS = step("MOV R0, 0x100"), copy("R0"), copy("R0+0x400"), wait(1)


@pytest.mark.parametrize(
    ("offset", "is_racing"), [(0, False), (0x3FC, False), (0x400, True), (0x40C, True), (0x410, False)]
)
def test_only_the_bytes_of_the_unfinished_copy_are_at_fault(offset, is_racing):
    said = messages(*TWO_BUFFERS, read(f"R0+{offset:#x}"), wait(0), END)
    assert [f"reads shared memory at {0x100 + offset:#x} in thread 0" in own for own in said] == [True] * is_racing


def test_a_write_is_at_fault_too():
    write = "[B-12345:R2:W-:Y:S11] STS [R0+0x400], R6"
    (message,) = messages(*TWO_BUFFERS, read("R0"), write, END)
    assert "writes shared memory at 0x500" in message
    assert messages(*TWO_BUFFERS, read("R0"), wait(0), write, END) == []


def test_a_copy_that_its_guard_leaves_out_fills_nothing():
    start = step("MOV R0, 0x100"), step("ISETP.EQ.AND P0, PT, R0, 0x100, PT"), copy("R0")
    assert messages(*start, copy("R0+0x400", "@!P0"), wait(1), read("R0+0x400"), END) == []
    assert messages(*start, copy("R0+0x400", "@P0"), wait(1), read("R0+0x400"), END)


def test_an_address_that_is_not_known_is_no_finding():
    exchange = "[B-12345:R2:W1:Y:S11] SHFL.BFLY PT, R1, R0, 0x1, 0x1f"
    assert messages(*TWO_BUFFERS, exchange, read("R1+0x400"), wait(0), END) == []


def test_an_address_is_followed_through_a_spill():
    spill = step("MOV R1, 0x40"), "[B-12345:R2:W-:Y:S11] STL [R1+0x4], R0", "[B-12345:R2:W1:Y:S11] LDL R5, [R1+0x4]"
    assert messages(*TWO_BUFFERS, *spill, read("R5+0x400"), wait(0), END)


def test_an_address_at_the_end_of_a_long_chain():
    chain = [step("IADD3 R0, R0, 0x1, RZ")] * 0x400
    assert messages(*TWO_BUFFERS, *chain, read("R0"), wait(0), END)


def test_arguments_are_found_that_lead_to_the_race():
    argument = "[B-12345:R-:W1:Y:S11] LDC R8, c[0x0][0x210]", step("ISETP.NE.AND P0, PT, R8, 0x2, PT")
    assert messages(*TWO_BUFFERS, *argument, step("@P0 EXIT"), read("R0+0x400"), wait(0), END)


def test_addresses_that_follow_different_arguments_are_not_compared():
    """The host may keep them apart."""
    offsets = [f"[B-12345:R-:W1:Y:S11] LDC R{number}, c[0x0][{0x210 + 4 * number:#x}]" for number in (0, 1)]
    start = *offsets, copy("RZ+0x1000"), copy("R0"), wait(1)
    assert messages(*start, read("R1"), wait(0), END) == []
    assert messages(*start, read("R0"), wait(0), END)


def test_a_path_that_no_arguments_take_is_no_finding():
    """The second copy and the read are under opposite tests of one argument."""
    start = step("MOV R0, 0x100"), "[B-12345:R-:W1:Y:S11] LDC R8, c[0x0][0x210]", copy("R0"), wait(0)
    copying = step("ISETP.GT.AND P0, PT, R8, 0x10, PT"), step("@P0 BRA on"), copy("R0"), "on:"
    reading = step("ISETP.LT.AND P1, PT, R8, {}, PT"), step("@P1 EXIT"), read("R0"), END
    assert messages(*start, *copying, *(line.format("0x11") for line in reading)) == []
    assert messages(*start, *copying, *(line.format("RZ") for line in reading))


@pytest.mark.parametrize(("skipped", "is_racing"), [("MOV R9, RZ", True), ("MOV R0, RZ", False), (wait(0), False)])
def test_a_branch_on_data_may_go_either_way(skipped, is_racing):
    branch = read("R0"), step("ISETP.EQ.AND P0, PT, R4, RZ, PT"), step("@P0 BRA on")
    line = skipped if skipped.startswith("[") else step(skipped)
    assert bool(messages(*TWO_BUFFERS, *branch, line, "on:", read("R0+0x400"), wait(0), END)) == is_racing


def test_a_group_that_another_warp_is_told_of_too_soon():
    consumer = "[B-12345:R2:W1:Y:S11] SYNCS.PHASECHK.TRANS64.TRYWAIT P1, [UR6], R7", read("R0"), END
    for waits, count in (([], 1), ([wait(0)], 0)):
        findings = found("sm_90", step("@P0 BRA other"), copy("R0"), *waits, END, "other:", *consumer)
        assert sum("nothing ever waits for that" in finding.message for finding in findings) == count


def store(address):
    lines = step(f"UMOV UR8, {address}"), "[B-12345:R2:W-:Y:S11] UTMASTG.2D [UR8], [UR4]"
    return "\n".join([*lines, "[B-12345:R0:W-:Y:S11] UTMACMDFLUSH"])


@pytest.mark.parametrize(("groups_left", "is_racing"), [(1, False), (2, True)])
def test_the_source_of_a_bulk_store_in_a_warp_that_has_that_part(groups_left, is_racing):
    """The first four warps leave. The next wait for them at a barrier in memory, and use two buffers in turn."""
    part = "[B------:R-:W1:Y:S11] S2R R0, SR_TID.X", step("ISETP.LT.AND P0, PT, R0, 0x80, PT"), step("@P0 EXIT")
    test = "[B-12345:R2:W1:Y:S11] SYNCS.PHASECHK.TRANS64.TRYWAIT P1, [UR6], R7"
    write = "[B-12345:R2:W-:Y:S11] STS [R0+0x380], R6"
    lines = *part, "spin:", test, step("@!P1 BRA spin"), store("0x400"), store("0x800"), wait(groups_left)
    said = messages(*lines, read("R0+0x780"), write, wait(0), END)
    assert [bool(re.search("at 0x400 in thread 128, .* still be reading it", own)) for own in said] == [
        True
    ] * is_racing


@pytest.mark.parametrize("target", ["gfx90a", "gfx942", "gfx950"])
def test_two_buffers_in_lds(target):
    load = "buffer_load_dword v0, s[4:7], 0 offen lds"
    start = "s_mov_b32 m0, 0", "s_nop 0", load, "s_mov_b32 m0, 0x400", "s_nop 0", load, "s_waitcnt vmcnt(1)"
    end = "s_waitcnt vmcnt(0) lgkmcnt(0)", "s_endpgm"
    assert messages(*start, "ds_read_b32 v2, v0", *end, target=target) == []
    (message,) = messages(*start, "ds_read_b32 v2, v0 offset:1024", *end, target=target)
    assert "reads shared memory at 0x400" in message


@pytest.mark.parametrize("target", ["gfx90a", "gfx950"])
@pytest.mark.parametrize(("address", "is_racing"), [("v_or_b32 v1, 0x400, v0", True), ("v_or_b32 v1, s9, v0", False)])
def test_an_argument_that_only_switches_lanes_off_is_no_part_of_an_address(target, address, is_racing):
    load = "buffer_load_dword v0, s[4:7], 0 offen lds"
    copies = "s_mov_b32 m0, 0", "s_nop 0", load, "s_mov_b32 m0, 0x400", "s_nop 0", load, "s_waitcnt vmcnt(1)"
    bounded = "s_or_b32 s9, s8, 0x400", "v_cmp_ge_u32 vcc, s8, v0", "s_and_saveexec_b64 s[10:11], vcc", address
    end = "ds_read_b32 v2, v1", "s_waitcnt vmcnt(0) lgkmcnt(0)", "s_endpgm"
    found = messages(*copies, *bounded, *end, target=target)
    assert ["reads shared memory at 0x400" in message for message in found] == [True] * is_racing


# Three buffers in a ring, for as many rounds as the buffer's first word says. Then their memory is used again.
RING = """ld.global.u32 %r20, [%g + 4]; mad.lo.u32 %u, %t, 16, %s; mad.wide.u32 %h, %t, 16, %g;
    cp.async.cg.shared.global [%u], [%h], 16; cp.async.commit_group;
    cp.async.cg.shared.global [%u + 512], [%h], 16; cp.async.commit_group;
    mov.u32 %r21, 0; mov.u32 %r22, 1024;
    again: .pragma "nounroll"; cp.async.wait_group {in_loop}; bar.sync 0;
    add.u32 %v, %u, %r21; ld.shared.b32 %r23, [%v]; add.u32 %r0, %r0, %r23;
    add.u32 %v, %u, %r22; cp.async.cg.shared.global [%v], [%h], 16; cp.async.commit_group;
    mov.u32 %r22, %r21; add.u32 %r21, %r21, 512; setp.eq.u32 %p, %r21, 1536; selp.u32 %r21, 0, %r21, %p;
    sub.s32 %r20, %r20, 32; setp.gt.s32 %p, %r20, 0; @%p bra again;
    cp.async.wait_group {at_end}; bar.sync 0; ld.shared.b32 %r1, [%u + 512];"""


@pytest.mark.parametrize("target", ["sm_80", "sm_90", "sm_120"])
@pytest.mark.parametrize(("in_loop", "at_end"), [(1, 0), (2, 0), (1, 1), (1, 2)])
def test_a_compiled_ring_has_a_finding_just_if_some_run_faults(ptxas, target, in_loop, at_end):
    (kernel,) = kernels_in(ptxas(target, module_text(target, [RING.format(in_loop=in_loop, at_end=at_end)])), 1)
    faults = []
    for rounds in (3, 4, 5):
        buffer = np.full(4 * LANES, 32 * rounds, np.uint32)
        try:
            gpuisa.run(kernel, 1, LANES, [np.zeros((LANES, WORDS), np.uint32), buffer])
        except gpuisa.RunError as error:
            faults.append(str(error))
    assert all(re.search("has waited for its copy", fault) for fault in faults)
    assert bool(faults) == ((in_loop, at_end) != (1, 0)) == bool(gpuisa.check(kernel))


@pytest.mark.parametrize("type", [U8, I16, U32, I32, U64, I64])
def test_the_integers_of_one_lane_are_those_of_the_emulator(type):
    rng = random.Random(type.name)
    for _ in range(200):
        a, b = (from_bits(rng.choice([0, 1, -1, type.sign_bit, rng.getrandbits(64)]), type) for _ in "ab")
        count = from_bits(rng.randrange(80), U32)
        terms = [
            a + b,
            a - b,
            a * b,
            a & b,
            a | b,
            a ^ b,
            ~a,
            -a,
            abs(a),
            a << count,
            a >> count,
            a == b,
            a < b,
            a <= b,
        ]
        terms += [minimum(a, b), maximum(a, b), select(a < b, a, b), a.to(I64), a.to(U8), (a < b).to(U32)]
        terms += [a.field(type.bits - 8, U8), a.field(1, BOOL), join(a.read_as(U8), b.read_as(U8))]
        assert [LaneValues(LANES).of(term) for term in terms] == [folded(term).detail for term in terms]
