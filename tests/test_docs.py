"""The Python examples of each page run, in order, as one program."""

import importlib.util
import re
from pathlib import Path

import pytest

import augfit as af

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
EXAMPLE = re.compile(r"^```python\n(.*?)^```", re.DOTALL | re.MULTILINE)
PEERS_WITHOUT_PYTHON_315_BUILD = "albumentations", "keras"


def has_installed_peers(example):
    return all(importlib.util.find_spec(name) for name in PEERS_WITHOUT_PYTHON_315_BUILD if f"import {name}" in example)


@pytest.mark.parametrize("page", [page for page in PAGES if EXAMPLE.search(page.read_text())], ids=lambda p: p.name)
def test_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("NO_ALBUMENTATIONS_UPDATE", "1")
    monkeypatch.setenv("KERAS_BACKEND", "torch")
    examples = filter(has_installed_peers, EXAMPLE.findall(page.read_text()))
    exec(compile("\n".join(examples), page.name, "exec"), {"__name__": "example"})


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_and_anchors_exist(page):
    for name, anchor in re.findall(r"\]\(([^)#:]*)(?:#([^)]*))?\)", page.read_text()):
        target = page.parent / (name or page.name)
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text().lower(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", heading).replace(" ", "-") for heading in headings]


def test_the_reference_names_everything_public():
    reference = (ROOT / "docs" / "api.md").read_text()
    assert [name for name in af.__all__ if f"::: augfit.{name}\n" not in reference] == []
