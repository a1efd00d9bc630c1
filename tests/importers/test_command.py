import gzip
import hashlib
import json
import os

import pytest

from benchproof.importers import files, reading
from benchproof.importers.parsing import source
from benchproof.record.writer import RunWriter, exclusive
from tests.importers.results import columns, imported, limitation, refusal, save, vllm

PATTERN = "{variant}/c{concurrency}-r{round}.json"
SECRET = "planted0secret0value"


def sixty_files(workspace):
    for variant, gain in (("a", 1), ("b", 1.25), ("c", 0.5), ("ünï côde", 1)):
        for streams in (1, 2, 4, 8, 16):
            for number in (1, 2, 3):
                result = vllm(100 * streams * gain + number / 100, streams, prompts=32)
                save(workspace, f"my results/{variant}/c{streams}-r{number}.json", result)


def test_sixty_files_become_a_page_in_two_commands(workspace):
    sixty_files(workspace)
    output = workspace.cli("import", "my results", "--report", "r", "--pattern", PATTERN).stdout
    assert "60 files (vllm): 4 variants, 1 workload, 20 cells, 60 rounds." in output
    workspace.cli("build")
    page = (workspace.root / "site/reports/r/index.html").read_text()
    assert "2000.02" in page and "ünï côde" in page and "+25.0%" in page
    workspace.cli("verify")


def test_a_dry_run_prints_the_grouping_and_writes_nothing(workspace):
    save(workspace, "a.json", vllm())
    dry = workspace.cli("import", "a.json", "--report", "r", "--dry-run").stdout
    assert [path.name for path in workspace.root.iterdir()] == ["a.json"]
    assert dry.splitlines()[-1].split() == ["tiny", "1024in-128out", "concurrency", "8", "1", "a.json"]
    assert workspace.cli("import", "a.json", "--report", "r").stdout.startswith(dry)


def test_the_same_import_again_changes_nothing(workspace):
    save(workspace, "out/a.json", vllm())
    save(workspace, "out/b.json", vllm(400))
    imported(workspace, "out", "--set", "gpus=2")
    before = workspace.stored_text(), workspace.stored_text("specs")
    (workspace.root / "out").rename(workspace.root / "moved")
    for path in ("moved", "moved/b.json", "."):
        assert "Nothing changed" in workspace.cli("import", path, "--report", "r", "--set", "gpus=2").stdout
    assert (workspace.stored_text(), workspace.stored_text("specs")) == before


def test_a_corrected_import_replaces_the_earlier_one(workspace):
    imported(workspace, save(workspace, "a.json", vllm()), "--set", "gpus=2")
    imported(workspace, "a.json", "--set", "gpus=4")
    export = imported(workspace, "a.json", "--set", "gpus=2")
    assert columns(export["cells"], "rounds", "output_tok_s_per_gpu") == [(1, 250)]
    assert columns(export["runs"], "role") == ["replaced", "replaced", "shown"]


def test_correcting_one_file_keeps_the_others_of_its_run(workspace):
    imported(workspace, save(workspace, "a.json", vllm(100)), save(workspace, "b.json", vllm(200)), "--variant", "x")
    (workspace.root / "a.json").unlink()
    export = imported(workspace, "b.json", "--variant", "y")
    assert columns(export["cells"], "variant", "rounds", "output_tok_s") == [("x", 1, 100), ("y", 1, 200)]
    assert [one["name"] for one in export["sources"] if one["stored"]] == ["a.json", "b.json"]
    workspace.cli("verify")


def test_a_further_file_adds_a_round(workspace):
    imported(workspace, save(workspace, "out/1.json", vllm(100)))
    imported(workspace, save(workspace, "out/2.json", vllm(200)))
    save(workspace, "out/3.json", vllm(300))
    assert columns(workspace.export()["rounds"], "round", "output_tok_s") == [(1, 100), (2, 200)]
    assert columns(imported(workspace, "out")["rounds"], "round", "output_tok_s") == [(1, 100), (2, 200), (3, 300)]


def test_a_file_that_grew_is_not_counted_twice_and_one_that_was_overwritten_is_new(workspace):
    imported(workspace, save(workspace, "a.json", vllm(100)))
    imported(workspace, save(workspace, "a.json", vllm(100), vllm(200)))
    export = imported(workspace, save(workspace, "a.json", vllm(300)), "--add")
    assert columns(export["rounds"], "output_tok_s") == [100, 200, 300]


def ttft(workspace, value, *args, expect=0):
    workspace.write("a.csv", f"variant,concurrency,ttft_p50_ms\na,1,{value}\n")
    return workspace.cli("import", "a.csv", "--report", "r", *args, expect=expect)


def test_a_file_that_changed_in_place_is_a_correction_or_a_measurement_as_the_user_says(workspace):
    ttft(workspace, 0.25)
    refused = ttft(workspace, 250, expect=2).stderr
    assert all(word in refused for word in ("a.csv", "--replace", "--add")) and len(workspace.runs()) == 1
    assert "not both" in ttft(workspace, 250, "--replace", "--add", expect=2).stderr
    ttft(workspace, 250, "--replace")
    assert columns(workspace.export()["rounds"], "ttft_p50_ms") == [250]
    ttft(workspace, 2.6, "--add")
    ttft(workspace, 260, "--replace")
    assert columns(workspace.export()["rounds"], "ttft_p50_ms") == [250, 260]
    assert "Nothing changed" in ttft(workspace, 260).stdout


def test_a_file_that_was_taken_over_can_still_be_corrected(workspace):
    workspace.write("b.csv", "variant,concurrency,ttft_p50_ms\nb,1,7\n")
    ttft(workspace, 0.25, "b.csv")
    workspace.cli("import", "b.csv", "--report", "r", "--set", "gpus=1")
    ttft(workspace, 250, expect=2)
    ttft(workspace, 250, "--replace")
    assert sorted(columns(workspace.export()["rounds"], "variant", "ttft_p50_ms")) == [("a", 250), ("b", 7)]


@pytest.mark.parametrize(
    ("keys", "args"), [({"date": "20260102-040405"}, ["--variant", "x"]), ({}, ["--variant", "y"])]
)
def test_another_time_or_name_shows_that_a_tool_wrote_over_its_last_result(workspace, keys, args):
    imported(workspace, save(workspace, "a.json", vllm(100)), "--variant", "x")
    said = workspace.cli("import", save(workspace, "a.json", vllm(200, **keys)), "--report", "r", *args).stdout
    assert "Added as new measurements" in said
    assert columns(workspace.export()["rounds"], "output_tok_s") == [100, 200]


def test_a_file_of_the_same_name_in_another_folder_is_another_file(workspace):
    imported(workspace, save(workspace, "a.json", vllm(100)), "--variant", "x")
    export = imported(workspace, save(workspace, "again/a.json", vllm(200)), "--variant", "x")
    assert columns(export["rounds"], "output_tok_s") == [100, 200]


def test_a_copy_of_a_file_is_not_another_round(workspace):
    for name in ("out/a.json", "out/a copy.json"):
        save(workspace, name, vllm())
    assert "is a copy of" in workspace.cli("import", "out", "--report", "r").stdout
    assert len(workspace.export()["rounds"]) == 1


def test_a_sweeps_summaries_do_not_count_its_runs_again(workspace):
    runs = [vllm(1000 / divisor, run_number=number) for number, divisor in enumerate((3, 7))]
    for number, result in enumerate(runs):
        save(workspace, f"sweep/one/run={number}.json", result)
    save(workspace, "sweep/one/summary.json", runs)
    workspace.write(
        "sweep/summary.csv", "".join(",".join(map(str, row)) + "\n" for row in (runs[0], *map(dict.values, runs)))
    )
    assert columns(imported(workspace, "sweep")["cells"], "rounds") == [2]
    again = workspace.cli("import", save(workspace, "all.jsonl", *runs), "--report", "r")
    assert "Nothing changed" in again.stdout and len(workspace.runs()) == 1


def test_rounded_figures_that_are_equal_by_chance_are_two_rounds(workspace):
    for name, other in (("1.csv", 51), ("2.csv", 52)):
        workspace.write(name, f"concurrency,output_tok_s\n1,10.5\n8,{other}\n")
    assert columns(imported(workspace, "1.csv", "2.csv")["cells"], "rounds") == [2, 2]


def test_the_written_spec_follows_the_imports_until_it_is_edited(workspace):
    imported(workspace, save(workspace, "a.json", vllm(100)), "--variant", "old")
    assert imported(workspace, save(workspace, "b.json", vllm(200)), "--variant", "new")["baseline"] == "old"
    spec = workspace.root / "specs/r.yml"
    spec.write_text(edited := spec.read_text().replace("baseline: old", "baseline: new"))
    assert imported(workspace, save(workspace, "c.json", vllm(300)), "--variant", "third")["baseline"] == "new"
    assert spec.read_text() == edited


def test_a_spec_that_no_longer_fits_is_reported_and_the_run_is_kept(workspace):
    workspace.spec(baseline="absent")
    result = workspace.cli("import", save(workspace, "a.json", vllm()), "--report", "specs/r.yml")
    assert "no variant 'absent'" in result.stderr
    assert len(workspace.rounds()) == 1


def test_every_bad_file_is_named_and_nothing_is_imported_unless_they_are_skipped(workspace):
    save(workspace, "out/good.json", vllm())
    workspace.write("out/cut.json", '{"num_prompts": 4, ')
    workspace.write("out/empty.json", "")
    workspace.write("out/plot.png", b"\x89PNG")
    message = refusal(workspace, "out")
    assert "out/cut.json:1:20: not valid JSON" in message and "out/empty.json: it is empty" in message
    assert "--skip-bad" in message and "plot.png" not in message
    assert len(imported(workspace, "out", "--skip-bad")["rounds"]) == 1
    assert "out/cut.json, out/empty.json" in workspace.runs()[0].manifest.notes[-1]


@pytest.mark.parametrize("report", ["../out", "a/b", ".hidden", ""])
def test_a_report_name_cannot_lead_elsewhere(workspace, report):
    result = workspace.cli("import", save(workspace, "a.json", vllm()), "--report", report, expect=2)
    assert "can't name a new report" in result.stderr


def test_what_is_not_a_file_with_results_is_refused(workspace):
    (workspace.root / "empty").mkdir()
    os.mkfifo(workspace.root / "pipe.json")
    workspace.write("book.xlsx", b"PK\x03\x04")
    assert "no such file" in refusal(workspace, "absent.json")
    assert "There is no JSON, CSV or text file" in refusal(workspace, "empty")
    assert "not a plain file" in refusal(workspace, "pipe.json")
    assert "save it as CSV" in refusal(workspace, "book.xlsx")


def test_a_sources_hash_is_always_recorded_and_as_much_of_it_as_the_author_allows(workspace):
    data = (workspace.root / save(workspace, "a.json", vllm(note="unread"))).read_bytes()
    kept = imported(workspace, "a.json")["sources"][-1]
    assert json.loads(workspace.runs()[0].read(kept["stored"])) == vllm()
    workspace.spec(disclose=["imported-files"])
    whole = imported(workspace, "a.json")["sources"][-1]
    assert workspace.runs()[1].read(whole["stored"]) == data
    export = imported(workspace, "a.json", "--hash-only")
    assert export["sources"][-1]["sha256"] == kept["sha256"] == hashlib.sha256(data).hexdigest()
    assert export["sources"][-1]["stored"] is None
    assert "a.json" in limitation(export, "source-not-included")


def test_a_file_from_outside_is_named_without_its_folder_and_is_never_served_as_a_page(workspace, tmp_path):
    (tmp_path / "elsewhere").mkdir()
    outside = (workspace.root / save(workspace, "a.html", vllm())).rename(tmp_path / "elsewhere/a.html")
    kept = imported(workspace, outside)["sources"][-1]
    assert (kept["name"], kept["stored"]) == ("a.html", "sources/0001-a-html.txt")
    assert str(tmp_path) not in workspace.stored_text()


@pytest.mark.parametrize("disclose", [[], ["imported-files", "errors", "variables"]])
def test_planted_secrets_reach_neither_the_runs_nor_the_pages(workspace, monkeypatch, disclose):
    monkeypatch.setenv("MY_API_KEY", f"{SECRET}5")
    detail = {"ttfts": [0.1], "itls": [[]], "output_lens": [0], "errors": [f"Unauthorized: {SECRET}5"]}
    save(workspace, "out/1.json", vllm(api_key=f"{SECRET}1"))
    save(workspace, "out/2.json", vllm(command=f"serve --api-key {SECRET}2"), vllm(command=f"serve --api-key {SECRET}"))
    save(workspace, "out/3.json", vllm(url=f"http://me:{SECRET}3@localhost/v1"))
    workspace.write("out/4.csv", f"concurrency,output_tok_s,gpus,HF Token\n1,10,1,{SECRET}4\n")
    save(workspace, "out/5.json", vllm(prompts=1) | detail)
    save(workspace, "out/6.json", vllm(env={"HF_TOKEN": f"{SECRET}6"}, args=["--api-key", f"{SECRET}7"]))
    workspace.write("out/7.json.gz", gzip.compress((workspace.root / "out/1.json").read_bytes()))
    save(workspace, "out/8.json", vllm(note=f"it refused {SECRET}1"))
    save(workspace, "out/9.json", vllm(**{"API Key": f"{SECRET}9"}))
    save(workspace, "out/10.json", vllm(headers={"X-Gate": f"{SECRET}a"}))
    workspace.write("out/11.json", f"// api_key={SECRET}b\n{json.dumps(vllm())}")
    save(workspace, "out/12.json", vllm(label=f"{SECRET}c"))
    workspace.spec(engine={"driver": "openai", "headers": {"X-Gate": f"{SECRET}c"}}, disclose=disclose)
    output = workspace.cli("import", "out", "--report", "r", "--set", f"wrap=run --api-key={SECRET}8").output
    workspace.cli("render")
    names = " ".join(map(str, workspace.root.rglob("*")))
    assert SECRET not in output + names + "".join(map(workspace.stored_text, ("runs", "docs")))
    kept = [one["name"] for one in workspace.export()["sources"] if one["kind"] == "import" and not one["withheld"]]
    assert kept == ([] if disclose else ["out/5.json", "out/8.json", "out/11.json"])  # their secrets were not read
    assert "it holds a secret" in (workspace.root / "docs/reports/r/index.md").read_text()


def test_a_fault_while_writing_leaves_no_run_and_no_spec(workspace, monkeypatch):
    def full(*_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(RunWriter, "add_round", full)
    result = workspace.cli("import", save(workspace, "a.json", vllm()), "--report", "r", expect=1)
    assert "No space left" in result.stderr
    assert not list((workspace.root / "runs/r").iterdir()) and not workspace.project.reports()


def test_an_import_does_not_write_beside_another(workspace):
    with exclusive(workspace.project.runs):
        result = workspace.cli("import", save(workspace, "a.json", vllm()), "--report", "r", expect=2)
    assert "Another benchproof" in result.stderr


def test_limits(workspace, monkeypatch):
    monkeypatch.setattr(source, "MAX_FILE_MB", 1)
    monkeypatch.setattr(files, "MAX_FILES", 3)
    workspace.write("large.json", b" " * (2**20 + 1))
    workspace.write("bomb.json.gz", gzip.compress(b" " * (2**20 + 1)))
    workspace.write("deep.json", b"[" * 65 + b"]" * 65)
    workspace.write("deeper.json", b"[" * 100_000)
    assert "larger than the limit of 1 MB" in refusal(workspace, "large.json")
    assert "unpacks to more than the limit of 1 MB" in refusal(workspace, "bomb.json.gz")
    assert "limit of 64 levels" in refusal(workspace, "deep.json")
    assert "limit of 64 levels" in refusal(workspace, "deeper.json")
    assert "more than 3 files" in refusal(workspace, ".")


@pytest.mark.parametrize("mapped", [False, True])
def test_too_many_results_are_refused_before_any_is_read(workspace, monkeypatch, mapped):
    monkeypatch.setattr(reading, "MAX_ROWS", 3)
    workspace.write("a.csv", "concurrency,output_tok_s\n1,broken\n" + "1,10\n" * 3)
    workspace.write("map.yml", "version: 1\nread: [{figures: {output_tok_s: output_tok_s}}]\n")
    assert "more than 3 rows of results" in refusal(workspace, "a.csv", *["--map", "map.yml"] * mapped)


def test_a_time_limit_on_imported_streams_is_not_taken_for_sustained_decode(workspace):
    """Four requests of 5 tokens in 2 s."""
    details = {"ttfts": [0.1] * 4, "itls": [[0.02] * 4] * 4, "input_lens": [9] * 4, "output_lens": [5] * 4}
    result = vllm(10, 4, prompts=4, tokens=(9, 5), errors=[""] * 4, start_times=[0, 0, 0, 0], **details)
    path = save(workspace, "result.json", {key: value for key, value in result.items() if "_ms" not in key})
    export = imported(workspace, path, "--set", "concurrency=4", "--set", "duration_s=60")
    [cell] = export["cells"]
    assert (cell["output_tok_s"], cell["tpot_p50_ms"], cell["e2e_p50_ms"]) == pytest.approx((10, 20, 180))
    assert limitation(export, "streams-not-decoding") is None
