"""Setting up an assembler for a program, with the directives of its target."""

import re
from collections.abc import Callable
from typing import NamedTuple

from gpuisa import catalog
from gpuisa.assembler import arguments
from gpuisa.assembler.amd import TARGET_ID, AmdDirectives
from gpuisa.assembler.conditions import Conditions
from gpuisa.assembler.core import Assembler, Options
from gpuisa.assembler.data import Data
from gpuisa.assembler.debugging import add_debugging_directives
from gpuisa.assembler.declarations import Declarations
from gpuisa.assembler.listings import without_headings
from gpuisa.assembler.macros import Macros
from gpuisa.assembler.nvidia import NvidiaDirectives
from gpuisa.containers.amd_target import MODES
from gpuisa.engine.codec import Mismatch
from gpuisa.errors import AsmError, TargetError

SOURCE_VERSION = 1
SOURCE_MARK = "// gpuisa source"


class Request(NamedTuple):
    text: str
    file: str
    target: str | None = None
    features: str = ""
    syntax: str | None = None
    options: Options = Options()


def stated_target(text: str) -> str | None:
    found = re.search(rf'(?m)^[ \t]*(?:\.amdgcn_target[ \t]+"{TARGET_ID}"|\.target[ \t]+([\w:+-]+))', text)
    return (found[1] or found[2]) if found else None


def _with_modes(name: str, features: str) -> str:
    """As in llvm-mc, a mode may be given as a feature."""
    stated = {each.lstrip("+-"): "-" if each.startswith("-") else "+" for each in features.replace(",", " ").split()}
    return name + "".join(f":{mode}{stated[mode]}" for mode in MODES if mode in stated and mode not in name)


class Reading:
    """A program that has been read. Its errors are in `assembler`."""

    def __init__(self, request: Request, extend: Callable[[Assembler], object] = id) -> None:
        name = request.target or stated_target(request.text)
        if not name:
            raise TargetError("the program does not name its target: give one, such as gfx900 or sm_90")
        name = _with_modes(name, request.features)
        self.assembler = assembler = Assembler(catalog.target(name, request.features, request.syntax), request.options)
        self._features = request.features
        for family in (Macros, Conditions, Declarations, add_debugging_directives, extend):
            family(assembler)
        data, is_amd = Data(assembler), assembler.target.name.startswith("gfx")
        self.vendor = AmdDirectives(assembler, request.features) if is_amd else NvidiaDirectives(assembler, data)
        assembler.directives |= {".target": self._target, ".mattr": self._set_features, ".syntax": self._set_syntax}
        version = re.match(rf"{SOURCE_MARK} (\d{{1,9}})", request.text)
        if version and int(version[1]) > SOURCE_VERSION:
            message = f"this source has format version {version[1]}, and needs a newer gpuisa"
            assembler.fail(AsmError(message, request.text.partition("\n")[0], version.start(1) + 1, 1, request.file))
            return
        text = without_headings(request.text) if request.options.is_bare else request.text
        assembler.include(request.file or "<text>", text)
        assembler.run()

    def _target(self, text: str) -> None:
        self.assembler.restate_target(arguments.word(text))

    def _switch(self, features: str, syntax: str) -> None:
        try:
            self.assembler.use(catalog.target(self.assembler.target.name, features, syntax))
        except TargetError as error:
            raise Mismatch(str(error)) from None

    def _set_features(self, text: str) -> None:
        self._switch(f"{self._features},{arguments.word(text)}", self.assembler.target.syntax)

    def _set_syntax(self, text: str) -> None:
        self._switch(self.assembler.target.features, arguments.word(text))
