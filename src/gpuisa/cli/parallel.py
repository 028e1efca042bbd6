"""Making the parts of one output on several cores."""

import os
from collections import deque
from collections.abc import Callable, Iterable
from typing import IO

from gpuisa.errors import Error
from gpuisa.views.listing import Write

Job = Callable[[Write], None]
_CHUNK = 1 << 20


def _work(job: Job, spool: IO[bytes]) -> None:
    try:
        job(spool.write)
        spool.flush()
    except (OSError, Error, KeyboardInterrupt):
        raise SystemExit(1) from None  # the parent does the job again, and reports what goes wrong


def write_in_order(jobs: Iterable[Job], processes: int, write: Write) -> None:
    """Each job runs in a forked child, which inherits the mapped file, and spools its lines to a temporary file."""
    if processes == 1 or not hasattr(os, "fork"):
        for job in jobs:
            job(write)
        return
    import multiprocessing
    import tempfile

    running: deque[tuple[Job, multiprocessing.process.BaseProcess, IO[bytes]]] = deque()

    def finish_oldest() -> None:
        job, child, spool = running.popleft()
        child.join()
        with spool:
            if child.exitcode:
                job(write)
                return
            spool.seek(0)
            while chunk := spool.read(_CHUNK):
                write(chunk + spool.readline())

    for index, job in enumerate(jobs):
        if index == 0:
            job(write)  # fills the decoder's caches, which every child then inherits
            continue
        if len(running) == processes:
            finish_oldest()
        spool = tempfile.TemporaryFile()  # noqa: SIM115 (closed by finish_oldest)
        child = multiprocessing.get_context("fork").Process(target=_work, args=(job, spool), daemon=True)
        child.start()
        running.append((job, child, spool))
    while running:
        finish_oldest()
