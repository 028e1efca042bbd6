"""The scheduling bits, which nvdisasm does not print: `[B-1----:R-:W2:Y:S04]`, as CuAssembler writes them.

They are the barriers to wait for, the barriers to set when the sources are read and when the result is written,
`Y` if the warp may yield, and the cycles to stall.
"""

import re
from typing import TYPE_CHECKING

from gpuisa.engine.codec import NO_CLAIM, Claim, Codec, Mismatch
from gpuisa.engine.fields import Field, mask_of

if TYPE_CHECKING:
    from gpuisa.engine.expressions import Scope

STALL = Field("stall", range(105, 109))
YIELD = Field("yield", [109], flip=1)
WRITE_BARRIER = Field("write_barrier", range(110, 113))
READ_BARRIER = Field("read_barrier", range(113, 116))
WAIT = Field("wait", range(116, 122))
FIELDS = (STALL, YIELD, WRITE_BARRIER, READ_BARRIER, WAIT)
SCHEDULING = mask_of(FIELDS) & ~YIELD.mask
REUSE = 0xF << 122
NO_BARRIER = 7


class Control(Codec):
    fields = FIELDS
    accepts = "a control field such as [B------:R-:W-:Y:S01]"

    def show(self, word: int) -> str:
        waits = "".join(str(barrier) if WAIT.get(word) >> barrier & 1 else "-" for barrier in range(6))
        read, write = ("0123456-"[field.get(word)] for field in (READ_BARRIER, WRITE_BARRIER))
        return f"[B{waits}:R{read}:W{write}:{'-Y'[YIELD.get(word)]}:S{STALL.get(word):02}] "

    def parse(self, text: str, scope: "Scope") -> Claim:
        found = re.fullmatch(r"\[B([-0][-1][-2][-3][-4][-5]):R([-0-6]):W([-0-6]):([-Y]):S(0?[0-9]|1[0-5])\]", text)
        if not found:
            raise Mismatch(f"expected {self.accepts}, not '{text}'")
        waits, read, write, yields, stall = found.groups()
        barriers = [NO_BARRIER if barrier == "-" else int(barrier) for barrier in (write, read)]
        values = int(stall), yields == "Y", *barriers, sum(1 << int(barrier) for barrier in waits if barrier != "-")
        claim = NO_CLAIM
        for field, value in zip(FIELDS, values, strict=True):
            claim = claim.plus(field, value)
        return claim
