import argparse

import gpuisa
from gpuisa.cli.common import UsageError, add_options, complain, open_output, read_input
from gpuisa.cli.selection import Selection
from gpuisa.containers.code import GpuObject
from gpuisa.containers.cubin import Ptx
from gpuisa.containers.patching import Patcher
from gpuisa.output import is_same_file


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", metavar="FILE", help="the bundle, fatbin, archive, program or library")
    parser.add_argument(
        "edited", metavar="EDITED", nargs="+", help="objects to put in place of those with their kernels"
    )
    parser.add_argument("-o", "--output", metavar="OUT", required=True, help="the patched copy")
    add_options(parser, "target", "object", "jobs")


def _edited_object(path: str) -> GpuObject:
    data = read_input(path)
    try:
        first, *others = gpuisa.open(data)._objects()
        if others or first.contents != data:
            raise gpuisa.FormatError("it must be one code object or cubin, as `asm` writes it")
    except gpuisa.FormatError as error:
        raise gpuisa.FormatError(f"{path}: {error}") from None
    return first


def _names(each: GpuObject) -> set[str]:
    return {region.name for region in each.regions if region.kind != "gap"}


def _number_of(edited: GpuObject, path: str, selection: Selection) -> int:
    """Of the objects for its target, the one that has most of its functions. An `f` target is not named in a cubin."""
    names, scores = _names(edited), {}
    for number, each, _ in selection.objects(with_empty=True):
        if not isinstance(each, Ptx) and each.target.removesuffix("f") == edited.target:
            own = _names(each)
            scores[number] = len(names & own) / len(names | own) if names | own else 1
    best = [number for number, score in scores.items() if score == max(scores.values())]
    if not best:
        raise gpuisa.Error(f"{path} is for {edited.target}, and no object of {selection.file} that was chosen is")
    if len(best) > 1 and scores[best[0]]:
        numbers = ", ".join(map(str, best))
        raise gpuisa.Error(f"{path} matches the objects {numbers} of {selection.file}; choose one with --object")
    if not scores[best[0]] and not selection.number:
        raise gpuisa.Error(f"no object of {selection.file} has a kernel of {path}; say which it replaces with --object")
    return best[0]


def run(options: argparse.Namespace) -> int:
    if options.object and len(options.edited) > 1:
        raise UsageError("--object goes with one edited object")
    if any(is_same_file(options.output, each) for each in options.edited):
        raise UsageError(f"the output {options.output} is an input; choose another name")
    selection, replacements = Selection(options), dict[int, bytes]()
    for path in options.edited:
        edited = _edited_object(path)
        if (number := _number_of(edited, path, selection)) in replacements:
            raise gpuisa.Error(f"{path} and an earlier file would both replace object {number}")
        replacements[number] = bytes(edited.contents)
    patcher = Patcher(replacements)
    patched = patcher.patch(memoryview(selection.binary._data))
    assert patched
    with open_output(options.output, options.file, is_like_source=True) as output:
        output.writelines(patched.chunks())
    for note in patcher.notes:
        complain(note, "note")
    return 0
