"""The manual is true: its commands run, its links lead somewhere, and the reference matches the provider.

A page's ``sh`` and ``python`` blocks run in order, and its Python blocks share their variables. The tutorial runs
first, in an empty folder. Every other page gets a folder with the ``sample.gpkg`` and ``best.flowsim`` that it made.
A block that must not run is marked ``text``.
"""

import contextlib
import re
import runpy
import shutil
import subprocess
from pathlib import Path

import pytest
from qgis.core import QgsApplication

ROOT = Path(__file__).resolve().parents[2]
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")])
TUTORIAL = ROOT / "docs/tutorial.md"
BLOCK = re.compile(r"^( *)```(sh|python)\n(.*?)^\1```", re.MULTILINE | re.DOTALL)


def blocks(page):
    found = [
        (language, re.sub(f"(?m)^{indent}", "", code))
        for indent, language, code in BLOCK.findall(page.read_text(encoding="utf-8"))
    ]
    # Commands for the checkout would start these tests again, or install something.
    return [(language, code) for language, code in found if not re.search(r"(?m)^(make|git|pip) ", code)]


def anchors(page):
    headings = re.findall(r"(?m)^#+ (.*)", page.read_text(encoding="utf-8"))
    return set(map(runpy.run_path(ROOT / "scripts/plugin_zip.py")["anchor"], headings))


def run_examples(page, folder):
    (folder / "build").mkdir()
    (folder / "build/bin").symlink_to(Path(shutil.which("qgis_process")).parent)
    variables = {"__name__": "__main__"}
    with contextlib.chdir(folder):
        for language, code in blocks(page):
            if language == "python":
                exec(compile(code, page.name, "exec"), variables)
            else:
                done = subprocess.run(["sh", "-ec", code], capture_output=True, text=True, timeout=900)
                assert done.returncode == 0, f"{code}\n{done.stderr}"


@pytest.fixture(scope="module")
def tutorial_folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tutorial")
    run_examples(TUTORIAL, folder)
    return folder


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page) and page != TUTORIAL], ids=lambda p: p.name)
def test_the_examples_run_after_the_tutorial(page, tutorial_folder, tmp_path):
    for name in ("sample.gpkg", "best.flowsim"):
        shutil.copy(tutorial_folder / name, tmp_path)
    run_examples(page, tmp_path)


def test_the_index_links_to_every_page():
    linked = set(re.findall(r"\]\(([\w-]+\.md)", (ROOT / "docs/index.md").read_text(encoding="utf-8")))
    assert linked == {page.name for page in ROOT.glob("docs/*.md")} - {"index.md"}


def test_every_link_leads_to_a_page_and_heading():
    broken = []
    for page in PAGES:
        prose = re.sub(r"(?s)```.*?```|`[^`]*`", "", page.read_text(encoding="utf-8"))
        for link in re.findall(r"\]\((?!https?:)([^)]+)\)", prose):
            name, _, anchor = link.partition("#")
            target = page.parent / name if name else page
            if not target.exists() or (anchor and anchor not in anchors(target)):
                broken.append(f"{page.name}: {link}")
    assert broken == []


def test_the_algorithm_reference_is_current():
    reference = runpy.run_path(ROOT / "scripts/algorithm_reference.py")["reference"]
    provider = QgsApplication.processingRegistry().providerById("flowsim")
    assert (ROOT / "docs/algorithms.md").read_text(encoding="utf-8") == reference(provider), "Run: make docs"
