"""One page about the kernels of a file. Its script builds it from JSON, so that names only ever become text."""

import json
from collections.abc import Iterable
from importlib import resources
from typing import Any

import jinja2
from markupsafe import Markup

from gpuisa.analysis.check import findings
from gpuisa.analysis.explanation import field_notes
from gpuisa.analysis.function import Function
from gpuisa.analysis.source_lines import source_lines
from gpuisa.analysis.stats import spills, stats
from gpuisa.engine.form import Form
from gpuisa.instruction import Instruction
from gpuisa.views.annotated import labelled_texts, live_counts
from gpuisa.views.figures import occupancy_text


class _Layouts:
    """The fields of each form that occurs. The page works out their values from an instruction's bytes."""

    def __init__(self) -> None:
        self.all: list[list[list[Any]]] = [[]]
        self._numbers: dict[tuple[Form, int], int] = {}

    def number(self, instruction: Instruction) -> int:
        form = instruction._form
        if form and (form, instruction.size) not in self._numbers:
            self._numbers[form, instruction.size] = len(self.all)
            roles = {
                index: instruction._target._table.role_name(slot.name) or slot.name
                for index, slot in enumerate(form.slots)
            }
            flips = {each.name: each.flip for each in form.fields_of(instruction._word)}
            notes = field_notes(instruction._target, form, instruction._word, instruction.address)
            self.all.append([])
            for each in notes:
                role = roles[each.slots[0]] if each.slots else ""
                self.all[-1].append([each.name, each.bits, each.kind, list(each.slots), role, str(flips[each.name])])
        return self._numbers[form, instruction.size] if form else 0


def _kernel(function: Function, layouts: _Layouts, block_size: int | None) -> dict[str, Any]:
    figures, code, graph = stats(function, block_size), function.instructions, function.graph
    labels, texts = labelled_texts(function)
    return figures | {
        "occupancy_text": occupancy_text(figures),
        "findings": [each._asdict() for each in findings(function)],
        "addresses": [each.address for each in code],
        "texts": texts,
        "bytes": [each.bytes.hex() for each in code],
        "layouts": list(map(layouts.number, code)),
        "labels": labels,
        "lines": source_lines(function),
        "spilling": sorted(spills(function)),
        "live": {function.banks[bank]: counts for bank, counts in live_counts(function).items()},
        "blocks": [
            [each.start, each.end, each.successors, each.callee, graph.depths[each.start]] for each in graph.blocks
        ],
        "reachable": sorted(graph.reachable),
    }


def report(title: str, functions: Iterable[Function], block_size: int | None = None) -> str:
    layouts = _Layouts()
    data = {"kernels": [_kernel(each, layouts, block_size) for each in functions], "layouts": layouts.all}
    own, site = resources.files(__package__), resources.files("gpuisa.views.site")
    template = jinja2.Environment(autoescape=True).from_string((own / "templates/report.html").read_text("utf-8"))
    return template.render(
        title=title,
        # With no `<` in it, nothing can end its element.
        data=Markup(json.dumps(data, separators=(",", ":")).replace("<", "\\u003c")),
        style=Markup(
            "".join(each.read_text("utf-8") for each in (site / "static/style.css", own / "static/report.css"))
        ),
        script=Markup((own / "static/report.js").read_text("utf-8")),
    )
