"""Times the first page that `gpuisa serve` is asked for: by the clock, to its last byte, each from a new server."""

import http.client
import subprocess
import time
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from urllib.parse import urlencode, urlsplit

from timing import GPUISA

TARGETS = ("gfx900", "gfx950", "gfx1100", "gfx1250", "sm_52", "sm_90", "sm_120", "sm_13")
"""The largest tables of each line are among them."""
_LARGEST = 3


def _pages(target: str) -> Iterator[tuple[str, str]]:
    """The kind and the path of those that have the most to show."""
    from gpuisa.isa.instruction_sets import architecture
    from gpuisa.reference.contents import contents_of
    from gpuisa.reference.manual import manual
    from gpuisa.views.site.pages import file_name, term_file

    own = manual(architecture(target))
    contents = contents_of(own)
    yield "the index of a target", f"{target}/index.html"
    yield "the index of its operands", f"{target}/operand/index.html"
    yield "the script that compares it", f"{target}/index.js"
    term = max(own.terms, key=lambda term: len(contents.terms[term]))
    yield "a term", f"{target}/operand/{term_file(term)}"
    operand = max(contents.operands, key=lambda page: len(contents.operands[page]["users"]))
    yield "an operand", f"{target}/operand/{operand}.html"
    encoding = max(contents.formats, key=lambda page: contents.formats[page]["variant_count"])
    yield "a format", f"{target}/format/{encoding}.html"
    names = sorted(own.names.values(), key=lambda name: len(own.guide.forms(name)))
    for name in names[-_LARGEST:]:
        yield "an instruction", f"{target}/{file_name(name)}"
    line = own.variants(names[-1])[0].example
    yield "the playground", f"playground?{urlencode({'target': target, 'text': line})}"


def pages(targets: tuple[str, ...]) -> list[tuple[str, str]]:
    shared = [("the front page", "index.html"), ("comparing", "compare.html")]
    return shared + [page for target in targets for page in _pages(target)]


def seconds_for(path: str) -> float:
    command = [GPUISA, "serve", "--port", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True) as server:
        try:
            connection = http.client.HTTPConnection(urlsplit(server.stdout.readline().strip()).netloc)
            start = time.perf_counter()
            connection.request("GET", f"/{path}")
            response = connection.getresponse()
            response.read()
            assert response.status == http.client.OK, f"{path} gave {response.status}"
            return time.perf_counter() - start
        finally:
            server.terminate()


def run(targets: tuple[str, ...] = TARGETS) -> None:
    # In another process, as this one's size is the least peak that later parts can measure.
    with ProcessPoolExecutor(1) as pool:
        chosen = pool.submit(pages, targets).result()
    timed: dict[str, list[tuple[float, str]]] = {}
    for kind, path in chosen:
        timed.setdefault(kind, []).append((seconds_for(path), path))
    print("| first page | the slowest | which |\n|---|---|---|")
    for kind, times in timed.items():
        seconds, path = max(times)
        print(f"| {kind} | {seconds:.2f} s | `{path.partition('&')[0]}` |")
