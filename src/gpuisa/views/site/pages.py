"""Which pages the site has, and how each is made."""

import json
import re
from collections.abc import Callable, Sequence
from functools import cache, cached_property, partial
from importlib import resources

import jinja2

import gpuisa
from gpuisa.reference.manual import FormatPage, Manual, manual, slug
from gpuisa.views import wording
from gpuisa.views.site.grid import colour_class, grid

Maker = Callable[[], str]


def file_name(instruction: str) -> str:
    return re.sub(r"[^\w.]", "-", instruction) + ".html"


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
    environment.filters |= {"file_name": file_name, "slug": slug, "colour_class": colour_class}
    return environment


def _index_script(own: Manual) -> str:
    """What comparing two targets needs, as a script: a page at a file:// address may not fetch data."""
    entries = {name: [own.summary(name).text, own.traits(name)] for name in own.names.values()}
    return f"registerTarget({json.dumps(own.name)}, {json.dumps(entries, separators=(',', ':'))});\n"


def _opcodes(page: FormatPage) -> list[tuple[int, str]]:
    return sorted({(variant.opcode or 0, name) for name, variant in page.variants})


class Site:
    def __init__(self, targets: Sequence[str], has_playground: bool = False) -> None:
        self.targets, self.has_playground = targets, has_playground
        self.pages = cache(self._pages)

    def manual(self, target: str) -> Manual:
        return manual(gpuisa.target(target))

    @cached_property
    def lines(self) -> dict[str, list[Manual]]:
        """The targets of each instruction set."""
        lines: dict[str, list[Manual]] = {}
        for each in map(self.manual, self.targets):
            lines.setdefault(each.guide.line, []).append(each)
        return lines

    def render(self, template: str, path: str, **values: object) -> str:
        values = {"manual": None, **values}
        return _templates().get_template(f"{template}.html").render(site=self, root="../" * path.count("/"), **values)

    def _pages(self, target: str | None) -> dict[str, Maker]:
        """By path: those of one target, or with None those that all share."""
        pages: dict[str, Maker] = {}

        def add(path: str, template: str, **values: object) -> None:
            pages[path] = partial(self.render, template, path, **values)

        if target is None:
            add("index.html", "home")
            add("compare.html", "compare")
            files = (resources.files(__package__) / "static").iterdir()
            return pages | {f"static/{each.name}": partial(each.read_text, encoding="utf-8") for each in files}
        own = self.manual(target)
        add(f"{target}/index.html", "target", manual=own)
        add(f"{target}/operand/index.html", "operands", manual=own)
        for name in own.names.values():
            add(f"{target}/{file_name(name)}", "instruction", manual=own, name=name)
        for name, operand in own.operands.items():
            add(f"{target}/operand/{name}.html", "operand", manual=own, page=operand)
        for name, term in own.terms.items():
            add(f"{target}/operand/{name}.html", "term", manual=own, name=name, term=term)
        for name, format in own.formats.items():
            add(f"{target}/format/{name}.html", "format", manual=own, page=format, opcodes=_opcodes(format))
        return pages | {f"{target}/index.js": partial(_index_script, own)}
