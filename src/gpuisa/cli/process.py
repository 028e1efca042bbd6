"""The process that a command runs in: its standard streams, and the ways in which it may be ended."""

import os
import sys

from gpuisa.light_typing import NoReturn

TERMINATED = 143
_LARGE_BLOCK = 30 << 20
has_reported_error = False
"""If so, the exit status is not 0, even when the command is cut short by a closed pipe."""


def clean_up_on_sigterm() -> None:
    """For work that would leave a file or a process behind. Other work starts sooner without it."""
    import signal

    own_id = os.getpid()

    def unwind(number: int, frame: object) -> NoReturn:
        if os.getpid() != own_id:  # a forked worker has only inherited this
            os._exit(TERMINATED)
        sys.exit(TERMINATED)

    signal.signal(signal.SIGTERM, unwind)


def keep_freed_memory() -> None:
    """Otherwise glibc hands it back at once, and each page is cleared and mapped again for the next piece of text.

    Freeing one large block makes it keep up to twice that size, as mallopt(3) says. The block is never touched.
    """
    bytes(_LARGE_BLOCK)


def fill_closed_streams() -> None:
    """Otherwise the next file to be opened would take the place of one.

    Input and output are opened the wrong way round, so that using them is an error. Messages are discarded.
    """
    if sys.stdin is None:
        sys.stdin = os.fdopen(os.open(os.devnull, os.O_WRONLY), "r")
    if sys.stdout is None:
        sys.stdout = os.fdopen(os.open(os.devnull, os.O_RDONLY), "w")
    if sys.stderr is None:
        sys.stderr = os.fdopen(os.open(os.devnull, os.O_WRONLY), "w")


def write_message(text: str, is_error: bool) -> None:
    """The command goes on, and keeps its exit status, even if nobody can be told."""
    global has_reported_error
    has_reported_error |= is_error
    try:
        sys.stderr.write(text)
        sys.stderr.flush()
    except OSError:
        discard(sys.stderr.fileno())


def discard(descriptor: int) -> None:
    """For a stream that cannot be written. Python would try to flush it again on exit, and complain."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), descriptor)
