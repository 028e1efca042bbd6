import json
import random
import re
from pathlib import Path

import pytest
from conftest import require

import gpuisa
from gpuisa.isa.sass.generations import VOLTA
from gpuisa.isa.sass.tablefile import read_table
from gpuisa.learn import sass
from gpuisa.learn.sass import kernels, score, seeds
from gpuisa.learn.sass.nvdisasm import plain_text

PTX = Path(__file__).with_name("kernels.ptx").read_text()
SM90 = gpuisa.target("sm_90")


@pytest.mark.parametrize("target", ["sm_61", "sm_70", "sm_80", "sm_90", "sm_120"])
def test_a_compiled_kernel(cli, nvidia, nvdisasm, ptxas, target):
    cubin, oracle = ptxas(target, PTX), nvdisasm(target)
    (kernel,) = gpuisa.open(cubin).kernels

    def texts(items):
        return [plain_text(text) for text in items if not text.startswith("SCHED")]

    expected = [answer[0] for answer in oracle.ask(list(seeds.words_of(oracle.generation, kernel.code)))]
    assert texts(json.loads(line)["text"] for line in cli("dis", "--json", cubin).out.splitlines()) == expected
    assert re.search(r"\] @!?P\d BRA \.L\w+ +// \w{12}:( \w{16})+\n", cli("dis", cubin).out)
    source = cli("dis", "--source", "--raw", "-t", target, "-", text=kernel.code).out
    done = cli("asm", "--raw", "--address", "0x4000", "-", text=source)
    assert (done.stdout, done.err) == (kernel.code, "")
    if int(target[3:]) >= 75:
        # cuobjdump's own listing assembles too, though it has no control fields.
        pasted = "\n".join(line for line in nvidia("cuobjdump", "-sass", cubin).splitlines() if "/* 0x" in line)
        again = cli("asm", "--raw", "-t", target, "-", text=pasted).stdout
        assert texts(each.text for each in gpuisa.target(target).disassemble(again)) == expected


def test_a_library_that_was_left_out_of_the_learning(nvidia, nvdisasm):
    library = Path(nvidia.folder, "lib", "libcurand.so.10")
    require(library.exists(), "nvidia-curand")
    codes = [kernel.code for kernel in gpuisa.open(library).kernels if kernel.target == "sm_90"]
    words = random.Random(1).sample(sorted({each for code in codes for each in seeds.words_of(VOLTA, code)}), 10_000)
    trials = words, score.mutated(VOLTA, words, 10_000, seed=5)
    real, mutated = (score.compare(SM90._table, nvdisasm("sm_90"), each) for each in trials)
    assert real.alike == real.legal == 10_000
    assert mutated.alike >= 0.995 * mutated.legal
    assert mutated.illegal_as_data >= 0.99 * mutated.illegal > 0


@pytest.mark.parametrize("target", ["sm_53", "sm_72", "sm_107"])
def test_random_words_of_every_form(nvdisasm, target):
    table = gpuisa.target(target)._table
    result = score.compare(table, nvdisasm(target), score.random_words(table, 4, seed=7))
    assert result.alike >= 0.995 * result.legal > 1000
    assert result.illegal_as_data >= 0.99 * result.illegal > 0


@pytest.mark.exhaustive
def test_learning_one_opcode_and_going_on_from_the_journal(nvdisasm, monkeypatch, tmp_path):
    nvdisasm("sm_90")
    lines = ["IMAD.SHL.U32 R1, R2, 0x40, RZ", "IMAD.U32 R1, R2, 0x10000, RZ", "@!P2 IMAD.IADD R1, R2, 0x1, -R3"]
    monkeypatch.setattr(seeds, "sweep", lambda oracle: {})
    monkeypatch.setattr(sass, "find_ptxas", lambda target: None)
    codes, journal = [SM90.encode(line) for line in lines], tmp_path / "journal"
    text, scores = sass.learn("sm_90", codes, journal, lambda *_: None)
    isa = gpuisa.Target("sm_90", "", "nvdisasm", lambda: read_table("sm_90", text))
    lines += ["IMAD.MOV.U32 R9, RZ, 0x5, R3", "IMAD.X R9, R8, -0x7, ~R3, !P4"]
    assert [isa.decode(SM90.encode(line)).text for line in lines] == lines
    assert isa.decode(SM90.encode(lines[-1])).reads == ("R8", "R3", "P4")
    assert all(each.alike >= 0.995 * each.legal > 0 for each in scores.values())

    written = journal.read_bytes() + b'\n["cut sh'
    journal.write_bytes(written)
    assert sass.learn("sm_90", codes, journal, lambda *_: None)[0] == text
    assert journal.read_bytes() == written


def test_our_own_kernels_reach_rare_instructions(nvidia, monkeypatch):
    nvidia("ptxas", "--version")
    wanted = [
        each for each in kernels.statements() if each.startswith(("tld4.r.2d", "tcgen05.alloc", "redux.sync.add"))
    ]
    monkeypatch.setattr(kernels, "statements", lambda: wanted)
    mnemonics = {
        each.mnemonic for code in kernels.own_code(kernels.find_ptxas("sm_90")) for each in SM90.disassemble(code)
    }
    assert mnemonics >= {"TLD4", "REDUX"}
    assert ".long" not in mnemonics
