import json
import random
import re
from pathlib import Path

import pytest
from conftest import require

import gpuisa
from gpuisa.engine import native
from gpuisa.engine.decode import Decoder, Style
from gpuisa.isa.sass import names
from gpuisa.isa.sass.table import SassTable
from gpuisa.learn import sass
from gpuisa.learn.sass import score, seeds
from gpuisa.learn.sass.nvdisasm import Nvdisasm

PTX = Path(__file__).with_name("kernels.ptx")
TABLES = list(dict.fromkeys(names.tables().values()))
SM80, SM90 = gpuisa.target("sm_80"), gpuisa.target("sm_90")
BELOW_CONTROL = (1 << 105) - 1


def word(data):
    return int.from_bytes(data, "little")


def packed(words):
    return b"".join(each.to_bytes(16, "little") for each in words)


# The words are what ptxas 13.5 writes for these lines on sm_90, less the control field.
CASES = {
    "LDC R1, c[0x0][0x28]": 0x80000000A00FF017B82,
    "S2UR UR5, SR_CgaCtaId": 0x880000000000000579C3,
    "S2R R0, SR_TID.X": 0x21000000000000007919,
    "UMOV UR4, 0x400": 0x40000047882,
    "IMAD.MOV.U32 R4, RZ, RZ, 0x0": 0x78E00FF00000000FF047424,
    "ULDC.64 UR6, c[0x0][0x208]": 0xA000000820000067AB9,
    "ULEA UR4, UR5, UR4, 0x18": 0xF8EC03F0000000405047291,
    "LEA R8, P0, R0, UR8, 0x2": 0xF8010FF0000000800087C11,
    "LDG.E R12, desc[UR6][R8.64+0x10]": 0xC1E190000001006080C7981,
    "MUFU.RCP64H R3, R5": 0x18000000000500037308,
    "YIELD": 0x38000000000000000007946,
    "DFMA R6, R2, -R4, 1": 0x8043FF000000206742B,
    "FSETP.GEU.AND P0, PT, R12, -126, PT": 0x3F0E000C2FC00000C00780B,
    "@!P0 FMUL R12, R12, 0.5": 0x4000003F0000000C0C8820,
    "F2F.F64.F32 R10, R13": 0x2018000000000D000A7310,
    "F2I.U32.TRUNC.NTZ R14, R13": 0x20F0000000000D000E7305,
    "DMUL R6, R10, R2": 0x20A067228,
    "LOP3.LUT R14, R14, 0xfc, RZ, 0xc0, !PT": 0x78EC0FF000000FC0E0E7812,
    "ATOMS.ADD R8, [R14+UR4], R15": 0x80000040000000F0E08798C,
    "FFMA R6, RZ, R5, R3": 0x300000005FF067223,
    "MOV R12, 0x270": 0xF0000000270000C7802,
    "WARPSYNC.ALL": 0x38000000000000000007948,
    "SHFL.BFLY PT, R5, R8, 0x1, 0x1f": 0xE00000C201F0008057F89,
    "ISETP.GE.U32.AND P0, PT, R0, UR5, PT": 0xBF060700000000500007C0C,
    "BAR.SYNC.DEFER_BLOCKING 0x0": 0x100000000000000007B1D,
    "REDG.E.ADD.F64.RN.STRONG.GPU desc[UR6][R2.64], R4": 0xC10FF8600000004020079A6,
    "EXIT": 0x3800000000000000000794D,
    "@!P2 SEL R15, R13, 0x63400000, !P3": 0x5800000634000000D0FA807,
    "VIADD R23, R20, 0xffffffff": 0xFFFFFFFF14177836,
    "VIADDMNMX R10, R9.reuse, -R16.reuse, 0xb9600000, !PT": 0x7800910B9600000090A7446,
    "VIMNMX R10, R10, 0x46a00000, PT": 0x3FE010046A000000A0A7848,
    "IADD3 R2, -R9, -0x43300000, RZ": 0x7FFE1FFBCD0000009027810,
    "FSEL R16, R10, R16, !P0": 0x4000000000000100A107208,
    "BSYNC B0": 0x38000000000000000007941,
    "NOP": 0x7918,
}


@pytest.mark.parametrize(("text", "bits"), CASES.items())
def test_text_alone_gives_the_compilers_bits(text, bits):
    data = SM90.encode(text + " ;", address=0x100)
    assert word(data) & BELOW_CONTROL == bits
    assert SM90.decode(data, address=0x100).text == text


def test_the_control_field():
    line = "[B0-2---:R3:W-:Y:S07] STS [R4+0x10], R5"
    instruction = SM90.decode(SM90.encode(line))
    assert (instruction.source, instruction.text, instruction.mnemonic) == (line, "STS [R4+0x10], R5", "STS")
    assert instruction.fields.items() >= {"wait": 0b101, "read_barrier": 3, "write_barrier": 7, "stall": 7}.items()


def test_plain_text_waits_for_everything():
    assert SM90.decode(SM90.encode("FADD R0, R1, R2")).source == "[B012345:R-:W-:Y:S15] FADD R0, R1, R2"
    assert ":W5:" in SM90.decode(SM90.encode("LDS R0, [R1]")).source
    assert SM90.decode(SM90.encode("FADD R0, R1.reuse, R2")).text == "FADD R0, R1.reuse, R2"


def test_operands_and_flow():
    instruction = SM90.decode(SM90.encode("@!P1 LDS.64 R2, [R7+-0x20]"))
    assert [(each.text, each.kind, each.value) for each in instruction.operands] == [
        ("@!P1", "register", None),
        (".64", "modifier", None),
        ("R2", "register", None),
        ("[R7+-0x20]", "memory", -0x20),
    ]
    branch = SM90.decode(SM90.encode("BRA 0x40", 0x100), 0x100)
    assert (branch.flow, branch.operands[-1].value) == ("jump", 0x40)
    with pytest.raises(gpuisa.Error, match="not known"):
        assert instruction.reads


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("FADDD R0, R1, R2", "did you mean 'FADD"),
        ("FADD.FTX R0, R1, R2", r"expected .*\.FTZ"),
        ("FADD R0, R1", "after 'FADD R0, R1' expected"),
        ("FADD R0, R1, R256", "out of range"),
        ("FADD R0, R1, 1e99", "too large"),
        ("LDS R0, [R1+0x800000]", "out of range"),
        ("BRA 0x42", "multiple of 4"),
        ("[B------:R-:W-:Y:S16] NOP", "control field"),
        ("[B------:R-:W-:Y:S01] FADD R0, R1.reuse, R2", "no encoding"),
        ("FADD R0, R1, R2 !{at16=3}", "no encoding"),
    ],
)
def test_refusals(line, message):
    with pytest.raises(gpuisa.AsmError, match=message):
        SM90.encode(line)


def test_an_error_points_at_the_operand():
    line = "  [B------:R-:W-:Y:S01]  FADD R0 ,R1,   Q2 ;"
    with pytest.raises(gpuisa.AsmError) as refusal:
        SM90.encode(line)
    assert refusal.value.column == line.index("Q2") + 1


def test_mangled_text_is_assembled_or_refused_with_a_place():
    rng, refused = random.Random(4), 0
    for line in list(CASES) * 40:
        place = rng.randrange(len(line))
        line = line[:place] + rng.choice([*"[]@,.|-!{}`(é\0;", " !{at16=1}", "", "9" * 400]) + line[place + 1 :]
        try:
            assert len(SM90.encode(line)) == 16
        except gpuisa.AsmError as error:
            assert 1 <= error.column <= len(line) + 1
            refused += 1
    assert refused > 500


def test_source_spells_out_a_nan():
    line = "[B------:R-:W-:Y:S01] FADD R0, R1, -QNAN !{at32=0xfff00000}"
    assert word(SM90.encode(line)) >> 32 & 0xFFFFFFFF == 0xFFF00000
    assert SM90.decode(SM90.encode(line)).source == line


def test_hidden_bits_come_from_pasted_hex_or_are_warned_of(cli):
    plain = word(SM80.encode("LDG.E R2, [R4.64]"))
    other = plain & ~(0x3F << 32) | 12 << 32
    pasted = f"/*0000*/ LDG.E R2, [R4.64] ; /* {other % (1 << 64):#018x} */\n /* {other >> 64:#018x} */\n"
    done = cli("asm", "--raw", "-t", "sm_80", "-", text=pasted)
    assert (word(done.stdout), done.err) == (other, "")
    assert "hides some bits" in cli("asm", "--raw", "-t", "sm_80", "-", text="LDG.E R2, [R4.64]").err
    assert word(SM80.encode(SM80.decode(packed([other])).source)) == other
    assert "LDG.E R2, [R4.64]" in cli("dis", "-t", "sm_80", "--hex", pasted).out


@pytest.mark.parametrize("name", TABLES)
def test_every_form_builds_and_source_gives_back_every_word(name):
    isa = gpuisa.target(name)
    assert all(form in isa._table.candidates(form.match) for form in isa._table.forms())
    words = random.Random(1).sample(score.random_words(isa._table, each=1, seed=2), 200)
    items = list(isa.disassemble(packed(words), 0x1000))
    assert sum(not each.is_data for each in items) > 50
    for each in items:
        assert isa.encode(each.source, each.address) == each.bytes
        assert each.is_data or each.text in each.source


@pytest.mark.skipif(not native.AVAILABLE, reason="no C core")
def test_the_c_core_agrees_with_python():
    code = SM90.encode("BRA 0x10") + packed(score.random_words(SM90._table, each=2, seed=3)) + b"\x01"
    outputs = []
    for decoder in (Decoder(SM90._table), native.NativeDecoder(SM90._table)):
        chunks = []
        decoder.listing(code, 0, Style(), chunks.append)
        outputs.append((decoder.decode(code, 0, 0, len(code)), b"".join(chunks).splitlines()))
    assert outputs[0] == outputs[1]


@pytest.mark.parametrize("target", ["sm_80", "sm_90", "sm_100", "sm_120"])
def test_a_compiled_kernel(cli, nvidia, tmp_path, target):
    nvidia("ptxas", "-arch", target, PTX, "-o", tmp_path / "k.cubin")
    (kernel,) = gpuisa.open(tmp_path / "k.cubin").kernels
    expected = [answer[0] for answer in Nvdisasm(target).ask(list(seeds.words_of(kernel.code)))]
    assert [json.loads(line)["text"] for line in cli("dis", "--json", "k.cubin").out.splitlines()] == expected
    assert re.search(r"\] @!?P\d BRA \.L\w+ +// \w{12}: \w{16} \w{16}\n", cli("dis", "k.cubin").out)
    source = cli("dis", "--source", "k.cubin").out
    done = cli("asm", "--raw", "-t", target, "--address", "0x4000", "-", text=source)
    assert (done.stdout, done.err) == (kernel.code, "")
    # cuobjdump's own listing assembles too, though it has no control fields.
    pasted = "\n".join(
        line for line in nvidia("cuobjdump", "-sass", tmp_path / "k.cubin").splitlines() if "/* 0x" in line
    )
    again = cli("asm", "--raw", "-t", target, "-", text=pasted).stdout
    assert [each.text for each in gpuisa.target(target).disassemble(again)] == expected


def test_a_library_that_was_left_out_of_the_learning(nvidia):
    library = Path(nvidia.folder, "lib", "libcurand.so.10")
    require(library.exists(), "nvidia-curand")
    kernels = [kernel for kernel in gpuisa.open(library).kernels if kernel.target == "sm_90"]
    words = random.Random(1).sample(
        sorted({each for kernel in kernels for each in seeds.words_of(kernel.code)}), 10_000
    )
    real, mutated = (
        score.compare(SM90._table, Nvdisasm("sm_90"), each) for each in (words, score.mutated(words, 10_000, seed=5))
    )
    assert real.alike == real.legal == 10_000
    assert mutated.alike >= 0.995 * mutated.legal
    assert mutated.illegal_as_data >= 0.99 * mutated.illegal > 0


def test_learning_one_opcode_from_nothing_but_nvdisasm(nvidia, monkeypatch):
    nvidia("nvdisasm", "--version")
    lines = ["IMAD.SHL.U32 R1, R2, 0x40, RZ", "IMAD.U32 R1, R2, 0x10000, RZ", "@!P2 IMAD.IADD R1, R2, 0x1, -R3"]
    monkeypatch.setattr(seeds, "sweep", lambda oracle: {})
    text, scores = sass.learn("sm_90", [SM90.encode(line) for line in lines], print)
    decoder = Decoder(SassTable(text))
    lines += ["IMAD.MOV.U32 R9, RZ, 0x5, R3", "IMAD.X R9, R8, -0x7, ~R3, !P4"]
    assert [decoder.decode(SM90.encode(line), 0, 0, 1)[0][2] for line in lines] == lines
    assert all(each.alike >= 0.995 * each.legal > 0 for each in scores.values())
