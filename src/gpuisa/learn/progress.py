"""How a learner says what it is doing."""

from typing import Protocol

POLL_SECONDS = 1


class Progress(Protocol):
    def __call__(self, stage: str, done: int = 0, total: int | None = None) -> None: ...
