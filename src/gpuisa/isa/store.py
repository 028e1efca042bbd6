"""Where table files are found, and the version line that each begins with."""

import os

from gpuisa.errors import FormatError, TargetError

MAGIC = "gpuisa-table"
EXTENSION = ".table"


def header(vendor: str, version: int) -> str:
    return f"{MAGIC} {vendor} {version}"


def shipped_folder(vendor: str) -> str:
    return os.path.join(os.path.dirname(__file__), vendor, "tables")


def user_folder() -> str:
    """Where `gpuisa learn` writes unless told otherwise."""
    data_home = os.environ.get("XDG_DATA_HOME") or os.path.expanduser(os.path.join("~", ".local", "share"))
    return os.environ.get("GPUISA_TABLES") or os.path.join(data_home, "gpuisa", "tables")


def folders(vendor: str) -> list[str]:
    """Shipped tables win, so that an old learned one never hides an upgrade, unless GPUISA_TABLES says otherwise."""
    order = [shipped_folder(vendor), user_folder()]
    return order[::-1] if os.environ.get("GPUISA_TABLES") else order


def read(name: str, vendor: str, version: int) -> str:
    paths = (os.path.join(folder, name + EXTENSION) for folder in folders(vendor))
    path = next(filter(os.path.isfile, paths), None)
    if not path:
        raise TargetError(f"there is no table {name}; `gpuisa learn` writes one")
    with open(path, encoding="utf-8", errors="replace") as file:
        text = file.read()
    if text[: text.find("\n")] != header(vendor, version):
        raise FormatError(
            f"{path} does not begin with '{header(vendor, version)}'; it is damaged or from a newer gpuisa"
        )
    return text
