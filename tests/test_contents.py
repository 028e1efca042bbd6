"""The lists that the build stores give the same pages as those made on demand, and are used only while current."""

import shutil

import pytest

from gpuisa.engine import native
from gpuisa.isa import store
from gpuisa.isa.instruction_sets import architecture
from gpuisa.reference import stored
from gpuisa.reference.contents import Contents, contents_of
from gpuisa.reference.manual import Manual, distinct_targets
from gpuisa.views.site.pages import Website

if not native.AVAILABLE:
    pytest.skip("no C core", allow_module_level=True)

from gpuisa.reference.build_contents import compile_contents

TARGET = "gfx600"


class SiteOf(Website):
    def __init__(self, own):
        super().__init__([own.name])
        self._own = own

    def manual(self, target):
        return self._own

    def text(self, path):
        return "".join(self.page(f"{self._own.name}/{path}"))


def with_nothing_stored(target):
    own = Manual(architecture(target))
    own.stored = {}
    return own


@pytest.fixture(scope="module")
def compiled():
    return compile_contents(architecture(TARGET))


@pytest.fixture
def file(compiled, tmp_path, monkeypatch):
    path = tmp_path / "contents"
    path.write_bytes(compiled)
    monkeypatch.setattr(stored, "stored_path", lambda _: str(path))
    return path


def test_stored_lists_give_the_same_pages_without_making_every_variant(file):
    plain, quick = with_nothing_stored(TARGET), Manual(architecture(TARGET))
    quick.every_variant = lambda: pytest.fail("a list was made")
    contents = contents_of(plain)
    paths = ["index.html", "index.js", "operand/index.html", "operand/spelling.html", "v_add_f32.html"]
    paths += [f"operand/{page}.html" for page in contents.operands]
    paths += [f"format/{page}.html" for page in contents.formats]
    for path in paths:
        assert SiteOf(quick).text(path) == SiteOf(plain).text(path)
    assert SiteOf(quick).page(f"{TARGET}/operand/vdst-00000000.html") is None
    assert SiteOf(quick).page(f"{TARGET}/format/vopd.html") is None


def test_damaged_lists_are_not_used(file, compiled):
    assert stored.stored_parts(architecture(TARGET))
    assert not stored.stored_parts(architecture("gfx700"))
    for damaged in (b"", compiled[:-1], compiled[:100] + bytes([compiled[100] ^ 1]) + compiled[101:]):
        file.write_bytes(damaged)
        assert not stored.stored_parts(architecture(TARGET))


def test_the_lists_of_a_shipped_table_are_not_used_for_a_learned_one(file, tmp_path, monkeypatch):
    assert stored.stored_parts(architecture(TARGET))
    shutil.copy(store.find(TARGET, "amd"), tmp_path)
    monkeypatch.setenv("GPUISA_TABLES", str(tmp_path))
    assert not stored.stored_parts(architecture(TARGET))


def test_the_words_and_the_code_of_the_pages_are_among_the_sources(compiled):
    for source in ("isa/amd/texts/summaries.txt", "isa/amd/guide.py", "reference/variants.py", "reference/search.py"):
        assert source.encode() in compiled


@pytest.mark.exhaustive
@pytest.mark.parametrize("target", distinct_targets()[::4])
def test_what_the_build_stored_is_what_would_be_made(target):
    parts = stored.stored_parts(architecture(target))
    if not parts:
        pytest.skip("the lists are stale; run python -m gpuisa.reference.build_contents")
    assert parts == Contents(with_nothing_stored(target)).parts()
