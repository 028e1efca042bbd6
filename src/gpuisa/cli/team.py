"""Forked processes that each go through the same jobs, do those that no other has taken, and write in turn.

They share a page of memory and a pipe. Loading `multiprocessing` for those would take a twentieth of the time to list a
large library.
"""

import mmap
import os
import sys
import time
from collections import deque
from collections.abc import Callable, Iterable
from contextlib import suppress

from gpuisa.errors import Error
from gpuisa.light_typing import IO, NoReturn
from gpuisa.views.listing import Write

Job = Callable[[Write], None]
_MOST_HELD = 64 << 20
_PAUSE = 0.001
_LONGEST_MESSAGE = 1000
_SIGKILL = 9
_TAKEN, _TURN, _WRITTEN, _IS_UNREAD = _COUNTERS = range(4)


class _HeldText:
    """Text that is ready before its turn.

    It is in one block, of huge pages if there are any. Fresh memory, page by page, would cost a tenth of a listing.
    """

    def __init__(self) -> None:
        self._block = mmap.mmap(-1, _MOST_HELD, flags=mmap.MAP_PRIVATE)
        if hasattr(mmap, "MADV_HUGEPAGE"):
            with suppress(OSError):  # the kernel was built without them
                self._block.madvise(mmap.MADV_HUGEPAGE)
        self._start = 0
        self.end = 0

    def add(self, text: bytes) -> bool:
        """False if there is no room."""
        end = self.end + len(text)
        if end > len(self._block):
            return False
        self._block[self.end : end] = text
        self.end = end
        return True

    def take(self, end: int) -> memoryview:
        """The oldest text, up to where `end` once was. It is valid until the next `add`."""
        text = memoryview(self._block)[self._start : end]
        self._start = end
        return text

    def clear(self) -> None:
        self._start = self.end = 0


class Team:
    def __init__(self, output: IO[bytes]) -> None:
        self._output, self._leader = output, os.getpid()
        self._shared = memoryview(mmap.mmap(-1, 8 * len(_COUNTERS))).cast("q")
        self._failure = mmap.mmap(-1, _LONGEST_MESSAGE)
        self._lock = os.pipe()
        """It holds one byte while no process has it."""
        self._helpers: list[int] = []
        self._held = _HeldText()
        self._finished: deque[tuple[int, int]] = deque()
        """The jobs that wait for their turn, each with the end of its text among the held."""

    def _take(self, number: int) -> bool:
        if self._shared[_TAKEN] > number:
            return False
        while not self._try_to_lock():
            self._pause()
        is_free = self._shared[_TAKEN] == number
        if is_free:
            self._shared[_TAKEN] += 1
        self._unlock()
        return is_free

    def _try_to_lock(self) -> bool:
        """It does not wait, since the process that has the lock may have been killed."""
        try:
            return bool(os.read(self._lock[0], 1))
        except BlockingIOError:
            return False

    def _unlock(self) -> None:
        os.write(self._lock[1], b".")

    def _put_out(self, text: bytes | memoryview) -> None:
        self._shared[_WRITTEN] += self._output.write(text)

    def _hand_on(self) -> None:
        while self._finished and self._finished[0][0] == self._shared[_TURN]:
            self._put_out(self._held.take(self._finished.popleft()[1]))
            self._output.flush()
            self._shared[_TURN] += 1

    def _has_helper_failed(self) -> bool:
        for helper in self._helpers:
            ended, status = os.waitpid(helper, os.WNOHANG)
            if ended:
                self._helpers.remove(helper)
                return status != 0
        return False

    def _pause(self) -> None:
        if os.getpid() != self._leader:
            if os.getppid() != self._leader:
                raise Error("the first process has ended")
        elif self._has_helper_failed():
            if message := self._failure[:].rstrip(b"\0").decode(errors="replace"):
                raise Error(message)
            raise BrokenPipeError if self._shared[_IS_UNREAD] else Error("a helping process was killed")
        time.sleep(_PAUSE)

    def _do(self, number: int, job: Job) -> None:
        is_own_turn = False

        def write(text: bytes) -> None:
            nonlocal is_own_turn
            while not is_own_turn:
                self._hand_on()
                if is_own_turn := self._shared[_TURN] == number:
                    self._put_out(self._held.take(self._held.end))
                elif self._held.add(text):
                    return
                else:
                    self._pause()
            self._put_out(text)

        if not self._finished:
            self._held.clear()
        job(write)
        self._finished.append((number, self._held.end))
        self._hand_on()

    def _work(self, jobs: Iterable[Job]) -> None:
        for number, job in enumerate(jobs):
            if self._take(number):
                self._do(number, job)
        while self._finished:
            self._pause()
            self._hand_on()

    def _help(self, jobs: Iterable[Job]) -> NoReturn:
        status, errors = 1, sys.stderr
        try:
            # The leader meets the same objects, and reports those that are damaged.
            with open(os.devnull, "w") as sys.stderr:
                self._work(jobs)
            status = 0
        except BrokenPipeError:
            self._shared[_IS_UNREAD] = True
        except (OSError, Error) as error:
            message = (isinstance(error, OSError) and error.strerror) or str(error)
            self._failure.write(message.encode(errors="replace")[:_LONGEST_MESSAGE])
        except Exception:
            import traceback

            traceback.print_exc(file=errors)
        finally:
            os._exit(status)

    def run(self, jobs: Iterable[Job], processes: int) -> int:
        """Returns how many bytes were written."""
        for stream in (self._output, sys.stdout, sys.stderr):
            stream.flush()
        os.set_blocking(self._lock[0], False)
        self._unlock()
        try:
            for _ in range(processes - 1):
                if not (helper := os.fork()):
                    self._help(jobs)
                self._helpers.append(helper)
            self._work(jobs)
            while self._shared[_TURN] < self._shared[_TAKEN]:
                self._pause()
        finally:
            for helper in self._helpers:
                os.kill(helper, _SIGKILL)
                os.waitpid(helper, 0)
            for end in self._lock:
                os.close(end)
        return self._shared[_WRITTEN]
