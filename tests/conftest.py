import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

EXAMPLES = Path(__file__).parent.parent / "examples"
BUNDLE = EXAMPLES / "saxpy.bundle"


def require(found, what):
    """Skip a test that needs an outside tool, except in CI, which installs them all."""
    if not found:
        (pytest.fail if os.environ.get("GPUISA_REQUIRE_JUDGES") else pytest.skip)(f"needs {what}")


@pytest.fixture(scope="session")
def tool():
    """Run one of LLVM's programs, and return its output."""

    def run(name, *arguments, text=None, check=True):
        require(shutil.which(f"{name}-22"), f"{name}-22")
        done = subprocess.run(
            [f"{name}-22", *map(str, arguments)], input=text, capture_output=True, text=True, check=False
        )
        assert not (check and done.returncode), done.stderr
        return done.stdout

    return run


@pytest.fixture(scope="session")
def llvm():
    from gpuisa.learn.amd.llvm import Llvm

    require(shutil.which("llvm-mc-22"), "llvm-22")
    return Llvm


@pytest.fixture
def cli(tmp_path):
    """Run the command as a user does, in an empty folder."""

    def run(*arguments, text="", status=0, env=None):
        command = [sys.executable, "-m", "gpuisa", *map(str, arguments)]
        data = text.encode() if isinstance(text, str) else text
        done = subprocess.run(
            command, input=data, capture_output=True, cwd=tmp_path, env=os.environ | (env or {}), check=False
        )
        done.out, done.err = done.stdout.decode(errors="replace"), done.stderr.decode()
        assert "Traceback" not in done.err
        assert done.returncode == status, done.err
        return done

    return run


@pytest.fixture(scope="session")
def nvidia():
    """Run one of NVIDIA's programs, from the wheels of the `judges` extra, and return its output."""
    from gpuisa.learn.sass.nvdisasm import find_tool

    def run(name, *arguments):
        program = find_tool(name)
        require(program and "site-packages" in program, f"{name} from the judges extra")
        return subprocess.run([program, *map(str, arguments)], capture_output=True, text=True, check=True).stdout

    run.folder = Path(find_tool("nvdisasm") or "").parent.parent
    return run
