"""A stand-in disassembler for GFX6 and GFX7, for which LLVM has none.

Each mnemonic that the assembler knows is tried with the rows of gfx803. A row suits it if the assembler takes that
row's text, repeats it, and gives that row's bits.
The learner then corrects the draft through the assembler, as it would any answer.
"""

import re
from collections.abc import Iterator, Sequence

from gpuisa.engine.codecs import Flag
from gpuisa.engine.decode import Decoder, form_text
from gpuisa.engine.fields import Field, mask_of
from gpuisa.engine.form import Form
from gpuisa.isa.amd.chips import Chip, find_chip
from gpuisa.isa.amd.encodings import PLAIN_SUFFIX, Encoding
from gpuisa.isa.amd.examples import example_words
from gpuisa.isa.amd.operands import Operand
from gpuisa.isa.amd.rows import FormBuilder
from gpuisa.isa.amd.syntax import without_suffix
from gpuisa.isa.amd.table import AmdTable
from gpuisa.isa.amd.tablefile import TableFile, render
from gpuisa.learn.amd import names
from gpuisa.learn.amd.llvm import Answer, Llvm
from gpuisa.learn.amd.probe import word_of

DONOR = "gfx803"
_SECTIONS = {"smrd": "smem", "smrd.sgpr": "smem.sgpr", "smrd.literal": "smem"}
_ONLY_HERE = """
    v_log_clamp_f32 v_rcp_clamp_f32 v_rcp_clamp_f64 v_rsq_clamp_f32 v_rsq_clamp_f64 v_rcp_legacy_f32 v_rsq_legacy_f32
    v_min_legacy_f32 v_max_legacy_f32 v_lshl_b32 v_lshl_b64 v_lshr_b32 v_lshr_b64 v_ashr_i32 v_ashr_i64 v_subrev_i32
    v_mul_lo_i32 buffer_wbinvl1_sc buffer_atomic_rsub buffer_atomic_rsub_x2 image_atomic_rsub
""".split()
_MORE_ROWS = {
    "vop3": ["vdst:b64:vgpr src0:b64:any src1:b32:any"],
    "vop2": ["vdst:b32:sreg src0:b32:vgpr src1:b32:scalar", "vdst:b32:vgpr src0:b32:scalar src1:b32:scalar"],
}
_NAMED_LINES = {
    "hwreg": "s_getreg_b32 s0, hwreg({})",
    "sendmsg": "s_sendmsg sendmsg({})",
    "target": "exp {} v0, v0, v0, v0",
}
_LEARNED_AGAIN = r" (ignore:\S+|\S+:refused|alternative|nosuffix)|:(marks|fails|llvm|refuses)=[^: ]*"

Rows = tuple[str, ...]
"""Those of one opcode, less the mnemonic."""


def _fitted(builder: FormBuilder, encoding: Encoding, row: str) -> Iterator[str]:
    """The row, less what the encoding has no bits for."""

    def is_possible(token: str) -> bool:
        try:
            name, equals, _ = token.partition("=")
            return name in encoding.layout.fields if equals else bool(builder.codec(encoding, token.rstrip("?")))
        except KeyError:
            return False

    tokens = re.sub(_LEARNED_AGAIN, "", row).split()[1:]
    if "unsupported" not in tokens and ("glc=1" not in tokens or "glc" in encoding.layout.fields):
        row = " ".join(filter(is_possible, tokens))
        yield row
        if "offen=1 idxen=1" in row and "addr64" in encoding.layout.fields:
            yield row.replace("idxen offen", "addr64").replace("offen=1 idxen=1", "addr64=1")


def _donors(builder: FormBuilder, encoding: Encoding, file: TableFile) -> dict[Rows, set[str]]:
    """With the mnemonics that have them. The richest come first."""
    donors: dict[Rows, set[str]] = {(row,): set() for row in _MORE_ROWS.get(encoding.name, ())}
    for rows in file.section(_SECTIONS.get(encoding.name, encoding.name)).values():
        own = tuple(each for row in rows for each in _fitted(builder, encoding, row))
        for variant in (own, tuple(row.replace(" clamp", "") for row in own)) if own else ():
            donors.setdefault(variant, set()).add(without_suffix(rows[0].split()[0])[0])
    return dict(sorted(donors.items(), key=lambda item: -len(re.findall(r" |:neg|:abs", item[0][0]))))


def _showy_word(form: Form) -> int:
    """An example with all its signs and flags."""
    switches: list[Field | None] = []
    for slot in form.slots:
        if isinstance(slot.codec, Operand):
            switches += slot.codec.switches[:2]
        elif slot.name in ("clamp", "omod") or (isinstance(slot.codec, Flag) and slot.name == "slc"):
            switches += slot.codec.fields
    words = list(example_words(form))
    word = words[-1 if form.encoding == "vop2" else 0] | mask_of(filter(None, switches))
    return word | 1 << 44 if form.encoding == "smrd.literal" else word


def _section(
    llvm: Llvm, builder: FormBuilder, encoding: Encoding, file: TableFile, known: list[str]
) -> dict[str, list[str]]:
    donors, opcode = _donors(builder, encoding, file), encoding.layout.fields.get("op", Field("op", ()))
    prefixes = {name.partition("_")[0] for users in donors.values() for name in users}
    forms = [builder.form(encoding, 0, f"x {rows[-(encoding.name == 'flat')]}") for rows in donors]
    examples = [
        (rows, form, word := _showy_word(form), (form_text(form, word, 0) or "")[1:])
        for rows, form in zip(donors, forms, strict=True)
    ]
    trials = [
        (name, suffix, example)
        for name in known
        if name.partition("_")[0] in prefixes
        for example in sorted(examples, key=lambda each: name not in donors[each[0]])
        for suffix in dict.fromkeys((encoding.suffix.removesuffix(PLAIN_SUFFIX), ""))
    ]
    answers = llvm.assemble([name + suffix + example[3] for name, suffix, example in trials])
    section: dict[str, list[str]] = {}
    for (_, _, (rows, form, word, operands)), answer in zip(trials, answers, strict=True):
        if (
            not isinstance(answer, str)
            and word_of(answer) & ~opcode.mask == word
            and len(answer.data) == form.size_of(word)
        ):
            mnemonic = answer.text.partition(" ")[0]
            if answer.text == mnemonic + operands:
                section.setdefault(hex(opcode.get(word_of(answer))), [f"{mnemonic} {row}" for row in rows])
    return section


class Draft(Llvm):
    def __init__(self, chip: Chip) -> None:
        super().__init__(chip.processor)
        file = AmdTable(find_chip(DONOR)).file
        sections: dict[str, dict[str, list[str]]] = {}
        for kind, line in _NAMED_LINES.items():
            given = file.section(f"names {kind}")
            answers = self.assemble([line.format(name) for (name,) in given.values()])
            taken = zip(given.items(), answers, strict=True)
            sections[f"names {kind}"] = dict(item for item, answer in taken if not isinstance(answer, str))
        candidates = names.candidate_names(_ONLY_HERE)
        candidates |= {re.sub(r"^v_cmp(?=.*f(32|64))", "v_cmps", name) for name in candidates}
        builder, known = FormBuilder(chip, file.names), names.known_names(self, candidates)
        sections |= {each.name: _section(self, builder, each, file, known) for each in chip.generation.encodings()}
        self._decoder = Decoder(AmdTable(chip, TableFile("draft", render(sections))))

    def disassemble(self, words: Sequence[bytes]) -> list[Answer | None]:
        items = (self._decoder.decode(word, 0, 0, 1)[0] for word in words)
        return [
            Answer(word[:size], text) if form else None for word, (form, size, text) in zip(words, items, strict=True)
        ]
