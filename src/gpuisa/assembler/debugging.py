"""Directives for the steps in DWARF's line and frame tables, whose encoding depends on how far they go."""

from gpuisa.assembler import arguments
from gpuisa.assembler.core import Assembler
from gpuisa.containers.dwarf import frame_step, line_step
from gpuisa.engine.codec import Mismatch


def add_debugging_directives(assembler: Assembler) -> None:
    def numbers(text: str, least: int, most: int) -> list[int]:
        distance, unit, *rest = (
            assembler.scope.integer(each, 0, (1 << 32) - 1) for each in arguments.items(text, least, most)
        )
        if not unit or distance % unit or any(each > 255 for each in rest):
            raise Mismatch(f"a distance of {distance} cannot be counted in units of {unit}, or an opcode is no byte")
        return [distance // unit, *rest]

    assembler.directives |= {
        ".line_step": lambda text: assembler.emit(line_step(*numbers(text, 2, 5))),
        ".frame_step": lambda text: assembler.emit(frame_step(*numbers(text, 2, 3))),
    }
