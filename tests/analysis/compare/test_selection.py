import shutil

import pytest

from tests.support.lab import DESIGN


def speeds(lab):
    return {cell["variant"]: cell["output_tok_s"] for cell in lab.export()["cells"]}


def test_each_cell_comes_from_the_newest_run_that_has_it(lab):
    lab.run(a={"speed": 2}, b={"speed": 2})
    lab.run(a={"skip": lambda *_: True})
    assert speeds(lab) == {"a": 200, "b": 100}
    assert "come from different runs" in lab.limitations()["not-paired"]["text"]


def test_imports_add_rounds(lab):
    lab.run("imported")
    lab.run("imported")
    assert [cell["rounds"] for cell in lab.export()["cells"]] == [6, 6]


@pytest.mark.parametrize(("key", "index", "role"), [("pin", 0, "not pinned"), ("exclude", 1, "excluded")])
def test_hiding_a_run_shows_its_figures(lab, key, index, role):
    ids = lab.run(b={"speed": 2}), lab.run(b={"speed": 0.5})
    lab.spec(runs={key: [ids[index]]})
    assert speeds(lab)["b"] == 200
    text = lab.limitations()["selected-runs"]["text"]
    assert f"Run {ids[1]} is {role}" in text
    assert "50.00 tok/s (shown: 200.00)" in text


def test_a_pin_to_no_run_is_refused(lab):
    lab.run()
    lab.spec(runs={"pin": ["yesterday"]})
    assert (
        "specs/r.yml: runs.pin: this report has no run 'yesterday'" in lab.workspace.cli("export", "r", expect=2).stderr
    )


def test_a_deleted_run_must_be_admitted_and_then_shows(lab):
    first, _ = lab.run(), lab.run()
    shutil.rmtree(lab.workspace.root / "runs/r" / first)
    assert "deleted" in lab.workspace.cli("export", "r", expect=1).stderr
    lab.spec(runs={"exclude": [first]})
    assert f"Run {first} was deleted" in lab.limitations()["selected-runs"]["text"]


def test_a_variant_bound_to_last_releases_run_is_compared_but_not_paired(lab):
    lab.spec(variants={"b": DESIGN["variants"]["b"]}, baseline=None, varies=None)
    release = lab.run(b={"speed": [1, 1.01, 0.99]})
    lab.spec(variants={"a": {"run": release}, "b": DESIGN["variants"]["b"]}).run(b={"speed": [2, 2.01, 1.99]})
    found = lab.comparison()
    assert (found["method"], found["verdict"], found["change_pct"]) == ("welch", "better", pytest.approx(100, abs=0.1))
    assert next(iter(lab.limitations())) == "not-paired"
    assert "selected-runs" not in lab.limitations()
