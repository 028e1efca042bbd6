"""Files that appear whole or not at all."""

import contextlib
import os
from collections.abc import Iterator
from typing import IO


def is_same_file(first: str, second: str | None) -> bool:
    return (
        bool(second)
        and os.path.exists(first)
        and os.path.exists(second or "")
        and os.path.samefile(first, second or "")
    )


@contextlib.contextmanager
def whole_file(path: str, like: str | None = None) -> Iterator[IO[bytes]]:
    """It gets the permissions of the file `like`, so that a program stays one."""
    if os.path.exists(path) and not os.path.isfile(path):  # a device or a pipe
        with open(path, "wb") as file:
            yield file
        return
    final = os.path.realpath(path)
    partial = os.path.join(os.path.dirname(final), f".gpuisa.{os.getpid()}.{os.urandom(4).hex()}.partial")
    try:
        with open(partial, "xb") as file:
            yield file
        if like and os.path.isfile(like):
            os.chmod(partial, os.stat(like).st_mode & 0o777 | 0o200)
        os.replace(partial, final)
    except OSError as error:
        error.filename = path if error.filename in (partial, None) else error.filename
        raise
    finally:
        with contextlib.suppress(OSError):
            os.remove(partial)
