"""nvdisasm as an oracle, through its documented command line."""

import re
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

from gpuisa.errors import Error
from gpuisa.isa.sass.table import OPCODE
from gpuisa.isa.sass.values import WORD_SIZE

NOP = 0x000FC000_00000000_00000000_00007918
BATCH = 100_000

Answer = tuple[str, int] | None
"""A word's text and the address at which it was printed, or None if it is illegal."""


def find_tool(name: str) -> str | None:
    """On the path, or in NVIDIA's wheel in this environment; the wheel first, since it was installed on purpose."""
    wheels = (path for folder in sys.path for path in sorted(Path(folder).glob(f"nvidia/*/bin/{name}")))
    return str(next(wheels, "")) or shutil.which(name)


class Nvdisasm:
    def __init__(self, target: str) -> None:
        program = find_tool("nvdisasm")
        if not program:
            raise Error("learning SASS needs nvdisasm: pip install nvidia-cuda-nvdisasm")
        self._command = [program, "-b", "SM" + target.removeprefix("sm_")]
        self.probes = 0
        self.avoided: set[int] = set()
        """Opcodes of which some word stops nvdisasm altogether. All their words count as illegal."""
        self.ask([NOP])

    def ask(self, words: Sequence[int]) -> list[Answer]:
        self.probes += len(words)
        return [answer for start in range(0, len(words), BATCH) for answer in self._ask(words[start : start + BATCH])]

    def _ask(self, words: Sequence[int]) -> list[Answer]:
        # Opcode 0 fails with no address. Other illegal words silence the output, but each is named in an error.
        left = [index for index, word in enumerate(words) if word & 0xFFF and word & OPCODE.mask not in self.avoided]
        answers: list[Answer] = [None] * len(words)
        while left:
            with tempfile.NamedTemporaryFile() as file:
                file.write(b"".join(words[index].to_bytes(WORD_SIZE, "little") for index in left))
                file.flush()
                run = subprocess.run([*self._command, file.name], capture_output=True, encoding="latin-1", check=False)
            if not run.returncode:
                for address, text in re.findall(r"/\*([0-9a-f]{4,})\*/\s*(.*?)\s*;", run.stdout):
                    at = int(address, 16)
                    answers[left[at // WORD_SIZE]] = " ".join(text.split()).replace(" ,", ","), at
                break
            illegal = {int(address, 16) // WORD_SIZE for address in re.findall(r"at address 0x([0-9a-f]+)", run.stderr)}
            if not illegal or "fatal" in run.stderr:  # a fatal error names address 0, whichever word caused it
                if words == [NOP]:
                    raise Error(f"nvdisasm failed: {run.stderr.strip()}")
                self._avoid_culprits([words[index] for index in left])
                return self._ask(words)
            left = [index for place, index in enumerate(left) if place not in illegal]
        return answers

    def _avoid_culprits(self, words: list[int]) -> None:
        """Halve the opcodes until one is left: finding each word would take a run of nvdisasm for every step."""
        opcodes = sorted({word & OPCODE.mask for word in words})
        if len(opcodes) == 1:
            self.avoided.add(opcodes[0])
            return
        middle = opcodes[len(opcodes) // 2]
        self._ask([word for word in words if word & OPCODE.mask < middle])
        self._ask([word for word in words if word & OPCODE.mask >= middle])
