"""The manual's examples print what it shows, its links lead somewhere, and its API reference is current."""

import doctest
import re
import runpy
import shutil
from functools import cache
from pathlib import Path

import pytest
from markdown_it import MarkdownIt

import distal
from distal.cli import commands

ROOT = Path(__file__).parents[1]
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md"), *ROOT.glob("examples/*.md")])
REFERENCE = runpy.run_path(str(ROOT / "docs" / "api.py"))


def text(page):
    return page.read_text(encoding="utf-8")


@cache
def tokens(page):
    return MarkdownIt("commonmark").enable("table").parse(text(page))


def links(page):
    """Yield the file and the anchor of each link or image that stays within the project."""
    for token in tokens(page):
        for child in token.children or ():
            target = child.attrs.get("href") or child.attrs.get("src")
            if target and "://" not in target:
                file, _, anchor = target.partition("#")
                yield (page.parent / file).resolve() if file else page, anchor


def anchors(page):
    """Return the anchors that GitHub makes of a page's headings."""
    headings = [tokens(page)[at + 1].content for at, token in enumerate(tokens(page)) if token.type == "heading_open"]
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


# The reference's examples run in their docstrings, and the tutorial's in test_tutorial.py.
@pytest.mark.parametrize(
    "page",
    [page for page in PAGES if "\n>>> " in text(page) and page.stem not in ("api", "tutorial")],
    ids=lambda page: page.stem,
)
def test_the_examples_of_a_page_run(page, tmp_path, monkeypatch):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    flags = doctest.NORMALIZE_WHITESPACE
    result = doctest.testfile(str(page), module_relative=False, optionflags=flags, encoding="utf-8")
    assert result.attempted
    assert not result.failed


def test_every_link_leads_to_a_file_and_a_heading():
    broken = [
        f"{page.name}: {file.name}#{anchor}"
        for page in PAGES
        for file, anchor in links(page)
        if not file.exists() or (anchor and anchor not in anchors(file))
    ]
    assert broken == []


def test_the_readme_links_to_every_page():
    linked = {file for file, _ in links(ROOT / "README.md")}
    assert [page.name for page in ROOT.glob("docs/*.md") if page.resolve() not in linked] == []


def test_every_command_is_listed():
    listed = re.findall(r"^\| `(\w+) ", text(ROOT / "docs" / "command-line.md"), re.MULTILINE)
    assert sorted(listed) == sorted(command.__name__ for command in commands.ALL)


def test_the_api_reference_is_current():
    is_current = text(REFERENCE["PAGE"]) == REFERENCE["page"]()  # pytest would take seconds to show the difference.
    assert is_current, "A public signature or docstring has changed. Run: python docs/api.py"


def test_the_api_reference_has_every_public_name():
    described = {path.split(".")[0] for paths in REFERENCE["SECTIONS"].values() for path in paths}
    assert set(distal.__all__) <= described
