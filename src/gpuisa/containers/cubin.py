"""NVIDIA cubins in ELF, and the PTX that fatbins hold beside them."""

import re
import struct
from collections.abc import Callable, Mapping
from functools import cached_property, partial
from typing import Any

from gpuisa.containers import elf, fatbin
from gpuisa.containers.attributes import NUMBERS, SPILL, Attribute, attributes, branch_targets
from gpuisa.containers.code import References, Region
from gpuisa.errors import FormatError

EM_CUDA = 190
_NEWEST_ABI, _FIRST_ANNOTATED_ABI = 8, 7
CODE_PREFIX = ".text."
ENTRY_POINT = 0x10  # in a symbol's `other` byte
ACCELERATED = 0x800  # in e_flags of ABI 7: an `a` target

_COMPAT_ACCELERATED = 9  # a record of .nv.compat
_MIN_STACK_SIZE, _REGISTER_COUNT = NUMBERS["MIN_STACK_SIZE"], NUMBERS["REGCOUNT"]

HALVES = dict.fromkeys((0x2B, 0x38, 0x70), "32@lo({})") | dict.fromkeys((0x2C, 0x39, 0x71), "32@hi({})")
"""The types of relocation that take half of an address."""


class Cubin:
    suffix = ".cubin"

    def __init__(self, load: Callable[[], memoryview], target: str = "") -> None:
        self._load = load
        self._records: dict[str, list[Attribute]] = {}
        self.target = target or self._own_target()

    @cached_property
    def file(self) -> elf.Elf:
        data = self._load()
        file = elf.Elf(data) if bytes(data[:4]) == elf.MAGIC else None
        if not file or file.machine != EM_CUDA:
            raise FormatError("damaged fatbin: an entry that should be a cubin is not")
        if file.abi_version > _NEWEST_ABI:
            raise FormatError(
                f"cubin ABI version {file.abi_version} is not supported; {_NEWEST_ABI} is the newest that is"
            )
        return file

    @property
    def contents(self) -> memoryview:
        return self.file.data

    def _own_target(self) -> str:
        flags = self.file.flags
        if self.file.abi_version < _NEWEST_ABI:
            return f"sm_{flags & 0xFF}" + "a" * bool(flags & ACCELERATED)
        is_accelerated = any(value[0] for value in self._attributes(".nv.compat", _COMPAT_ACCELERATED))
        return f"sm_{flags >> 8 & 0xFF}" + "a" * is_accelerated

    @cached_property
    def _sections(self) -> dict[str, elf.Section]:
        return {section.name: section for section in self.file.sections}

    def _attributes(self, section: str, wanted: int) -> list[bytes]:
        if section not in self._records:
            data = self.file.contents(self._sections[section]) if section in self._sections else memoryview(b"")
            self._records[section] = list(attributes(data))
        return [each.value for each in self._records[section] if each.number == wanted and each.value]

    @cached_property
    def _symbols(self) -> list[elf.Symbol]:
        return self.file.symbols()

    @cached_property
    def regions(self) -> list[Region]:
        """Each function has a section of its own, with the subroutines that only it calls."""
        kernels = {symbol.name for symbol in self._symbols if symbol.other & ENTRY_POINT}
        code = ((index, each.name.removeprefix(CODE_PREFIX), each) for index, each in enumerate(self.file.sections))
        return [
            Region(
                "kernel" if name in kernels else "function",
                name,
                0,
                self.file.contents(each),
                partial(self._references, index),
            )
            for index, name, each in code
            if each.name.startswith(CODE_PREFIX)
        ]

    @cached_property
    def _subroutines(self) -> dict[int, dict[int, str]]:
        found: dict[int, dict[int, str]] = {}
        for symbol in self._symbols:
            if symbol.type == elf.STT_FUNC and symbol.value:
                found.setdefault(symbol.section, {})[symbol.value] = symbol.name
        return found

    @cached_property
    def _relocation_tables(self) -> dict[int, list[elf.Section]]:
        found: dict[int, list[elf.Section]] = {}
        for section in self.file.sections:
            if section.type in (elf.SHT_REL, elf.SHT_RELA):
                found.setdefault(section.info, []).append(section)
        return found

    def _references(self, section: int) -> References:
        relocations: dict[int, str] = {}
        for table in self._relocation_tables.get(section, ()):
            for offset, kind, symbol, addend in self.file.relocations(table):
                if symbol >= len(self._symbols):
                    raise FormatError("damaged cubin: a relocation names a symbol that is not there")
                # One without a name marks an instruction that the driver may rewrite.
                if name := self._symbols[symbol].name:
                    text = HALVES.get(kind, "{}").format(name + f"{addend:+#x}" * bool(addend))
                    relocations[offset] = f"{relocations[offset]}, {text}" if offset in relocations else text
        name = self.file.sections[section].name.removeprefix(CODE_PREFIX)
        jumps = branch_targets(self.words(name, "INDIRECT_BRANCH_TARGETS")) or ()
        targets = {offset: each for offset, _, each in jumps if each}
        marked = (*self.words(name, "COOP_GROUP_INSTR_OFFSETS"), *self.words(name, "INT_WARP_WIDE_INSTR_OFFSETS"))
        return References(self._subroutines.get(section, {}), relocations, targets, self._spills(name), marked)

    def words(self, function: str, attribute: str) -> tuple[int, ...]:
        data = b"".join(self._attributes(f".nv.info.{function}", NUMBERS[attribute]))
        return struct.unpack_from(f"<{len(data) // 4}I", data)

    def _spills(self, function: str) -> list[int]:
        notes = self.words(function, "ANNOTATIONS")
        return [offset for kind, offset in zip(notes[::2], notes[1::2], strict=False) if kind == SPILL]

    def features(self, region: Region) -> str:
        return ""

    def metadata(self, region: Region) -> Mapping[str, Any]:
        return {}

    @cached_property
    def _counts(self) -> dict[tuple[int, str], int]:
        """The attributes that pair a function with a number."""
        return {
            (attribute, self._symbols[symbol].name): count
            for attribute in (_REGISTER_COUNT, _MIN_STACK_SIZE)
            for symbol, count in (
                struct.unpack("<II", value) for value in self._attributes(".nv.info", attribute) if len(value) == 8
            )
            if symbol < len(self._symbols)
        }

    def resources(self, region: Region) -> dict[str, int | None]:
        name = region.name
        sizes = {space: self._sections.get(f".nv.{space}.{name}") for space in ("shared", "local")}
        stack = self._counts.get((_MIN_STACK_SIZE, name), 0)
        return {
            "registers": self._counts.get(
                (_REGISTER_COUNT, name), self._sections[CODE_PREFIX + name].info >> 24 or None
            ),
            **{space: section.size if section else 0 for space, section in sizes.items()},
            "stack": None if stack == 0xFFFFFFFF else stack,  # unbounded, with recursion
            "spills": len(self._spills(name)) if self.file.abi_version >= _FIRST_ANNOTATED_ABI else None,
        }


class Ptx:
    """Source for the driver to compile. It has kernels, but no machine code."""

    suffix = ".ptx"

    def __init__(self, entry: fatbin.Entry) -> None:
        self._entry, self.target = entry, entry.target.replace("sm_", "compute_")

    @property
    def contents(self) -> memoryview:
        return memoryview(bytes(self._entry.contents()).rstrip(b"\0"))

    @cached_property
    def regions(self) -> list[Region]:
        names = re.findall(rb"\.entry\s+([\w$]+)", self._entry.contents())
        return [Region("kernel", name.decode(), 0, memoryview(b"")) for name in names]

    def features(self, region: Region) -> str:
        return ""

    def metadata(self, region: Region) -> Mapping[str, Any]:
        return {}

    def resources(self, region: Region) -> dict[str, int | None]:
        return {}
