import json
import re
import struct
from pathlib import Path

import lz4.block
import pytest

import gpuisa
from gpuisa.containers import fatbin

PTX = Path(__file__).with_name("kernels.ptx")


def fatbin_of(*entries):
    body = b""
    for kind, number, flags, stored, size in entries:
        padded = stored + bytes(-len(stored) % 8)
        body += struct.pack("<H2xIQI8xI8xQ8xQ", kind, 64, len(padded), len(stored), number, flags, size) + padded
    return struct.pack("<4sHHQ", fatbin.MAGIC, 1, 16, len(body)) + body


def test_ptx_is_listed_as_such(cli):
    text = PTX.read_bytes()
    data = fatbin_of((fatbin.PTX, 75, 0x2000, lz4.block.compress(text, store_size=False), len(text)))
    assert cli("ls", "-", text=data).out.splitlines()[1].split() == ["compute_75", "PTX", *"-----", "histogram"]
    assert "no machine code" in cli("dis", "-", text=data, status=1).err
    assert gpuisa.open(data).kernels == []


@pytest.mark.parametrize(
    ("entry", "message"),
    [
        ((fatbin.CUBIN, 90, 0, b"not an ELF", 0), "should be a cubin"),
        ((fatbin.CUBIN, 90, 0x2000, b"\xff" * 20, 100), "damaged LZ4"),
        ((fatbin.CUBIN, 90, 0x2000, b"\xff" * 20, 1 << 30), "the limit is"),
        ((fatbin.CUBIN, 90, 0x8000, b"\xff" * 20, 100), "damaged zstd"),
    ],
)
def test_damaged_entries(entry, message):
    with pytest.raises(gpuisa.FormatError, match=message):
        assert gpuisa.open(fatbin_of(entry)).kernels


@pytest.mark.parametrize(("target", "flags"), [("sm_80", []), ("sm_90a", []), ("sm_120", ["-c"])])
def test_cubins_and_fatbins(cli, nvidia, tmp_path, target, flags):
    cubin = tmp_path / "k.cubin"
    nvidia("ptxas", "-arch", target, *flags, PTX, "-o", cubin)
    (kernel,) = gpuisa.open(cubin).kernels
    usage = dict(
        re.findall(r"(\w+):(\d+)", nvidia("cuobjdump", "-res-usage", cubin).partition("histogram:")[2].splitlines()[1])
    )
    assert (kernel.name, kernel.target) == ("histogram", target)
    assert [kernel.resources[name] for name in ("registers", "shared", "local")] == [
        int(usage[name]) for name in ("REG", "SHARED", "LOCAL")
    ]
    for mode in ("none", "speed", "size"):
        image = f"--image3=kind=elf,sm={target[3:]},file={cubin}"
        nvidia("fatbinary", f"--create={tmp_path / 'k.fatbin'}", "--compress-all", f"--compress-mode={mode}", image)
        assert [(each.target, each.code) for each in gpuisa.open(tmp_path / "k.fatbin").kernels] == [
            (target, kernel.code)
        ]
    (record,) = map(json.loads, cli("ls", "--json", "k.fatbin", "-t", target.rstrip("a").upper()).out.splitlines())
    assert record["resources"] == kernel.resources
