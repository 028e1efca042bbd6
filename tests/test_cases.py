"""The lines of cases.txt, each in every direction that it states."""

from pathlib import Path

import pytest

import gpuisa


def read_cases():
    for line in Path(__file__).with_name("cases.txt").read_text().splitlines():
        if line.startswith("["):
            name, _, features = line[1:-1].partition(" ")
        elif line and not line.startswith("#"):
            yield name, features, *line.split(None, 2)


CASES = list(read_cases())


@pytest.mark.parametrize(("name", "features", "arrow", "expected", "text"), CASES)
def test_case(name, features, arrow, expected, text):
    isa = gpuisa.target(name, features)
    if arrow == "!":
        with pytest.raises(gpuisa.AsmError, match=expected.replace("_", "[_ ]")):
            isa.encode(text)
        return
    data = bytes.fromhex(expected)
    assert isa.encode(text) == data
    instruction = isa.decode(data + bytes(8))
    assert instruction.bytes == data
    assert isa.encode(instruction.source) == data
    if arrow == "<>":
        assert instruction.text == instruction.source == text


@pytest.mark.parametrize("mode", sorted({case[:2] for case in CASES}), ids=" ".join)
def test_llvm_agrees_with_the_cases(llvm, mode):
    judge, cases = llvm(*mode), [case[2:] for case in CASES if case[:2] == mode]
    for (arrow, expected, text), answer in zip(cases, judge.assemble([case[2] for case in cases]), strict=True):
        assert isinstance(answer, str) if arrow == "!" else answer.data.hex() == expected, text
        if arrow == "<>":
            assert judge.disassemble([answer.data])[0].text == text
