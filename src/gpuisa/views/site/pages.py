"""Which pages the site has, and how each is made."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from importlib import resources
from importlib.resources.abc import Traversable

import jinja2

import gpuisa
from gpuisa.engine.once import cache, cached_property
from gpuisa.isa.instruction_sets import architecture, is_supported
from gpuisa.reference.contents import contents_of
from gpuisa.reference.manual import Manual, manual, slug
from gpuisa.reference.page_behaviour import PageBehaviour
from gpuisa.views import wording
from gpuisa.views.site.grid import colour_class, grid
from gpuisa.views.site.playground import Playground, example_query

Page = Iterator[str]
"""Its text in pieces, each of which is made when it is reached."""
SERVED_PLAYGROUND, OFFLINE_PLAYGROUND = "playground", "playground.html"
_SHARED_PAGES = {"index.html": "home", "compare.html": "compare"}
_TARGET_PAGES = {"index.html": "target", "operand/index.html": "operands"}
_INDEX_SCRIPT = "index.js"


def file_name(instruction: str) -> str:
    return re.sub(r"[^\w.]", "-", instruction) + ".html"


def term_file(term: str) -> str:
    """A term may be called as the index of its folder is."""
    return "index-term.html" if term == "index" else f"{term}.html"


@cache
def _templates() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
        undefined=jinja2.StrictUndefined,
    )
    environment.globals |= {"wording": wording, "grid": grid, "version": gpuisa.__version__}
    environment.globals |= {"example_query": example_query, "contents_of": contents_of}
    environment.globals["page_behaviour"] = PageBehaviour
    environment.filters |= {"file_name": file_name, "term_file": term_file, "slug": slug, "colour_class": colour_class}
    return environment


def _index_script(own: Manual) -> Page:
    """What comparing two targets needs, as a script: a page at a file:// address may not fetch data."""
    contents = contents_of(own)
    summaries = {entry["name"]: entry["summary"] for entries in contents.categories.values() for entry in entries}
    entries = {name: [summaries[name], traits] for name, traits in contents.traits.items()}
    yield f"registerTarget({json.dumps(own.name)}, {json.dumps(entries, separators=(',', ':'))});\n"


@cache
def _static_files() -> dict[str, Traversable]:
    return {f"static/{file.name}": file for file in (resources.files(__package__) / "static").iterdir()}


@cache
def _instructions(own: Manual) -> dict[str, str]:
    """By the names of their files."""
    return {file_name(name): name for name in own.names.values()}


class Website:
    def __init__(self, targets: Sequence[str], playground_path: str | None = None) -> None:
        self.targets, self.playground_path = targets, playground_path
        self.is_offline = playground_path == OFFLINE_PLAYGROUND

    def manual(self, target: str) -> Manual:
        return manual(architecture(target))

    def home_of(self, target: str) -> str | None:
        """The target of this site that has the same instructions."""
        if target in self.targets:
            return target
        if not is_supported(target):
            return None
        own = self.manual(target)
        return next((name for name in (own.name, *own.same_as) if name in self.targets), None)

    def ancestor_of(self, own: Manual) -> str | None:
        """The nearest target of this site that it descends from."""
        while own.before:
            own = own.before
            if home := self.home_of(own.name):
                return home
        return None

    @cached_property
    def lines(self) -> dict[str, list[Manual]]:
        """The targets of each instruction set."""
        lines: dict[str, list[Manual]] = {}
        for own in map(self.manual, self.targets):
            lines.setdefault(own.guide.line, []).append(own)
        return lines

    def render(self, template: str, path: str, **values: object) -> Page:
        values = {"site": self, "root": "../" * path.count("/"), "manual": None, **values}
        return _templates().get_template(f"{template}.html").generate(values)

    def paths(self, target: str | None) -> list[str]:
        """Those of one target's pages, or with None of those that all share."""
        if target is None:
            return [*_SHARED_PAGES, *_static_files(), *([OFFLINE_PLAYGROUND] if self.is_offline else [])]
        own = self.manual(target)
        contents = contents_of(own)
        operands = (f"operand/{name}.html" for name in contents.operands)
        terms = (f"operand/{term_file(name)}" for name in own.terms)
        formats = (f"format/{name}.html" for name in contents.formats)
        paths = (*_TARGET_PAGES, *_instructions(own), *operands, *terms, *formats, _INDEX_SCRIPT)
        sharers = [name for name in own.same_as if self.home_of(name) == target]
        return [f"{target}/{path}" for path in paths] + [f"{name}/index.html" for name in sharers]

    def playground(self, query: Mapping[str, str]) -> Page:
        """Raises `TargetError`."""
        own = self.manual(query.get("target", self.targets[0]))
        if not self.home_of(own.name):
            raise gpuisa.TargetError(f"{own.name} is not among this site's targets")
        return self.render("playground", SERVED_PLAYGROUND, manual=own, state=Playground(own, query))

    def page(self, path: str) -> Page | None:
        """It looks at no more of a target than it must, to tell whether there is such a page."""
        target, _, rest = path.partition("/")
        if target in self.targets:
            return self._target_page(self.manual(target), path, rest)
        if path in _SHARED_PAGES:
            return self.render(_SHARED_PAGES[path], path)
        if path in _static_files():
            return iter([_static_files()[path].read_text(encoding="utf-8")])
        if path == OFFLINE_PLAYGROUND and self.is_offline:
            return self.playground({})
        if rest == "index.html" and (home := self.home_of(target)):
            return self.render("shared", path, name=target, home=home)
        return None

    def _target_page(self, own: Manual, path: str, rest: str) -> Page | None:
        if rest == _INDEX_SCRIPT:
            return _index_script(own)
        if rest in _TARGET_PAGES:
            return self.render(_TARGET_PAGES[rest], path, manual=own)
        if rest in _instructions(own):
            return self.render("instruction", path, manual=own, name=_instructions(own)[rest])
        for name, term in own.terms.items():
            if rest == f"operand/{term_file(name)}":
                return self.render("term", path, manual=own, name=name, term=term)
        if not rest.endswith(".html"):
            return None
        folder, _, name = rest.removesuffix(".html").partition("/")
        contents = contents_of(own)
        if folder == "operand" and name in contents.operands:
            users = contents.operands[name]["users"]
            return self.render("operand", path, manual=own, facts=contents.operand_facts(name), users=users)
        if folder == "format" and name in contents.formats:
            typical = contents.typical_variant(name)
            return self.render("format", path, manual=own, entry=contents.formats[name], typical=typical)
        return None
