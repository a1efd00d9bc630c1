"""The manual's examples work, and what is generated for it is current."""

import re
import runpy
from pathlib import Path

import pytest
import yaml

ROOT = Path(__file__).parents[1]
EXAMPLES = {
    f"{page.stem}-{index}": text
    for page in sorted(ROOT.glob("docs/*/*.md"))
    if page.parent.name != "extending"  # these need their packages, and are tested as plug-ins
    for index, text in enumerate(re.findall(r"```yaml\n(version: 1\ntitle:.*?)```", page.read_text(), re.DOTALL))
}


@pytest.mark.parametrize("name", EXAMPLES)
def test_an_example_spec_can_be_planned(workspace, name):
    workspace.write("specs/r.yml", EXAMPLES[name])
    assert yaml.safe_load(EXAMPLES[name])["title"] in workspace.cli("plan", "r").stdout


@pytest.mark.slow
def test_the_gates_example_passes(workspace):
    workspace.write("specs/r.yml", EXAMPLES["claims-0"])
    workspace.cli("run", "r", "--set", "rounds=3")
    assert "passed" in workspace.cli("gate", "r", "--allow-not-shown").stdout


def test_generated_files_are_current():
    generated = runpy.run_path(str(ROOT / "generator/reference.py"))["generated"]()
    stale = [place for place, text in generated.items() if (ROOT / place).read_text(encoding="utf-8") != text]
    assert generated
    assert stale == [], "run `make generated`"


def test_every_page_is_in_the_navigation_and_the_readme():
    pages = {path.relative_to(ROOT / "docs").as_posix() for path in ROOT.glob("docs/**/*.md")}
    pages = {page for page in pages if page != "index.md" and not page.startswith("reports/")}
    for listing in ("mkdocs.yml", "README.md"):
        assert [page for page in pages if page not in (ROOT / listing).read_text()] == [], listing
