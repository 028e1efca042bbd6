"""Finding and running the vendors' programs, for those commands that ask their opinion."""

import shutil
import subprocess
import sys
from pathlib import Path


def find_tools(name: str) -> list[str]:
    """Those of NVIDIA's wheels in this environment, which were installed on purpose, and then the one on the path."""
    wheels = (str(path) for folder in sys.path for path in sorted(Path(folder).glob(f"nvidia/*/bin/{name}")))
    return list(dict.fromkeys(filter(None, [*wheels, shutil.which(name)])))


def run_tool(*command: str, text: str = "") -> subprocess.CompletedProcess[str]:
    return subprocess.run(command, input=text, capture_output=True, encoding="latin-1", check=False)
