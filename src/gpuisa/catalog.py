"""Target names, and the object that decodes and encodes for one."""

from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING

from gpuisa.containers import amd_target
from gpuisa.engine.once import cache, cached_property
from gpuisa.engine.spelling import either, nearest
from gpuisa.errors import AsmWarning, DecodeError, Error, TargetError
from gpuisa.instruction import BundledInstruction, Instruction
from gpuisa.isa.amd.chips import ALIASES, PROCESSORS, SYNTAXES, Chip, find_chip
from gpuisa.isa.sass import names as sass_names
from gpuisa.isa.tesla import names as tesla_names

if TYPE_CHECKING:
    from gpuisa.engine.decode import Decoder
    from gpuisa.engine.encode import Encoder
    from gpuisa.engine.table import Table

BytesLike = bytes | bytearray | memoryview
_BATCH = 1024


class Target:
    """One processor with its features, in one syntax. Get one from `gpuisa.target`."""

    def __init__(self, name: str, features: str, syntax: str, load: Callable[[], "Table"]) -> None:
        self.name, self.features, self.syntax = name, features, syntax
        self._load = load

    @cached_property
    def _table(self) -> "Table":
        return self._load()

    @cached_property
    def _decoder(self) -> "Decoder":
        from gpuisa.engine.native import fastest_decoder

        return fastest_decoder(self._table)

    @cached_property
    def _encoder(self) -> "Encoder":
        from gpuisa.engine.encode import Encoder

        return Encoder(self._table)

    def decode(self, data: BytesLike, address: int = 0) -> Instruction:
        """The first instruction in `data`. Raises `DecodeError` if there is none."""
        start = bytes(_as_code(data, address)[: self._table.longest])
        if not start:
            raise DecodeError("there are no bytes to decode")
        ((form, size, text),) = self._decoder.decode(start, 0, address, 1)
        if form and self._table.bundle:
            return next(self._walk(start, address))
        if form:
            return Instruction(self, form, address, start[:size], text)
        ((longer, size, _),) = self._decoder.decode(start.ljust(self._table.longest, b"\0"), 0, address, 1)
        if longer:
            raise DecodeError(f"{start.hex(' ')} is cut short: it begins a {self.name} instruction of {size} bytes")
        raise DecodeError(f"{start[: 2 * self._table.unit].hex(' ')} does not begin a {self.name} instruction")

    def disassemble(self, data: BytesLike, address: int = 0) -> Iterator[Instruction]:
        """Every byte of `data`, lazily: as instructions and, where bytes do not decode, as items of data."""
        return self._walk(_as_code(data, address), address)

    def _walk(self, code: bytes | memoryview, address: int) -> Iterator[Instruction]:
        offset, bundle = 0, self._table.bundle
        while offset < len(code):
            chunk, start = bytes(code[offset : offset + _BATCH * self._table.longest]), 0
            for form, size, text in self._decoder.decode(code, offset, address, _BATCH):
                at, data = address + offset + start, chunk[start : start + size]
                if bundle and at % bundle.size:
                    yield BundledInstruction(self, form, at, data, text, bundle.share_at(code, offset + start, at))
                else:
                    yield Instruction(self, form, at, data, text)
                start += size
            offset += start

    def encode(self, line: str, address: int = 0) -> bytes:
        """The bytes for one line. Raises `AsmError`, and warns with `AsmWarning`."""
        from gpuisa.engine.expressions import Scope

        scope = Scope(address)
        encoded = self._encoder.encode(line, scope)
        if encoded.stated and (bundle := self._table.bundle):
            scope.warnings.append(("", f"control fields and .reuse are left out: they are in {bundle.header.mnemonic}"))
        for _, message in scope.warnings:
            import warnings

            warnings.warn(message, AsmWarning, stacklevel=2)
        return encoded.data

    def __reduce__(self) -> tuple[object, ...]:
        return target, (self.name, self.features, self.syntax)

    def __repr__(self) -> str:
        return f"gpuisa.target({self.name!r}, features={self.features!r}, syntax={self.syntax!r})"


def _as_code(data: BytesLike, address: int) -> bytes | memoryview:
    code = data if isinstance(data, bytes) else memoryview(data).cast("B")
    if not 0 <= address <= (1 << 64) - 1 - len(code):
        raise Error(f"address {address:#x} is outside the 64-bit address space")
    return code


def targets() -> list[str]:
    """Every target name."""
    return [*PROCESSORS, *tesla_names.TARGETS, *sass_names.tables()]


def is_supported(name: str) -> bool:
    return name.partition(":")[0] in PROCESSORS or name in tesla_names.TARGETS or name in sass_names.tables()


def canonical_name(name: str) -> str:
    """A target's name as its vendor spells it."""
    name = name.strip().lower()
    processor, colon, modes = name.partition(":")
    return (
        sass_names.canonical_name(name)
        or tesla_names.ALIASES.get(name)
        or ALIASES.get(processor, processor) + colon + modes
    )


def target(name: str, features: str | None = "", syntax: str | None = None) -> Target:
    """The target called `name`, such as `gfx900:xnack-` or `sm_90`, with features such as `+wavefrontsize64`."""
    name = canonical_name(name)
    if not is_supported(name):
        # A real chip that lacks a table is no misspelling of its neighbour.
        processor = name.partition(":")[0]
        is_real = name.startswith("sm_") or processor in amd_target.PROCESSORS.values()
        hint = (not is_real and nearest(processor, targets())) or f"; the targets are {', '.join(targets())}"
        raise TargetError(f"{'unsupported' if is_real else 'unknown'} target '{name}'{hint}")
    if not name.startswith("sm_"):
        return _amd_target(name, find_chip(name, features or "", syntax))
    if (features or "").strip(", "):
        raise TargetError(f"{name} has no features to switch")
    syntaxes = tesla_names.SYNTAXES if name in tesla_names.TARGETS else {sass_names.SYNTAX: sass_names.SYNTAX}
    if not (chosen := syntaxes.get((syntax or next(iter(syntaxes))).lower())):
        raise TargetError(f"unknown syntax '{syntax}' for {name}; expected {either(syntaxes)}")
    return _tesla_target(name, chosen) if name in tesla_names.TARGETS else _sass_target(name)


def dialects(own: Target) -> list[Target]:
    """The target in each of its syntaxes, the default first."""
    if own.name in tesla_names.TARGETS:
        return [target(own.name, "", syntax) for syntax in dict.fromkeys(tesla_names.SYNTAXES.values())]
    return [own] if own.name.startswith("sm_") else [target(own.name, own.features, syntax) for syntax in SYNTAXES]


@cache
def _tesla_target(name: str, syntax: str) -> Target:
    def load() -> "Table":
        from gpuisa.isa.tesla.table import TeslaTable

        return TeslaTable(name, syntax)

    return Target(name, "", syntax, load)


@cache
def _sass_target(name: str) -> Target:
    def load() -> "Table":
        from gpuisa.isa.sass.tablefile import load_table

        return load_table(sass_names.tables()[name])

    return Target(name, "", sass_names.SYNTAX, load)


@cache
def _amd_target(name: str, chip: Chip) -> Target:
    return Target(name, chip.features, chip.syntax, lambda: _amd_table(chip))


def _amd_table(chip: Chip) -> "Table":
    from gpuisa.isa.amd.table import amd_table

    return amd_table(chip)
