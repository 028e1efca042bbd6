"""What a fuzzer tries, and on what. Each subject takes any bytes, and may raise nothing but a `gpuisa.Error`.

`test_hostile.py` runs them briefly on seeded changes. `make fuzz` runs this file, which gives them to atheris.
"""

import contextlib
import functools
import io
import os
import re
import sys
import tempfile
from pathlib import Path

import lz4.block
from conftest import BUNDLE, EXAMPLES
from samples import FILL, GFX900, SCALE, TEXT_CUBIN, archive_of, fatbin_of, plain_bundle, zlib_bundle

import gpuisa
from gpuisa.cli import UsageError, _dispatch
from gpuisa.containers import fatbin
from gpuisa.engine import native
from gpuisa.engine.decode import Decoder, Style

TARGETS = ["gfx600", "gfx900", "gfx950", "gfx1100", "gfx1250", "sm_13", "sm_52", "sm_90"]
FILE_COMMANDS = [
    "ls",
    "dis",
    "dis --json",
    "dis --source --object 1",
    "dis --arrows --loops --live --lines",
    "check",
    "stats",
    "report",
    "diff {}",
    "patch {} --object 1",
]
EDGES = [0, 1, 2, 7, 8, 0x40, 0x7F, 0x80, 0xFF, 0x100, 0xFFFF, 0x7FFFFFFF, 0xFFFFFFFF, 1 << 63, (1 << 64) - 1]
NUMBERS = [b"0", b"-1", b"63", b"64", b"65536", b"0x7fffffff", b"0xffffffffffffffff", b"1e999", b"1/0", b"9" * 5000]
WORDS = rb""".macro .endm .rept .endr .irp .irpc .if .else .endif .exitm .purgem .altmacro \@ \() %1 < > .set = : , "
    ( ) [ ] { } ! !{ .long .quad .byte .ascii .fill .zero .org .p2align .balign .uleb128 .section .previous
    .globl .type .size .comm .reg .param .kernel .end_kernel .target .amdgcn_target @rel32@lo 1: 1b 1f . /* */ & * -
""".split()
PROGRAM = r"""
.altmacro
.macro load first:req, count=2, rest:vararg
  .rept \count
    s_mov_b32 s[\first + 1], label\@ - . \rest
  .endr
  .irp each, 1, 2
    .if \each > 1 && \first
      .long \each << 3
    .endif
  .endr
label\@:
.endm
.section .data, "aw"
table: .quad f, table + 8
.ascii "a\n"
.text
f: load %(1 + 2)
  s_add_u32 s0, s0, table@rel32@lo + 4
  s_branch 1f
  .p2align 4
1: s_endpgm
"""


def run(data, commands):
    with tempfile.NamedTemporaryFile() as file, contextlib.redirect_stderr(io.StringIO()):
        file.write(data)
        file.flush()
        for name, *flags in (each.format(file.name).split() for each in commands):
            with contextlib.suppress(gpuisa.Error, UsageError, OSError):
                _dispatch([name, file.name, *flags, "-o", os.devnull])


def files(data):
    with contextlib.suppress(gpuisa.Error):
        gpuisa.open(data)
        run(data, FILE_COMMANDS)


def programs(data):
    is_named = re.search(rb"\.(amdgcn_)?target", data)
    flags = [""] if is_named else ["-t gfx942", "-t gfx942 -c", "-t sm_13 --raw", "-t sm_52 --raw"]
    run(data, [f"asm {each}" for each in flags] + ["mc -arch=amdgcn -mcpu=gfx942 -show-encoding"] * (not is_named))


def code(data):
    """The C core agrees with Python, and `source` gives back each word."""
    isa = gpuisa.target(TARGETS[data[0] % len(TARGETS) if data else 0])
    address = data[1] << data[0] % 55 if len(data) > 1 else 0
    results = []
    for decoder in (Decoder(isa._table), *[isa._decoder] * native.AVAILABLE):
        lines = []
        decoder.listing(data[2:], address, Style(), lines.append)
        results.append((b"".join(lines), decoder.decode(data[2:], 0, address, len(data))))
    assert results[0] == results[-1]
    assert b"".join(each.bytes for each in isa.disassemble(data[2:], address)) == data[2:]


def source_of(data):
    from gpuisa.program.source.writer import Choices, proven_source

    return proven_source(next(gpuisa.open(data)._objects()), Choices("", None))[0].encode()


@functools.cache
def seeds(subject):
    cubin = gpuisa.assemble(SCALE)
    objects = [GFX900, cubin, TEXT_CUBIN.encode(), gpuisa.assemble(PROGRAM, "gfx942", relocatable=True)]
    if subject is programs:
        texts = [FILL, SCALE, PROGRAM, (EXAMPLES / "countdown.s").read_text()]
        return [*map(str.encode, texts), *map(source_of, objects)]
    if subject is code:
        kernels = [each for data in objects[:3] for each in gpuisa.open(data).kernels]
        return [bytes([number, 0]) + each.code for number in range(len(TARGETS)) for each in kernels]
    packed = lz4.block.compress(cubin, store_size=False)
    both = fatbin_of((fatbin.CUBIN, 90, 0, cubin, 0), (fatbin.CUBIN, 90, 0x2000, packed, len(cubin)))
    return [*objects, *objects, BUNDLE.read_bytes(), plain_bundle(), zlib_bundle(2), both, archive_of(cubin, both)]


def changed_bytes(data, rng):
    data = bytearray(data)
    for _ in range(rng.choice((1, 1, 2, 4, 12))):
        size = rng.choice((1, 1, 2, 4, 8))
        # Headers are at the start, and an ELF file's tables at the end.
        place = rng.choice((rng.randrange(len(data)), rng.randrange(128), len(data) - rng.randrange(1, 1200)))
        place = place % len(data) // size * size
        old = int.from_bytes(data[place : place + size], "little")
        new = rng.choice((rng.choice(EDGES), old + rng.randint(-9, 9), old ^ 1 << rng.randrange(8 * size)))
        data[place : place + size] = (new % (1 << 8 * size)).to_bytes(size, "little")
    return bytes(data[: rng.randrange(len(data))] if rng.random() < 0.03 else data)


def changed_text(data, rng):
    tokens = re.findall(rb"[\w.]+|.|\n", data)
    for _ in range(rng.choice((1, 1, 2, 4))):
        place = rng.randrange(len(tokens))
        numbers = [index for index, each in enumerate(tokens) if each[:1].isdigit()]
        if numbers and rng.random() < 0.4:
            tokens[rng.choice(numbers)] = rng.choice(NUMBERS)
        else:
            start = rng.randrange(len(tokens))
            word, copied = rng.choice(WORDS), b"".join(tokens[start : start + 9])
            new = rng.choice((word, b"\n%s " % word, copied, tokens[start], rng.randbytes(1), b""))
            tokens[place : place + rng.choice((0, 1, 1, 5))] = [new]
    return b"".join(tokens)


def changed(subject, rng, originals=()):
    return (changed_text if subject is programs else changed_bytes)(rng.choice(originals or seeds(subject)), rng)


SUBJECTS = {each.__name__: each for each in (files, programs, code)}


def main():
    import atheris

    subject = SUBJECTS[sys.argv[1]]
    with tempfile.TemporaryDirectory() as corpus:
        for number, seed in enumerate(seeds(subject)):
            subject(seed)  # so that all it needs is imported
            Path(corpus, str(number)).write_bytes(seed)
        for name, module in list(sys.modules.items()):
            if name.startswith(("gpuisa.containers", "gpuisa.assembler", "gpuisa.program", "gpuisa.engine")):
                for function in functions_of(module):
                    atheris.instrument_func(function)
        atheris.Setup([sys.argv[0], corpus, "-timeout=60", *sys.argv[2:]], subject)
        atheris.Fuzz()


def functions_of(module):
    owners = [module, *(each for each in vars(module).values() if isinstance(each, type))]
    members = (getattr(each, "func", each) for owner in owners for each in list(vars(owner).values()))
    return {each for each in members if getattr(getattr(each, "__code__", None), "co_filename", "") == module.__file__}


if __name__ == "__main__":
    main()
