"""A build redoes what has changed, and only that."""

import multiprocessing
import os
import subprocess
import sys

import pytest

from benchproof.errors import InputError
from benchproof.report import cores
from benchproof.report.charts import layout
from benchproof.report.pages import links
from benchproof.report.site import conversions, render
from tests.support.lab import WORKLOAD


def count_calls(monkeypatch, owner, name):
    calls, function = [], getattr(owner, name)
    monkeypatch.setattr(owner, name, lambda *args: (calls.append(args), function(*args))[1])
    return calls


@pytest.fixture
def built(lab, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    lab.spec(page={"charts": []}).run()
    lab.workspace.cli("build")
    return lab.workspace


def test_an_unchanged_project_is_not_rendered_again(built, monkeypatch):
    renders = count_calls(monkeypatch, render, "render")
    assert "Built site/reports/r/index.html" in built.cli("build").stdout
    assert renders == []


@pytest.mark.slow
@pytest.mark.parametrize(
    "place", ["specs/r.yml", "mkdocs.yml", "docs/index.md", "docs/reports/r/index.md", "site/reports/r/index.html"]
)
def test_any_edit_brings_a_build(built, monkeypatch, place):
    renders = count_calls(monkeypatch, render, "render")
    with (built.root / place).open("a") as file:
        file.write("\n# edited\n")
    built.cli("build")
    assert len(renders) == 1
    assert "# edited" not in (built.root / "site/reports/r/index.html").read_text()


@pytest.mark.slow
def test_so_does_one_that_was_made_during_a_build_and_then_undone(built, monkeypatch):
    built.write("docs/note.md", "# First")
    with monkeypatch.context() as patch:
        rendered = render.render
        patch.setattr(render, "render", lambda project: (built.write("docs/note.md", "# Second"), rendered(project))[1])
        built.cli("build")
    built.write("docs/note.md", "# First")
    built.cli("build")
    assert "Second" not in (built.root / "site/note/index.html").read_text()


@pytest.mark.slow
def test_a_cached_page_is_refused_once_its_link_is_dead(built):
    notes = built.write("docs/notes.md", "# Notes")
    built.write("specs/templates/about.md.j2", "## Why\n\nSee [the notes](../../notes.md).\n")
    built.cli("build")
    notes.unlink()
    assert "notes.md" in built.cli("build", expect=2).stderr


def test_a_run_that_is_altered_with_its_time_put_back_is_still_refused(built):
    path = next((built.root / "runs/r").glob("*/rounds/*"))
    before = path.stat()
    path.write_bytes(path.read_bytes()[::-1])
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert "changed since it was sealed" in built.cli("build", expect=1).stderr


@pytest.mark.slow
def test_a_new_run_of_one_workload_leaves_the_others_pages_and_charts_alone(lab, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.setattr(links, "MOST_CELLS_ON_ONE_PAGE", 1)
    monkeypatch.setattr(cores, "MOST_PROCESSES", 1)
    lab.spec(workloads={"kept": WORKLOAD, "again": WORKLOAD}).run(b={"speed": [1, 2, 1.25]})
    lab.workspace.cli("build")
    before = set(lab.limitations())
    again = {"first": {"failure": "http"}, "skip": lambda cell, _: cell.workload == "kept"}
    lab.run(a=again, b=again)
    pages, charts = count_calls(monkeypatch, conversions, "_convert"), count_calls(monkeypatch, layout, "draw")
    lab.workspace.cli("build")
    assert "failed-requests" in set(lab.limitations()) - before
    converted = {file.name for file, *_ in pages}
    assert ("results-again" in converted, "results-kept" in converted) == (True, False)
    shown = [{spot.tip.cell.workload for spot in layout.draw(*drawn).spots if spot.tip.cell} for drawn in list(charts)]
    assert ({"again"} in shown, {"kept"} in shown) == (True, False)


@pytest.fixture
def two_cores(monkeypatch):
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: {0, 1})
    with cores.using_all_cores():
        yield


def test_work_on_other_cores_comes_back_in_order(two_cores):
    found = cores.on_all_cores(lambda number: (number**2, os.getpid()), range(100))
    assert [square for square, _ in found] == [number**2 for number in range(100)]
    assert os.getpid() not in {process for _, process in found}


def test_its_errors_come_back_too_and_no_process_stays(two_cores):
    def refuse(number):
        raise InputError(f"{number} is bad.")

    with pytest.raises(InputError, match="0 is bad"):
        cores.on_all_cores(refuse, range(100))
    assert multiprocessing.active_children() == []


@pytest.mark.slow
def test_they_end_when_the_build_is_killed():
    script = """if True:
        import os, time
        from benchproof.report import cores
        os.sched_getaffinity = lambda _: {0, 1}
        with cores.using_all_cores():
            cores.on_all_cores(lambda _: (print("working", flush=True), time.sleep(60)), range(4))
    """
    with subprocess.Popen([sys.executable, "-c", script], stdout=subprocess.PIPE) as build:
        build.stdout.readline()
        build.kill()
        build.communicate(timeout=30)  # it returns once no process holds the pipe
    assert build.returncode == -9


def test_a_report_that_only_imports_does_not_say_to_run_it(lab):
    lab.run(kind="imported")
    lab.spec(engine=None, variants={"a": {}, "b": {}}, varies=None)
    lab.workspace.cli("render")
    assert "benchproof run r" not in (lab.workspace.root / "docs/reports/r/index.md").read_text()
