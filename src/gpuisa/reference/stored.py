"""The file in which the package's build keeps the lists of one target. It is checked as a table's image is."""

import json
import os
from collections.abc import Mapping, Sequence
from typing import Any

from gpuisa.engine import native
from gpuisa.isa.architecture import Architecture

StoredParts = Mapping[str, Any]
"""Properties of `Contents`, by their names."""


def _name(architecture: Architecture) -> str:
    return f"{architecture.processor}.{architecture.syntax}.contents"


def stored_path(architecture: Architecture) -> str:
    from gpuisa.isa import images  # it takes its checksum from the core, which may not be there

    return os.path.join(images.SHIPPED_FOLDER, _name(architecture))


def file_contents(architecture: Architecture, parts: StoredParts, sources: Sequence[str]) -> bytes:
    import lzma  # a quarter smaller than zlib, and the build has only the standard library

    from gpuisa.isa import images

    records = lzma.compress(json.dumps(parts).encode())
    return images.file_contents(_name(architecture), architecture.guide.vendor, records, sources)


def stored_parts(architecture: Architecture) -> StoredParts:
    """Empty if the build stored none, or if what it stored is stale or damaged."""
    if not native.AVAILABLE or architecture.features:
        return {}
    from gpuisa.isa import images

    records = images.read_records(stored_path(architecture), _name(architecture), architecture.guide.vendor)
    if not records:
        return {}
    import lzma

    return dict(json.loads(lzma.decompress(records)))
