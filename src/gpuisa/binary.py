"""Files that hold GPU code, and their kernels."""

import builtins
import mmap
import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cached_property, partial
from itertools import islice
from typing import TYPE_CHECKING, Any

from gpuisa.catalog import BytesLike, target
from gpuisa.containers.code import GpuObject, Region
from gpuisa.errors import Error, FormatError
from gpuisa.instruction import Instruction
from gpuisa.output import is_same_file, whole_file

if TYPE_CHECKING:
    from gpuisa.program.editing import Editor


Selected = tuple[int, GpuObject, list[Region]]
"""An object with its number in the file, and some of its regions."""
_EVERY_OBJECT = slice(None)


def suits(wanted: str, actual: str) -> bool:
    """An object that names no mode, such as `xnack-`, runs in either. `sm_90` also finds `sm_90a`."""
    if wanted.startswith("sm_"):
        return wanted in (actual, actual.rstrip("af"))
    processor, *modes = wanted.split(":")
    actual_processor, *actual_modes = actual.split(":")
    return processor == actual_processor and not any(
        mode[:-1] == other[:-1] and mode != other for mode in modes for other in actual_modes
    )


def demangle(name: str) -> str:
    """A C++ name as it was written; any other name as it is."""
    if not name.startswith("_Z"):
        return name
    import pycxxfilt

    try:
        return pycxxfilt.demangle(name) or name
    except ValueError:
        return name


class Kernel:
    """One kernel, compiled for one target."""

    def __init__(self, owner: GpuObject, region: Region, editor: Callable[[], "Editor"]) -> None:
        self._owner, self._region, self._editor = owner, region, editor
        self.name, self.address, self.target = region.name, region.address, owner.target

    @cached_property
    def demangled(self) -> str:
        return demangle(self.name)

    @property
    def code(self) -> bytes:
        return bytes(self._region.code)

    @property
    def size(self) -> int:
        return len(self._region.code)

    @property
    def features(self) -> str:
        """What to give `gpuisa.target` besides `target`, to decode or encode for this kernel."""
        return self._owner.features(self._region)

    @property
    def resources(self) -> dict[str, int | None]:
        """Registers and memory that it needs; None where the file does not say."""
        return self._owner.resources(self._region)

    @property
    def metadata(self) -> Mapping[str, Any]:
        """Its entry in the object's metadata, with the vendor's own keys."""
        return self._owner.metadata(self._region)

    def instructions(self, syntax: str | None = None) -> Iterator[Instruction]:
        return target(self.target, self.features, syntax).disassemble(self._region.code, self.address)

    def replace(self, instruction: Instruction, text: str) -> None:
        """Put lines of source in its place. Edits show only in what `Binary.save` writes."""
        self._edit(instruction, instead=text.splitlines())

    def delete(self, instruction: Instruction) -> None:
        self._edit(instruction, instead=[])

    def insert_before(self, instruction: Instruction, text: str) -> None:
        """A branch that led to the instruction now leads to these lines."""
        self._edit(instruction, before=text.splitlines())

    def insert_after(self, instruction: Instruction, text: str) -> None:
        self._edit(instruction, after=text.splitlines())

    def declare(self, directive: str, value: int) -> None:
        """Change a resource, such as `.amdhsa_next_free_vgpr` or `.registers`."""
        self._editor().declare(self._region, directive, value)

    def _edit(self, instruction: Instruction, **lines: list[str]) -> None:
        from gpuisa.program.source.code import Edit

        offset = instruction.address - self.address
        if offset < 0 or self._region.code[offset : offset + instruction.size] != instruction.bytes:
            raise Error(f"{instruction!r} is not an instruction of {self.name}")
        self._editor().edit(self._region, instruction.address, Edit(**lines))

    def __repr__(self) -> str:
        return f"<Kernel {self.name} for {self.target}>"


class Binary:
    """A file that holds GPU code. Get one from `gpuisa.open`."""

    def __init__(self, data: bytes | mmap.mmap, path: str | None = None, check: bool = True) -> None:
        self._data, self._path = data, path
        self._editors: dict[int, Editor] = {}
        if check:
            self._check()

    def _check(self) -> None:
        from gpuisa.containers.find import Damaged, check_format  # bare code is listed sooner without them

        check_format(memoryview(self._data))
        problem = FormatError("it holds no GPU machine code that gpuisa can read")
        for number, each in enumerate(self._objects()):
            if not isinstance(each, Damaged):
                return
            problem = problem if number else each.error
        raise problem

    def _objects(self) -> Iterator[GpuObject]:
        from gpuisa.containers.find import gpu_objects

        for each in gpu_objects(memoryview(self._data)):
            yield each
            # Pages that were read stay in the system's cache, but no longer count against this process.
            if isinstance(self._data, mmap.mmap) and hasattr(mmap, "MADV_DONTNEED"):
                self._data.madvise(mmap.MADV_DONTNEED)

    def _selected(
        self,
        target: str | None = None,
        names: Sequence[str] = (),
        on_damage: Callable[[str], object] | None = None,
        numbers: slice = _EVERY_OBJECT,
    ) -> Iterator[Selected]:
        """The objects for a target, each with the regions that have one of the names in theirs.

        With `on_damage`, an object that cannot be read is reported there, and the rest still come.
        """

        def is_wanted(region: Region) -> bool:
            spellings = (spell(region.name) for spell in (str, demangle))
            return not names or (region.kind != "gap" and any(name in each for each in spellings for name in names))

        def report(message: str) -> None:
            if not on_damage:
                raise FormatError(message) from None
            on_damage(message)

        try:
            for number, each in islice(enumerate(self._objects(), 1), numbers.start, numbers.stop, numbers.step):
                if not (target and each.target) or suits(target, each.target):
                    try:
                        regions = list(filter(is_wanted, each.regions))
                    except FormatError as error:
                        report(f"object {number}: {error}")
                        continue
                    yield number, each, regions
        except FormatError as error:
            report(str(error))

    @cached_property
    def kernels(self) -> list[Kernel]:
        """Those of every target, in the order of the file. PTX is not machine code, and is left out."""
        return [
            self._kernel(number, each, region)
            for number, each, regions in self._selected()
            for region in (() if each.suffix == ".ptx" else regions)
            if region.kind == "kernel"
        ]

    def _kernel(self, number: int, owner: GpuObject, region: Region) -> Kernel:
        return Kernel(owner, region, partial(self._editor, number, owner))

    def _editor(self, number: int, owner: GpuObject) -> "Editor":
        from gpuisa.program.editing import Editor

        return self._editors.setdefault(number, Editor(owner))

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a copy with the edits made to its kernels, whole or not at all. Raises `AsmError` if one is refused."""
        from gpuisa.containers.patching import Patched, Patcher

        if is_same_file(os.fspath(path), self._path):
            raise Error(f"{os.fspath(path)} is the file that was opened; choose another name")
        data, replacements = memoryview(self._data), {}
        for number, editor in self._editors.items():
            replacements[number] = editor.result().checked()
        patched = Patcher(replacements).patch(data) or Patched(data, len(data))
        with whole_file(os.fspath(path), self._path) as file:
            file.writelines(patched.chunks())


def map_file(path: str | os.PathLike[str]) -> bytes | mmap.mmap:
    with builtins.open(path, "rb") as file:
        try:
            return mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
        except (OSError, ValueError):  # a pipe, or an empty file
            return file.read()


def open(path_or_bytes: str | os.PathLike[str] | BytesLike) -> Binary:
    """Read a GPU object, a bundle or fatbin, an archive, or a host program or library. Raises `FormatError`."""
    if isinstance(path_or_bytes, BytesLike):
        return Binary(bytes(path_or_bytes))
    try:
        return Binary(map_file(path_or_bytes), os.fspath(path_or_bytes))
    except OSError as error:
        raise FormatError(f"{os.fspath(path_or_bytes)}: {error.strerror}") from error
    except FormatError as error:
        raise FormatError(f"{os.fspath(path_or_bytes)}: {error}") from None


def assemble(
    text: str,
    target: str | None = None,
    *,
    features: str = "",
    syntax: str | None = None,
    relocatable: bool = False,
    symbols: Mapping[str, int] | None = None,
    include_dirs: Sequence[str | os.PathLike[str]] | None = None,
) -> bytes:
    """A whole program as a loadable object. Raises the first `AsmError`, and warns with `AsmWarning`.

    `target` may be left out if the program names it. Only with `include_dirs` may the program read files.
    """
    from gpuisa.assembler.core import Options
    from gpuisa.assembler.reading import Request
    from gpuisa.assembler.text import plain_text
    from gpuisa.program.build import build

    folders = None if include_dirs is None else [os.fspath(each) for each in include_dirs]
    options = Options(definitions=symbols or {}, folders=folders)
    return build(Request(plain_text(text), "<text>", target, features, syntax, options), relocatable).checked()
