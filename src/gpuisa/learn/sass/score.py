"""Checking a table against nvdisasm on words that the learner has not asked about."""

import random
from collections.abc import Sequence
from typing import NamedTuple

from gpuisa.engine.decode import Decoder
from gpuisa.isa.sass.table import SassTable
from gpuisa.isa.sass.values import WORD_SIZE
from gpuisa.learn.sass.nvdisasm import Nvdisasm
from gpuisa.learn.sass.reading import FLAW

_OPERAND_BITS = range(12, 105)


class Score(NamedTuple):
    """Of the words that nvdisasm prints: how many print alike, and how many become data. The rest print otherwise."""

    legal: int
    alike: int
    as_data: int
    illegal: int
    illegal_as_data: int

    def __str__(self) -> str:
        return (
            f"{self.alike:,} of {self.legal:,} legal words print alike ({self.as_data:,} are left as data); "
            f"{self.illegal_as_data:,} of {self.illegal:,} illegal words are data"
        )


def compare(table: SassTable, oracle: Nvdisasm, words: Sequence[int]) -> Score:
    decoder, counts = Decoder(table), dict.fromkeys(Score._fields, 0)
    for word, answer in zip(words, oracle.ask(words), strict=True):
        expected, address = answer or ("", 0)
        ((form, _, text),) = decoder.decode(word.to_bytes(WORD_SIZE, "little"), 0, address, 1)
        if expected and not FLAW.search(expected):
            counts["legal"] += 1
            counts["alike"] += text == expected
            counts["as_data"] += not form
        else:
            counts["illegal"] += 1
            counts["illegal_as_data"] += not form
    return Score(**counts)


def mutated(words: Sequence[int], count: int, seed: int) -> list[int]:
    """Some of the words, each with one to three bits flipped."""
    rng = random.Random(seed)
    flips = (sum(1 << bit for bit in rng.sample(_OPERAND_BITS, rng.randint(1, 3))) for _ in range(count))
    return [rng.choice(words) ^ flip for flip in flips] if words else []


def random_words(table: SassTable, each: int, seed: int) -> list[int]:
    """Words of every form, with a quarter of the operand bits changed from their usual values."""
    rng, span = random.Random(seed), (1 << _OPERAND_BITS.stop) - 1
    return [
        form.defaults ^ rng.getrandbits(128) & rng.getrandbits(128) & span & ~form.mask
        for form in table.forms()
        for _ in range(each)
    ]
