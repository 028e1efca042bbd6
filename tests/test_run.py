"""`gpuisa.run`: launches, and the faults that hardware hides. Each test runs on the native machine and on its twin."""

import _thread
import signal
import threading

import numpy as np
import pytest
from conftest import BUNDLE
from launched import kernel_of

import gpuisa

LDS = ".amdhsa_group_segment_fixed_size 512"
STORE = "global_store_dword v1, v2, s[8:9]"
READ_OTHER_WAVE = f"v_xor_b32 v3, 256, v1\nds_read_b32 v2, v3\ns_waitcnt lgkmcnt(0)\n{STORE}"
pytestmark = pytest.mark.usefixtures("machine")


def output_of(body, settings="", threads=64, blocks=1, **options):
    out = np.zeros(threads, np.uint32)
    gpuisa.run(kernel_of(body, settings), blocks, threads, [out, np.arange(threads, dtype=np.uint32) + 7], **options)
    return out.tolist()


def fault_of(body, settings="", **options):
    with pytest.raises(gpuisa.RunError) as caught:
        output_of(body, settings, **options)
    return caught.value


@pytest.mark.parametrize("target", ["gfx900", "gfx1100"])
def test_saxpy(target):
    kernel, x, y = gpuisa.open(BUNDLE).kernel("saxpy", target), np.arange(300, dtype="f4"), np.ones(300, "f4")
    counts = gpuisa.run(kernel, 2, 256, [np.uint32(299), np.float32(2), x, y])
    assert y.tolist() == [*(2 * x[:299] + 1), 1]
    assert counts[kernel.address] == 512 // kernel.resources["wave_size"]


def test_an_edit_that_is_not_saved_is_run():
    kernel, out = kernel_of(f"v_mov_b32 v2, 1\n{STORE}"), np.zeros(1, "u4")
    kernel.replace(next(own for own in kernel.instructions() if own.mnemonic.startswith("v_mov")), "v_mov_b32 v2, 1000")
    gpuisa.run(kernel, 1, 1, [out, None])
    assert out[0] == 1000


def test_three_dimensions():
    settings = (
        ".amdhsa_system_vgpr_workitem_id 2\n.amdhsa_system_sgpr_workgroup_id_y 1\n.amdhsa_system_sgpr_workgroup_id_z 1"
    )
    body = """s_mul_i32 s4, s4, 3\ns_add_u32 s4, s4, s3\ns_lshl_b32 s4, s4, 1\ns_add_u32 s4, s4, s2
        s_mul_i32 s4, s4, 24
        v_mad_u32_u24 v3, v2, 3, v1\nv_mad_u32_u24 v3, v3, 4, v0\nv_add_u32 v3, s4, v3\nv_lshlrev_b32 v4, 2, v3
        global_store_dword v4, v3, s[8:9]"""
    out, prologue = np.zeros(288, "u4"), "s_load_dwordx2 s[8:9], s[0:1], 0\ns_waitcnt 0"
    gpuisa.run(kernel_of(body, settings, prologue=prologue), (2, 3, 2), (4, 3, 2), [out])
    assert out.tolist() == list(range(288))


def test_a_structure_may_hold_a_pointer():
    prologue = "s_load_dwordx4 s[8:11], s[0:1], 0\ns_waitcnt 0"
    kernel, out = kernel_of("v_mov_b32 v2, s8\nglobal_store_dword v0, v2, s[10:11]", prologue=prologue), bytearray(4)
    gpuisa.run(kernel, 1, 1, [(np.uint8(1), np.uint16(0x302), out)])
    assert out == b"\x01\x00\x02\x03"


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"args": [1, 2.0]}, "saxpy takes 4 arguments, not 2: 4 bytes, 4 bytes, a pointer, a pointer"),
        ({1: np.float64(2)}, "argument 2 has 4 bytes, and the float64 given has 8"),
        ({0: 1 << 40}, "argument 1 has 4 bytes, and cannot hold 1099511627776"),
        ({0: np.zeros(1)}, "argument 1 has 4 bytes, and a pointer has 8"),
        ({2: 5}, "argument 3 is a pointer, and 5 is no buffer"),
        ({2: [1.0]}, "argument 3 is a list"),
        ({2: np.zeros(8, "f4")[::2]}, "argument 3 is not contiguous"),
        ({2: np.zeros(8, ">f4")}, "argument 3 has the type >f4"),
        ({3: np.frombuffer(bytes(16), "f4")}, r"writes byte 0 of argument 4 \(16 bytes\), which is read-only"),
        ({3: None}, "outside every buffer, at address 0x0"),
        ({"grid": 0}, "grid must be 1 or more"),
        ({"block": (1, 1, 1, 1)}, "one to three dimensions"),
        ({"block": 1025}, "at most 1024 threads"),
        ({"shared": 1 << 20}, "at most 65536 bytes of shared memory"),
        ({"allow": ["all"]}, "there is no check 'all'"),
    ],
)
def test_a_wrong_launch_is_refused(change, message):
    arguments = [change.get(index, own) for index, own in enumerate([4, 2.0, np.ones(4, "f4"), np.ones(4, "f4")])]
    launch = {"grid": 1, "block": 4, "args": arguments} | {
        key: own for key, own in change.items() if isinstance(key, str)
    }
    with pytest.raises(gpuisa.RunError, match=message):
        gpuisa.run(gpuisa.open(BUNDLE).kernel("saxpy", "gfx900"), **launch)


def test_a_fault_says_where_and_leaves_the_buffers():
    kernel, x, y = gpuisa.open(BUNDLE).kernel("saxpy", "gfx900"), np.ones(330, "f4"), np.ones(1024, "f4")
    with pytest.raises(gpuisa.RunError) as caught:
        gpuisa.run(kernel, 4, 256, [1024, 2.0, x, y])
    assert str(caught.value) == (
        "saxpy: 0x1944 `global_load_dword v2, v[2:3], off` in block 1, wave 1, lane 10 (thread 74): "
        "its access of 4 bytes is outside every buffer, at byte 1320 of argument 3 (1320 bytes)"
    )
    assert (caught.value.address, caught.value.block, caught.value.wave, caught.value.lane) == (
        0x1944,
        (1, 0, 0),
        1,
        10,
    )
    assert (y == 1).all()


def test_a_fault_names_its_source_line(tool, tmp_path):
    (tmp_path / "k.cl").write_text("kernel void k(global int *out) {\n  out[1] = 1;\n  out[9] = 2;\n}\n")
    flags = "-target", "amdgcn-amd-amdhsa", "-mcpu=gfx1030", "-nogpulib", "-g", "-O1", "-c"
    tool("clang", *flags, tmp_path / "k.cl", "-o", tmp_path / "k.o")
    with pytest.raises(gpuisa.RunError, match=r"` \(k\.cl:3\) in block 0"):
        gpuisa.run(gpuisa.open(tmp_path / "k.o").kernel("k"), 1, 1, [np.zeros(2, "i4")])


def test_the_address_of_an_array_on_the_host_is_outside():
    victim = np.zeros(1, "u4")
    with pytest.raises(gpuisa.RunError, match="outside every buffer"):
        gpuisa.run(kernel_of("global_store_dword v1, v0, s[8:9]"), 1, 1, [np.uint64(victim.ctypes.data), victim])


@pytest.mark.parametrize(
    ("body", "settings", "message", "check"),
    [
        ("global_store_dword v1, v0, s[8:9] offset:-4", "", "at byte -4 of argument 1", None),
        ("ds_write_b32 v1, v0 offset:260", LDS, r"lane 63 .* byte 512 of shared memory \(512 bytes\)", "shared-bounds"),
        ("s_mov_b32 s4, 0\nscratch_store_dword off, v0, s4", "", "byte 0 of its private memory", None),
        (STORE, "", "what it stores depends on v2, which nothing had written when it read it", "unwritten"),
        (f"v_add_u32 v3, v5, v0\nv_mov_b32 v2, v3\n{STORE}", "", "on v5, .* when 0x.* `v_add_u32_e32 v3", "unwritten"),
        (f"v_mul_f32 v2, 0, v5\n{STORE}", "", "depends on v5", "unwritten"),
        (f"s_mov_b64 exec, 1\nv_mov_b32 v2, 1\ns_mov_b64 exec, 3\n{STORE}", "", "lane 1 .* on v2", "unwritten"),
        ("global_store_dword v5, v0, s[8:9]", "", "where it goes in memory depends on v5", "unwritten"),
        ("s_cmp_eq_u32 s20, 0\ns_cbranch_scc1 1\ns_nop 0", "", "what it does depends on s20", "unwritten"),
        (f"ds_read_b32 v2, v1\ns_waitcnt 0\n{STORE}", LDS, "byte .* of shared memory .* `ds_read_b32", "unwritten"),
        (f"ds_write_b32 v1, v5\nds_read_b32 v2, v1\ns_waitcnt 0\n{STORE}", LDS, "a defined value", "unwritten"),
        (
            f"global_load_dword v2, v1, s[10:11]\n{STORE}",
            "",
            "reads v2 before a wait on vmcnt .* `global_load",
            "waits",
        ),
        ("global_load_dword v2, v1, s[10:11]\nv_mov_b32 v2, 0", "", "writes v2 before a wait", "waits"),
        (
            f"global_load_dword v3, v1, s[10:11]\nglobal_load_dword v2, v1, s[10:11]\ns_waitcnt vmcnt(1)\n{STORE}",
            "",
            "reads v2 before",
            "waits",
        ),
        (
            "s_load_dword s4, s[10:11], 0\ns_load_dword s5, s[10:11], 0\ns_waitcnt lgkmcnt(1)\ns_mov_b32 s6, s4",
            "",
            "reads s4 before a wait on lgkmcnt",
            "waits",
        ),
        (
            "s_mov_b32 m0, 0\nglobal_load_dword v1, s[10:11] lds\nds_read_b32 v2, v1",
            LDS,
            "before wave 0 has waited for its copy",
            "waits",
        ),
        (".long 0xd28a0000, 0x00020082", "", "v_writelane.* must be the same in all lanes", None),
        ("s_trap 2", "", "the kernel traps", None),
        ("image_load v2, v0, s[8:15] dmask:1", "", "`image_load .* it has no semantics", None),
        (".long 0xffffffff", "", "no instruction", None),
        ("s_setpc_b64 s[8:9]", "", "it goes on at byte 0 of argument 1 .*, where there is no code", None),
        ("s_branch 1", "", "past the end|no instruction|no code", None),
        (
            "s_mov_b32 m0, 40\ns_set_gpr_idx_on m0, gpr_idx(DST)\nv_mov_b32 v2, 0",
            "",
            "v42 is beyond the registers",
            None,
        ),
    ],
)
def test_a_fault_is_named(body, settings, message, check):
    with pytest.raises(gpuisa.RunError, match=message) as caught:
        output_of(body, settings)
    assert caught.value.check == check
    if check:
        output_of(body, settings, allow=[check])


@pytest.mark.parametrize(
    "body",
    [
        "v_add_u32 v3, v5, v6\nv_mov_b32 v2, v0",
        "v_and_b32 v2, 0, v5\nv_or_b32 v2, v2, v0",
        "v_cmp_eq_u32 vcc, v0, v0\nv_cndmask_b32 v2, v5, v0, vcc",
        "v_mov_b32 v4, v0\nv_mad_u64_u32 v[2:3], s[4:5], 0, 0, v[4:5]",
        "s_andn2_b64 s[20:21], s[20:21], exec\nv_cndmask_b32 v2, v0, v5, s[20:21]",
        "v_mov_b32_sdwa v2, v0 dst_sel:WORD_0 dst_unused:UNUSED_PRESERVE\nv_and_b32 v2, 0xffff, v2",
        "ds_write_b16 v1, v0\nds_read_b32 v2, v1\ns_waitcnt 0\nv_and_b32 v2, 0xffff, v2",
        "s_branch 2\nimage_load v2, v0, s[8:15] dmask:1\nv_mov_b32 v2, v0",
    ],
)
def test_what_reaches_no_result_is_no_fault(body):
    assert output_of(f"{body}\n{STORE}", LDS) == list(range(64))


def test_a_wait_covers_the_loads_before_it():
    load = "global_load_dword v{}, v1, s[10:11]\n"
    assert output_of(f"{load.format(2) * 2}{load.format(3)}s_waitcnt vmcnt(1)\n{STORE}") == list(range(7, 71))


def test_waves_exchange_through_a_barrier():
    body = f"ds_write_b32 v1, v0\ns_waitcnt 0\ns_barrier\n{READ_OTHER_WAVE}"
    assert output_of(body, LDS, threads=128) == [thread ^ 64 for thread in range(128)]


@pytest.mark.parametrize(
    "body",
    [
        "ds_write_b32 v1, v0\nv_xor_b32 v3, 256, v1\nds_read_b32 v2, v3",
        "v_and_b32 v3, 255, v1\nds_write_b32 v3, v0",
        "ds_write_b32 v1, v0\ns_barrier\nv_xor_b32 v3, 256, v1\nds_read_b32 v2, v3\nds_write_b32 v1, v1",
        "ds_write_b32 v1, v0\ns_barrier\nv_mov_b32 v3, 0\nds_add_u32 v3, v0\nds_read_b32 v2, v3",
    ],
)
def test_a_race_is_found(body):
    fault = fault_of(body, LDS, threads=128)
    assert "there is a race on byte" in str(fault)
    assert "`ds_" in str(fault).partition("with wave")[2]
    assert fault.check == "races"


@pytest.mark.parametrize(
    ("body", "value"),
    [
        ("v_mov_b32 v4, 5\nds_write_b32 v3, v4", 5),
        ("ds_write_b32 v3, v3\ns_barrier\nds_add_u32 v3, v0\ns_barrier", sum(range(128))),
        ("ds_write_b32 v3, v3\ns_barrier\nv_lshrrev_b32 v4, 6, v0\nds_write_b8 v4, v4\ns_barrier", 0x100),
    ],
)
def test_what_is_no_race(body, value):
    body = f"v_mov_b32 v3, 0\n{body}\nds_read_b32 v2, v3\ns_waitcnt 0\n{STORE}"
    assert output_of(body, LDS, threads=128) == [value] * 128


@pytest.mark.parametrize("wave", [0, 1])
def test_a_barrier_that_a_wave_does_not_reach(wave):
    body = f"v_readfirstlane_b32 s4, v0\ns_cmp_eq_u32 s4, {64 * wave}\ns_cbranch_scc1 1\ns_barrier"
    fault = fault_of(body, threads=128)
    assert f"`s_barrier` in block 0, wave {1 - wave}: not all waves reach this barrier: wave {wave} has ended" in str(
        fault
    )
    output_of(body, threads=128, allow="barriers")


def test_an_endless_kernel_stops_at_the_limit():
    countdown = "s_mov_b32 s4, 100\nagain: s_sub_u32 s4, s4, 1\ns_cbranch_scc0 again"
    assert "not ended after 150 instructions" in str(fault_of(countdown, limit=150))
    output_of(countdown, limit=250)


@pytest.fixture
def interrupts():
    """A shell's background job starts with them ignored, and an endless kernel would then never stop."""
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, before)


def test_an_interrupt_stops_a_run(interrupts):
    kernel, out = kernel_of("global_store_dword v1, v0, s[8:9]\nagain: s_branch again"), np.ones(64, "u4")
    threading.Timer(0.3, _thread.interrupt_main).start()
    with pytest.raises(KeyboardInterrupt):
        gpuisa.run(kernel, 1, 64, [out, None], limit=1 << 62)
    assert (out == 1).all()


@pytest.mark.parametrize("cores", [1, 2, 7])
def test_blocks_that_share_memory_run_in_order(cores, machine):
    blocks = 4000 if machine == "native" else 8
    body = """v_mov_b32 v2, 1\nglobal_atomic_add v3, v1, v2, s[10:11] glc\nv_lshlrev_b32 v4, 2, s2\ns_waitcnt 0
        global_store_dword v4, v3, s[8:9]"""
    tickets = np.zeros(blocks, "u4")
    gpuisa.run(kernel_of(body), blocks, 1, [tickets, np.zeros(1, "u4")], cores=cores)
    assert tickets.tolist() == list(range(blocks))


def test_a_block_starts_afresh():
    body = f"s_cmp_eq_u32 s2, 0\ns_cbranch_scc0 1\nv_mov_b32 v2, v0\n{STORE}"
    assert fault_of(body, blocks=2, cores=1).block == (1, 0, 0)


def test_a_chip_without_semantics_is_refused():
    with pytest.raises(gpuisa.RunError, match="k is for gfx700, whose kernels cannot be run"):
        gpuisa.run(kernel_of("", target="gfx700", prologue=""), 1, 1, [])
