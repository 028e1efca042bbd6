"""What each release offered still works. Its folder in released/ was recorded from it, and is never recorded again.

Anything may be added. Whatever those files name must stay.
"""

import argparse
import ast
import gzip
import hashlib
import inspect
import json
import pickle
import pkgutil
import re
import subprocess
import sys
import tomllib
import urllib.request

import pytest
from conftest import BUNDLE, TESTS

import gpuisa
from gpuisa.cli import COMMANDS, main, module_of

RELEASED = TESTS / "released"
RELEASES = sorted(folder.name for folder in RELEASED.iterdir())
SOURCES = {
    (release, name): record
    for release in RELEASES
    for name, record in json.loads((RELEASED / release / "sources.json").read_text()).items()
}
# It reads a register before its load is waited for, which gives `check` something to report.
FAULTY = """.kernel k
.registers 8
[B------:R-:W0:-:S01] LDS R2, [R0]
[B------:R-:W-:-:S01] MOV R3, R2
EXIT
.end_kernel"""


def promised(name):
    """For each `$ heading` in each release's file of this name: the release, the heading and the lines below it."""
    sections = []
    for release in RELEASES:
        for line in (RELEASED / release / name).read_text().splitlines():
            if line.startswith("$ "):
                sections.append((release, line[2:], lines := []))
            elif line and not line.startswith("#"):
                lines.append(line)
    return sections


def for_each_section(name, *parameters):
    sections = promised(name)
    ids = [f"{release} {heading}" for release, heading, _ in sections]
    return pytest.mark.parametrize(("release", *parameters), sections, ids=ids)


def source_text(name, release=RELEASES[0]):
    return gzip.decompress((RELEASED / release / f"{name}.gz").read_bytes()).decode()


def examples():
    """The module, and an object of each of its classes, so that what a constructor sets is seen too."""
    binary = gpuisa.open(BUNDLE)
    instruction = next(binary.kernels[0].instructions())
    objects = [binary, binary.kernels[0], instruction, instruction.operands[0], gpuisa.target("gfx900")]
    objects.append(gpuisa.AsmError("message"))
    objects.append(next(gpuisa.target("sm_80").disassemble(gpuisa.target("sm_80").encode("EXIT"))).control)
    return {"gpuisa": gpuisa} | {type(example).__name__: example for example in objects}


def broken_by(function, old_call):
    """The parameters in a call such as `f(a, b=1, *, c=2)` that differ today, and new ones that must be given."""
    old = ast.parse(f"def {old_call}: pass").body[0].args
    names = [argument.arg for argument in (*old.args, *old.kwonlyargs)]
    defaults = [None] * (len(old.args) - len(old.defaults)) + old.defaults + old.kw_defaults
    today = inspect.signature(function).parameters
    required = [new.name for new in today.values() if new.default is new.empty and new.kind != new.VAR_KEYWORD]
    broken = [name for name in required if name not in names]
    for position, (name, default) in enumerate(zip(names, defaults, strict=True)):
        new = today.get(name)
        if not new or (default and new.default != ast.literal_eval(default)):
            broken.append(name)
        elif position < len(old.args) and (new.kind != new.POSITIONAL_OR_KEYWORD or list(today)[position] != name):
            broken.append(f"the position of {name}")
    return broken


def command_line(command):
    """A line for each flag, for each value that it lists, and for each number of arguments that may be given."""
    parser = argparse.ArgumentParser(add_help=False)
    module_of(command).configure(parser)
    lines, fewest, most = [], 0, 0
    for action in parser._actions:
        for flag in action.option_strings or ["argument"]:
            lines += [f"{flag} {choice}" for choice in action.choices or ()]
        for flag in action.option_strings:
            lines.append({0: flag, "+": f"{flag} VALUE..."}.get(action.nargs, f"{flag} VALUE"))
        if not action.option_strings:
            fewest += 0 if action.nargs in ("?", "*") else 1
            most += 3 if action.nargs in ("+", "*") else 1
    return lines + [f"arguments: {count}" for count in range(fewest, most + 1)]


def key_paths(value, prefix=""):
    """`loops[].mix` is the key `mix` of an object in the list `loops`."""
    if isinstance(value, dict):
        for key, item in value.items():
            yield f"{prefix}.{key}".lstrip(".")
            yield from key_paths(item, f"{prefix}.{key}")
    elif isinstance(value, list):
        for item in value:
            yield from key_paths(item, f"{prefix}[]" if prefix else "")


def library_records():
    first, second = gpuisa.open(BUNDLE).kernels[:2]
    faulty = gpuisa.open(gpuisa.assemble(FAULTY, "sm_80"))
    return {
        "check": gpuisa.check(faulty),
        "control_flow": gpuisa.control_flow(second),
        "diff": gpuisa.diff(first, second),
        "grep": list(gpuisa.grep("s_endpgm", [BUNDLE])),
        "stats": gpuisa.stats(second),
        "resources": [first.resources, faulty.kernels[0].resources],
    }


def write_inputs(folder):
    (folder / "amd.bundle").write_bytes(BUNDLE.read_bytes())
    (folder / "faulty.cubin").write_bytes(gpuisa.assemble(FAULTY, "sm_80"))
    (folder / "mended.cubin").write_bytes(gpuisa.assemble(FAULTY.replace("MOV R3, R2", "MOV R3, R4"), "sm_80"))
    for name in ("calls.sm_80.s", "text.sm_11.s"):
        (folder / name).with_suffix(".cubin").write_bytes(gpuisa.assemble(source_text(name)))


@pytest.fixture(scope="module")
def inputs(tmp_path_factory):
    write_inputs(folder := tmp_path_factory.mktemp("inputs"))
    return folder


@for_each_section("names.txt", "owner", "members")
def test_names_and_arguments(release, owner, members):
    example = examples()[owner]
    for member in members:
        name, is_call, _ = member.partition("(")
        assert hasattr(example, name), name
        assert owner != "gpuisa" or name in [*gpuisa.__all__, "__version__"]
        if is_call:
            assert not broken_by(getattr(example, name), member), member
        elif owner != "gpuisa":
            assert not callable(getattr(example, name)), name


def test_the_comparison_of_arguments_passes_only_additions():
    old = "f(a, b=1, *, c=2)"
    assert not broken_by(lambda a, b=1, d=0, c=2: None, old)
    for changed in (
        lambda a, *, c=2: None,
        lambda x, b=1, *, c=2: None,
        lambda a, b=2, *, c=2: None,
        lambda a, d=0, b=1, *, c=2: None,
        lambda a, *, b=1, c=2: None,
        lambda a, b=1, *, c=2, d: None,
    ):
        assert broken_by(changed, old)


def test_the_errors_keep_their_bases():
    for error in (gpuisa.AsmError, gpuisa.DecodeError, gpuisa.FormatError, gpuisa.RunError, gpuisa.TargetError):
        assert issubclass(error, gpuisa.Error)
    assert issubclass(gpuisa.Error, Exception) and issubclass(gpuisa.AsmWarning, UserWarning)


def test_an_operand_is_a_tuple_of_eight():
    instruction = gpuisa.target("gfx900").decode(bytes.fromhex("8002007e"))
    operand, plain = instruction.operands[0], ("vdst", "v0", "register", None, ("v0",), "w", "", None)
    assert isinstance(operand, tuple) and isinstance(operand, gpuisa.Operand)
    assert (*operand,) == plain and operand == plain and hash(operand) == hash(plain)
    assert operand._fields == ("name", "text", "kind", "value", "registers", "access", "space", "width")
    assert operand._asdict() == dict(zip(operand._fields, plain, strict=True))
    assert str(operand._replace(text="v1")) == "v1"
    assert gpuisa.Operand(*plain[:6]) == gpuisa.Operand._make(plain) == operand
    assert pickle.loads(pickle.dumps(operand)) == operand
    assert pickle.loads(pickle.dumps(instruction)) == instruction


@for_each_section("flags.txt", "command", "lines")
def test_flags(release, command, lines):
    assert command in COMMANDS
    assert not set(lines) - set(command_line(command))


@for_each_section("json-keys.txt", "command", "keys")
def test_json_keys(capfd, monkeypatch, inputs, release, command, keys):
    monkeypatch.chdir(inputs)
    main([*command.split(), "--json"])
    records = [json.loads(line) for line in capfd.readouterr().out.splitlines()]
    assert keys and not set(keys) - set(key_paths(records))


def test_the_keys_of_the_library():
    records = library_records()
    for _, function, keys in promised("library-keys.txt"):
        assert keys and not set(keys) - set(key_paths(records[function])), function


@for_each_section("routes.txt", "command", "routes")
def test_routes(release, command, routes):
    arguments = [sys.executable, "-m", "gpuisa", *command.split()]
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with subprocess.Popen(arguments, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True) as server:
        try:
            address = server.stdout.readline().strip().removesuffix("/")
            assert address.startswith("http://127.0.0.1:")
            for route, _, expected in (line.partition(" ") for line in routes):
                with opener.open(address + route, timeout=60) as response:
                    assert expected in response.read().decode(), route
        finally:
            server.terminate()


@pytest.mark.parametrize("name", ["gpuisa-amd", "gpuisa-sass", "gpuisa-tesla"])
def test_pygments_lexers(name):
    project = tomllib.loads((TESTS.parent / "pyproject.toml").read_text())["project"]
    assert name in pkgutil.resolve_name(project["entry-points"]["pygments.lexers"][name]).aliases


def with_a_nop_in_ten(text, nop, mnemonics):
    """Before every tenth line that begins with one of the mnemonics."""
    lines = text.splitlines(keepends=True)
    for index in [index for index, line in enumerate(lines) if re.match(rf"\t({mnemonics})", line)][1::10]:
        lines[index] = f"\t{nop}\n{lines[index]}"
    return "".join(lines)


@pytest.mark.parametrize(("release", "name"), SOURCES)
def test_a_stored_source_gives_the_same_file(tmp_path, release, name):
    record, text = SOURCES[release, name], source_text(name, release)
    moved = with_a_nop_in_ten(text, record["nop"], record["before"])
    for source, checksum in ((text, record["sha256"]), (moved, record["sha256 with nops"])):
        (tmp_path / name).write_text(source)
        assert main(["asm", *record["flags"], str(tmp_path / name), "-o", str(tmp_path / "assembled")]) == 0
        assert hashlib.sha256((tmp_path / "assembled").read_bytes()).hexdigest() == checksum


@for_each_section("tables.txt", "target", "rows")
def test_a_stored_table_loads(cli, release, target, rows):
    """Each table is part of a shipped one. That the last instruction is then unknown shows which of them was read."""
    words, texts = zip(*(row.split(" = ") for row in rows), strict=True)
    own_tables = {"GPUISA_TABLES": str(RELEASED / release)}
    listing = cli("dis", "-t", target, "--json", "--hex", " ".join(words[:-1]), env=own_tables).out
    assert [json.loads(line)["source"] for line in listing.splitlines()] == list(texts[:-1])
    code = cli("asm", "-t", target, "--raw", "-", text="\n".join(texts[:-1]), env=own_tables).stdout
    assert code == bytes.fromhex("".join(words[:-1]))
    assert cli("asm", "-t", target, "--raw", "-", text=texts[-1]).stdout == bytes.fromhex(words[-1])
    cli("asm", "-t", target, "--raw", "-", text=texts[-1], env=own_tables, status=1)
