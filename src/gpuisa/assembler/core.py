"""The assembler's loop: each line is a label, an assignment, a macro call, a directive or an instruction."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from typing import NamedTuple

from gpuisa.assembler.bundling import Bundler
from gpuisa.assembler.lines import Frame, Place, Runaway, Stack
from gpuisa.assembler.operands import SymbolicEncoder
from gpuisa.assembler.pasted import keep_hidden_bits, settle_guesses
from gpuisa.assembler.program import AT_INSTRUCTION, TEMPORARY, TEXT, Reference, Section
from gpuisa.assembler.symbols import FinalScope, Kept, Symbols
from gpuisa.catalog import Target, canonical_name
from gpuisa.containers import elf
from gpuisa.engine.codec import Mismatch
from gpuisa.engine.data import WIDTHS
from gpuisa.engine.encode import Encoder
from gpuisa.engine.expressions import NAME, STRING, Value
from gpuisa.engine.fit import Encoded
from gpuisa.engine.recipes import Recipes
from gpuisa.engine.spelling import nearest
from gpuisa.errors import AsmError

MAX_ERRORS_IN_EXPANSIONS = 100
VERBATIM = "|"

_START = re.compile(rf"\s*({NAME}|\d+(?=\s*:)|{STRING})?\s*(:(?!:)|=(?!=))?\s*", re.ASCII)
_IS_BARE_DIRECTIVE = re.compile(r"\s*\.[^;/]*[^;/\s]").fullmatch
_NO_RECIPES = Recipes()

Directive = Callable[[str], object]
"""Takes the text after its name, and raises `Mismatch`."""


class Options(NamedTuple):
    is_bare: bool = False
    """The result is code alone, in which no address can be filled in later."""
    start: int = 0
    definitions: Mapping[str, int] = {}
    folders: Sequence[str] | None = ()
    """Where `.include` looks, after the including file's folder and the current one. None forbids it."""
    is_traced: bool = False
    has_externals: bool = False
    """Any name may stay undefined."""


class Statement(NamedTuple):
    """What a line did, for those who repeat it or look for a line."""

    name: str
    """A directive, `:` for a label, `=`, `VERBATIM` for a line of a block, or nothing for an instruction."""
    text: str
    place: Place
    section: str
    address: int
    encoded: Encoded | None = None
    values: Sequence[Value] = ()


class Assembler:
    def __init__(self, target: Target, options: Options) -> None:
        self.options, self.scope, self.stack = options, Symbols(), Stack()
        self.sections: dict[str, Section] = {}
        self.directives: dict[str, Directive] = {}
        self.macros: dict[str, Directive] = {}
        self.aliases: dict[str, str] = {}
        """Registers, by the names that the program gave them."""
        self.errors: list[AsmError] = []
        self.warnings: list[AsmError] = []
        self.instructions: list[Encoded] = []
        self.marks: dict[str, int] = {}
        """How many instructions came before each label."""
        self.visits: list[tuple[str, int]] = []
        """The same, for each time that a section was entered."""
        self.trace: list[Statement] = []
        self.stop = False
        self._known: dict[str, Encoded] = {}  # lines that mean the same wherever they stand
        self._pending: list[tuple[Place, int, Callable[[], object]]] = []
        self._bundlers: dict[str, Bundler] = {}
        self._errors_in_expansions = 0
        self._warned: set[tuple[str, int, str]] = set()
        self.use(target)
        self.enter(Section(TEXT, flags=elf.SHF_ALLOC | elf.SHF_EXECINSTR, alignment=4, start=options.start))
        for name, number in options.definitions.items():
            self.scope.assign(name, str(number))

    def use(self, target: Target) -> None:
        self.target, self.table = target, target._table
        is_symbolic = not self.table.has_expressions
        self.encoder: Encoder = SymbolicEncoder(target._encoder, self.aliases) if is_symbolic else target._encoder
        self.forget_lines()

    def restate_target(self, name: str) -> str:
        """Check a target that the program names. It may add modes, which are in the name that is returned."""
        (ours, *our_modes), (theirs, *their_modes) = self.target.name.split(":"), canonical_name(name).split(":")
        modes = sorted({*our_modes, *their_modes})
        if ours != theirs or len({mode[:-1] for mode in modes}) < len(modes):
            raise Mismatch(f"this program is for {name}, but it is being assembled for {self.target.name}")
        return ":".join([ours, *modes])

    def forget_lines(self) -> None:
        self._known.clear()

    def enter(self, section: Section) -> None:
        self.section = self.sections.setdefault(section.name, section)
        if self.section.has_no_bits:
            self.forget_lines()
        self.scope.section, self.scope.address = section.name, self.section.end
        self.visits.append((section.name, len(self.instructions)))

    @contextmanager
    def within(self, section: Section) -> Iterator[Section]:
        before = self.section
        self.enter(section)
        try:
            yield self.section
        finally:
            self.enter(before)

    def add_directives(self, directives: Mapping[str, Directive]) -> None:
        """Those that are traced as they are written."""

        def traced(name: str, text: str) -> None:
            self.note(name, text)
            directives[name](text)

        self.directives |= (
            {name: partial(traced, name) for name in directives} if self.options.is_traced else directives
        )

    @property
    def place(self) -> Place:
        return self.stack.frames[-1].place

    def warn(self, message: str, place: Place | None = None, column: int = 0) -> None:
        """Once for each line, however often a macro repeats it."""
        place = place or self.place
        if (key := (place.frame.file, place.line, message)) not in self._warned:
            self._warned.add(key)
            self.warnings.append(place.error(message, column))

    def include(self, file: str, text: str, title: str = "") -> None:
        written = text.split("\n")
        # Only a comment that may span lines has to be found in advance.
        lines = self.encoder.without_comments(text).split("\n") if "/*" in text else written
        self.stack.push(Frame(file, lines, written), title)
        self.first_place = Place(self.stack.frames[0], 0)

    def run(self) -> None:
        """Read every line, then fill in what depended on later ones."""
        frames, find, record = self.stack.frames, self._known.get, self.instructions.append
        known, macros = self._known, self.macros
        while frames and not self.stop:
            frame, data = frames[-1], self.section.data
            is_plain = not (self.aliases or self.options.is_traced or self.section.has_no_bits)
            by_recipe = (self.encoder.recipes if is_plain else _NO_RECIPES).encode
            for line in frame.rest:
                if (encoded := find(line)) is None:
                    if (encoded := by_recipe(line, macros)) is None:
                        self._try(frame, line)
                        break
                    known[line] = encoded
                data += encoded.data
                record(encoded)
            else:
                frames.pop()
                self.errors += [place.error("this .if has no .endif", 0) for place, _ in frame.conditions]
        for name, bundler in self._bundlers.items():
            bundler.finish(self.sections[name])
        if not self.stop:
            self._settle()

    def _try(self, frame: Frame, line: str) -> None:
        try:
            self._statement(line)
        except Runaway as limit:
            self.fail((limit.place or frame.place).error(limit.message, 0))
            self.stop = True
        except (Mismatch, AsmError) as problem:
            self.fail(_located(problem, frame.place))

    @contextmanager
    def catching(self, place: Place | None = None) -> Iterator[None]:
        """Record an error as that of a line, and go on."""
        try:
            yield
        except (Mismatch, AsmError) as problem:
            self.fail(_located(problem, place or self.place))

    def fail(self, error: AsmError) -> None:
        self.errors.append(error)
        self._errors_in_expansions += bool(error.chain)
        self.stop |= self._errors_in_expansions >= MAX_ERRORS_IN_EXPANSIONS

    def _statement(self, line: str) -> None:
        code, scope = line if _IS_BARE_DIRECTIVE(line) else self.encoder.without_comments(line), self.scope
        scope.address, scope.guesses, is_alone = self.section.end, 0, True
        while code:
            found = _START.match(code)
            assert found
            name, mark = found.groups("")
            if name and mark == ":":
                self._label(name.strip('"'))
                # Blanks keep the columns where they were.
                code, is_alone = (" " * found.end() + code[found.end() :]).rstrip(), False
                continue
            if name and mark:
                self.assign(name.strip('"'), code[found.end() :])
            elif name in self.macros:
                self.macros[name](code[found.end() :])
            elif name.startswith(".") and not (name in WIDTHS and self._bundler()):
                self._directive(name.lower(), code[found.end() :])
            else:
                self.instruction(code, line if is_alone else "")
            return

    def _label(self, name: str) -> None:
        place, bundle = self.place, self.table.bundle
        if bundle and name.startswith(AT_INSTRUCTION) and not self.scope.address % bundle.size:
            self.scope.address += bundle.header.size
        self.scope.label(name, place.line)
        self.marks[name] = len(self.instructions)
        self.note(":", name)
        self.scope.address = self.section.end

    def assign(self, name: str, text: str, directive: str = "=") -> None:
        meaning = self.scope.assign(name, text)
        if isinstance(meaning, Kept):
            self.later(partial(self.scope.resolve, meaning))
        if self.options.is_traced:
            self.note(directive, f"{name},{text}", [self.scope.symbols[name]])

    def note(self, name: str, text: str, values: Sequence[Value] = (), encoded: Encoded | None = None) -> None:
        if self.options.is_traced:
            self.trace.append(Statement(name, text, self.place, self.section.name, self.scope.address, encoded, values))

    def _directive(self, name: str, text: str) -> None:
        if name not in self.directives:
            raise Mismatch(f"unknown directive or macro '{name}'{nearest(name, [*self.directives, *self.macros])}")
        self.directives[name](text)

    def lines_until(self, end: str) -> Iterator[str]:
        """Those of a block, without their comments."""
        start = self.place
        for line in start.frame.rest:
            code = self.encoder.without_comments(line)
            self.note(VERBATIM, code)
            if code.strip().lower() == end:
                return
            yield code
        self.errors.append(start.error(f"this block has no {end}", 0))

    def _bundler(self) -> Bundler | None:
        if not (self.table.bundle and self.section.flags & elf.SHF_EXECINSTR):
            return None
        return self._bundlers.setdefault(self.section.name, Bundler(self.table.bundle, self.encoder))

    def code_so_far(self, name: str) -> bytes:
        if name in self._bundlers:
            self._bundlers[name].write_headers(self.sections[name])
        return bytes(self.sections[name].data)

    def instruction(self, code: str, line: str = "") -> None:
        """`line` is the text under which to remember the result."""
        scope, section, bundler = self.scope, self.section, self.table.bundle and self._bundler()
        lookups, scope.address = scope.lookups, section.end
        if section.has_no_bits:
            raise Mismatch(f"section {section.name} takes no room in the file, and cannot hold code")
        if self.aliases and self.table.has_expressions:
            code = SymbolicEncoder.with_registers(code, self.aliases)
        code, encoded = self._in_any_case(bundler or self.encoder, code)
        is_special = encoded.guessed or scope.warnings or self.table.trusts_pasted_hex or self.options.is_traced
        if is_special:
            encoded = self._reviewed(encoded, code, self.place)
            self.note("", code, encoded=encoded)
        if bundler:
            section.data += bytes(scope.address - section.end)
        if scope.guesses:
            again = partial(self._encode_again, self.encoder, scope.keep(code), len(encoded.data), self.place)
            self.later(again)
        elif line and not (is_special or bundler) and scope.lookups == lookups:
            self._known[line] = encoded
        section.data += encoded.data
        self.instructions.append(encoded)

    def _in_any_case(self, encoder: Bundler | Encoder, code: str) -> tuple[str, Encoded]:
        address = self.scope.address
        try:
            return code, encoder.encode(code, self.scope)
        except AsmError:
            from gpuisa.assembler.casing import recased

            self.scope.warnings.clear()
            if (other := recased(self.table, code, self.scope.symbols)) != code:
                self.scope.address = address
                with suppress(AsmError):
                    return other, encoder.encode(other, self.scope)
            self.scope.warnings.clear()
            raise

    def _reviewed(self, encoded: Encoded, code: str, place: Place, scope: FinalScope | None = None) -> Encoded:
        """With what pasted hex adds to the text. Warnings are given at the first reading only."""
        own, table, warning = scope or self.scope, self.table, ""
        written = place.frame.written[place.position : place.position + 2]
        warnings = [(message, code.find(operand) + 1) for operand, message in own.warnings]
        own.warnings.clear()
        if encoded.guessed:
            encoded, warning = settle_guesses(table, encoded, written, own.address)
        elif table.trusts_pasted_hex and encoded.form:
            encoded, warning = keep_hidden_bits(self.encoder, encoded, code, written[0], own)
        if table.is_aligned and encoded.form and own.address % len(encoded.data):
            warning = f"this instruction cannot run at {own.address:#x}: it must be at a multiple of its size"
        for message, column in [] if scope else [*warnings, *[(warning, 0)] * bool(warning)]:
            self.warn(message, place, column)
        return encoded

    def _encode_again(self, encoder: Encoder, kept: Kept, size: int, place: Place) -> None:
        # A bare name that nothing declares is more likely a misspelt register than an outside symbol.
        scope = self.final_scope(kept, lambda name: name in self.scope.declarations or f"{name}@" in kept.text)
        try:
            encoded = self._reviewed(encoder.encode(kept.text, scope), kept.text, place, scope)
        except AsmError:
            if self.options.has_externals and not all(map(scope.symbols.__contains__, self._labels_in(kept))):
                return
            raise
        if len(encoded.data) != size:
            raise Mismatch("the size of this line depends on a name that is defined later; define it first")
        section = self.sections[kept.section]
        offset = kept.address - section.start
        section.data[offset : offset + size] = encoded.data
        if len(scope.relocated) > 1:
            raise Mismatch("an instruction holds only one literal")
        for text, value in scope.relocated.items():
            assert encoded.form
            start = encoded.form.size
            if not value.variant and value.addresses:
                if "-" in text:
                    raise Mismatch(f"say whether '{text}' is relative or absolute, with @rel32@lo or @abs32@lo")
                value = value._replace(variant="rel32")
            self.refer(section, Reference(offset + start, size - start, value, place), text)

    @staticmethod
    def _labels_in(kept: Kept) -> list[str]:
        """The name at the end of a line, where a branch has its destination."""
        return re.findall(rf"({NAME})$", kept.text)

    def final_scope(self, kept: Kept, is_outside: Callable[[str], bool] = lambda name: True) -> FinalScope:
        def may_be_undefined(name: str) -> bool:
            if self.options.has_externals or name in self.sections:
                return True
            return not (self.options.is_bare or name.startswith(TEMPORARY)) and is_outside(name)

        return FinalScope(self.scope, kept, may_be_undefined)

    def refer(self, section: Section, reference: Reference, text: str) -> None:
        if self.options.is_bare:
            raise Mismatch(
                f"'{text}' is an address, which is not known until the code is loaded; use a distance between labels"
            )
        section.references.append(reference)

    def emit(self, data: bytes, times: int = 1) -> None:
        section, size = self.section, len(data) * times
        if section.has_no_bits:
            if any(data):
                raise Mismatch(f"section {section.name} takes no room in the file, and can hold only zeros")
            section.start += size
        else:
            if times > 1:
                self.stack.fill(size)
            section.data += data * times
        self.scope.address = section.end

    def pad_code(self, size: int) -> None:
        """With instructions that do nothing, after any odd bytes."""
        end, filler = self.section.end + size, self.table.filler
        self.emit(b"\0", size % self.table.unit if filler else size)
        if (bundler := self._bundler()) and size <= 1 << 16:
            while self.section.end < end:
                data = bundler.encode(filler, self.scope).data
                self.emit(bytes(self.scope.address - self.section.end) + data)
        elif bundler:
            raise Mismatch("bundled code can be aligned to 65,536 bytes at most")
        elif filler:
            self.emit(self.encoder.encode(filler, self.scope).data, size // self.table.unit)

    def later(self, action: Callable[[], object], stage: int = 0, place: Place | None = None) -> None:
        """Do something when all names are known. Stages from 1 on are left out after an error."""
        self._pending.append((place or self.place, stage, action))

    def number_later(self, text: str, low: int = 0, high: int = 1 << 63, what: str = "the value") -> Callable[[], int]:
        """A number that can be asked for at the end."""
        kept = self.scope.keep(text)
        return lambda: self.final_scope(kept, lambda _: False).integer(text, low, high, what)

    def _settle(self) -> None:
        for place, stage, action in sorted(self._pending, key=lambda each: each[1]):
            if stage and self.errors:
                return
            try:
                action()
            except (Mismatch, AsmError) as problem:
                self.errors.append(_located(problem, place))


def _located(problem: Mismatch | AsmError, place: Place) -> AsmError:
    if isinstance(problem, Mismatch):
        return place.error(problem.reason or f"expected {problem.expected}", 0)
    return problem if problem.file else place.error(problem.message, problem.column)
