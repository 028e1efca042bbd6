"""`python -m gpuisa.isa.build_images` brings the shipped tables' images up to date. The package's build runs it."""

import gc
import os
from collections.abc import Callable, Sequence
from multiprocessing import Pool

from gpuisa.isa import images
from gpuisa.isa.compiling import compile_image
from gpuisa.isa.instruction_sets import INSTRUCTION_SETS, architecture
from gpuisa.output import whole_file

_MOST_PROCESSES = 8
_TABLES_IN_A_PROCESS = 4
"""Neighbouring tables share much work, but none is ever freed."""


def _build(target: str, features: str) -> None:
    own = architecture(target, features)
    assert own.image
    with whole_file(images.shipped_path(own.image.name)) as file:
        file.write(compile_image(own.image.name, own.image.vendor, own.table))


def _missing() -> list[tuple[str, str]]:
    """A target and features for each image that is not there, or not current."""
    wanted = {}
    for instruction_set in INSTRUCTION_SETS:
        for target in instruction_set.names():
            for features in instruction_set.usual_features(target):
                if image := architecture(target, features).image:
                    wanted[image] = target, features
    return [
        job for (name, vendor), job in wanted.items() if not images.read_image(images.shipped_path(name), name, vendor)
    ]


def use_shipped_tables() -> None:
    # It holds no tables, so none that the user has learned is built into the package.
    os.environ["GPUISA_TABLES"] = images.SHIPPED_FOLDER


def build_in_processes(build: Callable[..., None], jobs: Sequence[Sequence[str]]) -> None:
    """Each job is the arguments for one call."""
    os.makedirs(images.SHIPPED_FOLDER, exist_ok=True)
    processes = min(os.cpu_count() or 1, _MOST_PROCESSES)
    # Nearly all that is made lives to the end, so there is no garbage to look for.
    with Pool(processes, initializer=gc.disable, maxtasksperchild=1) as pool:
        pool.starmap(build, jobs, chunksize=_TABLES_IN_A_PROCESS)


def main() -> None:
    use_shipped_tables()
    build_in_processes(_build, _missing())


if __name__ == "__main__":
    main()
