"""The semantics and the machine model are two accounts of what an instruction touches. They must agree."""

import functools
import random
import re

import form_samples
import pytest
from sass_samples import sass_sample

import gpuisa
from gpuisa.catalog import architecture_of
from gpuisa.emulator.translation import Translator
from gpuisa.isa.decoded import disassemble
from gpuisa.microcode.lowering import Lowering
from gpuisa.semantics.actions import RegisterWrite, Store, Unrunnable
from gpuisa.semantics.values import Term, Verb

WAVE64 = "+wavefrontsize64"
QUICK = [("gfx803", ""), ("gfx950", ""), ("gfx1201", "")]
OLDER = "gfx801 gfx810 gfx900 gfx904 gfx906 gfx908 gfx90a gfx942".split()
NEWER = "gfx1010 gfx1012 gfx1013 gfx1030 gfx1100 gfx1150 gfx1201".split()
EVERY_TABLE = [
    *QUICK[:2],
    *((name, "") for name in OLDER),
    *((name, features) for name in NEWER for features in ("", WAVE64)),
    ("gfx1100", "-real-true16"),
    ("gfx1201", "+real-true16"),
]

# A pattern for the difference, one for the instruction's text, and why the two accounts may differ so.
EXCEPTIONS = (
    (r"ignores .*", r"s_(wait|sleep|ttrace|atc_probe|.*prefetch|dcache_)", "It changes only timing or caches."),
    (r"ignores (exec|m0).*", r"ds_nop|v_clrexcp|v_pipeflush", "It does nothing, in whichever lanes."),
    (r"ignores .*", r"v_cmpx?_(f|t|tru)_", "The result is the same for any sources."),
    (r"ignores .*", r"v_bitop3", "Its table may leave out a source."),
    (r"ignores src_\w+", r"", "It is a constant, or is worked out from a mask that is listed too."),
    (r"ignores flat_scratch_.*", r"flat_|scratch_", "Each lane's scratch has a window of its own, with no base."),
    (r"ignores .*", r"\w+ null,", "Its result is thrown away."),
    (r"ignores exec_.*", r"v_(mfma|smfmac|wmma|swmmac)_", "A matrix instruction works in all lanes."),
    (r"ignores m0", r"s_sendmsg", "The one message that can be run has no payload."),
    (r"ignores (?!exec).*", r"v_pk_mov_b32", "It takes one word of each source."),
    (r"ignores ((s|ttmp)\d+|its destination)", r"s_buffer_", "The scalar unit needs three words of a descriptor."),
    (r"ignores its destination", r".*(_dpp|PRESERVE)|v_(permlanex?16|writelane)", "Other lanes are not written."),
    (r"ignores its destination", r".*_d16", "With ECC a register is written whole, but the model is on the safe side."),
    (r"keeps part of .*", r".*([bfiu]16|PRESERVE|ashr_pk)", "Like compilers, the model takes the rest to be unused."),
    (r"leaves .*", r".*atomic_f?cmpswap", "The old value comes back in the first half of the operand."),
    (r"(ignores|leaves) .*", r"v_permlane64", "In a wave of 32 it does nothing."),
)
_ANY_GUARD = r"(@\S+ )?"
SASS_EXCEPTIONS = (
    (r"keeps part of P\d", r"", "A predicate is held as a mask, with the bits of the lanes that are not active."),
    (r"keeps part of U[RP]\d+", r"@", "A uniform register stays as it is if the guard does not hold."),
    (r"ignores UR\d+", r".*((LD|ST|ATOM|RED)\w*\.E|\bdesc\[)", "A descriptor says only how to cache."),
    (r"ignores .*", rf"{_ANY_GUARD}((SYNCS.)?CCTL|DEPBAR|NANOSLEEP|PMTRIG|ENDCOLL|USETMAXREG)", "It changes no value."),
    (r"ignores .*", r"@!U?P. BAR", "Where its guard holds in no lane, it does nothing."),
    (r"ignores U?P\d", rf"{_ANY_GUARD}U?LOP3.LUT U?R", "Only the predicate that it would write depends on that one."),
    (r"ignores UR\d+", r".*GMMA\S* \w+, -?R", "With A in registers, the descriptor of A is not used."),
    (r"ignores R\d+", r".*SYNCS.ARRIVE.*\.A[01]T[01]", "Its modifier gives the counts."),
    (r"ignores R\d+", r".*(LDGSTS.*R\d+\.U32|(LDL|STL).*desc)", "Its address is a word, but the model lists a pair."),
    (r"ignores (R9|R17|UR\d)", rf"{_ANY_GUARD}(LDL|STL)", "The same, and a descriptor, where the text hides that."),
    (r"ignores U?R\d+", rf"{_ANY_GUARD}(U?I2IP.[US]16|VABSDIFF4)", "Its last source is left no room."),
    # These are Maxwell's.
    (r"ignores .*", r".*(CC\.[FT]\b|(SETP?|CMP)(\.BF)?\.[FT]\b)", "Its test has the same result for any sources."),
    (r"ignores CC", rf"{_ANY_GUARD}(NOP|LOP\w*\S*\.X)", "No value that it writes depends on that."),
    (r"ignores R\d+", rf"{_ANY_GUARD}LOP\w*\.PASS_B", "It passes its second source on."),
    (r"ignores R\d+", rf"{_ANY_GUARD}V(ABSDIFF|ADD|MNMX|SHL|SHR)\b", "Without a second operation, it has two sources."),
)


@functools.cache
def layout_of(architecture):
    return Translator(architecture, architecture.semantics, ()).layout


def registers_in(terms, verb):
    names, seen, pending = set(), set(), list(terms)
    while pending:
        term = pending.pop()
        if id(term) not in seen:
            seen.add(id(term))
            pending += term.operands
            if term.verb is verb:
                names.add(term.detail)
    return names


def inputs_of(action):
    if isinstance(action, RegisterWrite):
        return [action.value] if action.lanes is None else [action.value, action.lanes]
    if isinstance(action, Store):
        return [action.address, action.lanes, *action.words]
    return [part for part in action if isinstance(part, Term)] if isinstance(action, tuple) else []


def all_differences(instruction):
    """Each says what the semantics do, against the model."""
    architecture, inputs = instruction.architecture, []

    def known(register, mask):
        inputs.append(register)
        return form_samples.usual_bits(register, mask)

    try:
        computation = architecture.semantics.computation(instruction.form, instruction.word, known)
    except Unrunnable:
        return []
    layout = layout_of(architecture)
    Lowering(layout).step(computation, instruction.size, {})
    inputs += [term for action in computation.actions for term in inputs_of(action)]
    if computation.meeting is not None:
        inputs.append(computation.meeting)
    reads, kept = (registers_in(inputs, verb) - layout.unnamed for verb in (Verb.REGISTER, Verb.KEPT))
    writes = {action.register.detail for action in computation.actions if isinstance(action, RegisterWrite)}
    listed_reads, listed_writes = (
        set(architecture.model.registers.names(mask)) for mask in (instruction.facts.reads, instruction.facts.writes)
    )
    ignored = listed_reads - reads - kept
    return [
        *(f"reads {name}" for name in reads - listed_reads),
        *(f"keeps part of {name}" for name in kept - listed_reads),
        *("ignores its destination" if name in writes else f"ignores {name}" for name in ignored),
        *(f"writes {name}" for name in writes - listed_writes - layout.unnamed),
        *(f"leaves {name}" for name in listed_writes - writes),
    ]


def differences(instruction, exceptions=EXCEPTIONS):
    return [
        difference
        for difference in all_differences(instruction)
        if not any(re.fullmatch(kind, difference) and re.match(text, instruction.text) for kind, text, _ in exceptions)
    ]


def check_sample(name, features, count, share):
    sample = list(form_samples.sample_of(architecture_of(gpuisa.target(name, features)), count, share))
    assert len(sample) > 100
    assert not {instruction.text: found for instruction in sample if (found := differences(instruction))}


@pytest.mark.parametrize(("name", "features"), QUICK)
def test_some_forms_touch_just_their_registers(name, features):
    check_sample(name, features, count=2, share=0.1)


@pytest.mark.exhaustive
@pytest.mark.parametrize(("name", "features"), EVERY_TABLE)
def test_every_form_touches_just_its_registers(name, features):
    check_sample(name, features, count=4, share=1)


@pytest.mark.parametrize("mask", ["vcc", "exec"])
def test_to_test_a_mask_is_to_read_it(mask):
    target = gpuisa.target("gfx803")
    (instruction,) = disassemble(architecture_of(target), target.encode(f"s_mov_b32 s0, src_{mask}z"))
    assert not differences(instruction)


def check_sass_sample(target, share):
    rng, architecture = random.Random(0), architecture_of(gpuisa.target(target))
    sample = list(sass_sample(architecture, lambda form: rng.random() < share))
    assert len(sample) > 100
    assert not {own.text: found for own in sample if (found := differences(own, SASS_EXCEPTIONS))}


def test_some_sass_forms_touch_just_their_registers():
    check_sass_sample("sm_90a", share=0.03)


@pytest.mark.exhaustive
@pytest.mark.parametrize("target", ["sm_61", "sm_75", "sm_80", "sm_90a", "sm_100a", "sm_120a"])
def test_every_sass_form_touches_just_its_registers(target):
    check_sass_sample(target, share=1)
