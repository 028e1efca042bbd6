"""A program's text to bare code or an object."""

import warnings
from typing import NamedTuple

from gpuisa.assembler.amd import AmdDirectives
from gpuisa.assembler.core import Assembler
from gpuisa.assembler.program import TEXT
from gpuisa.assembler.reading import Reading, Request
from gpuisa.catalog import Target
from gpuisa.containers import elf
from gpuisa.containers.cubin import CODE_PREFIX
from gpuisa.errors import AsmError, AsmWarning, FormatError
from gpuisa.program import resources
from gpuisa.program.link import Linker
from gpuisa.program.new_code_object import loadable_plan, relocatable_plan
from gpuisa.program.new_cubin import cubin_plan
from gpuisa.program.plan import Plan, Stated
from gpuisa.program.text_cubin import StatedText, new_text_cubin


class Built(NamedTuple):
    data: bytes
    """Empty if there are errors."""
    errors: list[AsmError]
    warnings: list[AsmError]
    excessive: list[str]
    """The functions that use more registers than they declare."""
    target: Target

    def checked(self) -> bytes:
        """For the library, which raises the first error."""
        for each in self.warnings:
            warnings.warn(f"{each.file}:{each.line}: {each.message}", AsmWarning, stacklevel=3)
        if self.errors:
            raise self.errors[0]
        return self.data


class _Job:
    def __init__(self, request: Request) -> None:
        self.request, self.stated, self.text = request, Stated(), StatedText()
        reading = Reading(request, self._attach)
        self.assembler, self.vendor = reading.assembler, reading.vendor
        self.excessive: list[str] = []

    def _attach(self, assembler: Assembler) -> None:
        self.stated.attach(assembler)
        self.text.attach(assembler)

    def bare_code(self) -> bytes:
        """The code of every section, in order."""
        sections = [each for each in self.assembler.sections.values() if each.data]
        if others := [each.name for each in sections if not each.flags & elf.SHF_EXECINSTR]:
            raise FormatError(f"bare code has no room for the section {others[0]}; leave out --raw to make an object")
        if len(sections) > 1 and not all(each.name.startswith(CODE_PREFIX) for each in sections):
            raise FormatError(f"bare code has one section, {TEXT}, or one for each kernel")
        return b"".join(each.data for each in sections)

    def _plan(self, is_relocatable: bool) -> Plan | None:
        """A text cubin has none."""
        assembler, vendor, plan = self.assembler, self.vendor, self.stated.plan
        if isinstance(vendor, AmdDirectives):
            if plan:
                resources.follow_descriptors(assembler, vendor, self.stated.own_metadata)
            vendor.write_notes()
            plan = plan or (relocatable_plan if is_relocatable else loadable_plan)(assembler, vendor)
        elif not plan and not self.text.pieces:
            if not vendor.kernels:
                raise FormatError("the program has no .kernel; for bare code, give --raw")
            plan = cubin_plan(assembler, vendor) if vendor.chip >= 20 else None
        elif vendor.kernels:
            raise vendor.kernels[0].place.error("a .kernel cannot be added to a cubin that is there already", 0)
        if is_relocatable and not (plan and plan.header.type == elf.ET_REL):
            raise FormatError("this program can only make a loadable object; leave out -c")
        return plan

    def _check_registers(self, plan: Plan | None) -> None:
        found = list(resources.excesses(self.assembler, self.vendor, plan))
        for each in found:
            if not each.limit.is_strict and isinstance(self.vendor, AmdDirectives):
                self.assembler.warn(each.message, self.vendor.kernels[each.owner].place)
        if excesses := [each for each in found if each.limit.is_strict and each.owner not in self.stated.unchecked]:
            # Keeping the line of every instruction would slow each run that has no such error.
            traced = _Job(self.request._replace(options=self.request.options._replace(is_traced=True)))
            places = [each.place for each in traced.assembler.trace if each.encoded]
            self.assembler.errors += [places[each.instruction].error(each.message, 0) for each in excesses]
            self.excessive = [each.owner for each in excesses]

    def whole_object(self, is_relocatable: bool) -> bytes:
        plan = self._plan(is_relocatable)
        self._check_registers(plan)
        if plan:
            return Linker(plan, self.assembler).write()
        assert not isinstance(self.vendor, AmdDirectives)
        return (self.text.write if self.text.pieces else new_text_cubin)(self.assembler, self.vendor)


def build(request: Request, is_relocatable: bool = False) -> Built:
    job, data = _Job(request), b""
    errors = job.assembler.errors
    try:
        if not errors:
            data = job.bare_code() if request.options.is_bare else job.whole_object(is_relocatable)
    except AsmError as error:
        errors.append(error)
    except FormatError as error:
        errors.append(AsmError(str(error), line=0, file=request.file))
    return Built(b"" if errors else data, errors, job.assembler.warnings, job.excessive, job.assembler.target)
