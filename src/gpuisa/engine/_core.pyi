from collections.abc import Callable
from typing import Any

from gpuisa.engine.decode import Code, Item, Style

WORD_BYTES: int

class Core:
    def __init__(
        self,
        root: tuple[object, ...],
        descend: Callable[[Any, bytes], tuple[object, ...]],
        show: Callable[[Any, bytes], str | None],
        show_data: Callable[[bytes], str],
        unit: int,
        word_size: int,
        longest: int,
        bundle: tuple[object, ...] | None,
    ) -> None: ...
    def decode(self, code: Code, offset: int, address: int, count: int) -> list[Item]: ...
    def listing(self, code: Code, address: int, style: Style, write: Callable[[bytes], object]) -> None: ...
