import json

import pytest

LINES = {
    "sm_10": "add b32 $r3 b32 s[0x10] $r0",
    "sm_52": "@P0 BRA 0x40",
    "sm_90": "[B0-2---:R3:W-:Y:S07] @!P0 LDS.64 R2, [R7+-0x20]",
    "gfx900": "v_add_f32 v0, 0x12345678, v1",
}


@pytest.mark.parametrize(("target", "line"), LINES.items())
def test_every_bit_is_in_one_field_and_the_page_is_narrow(cli, target, line):
    record = json.loads(cli("explain", "-t", target, "--json", line).out)
    word = int.from_bytes(bytes.fromhex(record["bytes"]), "little")
    assert sorted(bit for each in record["fields"] for bit in each["bits"]) == list(range(4 * len(record["bytes"])))
    assert all(each["meaning"] for each in record["fields"])
    page = cli(
        "explain", "-t", target, *(f"{word >> at & 0xFFFFFFFF:08x}" for at in range(0, 4 * len(record["bytes"]), 32))
    ).out
    assert record["text"] in page
    assert max(map(len, page.splitlines())) <= 80


@pytest.mark.parametrize(
    ("target", "phrase"),
    [
        ("sm_10", "g [0x4], in units of 4 bytes, so byte 0x10"),
        ("sm_52", "0x40, in bytes from the end of this instruction"),
        ("sm_90", "first waits for barriers 0, 2"),
        ("sm_90", "reads P0 R7 writes R2 R3"),
    ],
)
def test_meanings(cli, target, phrase):
    assert phrase in " ".join(cli("explain", "-t", target, LINES[target]).out.split())


def test_bytes_that_do_not_decode_get_the_nearest_form(cli):
    record = json.loads(cli("explain", "-t", "gfx900", "--json", "bfa00000", status=1).out)
    (bit,) = record["nearest"]["bits"]
    assert record["text"] is None
    assert bytes.fromhex(record["nearest"]["bytes"]).startswith((0xBFA00000 ^ 1 << bit).to_bytes(4, "little"))
    assert f"It differs in   bit {bit} (" in cli("explain", "-t", "gfx900", "bfa00000", status=1).out


def test_a_line_that_does_not_assemble(cli):
    assert "did you mean" in cli("explain", "-t", "sm_90", "FADDD R0, R1, R2", status=1).err
