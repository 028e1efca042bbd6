"""Shell completion, and the Pygments lexers."""

import shutil
import subprocess

import pytest
from conftest import BUNDLE, EXAMPLES, require
from pygments.lexers import get_lexer_by_name
from pygments.token import Comment, Error, Keyword, Name, Number, Text


@pytest.mark.parametrize(
    ("typed", "offered"),
    [
        ("cro", ["crosscheck"]),
        ("dis --so", ["--source"]),
        ("dis -t gfx110", ["gfx1100", "gfx1101", "gfx1102", "gfx1103"]),
        ("explain --syntax de", ["decuda"]),
        ("mc -mcpu gfx60", ["gfx600", "gfx601", "gfx602"]),
        ("ls com", ["completion.bash"]),
    ],
)
def test_bash_completes(cli, tmp_path, typed, offered):
    require(shutil.which("bash"), "bash")
    (tmp_path / "completion.bash").write_text(cli("completion", "bash").out)
    script = """source completion.bash; COMP_WORDS=(gpuisa "$@"); COMP_CWORD=$#
        $(complete -p gpuisa | grep -o '_[^ ]*'); echo "${COMPREPLY[@]}" """
    done = subprocess.run(["bash", "-c", script, "bash", *typed.split()], cwd=tmp_path, capture_output=True, text=True)
    assert sorted(done.stdout.split()) == offered


@pytest.mark.parametrize("shell", ["zsh", "fish", "tcsh"])
def test_other_shells_get_commands_and_targets(cli, shell):
    script = cli("completion", shell).out
    assert "crosscheck" in script
    assert "sm_120" in script


def tokens(family, text):
    return [(kind, piece) for kind, piece in get_lexer_by_name(f"gpuisa-{family}").get_tokens(text) if piece.strip()]


@pytest.mark.parametrize(
    ("family", "line", "expected"),
    [
        ("amd", "a: v_mov_b32 v[1:2], 1.5 ; so", {"a": Name.Label, "v[1:2]": Name.Variable, "; so": Comment.Single}),
        ("amd", "v_dual_mov_b32 v0, 0x1f :: v_dual_add_f32 a1", {"v_dual_add_f32": Name.Function, "0x1f": Number}),
        ("amd", ".long 1 !{src0=3}", {".long": Keyword, "!{src0=3}": Comment.Preproc}),
        ("amd", r"loop\@: s_branch .L4", {r"loop\@": Name.Label, "s_branch": Name.Function, ".L4": Name.Label}),
        ("sass", "[B------:R-:W0:-:S01] @!P0 LDG.E R0, [UR4]", {"@!P0": Name.Decorator, "LDG.E": Name.Function}),
        (
            "sass",
            "/*0010*/ NOP ; MOV RZ, 2",
            {"/*0010*/": Comment.Multiline, "MOV": Name.Function, "RZ": Name.Variable},
        ),
        ("tesla", "IADD32 R3, g [0x4], R0L;", {"IADD32": Name.Function, "R0L": Name.Variable}),
        ("tesla", "@$p0.ne add.half.b32 $r3, $ofs1", {"add.half.b32": Name.Function, "$ofs1": Name.Variable}),
        ("tesla", "exit (lg $c0) add b32 $r3 $r0l", {"add": Name.Function, "$r0l": Name.Variable}),
    ],
)
def test_tokens(family, line, expected):
    assert {piece: kind for kind, piece in tokens(family, line)}.items() >= expected.items()


def test_whole_programs_and_listings_have_no_unknown_text(cli):
    cli("asm", EXAMPLES / "scale.sass.s", "-o", "scale.cubin")
    texts = [
        ("amd", (EXAMPLES / "fill.s").read_text()),
        ("amd", cli("dis", BUNDLE).out),
        ("amd", cli("dis", "--source", "-t", "gfx900", BUNDLE).out),
        ("sass", (EXAMPLES / "scale.sass.s").read_text()),
        ("sass", cli("dis", "--source", "scale.cubin").out),
    ]
    for family, text in texts:
        assert [piece for kind, piece in tokens(family, text) if kind in (Error, Text)] == []
