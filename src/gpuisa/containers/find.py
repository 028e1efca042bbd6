"""Finding the GPU objects in any file, however they are wrapped."""

from collections.abc import Iterator

from gpuisa.containers import amdgpu, archive, bundle, cubin, elf, fatbin
from gpuisa.containers.code import GpuObject
from gpuisa.errors import FormatError

MAX_NESTING = 8
_OFFLOAD_SECTIONS = (".hip_fatbin", ".nv_fatbin", "__nv_relfatbin", ".llvm.offloading", bundle.BUNDLE_MAGIC.decode())
_MAGICS = (elf.MAGIC, archive.MAGIC, fatbin.MAGIC, *bundle.MAGICS)


def check_format(data: memoryview) -> None:
    if not bytes(data[:32]).startswith(_MAGICS):
        what = "not an ELF file, an offload bundle, a fatbin or an archive" if data else "the file is empty"
        raise FormatError(what)


def gpu_objects(data: memoryview, depth: int = 0) -> Iterator[GpuObject]:
    """Members that are none of our formats, such as bitcode and host code, are passed over."""
    if depth > MAX_NESTING:
        raise FormatError(f"containers are nested more than {MAX_NESTING} deep")
    start = bytes(data[:32])
    members: Iterator[memoryview] = iter(())
    if start.startswith(elf.MAGIC):
        file = elf.Elf(data)
        if file.machine == amdgpu.EM_AMDGPU:
            yield amdgpu.CodeObject(file)
        elif file.machine == cubin.EM_CUDA:
            yield cubin.Cubin(lambda: data)
        else:
            members = (
                file.contents(section) for section in file.sections if section.name.startswith(_OFFLOAD_SECTIONS)
            )
    elif start.startswith(fatbin.MAGIC):
        for entry in fatbin.entries(data):
            if entry.kind == fatbin.CUBIN:
                yield cubin.Cubin(entry.contents, entry.target)
            elif entry.kind == fatbin.PTX:
                yield cubin.Ptx(entry)
    elif start.startswith(archive.MAGIC):
        members = archive.members(data)
    elif start.startswith(bundle.MAGICS):
        members = (contents for _, contents in bundle.entries(data))
    for member in members:
        yield from gpu_objects(member, depth + 1)
