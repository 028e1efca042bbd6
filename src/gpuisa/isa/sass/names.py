"""The SASS targets, and the table that serves each."""

import os
import re

from gpuisa.engine.once import cache
from gpuisa.isa import store

SYNTAX = "nvdisasm"
_NAME = r"sm_?(\d{2,3}[af]?)"


def canonical_name(name: str) -> str | None:
    found = re.fullmatch(_NAME, name, re.ASCII)
    return f"sm_{found[1]}" if found else None


@cache
def tables() -> dict[str, str]:
    """Each target's table, shipped or learned by the user.

    nvdisasm reads raw code alike for `sm_100`, `sm_100a` and `sm_100f`, so one table serves all that it lists.
    """
    files = (name for folder in store.folders("sass") if os.path.isdir(folder) for name in os.listdir(folder))
    stems = {
        stem for name in files if (stem := name.removesuffix(store.EXTENSION)) != name and canonical_name(stem) == stem
    }
    targets: dict[str, str] = {}
    for stem in sorted(stems, key=lambda each: (int(each[3:].rstrip("af")), each)):
        number = int(stem[3:].rstrip("af"))
        suffixes = ("", "a", "f") if number >= 100 else ("", "a") if number == 90 else ("",)
        targets |= {f"sm_{number}{suffix}": stem for suffix in suffixes if f"sm_{number}{suffix}" not in stems - {stem}}
    return targets
