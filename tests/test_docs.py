"""The docs' ```python blocks run, and their links lead somewhere."""

import re
from pathlib import Path
from textwrap import dedent
from urllib.parse import unquote, urlsplit

import numpy as np
import pandas as pd
import pytest

import raytai

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
FENCED = re.compile(r"^ *```(\w*)\n(.*?)^ *```$", re.MULTILINE | re.DOTALL)


def examples(page):
    """Each block, padded so that a traceback gives its line in the page."""
    text = page.read_text("utf-8")
    blocks = (block for block in FENCED.finditer(text) if block[1] == "python")
    return ["\n" * text.count("\n", 0, block.start(2)) + dedent(block[2]) for block in blocks]


def prose(page):
    return FENCED.sub("", page.read_text("utf-8"))


def anchors(page):
    headings = re.findall(r"^#+ +(.+)$", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize(
    "page", [page for page in PAGES if examples(page)], ids=lambda page: page.name
)
def test_examples_run(page, request, monkeypatch, tmp_path):
    days = pd.date_range("2024-01-01", periods=200)
    weekly = np.array([1.0, 0.9, 0.9, 1.0, 1.3, 1.8, 0.5])[days.day_of_week]
    sales = np.random.default_rng(0).poisson(np.outer(np.arange(1, 7) * 20, weekly))
    ids = np.repeat([f"store_{number}" for number in range(1, 7)], len(days))
    frame = pd.DataFrame({"unique_id": ids, "ds": np.tile(days, 6), "y": sales.ravel()})
    frame.to_csv(tmp_path / "sales.csv", index=False)
    if re.search(r"\b(ray|tune|ModelPool)\b", "".join(examples(page))):
        request.getfixturevalue("ray_cluster")
    monkeypatch.chdir(tmp_path)

    names = {"__name__": "__main__"}
    for example in examples(page):
        exec(compile(example, page, "exec"), names)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_relative_links_lead_to_files_and_headings(page):
    links = re.findall(r"\]\(([^)\s]+)\)", re.sub("`[^`]*`", "", prose(page)))
    broken = []
    for link in (link for link in map(urlsplit, links) if not link.scheme):
        target = page.parent / unquote(link.path) if link.path else page
        heading = link.fragment and target.suffix == ".md"
        if not target.exists() or (heading and link.fragment not in anchors(target)):
            broken.append(link.geturl())
    assert broken == []


def test_the_reference_names_everything_public():
    words = set(re.findall(r"`(?:raytai\.)?(\w+)", (ROOT / "docs" / "api.md").read_text("utf-8")))
    assert set(raytai.__all__) - words == set()
