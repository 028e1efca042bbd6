"""Making the parts of one output on several cores."""

import contextlib
import os
import sys
import time
from collections import deque
from collections.abc import Callable, Iterable
from typing import IO

from gpuisa.errors import Error
from gpuisa.views.listing import Write

Job = Callable[[Write], None]
_MOST_HELD = 64 << 20
_PAUSE = 0.001
_LONGEST_MESSAGE = 1000


class _Team:
    """Forked processes that each go through the same jobs, do those that no other has taken, and write in turn."""

    def __init__(self, output: IO[bytes]) -> None:
        import multiprocessing

        self._output, self._context, self._leader = output, multiprocessing.get_context("fork"), os.getpid()
        self._taken, self._turn, self._written, self._is_unread = (self._context.Value("q") for _ in range(4))
        self._failure = self._context.RawArray("c", _LONGEST_MESSAGE + 1)
        self._helpers: list[multiprocessing.process.BaseProcess] = []
        self._finished: deque[tuple[int, list[bytes]]] = deque()
        self._held = 0

    def _take(self, number: int) -> bool:
        with self._taken.get_lock():
            is_free: bool = self._taken.value == number
            self._taken.value += is_free
        return is_free

    def _put_out(self, pieces: list[bytes]) -> None:
        self._output.writelines(pieces)
        self._written.value += sum(map(len, pieces))
        self._held -= sum(map(len, pieces))
        pieces.clear()

    def _hand_on(self) -> None:
        while self._finished and self._finished[0][0] == self._turn.value:
            self._put_out(self._finished.popleft()[1])
            self._output.flush()
            self._turn.value += 1

    def _pause(self) -> None:
        if os.getpid() != self._leader:
            if os.getppid() != self._leader:
                raise Error("the first process has ended")
        elif any(each.exitcode for each in self._helpers):
            if message := self._failure.value.decode(errors="replace"):
                raise Error(message)
            raise BrokenPipeError if self._is_unread.value else Error("a helping process was killed")
        time.sleep(_PAUSE)

    def _do(self, number: int, job: Job) -> None:
        pieces: list[bytes] = []

        def write(text: bytes) -> None:
            pieces.append(text)
            self._held += len(text)
            while True:
                self._hand_on()
                if self._turn.value == number:
                    self._put_out(pieces)
                if self._held < _MOST_HELD:
                    return
                self._pause()

        job(write)
        self._finished.append((number, pieces))
        self._hand_on()

    def _work(self, jobs: Iterable[Job]) -> None:
        for number, job in enumerate(jobs):
            if self._take(number):
                self._do(number, job)
        while self._finished:
            self._pause()
            self._hand_on()

    def _help(self, jobs: Iterable[Job]) -> None:
        try:
            # The leader meets the same objects, and reports those that are damaged.
            with open(os.devnull, "w") as silence, contextlib.redirect_stderr(silence):
                return self._work(jobs)
        except BrokenPipeError:
            self._is_unread.value = True
        except KeyboardInterrupt:
            pass
        except (OSError, Error) as error:
            message = (isinstance(error, OSError) and error.strerror) or str(error)
            self._failure.value = message.encode(errors="replace")[:_LONGEST_MESSAGE]
        sys.exit(1)

    def run(self, jobs: Iterable[Job], processes: int) -> int:
        self._output.flush()
        try:
            for _ in range(processes - 1):
                (helper := self._context.Process(target=self._help, args=(jobs,), daemon=True)).start()
                self._helpers.append(helper)
            self._work(jobs)
            while self._turn.value < self._taken.value:
                self._pause()
        finally:
            for each in self._helpers:
                each.kill()
                each.join()
        return int(self._written.value)


def write_in_order(jobs: Iterable[Job], processes: int, output: IO[bytes]) -> int:
    """Returns how many bytes the jobs wrote. `jobs` must come out the same in each process."""
    if processes > 1 and hasattr(os, "fork"):
        return _Team(output).run(jobs, min(processes, 4 * (os.cpu_count() or 1)))
    written = 0

    def write(text: bytes) -> None:
        nonlocal written
        written += output.write(text)

    for job in jobs:
        job(write)
    return written
