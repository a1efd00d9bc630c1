"""A build deletes and replaces only what benchproof made."""

import os
import shutil

import pytest

from benchproof.report import cache
from tests.support.site import hashes

RESULTS = "variant,concurrency,output_tok_s\na,1,100\n"


@pytest.fixture
def built(lab):
    lab.spec(page={"charts": []}).run()
    lab.workspace.cli("build")
    return lab.workspace


def forget_listings(workspace):
    """Earlier releases kept no list of what they made."""
    for name in (".made-pages", ".made-site"):
        (workspace.root / "docs/reports" / name).unlink()


@pytest.mark.parametrize(
    "own",
    [
        {"site/index.html": "Unshared shop", "docs/plans.md": "# Unshared plans"},
        pytest.param({"site/index.html": "Unshared shop"}, marks=pytest.mark.slow),
        pytest.param({"site": "Unshared file"}, marks=pytest.mark.slow),
        pytest.param({"docs/reports/q3.md": "# Unshared figures"}, marks=pytest.mark.slow),
        pytest.param({"mkdocs.yml": "site_name: Unshared\n", "docs/index.md": "# Unshared"}, marks=pytest.mark.slow),
    ],
)
def test_an_existing_repositorys_site_and_docs_are_left_alone(workspace, own):
    for name, text in own.items():
        workspace.write(name, text)
    before = hashes(workspace.root)
    workspace.cli("import", workspace.write("results.csv", RESULTS), "--report", "r")
    assert "Built benchproof-site/site/reports/r/index.html" in workspace.cli("build").stdout
    after = hashes(workspace.root)
    assert {name: after[name] for name in after if name.startswith(("site", "docs", "mkdocs"))} == before
    assert "Unshared" not in workspace.stored_text("benchproof-site")
    assert not {"/site/", "/docs/reports/"} & set((workspace.root / ".gitignore").read_text().splitlines())


def test_the_site_stays_apart_in_a_clone_that_lacks_the_other_one(lab):
    lab.workspace.write("site/index.html", "Mine")
    lab.workspace.cli("init")
    shutil.rmtree(lab.workspace.root / "site")
    assert "Wrote benchproof-site/docs/reports/r/index.md" in lab.workspace.cli("render").stdout


@pytest.mark.parametrize("folder", ["site", "docs/reports"])
def test_a_folder_that_the_user_filled_after_init_is_refused(lab, folder):
    lab.workspace.cli("init")
    own = lab.workspace.write(f"{folder}/index.html", "Mine")
    assert f"{folder}/ is where benchproof writes" in lab.workspace.cli("build", expect=2).stderr
    assert (list(own.parent.iterdir()), own.read_text()) == ([own], "Mine")


@pytest.mark.slow
@pytest.mark.parametrize("has_listings", [True, False])
def test_a_rebuild_drops_what_is_stale_and_keeps_what_the_user_added(built, has_listings):
    page = built.write("docs/notes.md", "# Notes")
    built.write("docs/kept.md", "# Kept")
    built.cli("build")
    if not has_listings:
        forget_listings(built)
    own = ("site/CNAME", "site/.git/HEAD", "site/reports/r/slides.html", "docs/reports/r/thoughts.md")
    for name in own:
        built.write(name, "Mine")
    page.unlink()
    (built.root / "specs/r.yml").rename(built.root / "specs/s.yml")
    shutil.rmtree(built.root / "runs/r")
    built.cli("build")
    assert [(built.root / name).read_text() for name in own] == ["Mine"] * len(own)
    assert (built.root / "site/kept/index.html").is_file()
    assert not (built.root / "site/notes").exists()
    assert list(hashes(built.root / "site/reports/r")) == ["slides.html"]
    assert list(hashes(built.root / "docs/reports/r")) == ["thoughts.md"]


@pytest.mark.slow
def test_a_file_of_the_users_is_not_replaced_by_a_new_page(built):
    own = built.write("site/notes/index.html", "Mine")
    built.write("docs/notes.md", "# Notes")
    assert "site/notes/index.html is in the way" in built.cli("build", expect=2).stderr
    assert own.read_text() == "Mine"


@pytest.mark.slow
@pytest.mark.parametrize("home_page", ["# Mine", '# Mine\n\n--8<-- "reports/.list"'])
def test_a_project_with_its_own_configuration_keeps_its_place(built, home_page):
    forget_listings(built)
    built.write("mkdocs.yml", "site_name: Mine\nmarkdown_extensions: [md_in_html, attr_list]\n")
    built.write("docs/index.md", home_page)
    if ".list" in home_page:
        shutil.rmtree(built.root / "docs/reports")  # as in a new clone
    assert "The site is in site/." in built.cli("build").stdout


@pytest.mark.slow
def test_a_build_that_was_killed_between_its_renames_gives_the_old_site_back(built):
    built.write("site/CNAME", "Mine")
    built.write(".site-abcdefgh/.gitignore", "*\n")
    built.write(".site-abcdefgh/new/index.html", "")
    (built.root / "site").rename(built.root / ".site-abcdefgh/old")
    look_alike = built.write(".site-redesign/new/index.html", "Mine")
    built.cli("build")
    assert ((built.root / "site/CNAME").read_text(), look_alike.read_text()) == ("Mine", "Mine")
    assert not (built.root / ".site-abcdefgh").exists()


def test_only_the_caches_own_entries_expire(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    (folder := tmp_path / "benchproof/built").mkdir(parents=True)
    for name in ("0" * 64, "notes.txt"):
        (folder / name).write_text("old")
        os.utime(folder / name, (0, 0))
    cache.Cached(str, "input").put("result")
    assert [(folder / name).exists() for name in ("0" * 64, "notes.txt")] == [False, True]


@pytest.mark.slow
def test_a_site_of_the_users_own_gets_what_the_reports_need(lab):
    lab.run()
    lab.workspace.write("docs/index.md", "# Mine")
    lab.workspace.write("mkdocs.yml", "site_name: Mine\ntheme: material\nextra_css: [reports/benchproof.css]\n")
    lab.workspace.cli("build")
    page = (lab.workspace.root / "site/reports/r/index.html").read_text()
    assert "<summary>How to read the tables" in page and "benchproof.js" in page
