"""benchproof from Python."""

import asyncio
import csv
import io
import sys

import numpy as np
import pytest

from benchproof import api
from tests.importers.results import save, vllm
from tests.support.packages import example
from tests.support.scripted import healthy, plain


@pytest.mark.slow
def test_the_manuals_notebook_runs_inside_an_event_loop(workspace):
    workspace.cli("init")
    names = {}

    async def kernel():
        exec(example("reference/python.md", "python"), names)
        await asyncio.sleep(0)  # the kernel's own loop still turns

    asyncio.run(kernel())
    assert names["measured"].failures == []
    assert names["speeds"].shape == (2, 2)
    assert (len(names["valid"]), len(names["tails"])) == (2 * 2 * 2 * 16, 4)
    assert "Simulated" in names["page"].read_text()


def test_the_frame_of_requests_has_what_the_figures_were_computed_from(lab):
    lab.run(b={"speed": 2, "first": {"failure": "http", "status": 500}})
    requests = api.load("r").frame("requests")
    assert requests.groupby("variant").ttft_ms.agg(["size", "count", "median"]).values.tolist() == [
        [24, 24, 100],
        [24, 21, 50],
    ]
    assert requests.groupby("variant").tpot_ms.median().tolist() == [25, 12.5]
    assert requests.loc[0, ["round", "request", "concurrency", "gaps_us"]].tolist() == [1, 0, 4, [25_000] * 4]


def test_a_bound_variants_requests_stand_under_its_present_name(lab):
    earlier = lab.run()
    lab.spec(variants={"old": {"run": earlier, "run_variant": "a"}, "b": {}}, baseline="old").run()
    runs = api.load("r").frame("requests").groupby("variant").run.unique()
    assert runs["old"].tolist() == [earlier] != runs["b"].tolist()


def test_the_command_exports_the_same_requests(lab):
    lab.spec(disclose=["errors"]).run(b={"first": {"failure": "http", "error": "=cmd()"}})
    rows = list(csv.DictReader(io.StringIO(lab.workspace.cli("export", "r", "--table", "requests").stdout)))
    assert (len(rows), list(rows[0])) == (48, list(api.load("r").frame("requests")))
    assert {(row["ttft_ms"], row["error"]) for row in rows} == {("100.0", ""), ("", "'=cmd()")}


def test_every_table_is_a_frame_and_what_was_not_measured_is_nan(lab):
    lab.run()
    results = api.load("r")
    assert {name: len(results.frame(name)) for name in results.tables} == {
        name: len(rows) for name, rows in lab.export().items() if isinstance(rows, list) and name in results.tables
    } | {"requests": 48}
    assert results.frame("cells").output_tok_s.tolist() == [100, 100]
    assert np.isnan(results.frame("cells").power_w).all()
    with pytest.raises(api.InputError, match="Did you mean 'rounds'"):
        results.frame("round")


def test_a_missing_pandas_names_the_extra(lab, monkeypatch):
    lab.run()
    monkeypatch.setitem(sys.modules, "pandas", None)
    with pytest.raises(api.InputError, match=r"\[pandas\]"):
        api.load("r").frame("cells")


def test_overrides_keep_their_types(workspace):
    workspace.spec(engine={"driver": "sim"}, workloads={"w": {"input_tokens": 8}})
    changes = {"workloads.w.concurrency": np.array([1, 2]), "title": "on: 1.10", "rounds": np.int64(2)}
    planned = api.plan("r", overrides=changes)
    assert (planned.title, [cell.concurrency for cell in planned.cells], planned.launches) == ("on: 1.10", [1, 2], 2)


def test_a_run_reports_its_failures_and_can_be_quiet(workspace, serve, capsys):
    variants = {"good": {"url": serve(healthy()).url}, "bad": {"url": serve(plain(500)).url}}
    workspace.spec(
        engine={"driver": "openai"}, variants=variants, workloads={"w": {"dataset": "builtin:chat"}}, rounds=1
    )
    measured = api.run("r", quiet=True)
    assert measured.results.frame("cells").completed.tolist() == [16, 0]
    assert ["0/16 valid" in failure for failure in measured.failures] == [True]
    assert capsys.readouterr() == ("", "")


def test_another_folder_can_be_the_project(workspace, tmp_path):
    (project := tmp_path / "elsewhere").mkdir()
    path = save(workspace, "result.json", vllm(throughput=321))
    assert api.import_files(path, "r", project=project, dry_run=True).run is None
    imported = api.import_files([path], "r", project=project, variant="a", settings={"gpus": 2})
    assert [(cell.variant, cell.concurrency) for cell in imported.cells] == [("a", 8)]
    assert api.load("r", project=project, run=imported.run).frame().output_tok_s_per_gpu.tolist() == [160.5]
    assert api.build(project=project).pages["r"].is_file()
    assert [path.name for path in workspace.root.iterdir()] == ["result.json"]


def test_a_table_with_no_rows_still_has_its_columns(workspace):
    api.import_files(save(workspace, "summary.json", vllm()), "r")
    results = api.load("r")
    assert [len(results.frame(name)[key]) for name, key in (("requests", "ttft_ms"), ("probes", "req_s"))] == [0, 0]


def test_a_wrong_option_is_an_input_error(workspace):
    with pytest.raises(api.InputError, match="decimal"):
        api.import_files("a.csv", "r", decimal=",")
    with pytest.raises(api.InputError, match="time_limit_s"):
        api.run("r", time_limit_s="5m")
