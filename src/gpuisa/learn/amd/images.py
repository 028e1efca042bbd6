"""Learning the sizes of an image instruction's data and address."""

import itertools
import re

from gpuisa.engine.fields import Field
from gpuisa.isa.amd.images import Shape, parse_shape
from gpuisa.learn.amd.probe import Study, Subject

DATA, ADDRESS = 0, 1
_WIDEST = 16


def _shape(piece: str) -> Shape:
    return tuple(int(last or first) - int(first) + 1 for first, last in re.findall(r"[va]\[?(\d+):?(\d*)", piece))


def _selector(subject: Subject) -> Field:
    names = ("dim", "a16") if "dim:" in subject.printed.text else ()
    return Field("shape", [bit for name in names for bit in subject.layout[name].bits])


def _with(subject: Subject, **values: int) -> int:
    word = subject.word
    for name, value in values.items():
        word = subject.layout[name].replace(word, value) if name in subject.layout.fields else word
    return word


def settle(subject: Subject) -> Study[None]:
    """Move the example to a dimension and a channel mask that the instruction supports."""
    selector = _selector(subject)
    words = [
        selector.replace(_with(subject, dmask=dmask), value) for dmask in (1, 3, 15) for value in range(selector.limit)
    ] * ("bvh" not in subject.printed.mnemonic)
    survived = yield from subject.survives(words, subject.layout.mask)
    subject.word = next(itertools.compress(words, survived), subject.word)
    subject.printed = subject.read([subject.word])[0] or subject.printed


def data_token(subject: Subject) -> str:
    if "bvh" in subject.printed.mnemonic:
        return f"image_data:{_shape(subject.printed.pieces[DATA])[0]}:fixed"
    settings = list(
        itertools.product((1, 3, 7, 15), *((0, 1)[: 1 + (name in subject.layout.fields)] for name in ("d16", "tfe")))
    )
    words = [_with(subject, dmask=dmask, d16=d16, tfe=tfe) for dmask, d16, tfe in settings]
    printed = {setting: each for setting, each in zip(settings, subject.read(words), strict=True) if each}
    widths = {setting: _shape(each.pieces[DATA])[0] for setting, each in printed.items()}
    is_gather = widths.get((1, 0, 0), 4) == 4
    shown = {piece for each in printed.values() for piece in each.pieces}
    # On the first chips to have d16, each channel still fills a register.
    is_packed = widths.get((15, 1, 0), 2) != widths.get((15, 0, 0))
    traits = ["gather"] * is_gather + ["d16"] * ("d16" in shown and is_packed) + ["tfe"] * ("tfe" in shown)

    def needed(dmask: int, d16: int, tfe: int) -> int:
        channels = 4 if is_gather else dmask.bit_count()
        return ((channels + 1) // 2 if d16 and "d16" in traits else channels) + (tfe and "tfe" in traits)

    supported = sorted({width for setting, width in widths.items() if width == needed(*setting)})
    fallback = next((width for setting, width in widths.items() if width != needed(*setting)), supported[0])
    return ":".join(["image_data", ",".join(map(str, dict.fromkeys([fallback, *supported]))), *traits])


def address_token(subject: Subject) -> Study[str]:
    selector = _selector(subject)
    pieces = sum(name.startswith("vaddr") for name in subject.layout.fields)
    words = [selector.replace(subject.word, value) for value in range(selector.limit)]
    survived = yield from subject.survives(words, subject.layout.mask)
    shapes = [_shape((each or subject.printed).pieces[ADDRESS]) for each in subject.read(words)]
    entries = [
        (str(sum(shape)) if parse_shape(str(sum(shape)), pieces) == shape else "+".join(map(str, shape)))
        + "!" * (not ok)
        for shape, ok in zip(shapes, survived, strict=True)
    ]
    token = f"image_address:{','.join(entries)}"
    if pieces > 1:
        return token
    if selector.bits:
        # The one oversize address that LLVM takes is 8 registers for 5 to 7.
        roomy = [word for word, shape, ok in zip(words, shapes, survived, strict=True) if ok and 5 <= shape[0] <= 7]
        texts = [
            each.text.replace(f", {each.pieces[ADDRESS]},", ", v[0:7],") for each in subject.read(roomy[:1]) if each
        ]
        trials = dict(zip([8], texts, strict=False))
    else:
        trials = {
            width: subject.line_with(ADDRESS, f"v[0:{width - 1}]")
            for width in range(1, _WIDEST + 1)
            if (width,) != shapes[0]
        }
    answers = yield list(trials.values())
    also = [str(width) for width, answer in zip(trials, answers, strict=True) if not isinstance(answer, str)]
    return f"{token}:{','.join(also)}" if also else token
