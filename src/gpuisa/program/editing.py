"""Edits to the instructions of one object. They are made in its source, which is then assembled."""

import re

from gpuisa.containers.code import GpuObject, Region
from gpuisa.containers.cubin import CODE_PREFIX
from gpuisa.errors import Error
from gpuisa.program.build import Built
from gpuisa.program.source.code import Edit
from gpuisa.program.source.writer import Choices, object_text, proven_source, rebuilt


class Editor:
    def __init__(self, source: GpuObject) -> None:
        self._source = source
        self._edits: dict[tuple[Region, int], Edit] = {}
        self._settings: dict[tuple[str, str], int] = {}

    def edit(self, region: Region, address: int, change: Edit) -> None:
        earlier = self._edits.get((region, address), Edit())
        if change.instead is not None and earlier.instead is not None:
            raise Error(f"the instruction at {address:#x} of {region.name} has been replaced or deleted already")
        instead = earlier.instead if change.instead is None else change.instead
        self._edits[region, address] = Edit([*earlier.before, *change.before], instead, [*earlier.after, *change.after])

    def declare(self, region: Region, directive: str, value: int) -> None:
        self._settings[region.name, directive] = value

    def result(self) -> Built:
        text = object_text(self._source, proven_source(self._source, Choices())[1], self._edits)
        for (name, directive), value in self._settings.items():
            start = rf"^(?:\.amdhsa_kernel |\.section {re.escape(CODE_PREFIX)}){re.escape(name)}(?:,.*)?\n"
            pattern = rf"(?m)({start}(?:(?!\.section|\.end_).*\n)*?\s*{re.escape(directive)} ).*"
            text, count = re.subn(pattern, rf"\g<1>{value:d}", text, count=1)
            if not count:
                raise Error(f"{name} has no directive {directive}; `gpuisa dis --source` shows those that it has")
        return rebuilt(text, "<edited source>")
