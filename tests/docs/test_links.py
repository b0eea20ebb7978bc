"""What the manual points to exists, and so do the pages that the code points to."""

import re
from pathlib import Path

import pytest

from sofiegen.commands import flags
from support.manual import BLOCK, PAGES
from support.tools import ROOT

TOP_FOLDERS = ["bazel", "benchmarks", "cmake", "docs", "examples", "generator", "meson", "runtime", "tests", ".ci"]
# A page may name a file from any of these.
BASES = [ROOT, ROOT / "generator/sofiegen", ROOT / "runtime/sofie", ROOT / "runtime", ROOT / "tests"]
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))


def prose(page):
    """With the notes on its blocks of code."""
    return BLOCK.sub(lambda block: block["note"] or "", page.read_text())


def anchors(page):
    """As GitHub makes them."""
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


def links(page):
    """Each relative link's file and anchor."""
    for link in re.findall(r"\]\((?!https://)([^)\s]+)\)", re.sub(r"`[^`\n]*`", "", prose(page))):
        path, _, anchor = link.partition("#")
        yield (page.parent / path).resolve() if path else page, anchor


def exists(name):
    path, _, test = name.partition("::")
    found = [base / path for base in BASES if (base / path).exists()]
    return bool(found) and (not test or f"def {test}(" in found[0].read_text())


@each_page
def test_links_lead_somewhere(page):
    assert not [str(path) for path, _ in links(page) if not path.exists()]
    assert not [f"{path.name}#{anchor}" for path, anchor in links(page) if anchor and anchor not in anchors(path)]


@each_page
def test_the_files_that_a_page_names_exist(page):
    folders = {path.name for base in BASES[1:] for path in base.iterdir() if path.is_dir()} | set(TOP_FOLDERS)
    names = re.findall(r"(?<![\w/.:@<-])([\w.]+/[\w./-]*[\w/](?:::\w+)?)", re.sub(r"\]\([^)]*\)", "]", prose(page)))
    # A name in capitals stands for any name, as in backends/NAME/target.py.
    ours = [name for name in names if Path(name).parts[0] in folders and "NAME" not in name]
    assert not [name for name in ours if not exists(name)]


def test_the_index_has_every_page():
    index = ROOT / "docs/README.md"
    assert {page for page in PAGES if page.is_relative_to(index.parent)} - {path for path, _ in links(index)} == {index}


def test_the_pages_that_the_code_names_exist():
    suffixes = {".py", ".hxx", ".cxx", ".h", ".bzl", ".cmake", ".build"}
    folders = set(TOP_FOLDERS) - {"examples"}  # Building an example may leave a clone of an earlier commit in it.
    files = [path for folder in folders for path in (ROOT / folder).rglob("*") if path.suffix in suffixes]
    named = {(file, name) for file in files for name in re.findall(r"\bdocs/[\w/-]+\.md", file.read_text())}
    assert named
    assert not [(file, name) for file, name in named if not (ROOT / name).exists()]


def test_every_flag_is_in_the_reference():
    defined = set(re.findall(r'"(--[a-z-]+)"', Path(flags.__file__).read_text()))
    assert defined
    assert defined <= set(re.findall(r"--[a-z-]+", (ROOT / "docs/reference/command-line.md").read_text()))
