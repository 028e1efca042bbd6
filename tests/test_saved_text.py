"""Sources and hex give the same bytes however they were saved, and whichever tool they were pasted from."""

import pytest
from conftest import EXAMPLES
from samples import GFX900, SCALE

import gpuisa
from gpuisa.assembler.hexdump import parse_hex

SAVED = {
    "crlf and a mark": lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
    "utf-16": lambda text: text.encode("utf-16"),
    "tabs": lambda text: text.replace(" ", "\t").encode(),
    "non-breaking spaces, and no last newline": lambda text: text.replace(" ", "\u00a0").rstrip().encode(),
    "an accent": lambda text: f"// caf\xe9\n{text}".encode("latin-1"),
}


@pytest.mark.parametrize("saved", SAVED.values(), ids=SAVED)
@pytest.mark.parametrize(
    ("command", "text"),
    [
        ("asm --raw -t gfx900 -", (EXAMPLES / "countdown.s").read_text()),
        ("asm -", SCALE),
        ("dis -t gfx900 --hex -", "C0140141 00000065\nbf810000\n"),
    ],
    ids=["amd", "sass", "hex"],
)
def test_however_it_was_saved(cli, command, text, saved):
    assert cli(*command.split(), text=saved(text)).stdout == cli(*command.split(), text=text).stdout != b""


@pytest.mark.parametrize(
    ("target", "text"),
    [
        ("gfx900", "global_load_dwordx2 v[0:1], v[2:3], off offset:0x10 glc\ns_waitcnt vmcnt(0)"),
        ("sm_90", "[B0-----:R-:W1:Y:S02] @!P0 LDG.E R2, desc[UR4][R6.64+0xa0]\nFADD R0, R1.reuse, 1.5e-05"),
        ("sm_52", "S2R R0, SR_TID.X\nMOV R1, c[0x0][0x20]"),
        ("sm_10", "IADD32 R3, g [0x4], R0"),
        ("sm_10 --syntax decuda", "add.half.b32 $r3, s[0x0010], $r0"),
    ],
)
def test_either_letter_case(cli, target, text):
    assert (
        len(
            {
                cli("asm", "--raw", "-t", *target.split(), "-", text=case(text)).stdout
                for case in (str, str.upper, str.lower)
            }
        )
        == 1
    )


def test_a_symbol_is_never_taken_for_a_register_in_another_case(cli):
    assert "V0" in cli("asm", "--raw", "-t", "gfx900", "-", text="V0 = 5\nv_mov_b32 V0, 1", status=1).err


def test_pasted_from_llvm(cli, tool, tmp_path):
    (tmp_path / "k.co").write_bytes(GFX900)
    kernel = gpuisa.open(GFX900).kernels[1]
    flags = ("-arch=amdgcn", "-mcpu=gfx900", "-show-encoding")
    own = cli("dis", "k.co", "-k", kernel.name).out
    for text in (
        own,
        tool("llvm-objdump", "-d", f"--disassemble-symbols={kernel.name}", tmp_path / "k.co"),
        tool("llvm-mc", *flags, text="\n".join(map(str, kernel.instructions()))),
    ):
        assert cli("asm", "--raw", "-t", "gfx900", "-", text=text).stdout == parse_hex(text) == kernel.code
    with pytest.raises(gpuisa.FormatError, match="fixup"):
        parse_hex(tool("llvm-mc", *flags, text=own))


@pytest.mark.parametrize("command", ["nvdisasm -c -hex", "cuobjdump -sass"])
def test_pasted_from_nvidias_tools(cli, nvidia, monkeypatch, tmp_path, command):
    monkeypatch.setenv("NVDISASM_PATH", str(nvidia.folder / "bin"))
    (tmp_path / "k.cubin").write_bytes(gpuisa.assemble(SCALE))
    (kernel,), text = gpuisa.open(tmp_path / "k.cubin").kernels, nvidia(*command.split(), tmp_path / "k.cubin")
    assert parse_hex(text) == kernel.code
    code = cli("asm", "--raw", "-t", "sm_90", "-", text=text).stdout
    assert list(map(str, gpuisa.target("sm_90").disassemble(code))) == list(map(str, kernel.instructions()))
