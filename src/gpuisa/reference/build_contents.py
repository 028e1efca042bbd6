"""`python -m gpuisa.reference.build_contents` stores the lists of each shipped target. The package's build runs it."""

import glob
import os
import sys

from gpuisa.isa import images
from gpuisa.isa.architecture import Architecture
from gpuisa.isa.build_images import build_in_processes, use_shipped_tables
from gpuisa.isa.instruction_sets import architecture
from gpuisa.output import whole_file
from gpuisa.reference.contents import Contents
from gpuisa.reference.manual import Manual, distinct_targets
from gpuisa.reference.stored import file_contents, stored_parts, stored_path


def _sources(own: Architecture) -> list[str]:
    """The table, the words of its pages, and every module of the package that may have had a say."""
    texts = glob.glob(os.path.join(glob.escape(images.PACKAGE), "isa", own.guide.vendor, "texts", "*"))
    files = (module.__file__ for name, module in list(sys.modules.items()) if name.startswith("gpuisa."))
    return [*own.table.files(), *texts, *(file for file in files if file and file.endswith(".py"))]


def compile_contents(own: Architecture) -> bytes:
    manual = Manual(own)
    manual.stored = {}
    parts = Contents(manual).parts()  # first, as it loads some of the modules
    return file_contents(own, parts, _sources(own))


def _build(target: str) -> None:
    own = architecture(target)
    with whole_file(stored_path(own)) as file:
        file.write(compile_contents(own))


def main() -> None:
    use_shipped_tables()
    missing = [(target,) for target in distinct_targets() if not stored_parts(architecture(target))]
    build_in_processes(_build, missing)


if __name__ == "__main__":
    main()
