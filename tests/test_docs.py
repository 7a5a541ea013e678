"""The manual's examples run, its links lead somewhere, and it lists the whole API."""

import re
from pathlib import Path

import matplotlib.pyplot as plt
import pytest

import tcbridge as tc

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r"(?:<!-- (needs R|not run) -->\n)?```python\n(.*?)```", re.DOTALL)


def examples():
    for page in PAGES:
        blocks = [block for block in BLOCK.findall(page.read_text(encoding="utf-8")) if block[0] != "not run"]
        needs_r = any(mark for mark, _ in blocks)
        if blocks:
            yield pytest.param([code for _, code in blocks], id=page.name, marks=[pytest.mark.r] * needs_r)


@pytest.mark.parametrize("blocks", list(examples()))
def test_the_examples_run(blocks, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    namespace = {}
    for code in blocks:
        exec(code, namespace)
    plt.close("all")
    assert namespace["tc"] is tc


@pytest.mark.parametrize("page", [*PAGES, ROOT / "CHANGELOG.md"], ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for file, anchor in re.findall(
        r"\]\((?!https?:)([^)#]*)(?:#([^)]*))?\)", page.read_text(encoding="utf-8")
    ):
        target = page.parent / file if file else page
        assert target.exists(), file
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(encoding="utf-8"), re.MULTILINE)
            assert anchor in [
                re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings
            ]


def test_the_api_page_lists_every_public_name():
    listed = set(re.findall(r"`tc\.(\w+\.\w+)`", (ROOT / "docs" / "api.md").read_text(encoding="utf-8")))
    modules = ("get", "io", "pl", "pp", "r", "report", "studies", "tl")
    assert listed == {f"{module}.{name}" for module in modules for name in getattr(tc, module).__all__}
