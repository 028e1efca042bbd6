"""Files that hold GPU code, and their kernels."""

import builtins
import mmap
import os
from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import Any

from gpuisa.catalog import BytesLike, target
from gpuisa.containers.code import GpuObject, Region
from gpuisa.containers.cubin import Ptx
from gpuisa.containers.find import check_format, gpu_objects
from gpuisa.errors import FormatError
from gpuisa.instruction import Instruction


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

    def __init__(self, owner: GpuObject, region: Region) -> None:
        self._owner, self._region = owner, region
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

    def __repr__(self) -> str:
        return f"<Kernel {self.name} for {self.target}>"


class Binary:
    """A file that holds GPU code. Get one from `gpuisa.open`."""

    def __init__(self, data: bytes | mmap.mmap) -> None:
        self._data = data
        check_format(memoryview(data))
        if next(self._objects(), None) is None:
            raise FormatError("it holds no GPU machine code that gpuisa can read")

    def _objects(self) -> Iterator[GpuObject]:
        for each in gpu_objects(memoryview(self._data)):
            yield each
            # Pages that were read stay in the system's cache, but no longer count against this process.
            if isinstance(self._data, mmap.mmap) and hasattr(mmap, "MADV_DONTNEED"):
                self._data.madvise(mmap.MADV_DONTNEED)

    @cached_property
    def kernels(self) -> list[Kernel]:
        """Those of every target, in the order of the file. PTX is not machine code, and is left out."""
        objects = (each for each in self._objects() if not isinstance(each, Ptx))
        return [Kernel(each, region) for each in objects for region in each.regions if region.kind == "kernel"]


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
        return Binary(map_file(path_or_bytes))
    except OSError as error:
        raise FormatError(f"{os.fspath(path_or_bytes)}: {error.strerror}") from error
    except FormatError as error:
        raise FormatError(f"{os.fspath(path_or_bytes)}: {error}") from None
