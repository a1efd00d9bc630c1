"""Masking changes no figure, grouping, limitation or verdict, and leaves innocent values alone."""

import contextlib
import json
import tempfile
from datetime import UTC, datetime
from pathlib import Path

import pytest
import yaml
from hypothesis import example, given, settings
from hypothesis import strategies as st

from benchproof.record.hashes import format_sums, sha256
from tests.importers.results import columns, imported, save, vllm
from tests.support.lab import Lab
from tests.support.scripted import healthy
from tests.support.workspace import Workspace

RANDOM = ("Zk3v9QxT7bLm2Rw8", "9f8a7b6c5d4e3f21aa")
# Each of these also stands somewhere in a run: in an id, a date, a name, a key or a number.
VALUES = st.sampled_from(
    [*RANDOM, "concurrency", "completions", "measured", "max_num_seqs", "2026-1", "000001", "131072"]
)
NAMES = ("HF_TOKEN", "DB_PWD", "CACHE_KEY", "config_key", "MODE")
SETTINGS = st.dictionaries(st.sampled_from(NAMES), VALUES, max_size=2)
seeded = settings(derandomize=True, deadline=None, database=None, max_examples=10)


@contextlib.contextmanager
def project(environment):
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder), pytest.MonkeyPatch.context() as patch:
        for name, value in environment.items():
            patch.setenv(name, value)
        yield Workspace(Path(folder))


def results(export):
    """All that was found, with each variant known by its place, since an import names them by their settings."""
    places = {name: place for place, name in enumerate(dict.fromkeys(cell["variant"] for cell in export["cells"]))}
    return (
        [cell | {"variant": places[cell["variant"]]} for cell in export["cells"]],
        columns(export["comparisons"], "metric", "change_pct", "verdict", "reason"),
        [(found["code"], len(found["cells"])) for found in export["limitations"]],
        columns(export["claims"], "status"),
    )


@pytest.mark.slow
@seeded
@given(SETTINGS, SETTINGS, st.tuples(SETTINGS, SETTINGS), SETTINGS, st.sampled_from(["env", "headers", "options"]))
@example({"HF_TOKEN": RANDOM[0]}, {"HF_TOKEN": RANDOM[1]}, ({}, {}), {"DB_PWD": "concurrency"}, "env")
@example({}, {}, ({"DB_PWD": "measured"}, {"DB_PWD": "131072"}), {"HF_TOKEN": "2026-1"}, "env")
def test_of_measured_runs(a, b, bodies, environment, key):
    """One variant is bound to an earlier run, so values are compared across runs too."""

    def measured(show):
        with project(environment) as workspace:
            lab, keys = Lab(workspace), {"masking": {"show": show}, "claims": [{"metric": "req_s", "better_by_pct": 9}]}
            earlier = lab.spec({"extra_body": bodies[0]}, variants={"a": {key: a}}, **keys).run()
            variants = {"a": {"run": earlier}, "b": {key: b}, "c": {key: a}}
            lab.spec({"extra_body": bodies[1]}, variants=variants, **keys).run(b={"speed": 1.25})
            workspace.cli("verify")
            return results(lab.export())

    assert measured(show=[]) == measured(show=list(NAMES))


@pytest.mark.slow
@seeded
@given(st.lists(st.tuples(VALUES, VALUES), min_size=2, max_size=4), st.sampled_from(NAMES), SETTINGS)
@example([(RANDOM[0], RANDOM[0]), (RANDOM[1], RANDOM[0]), (RANDOM[0], RANDOM[0])], "HF_TOKEN", {})
def test_of_imports(rows, name, environment):
    """Each row comes in an import of its own, so it is set against what the earlier ones stored."""

    def grouped(*options):
        with project(environment) as workspace:
            for index, (value, other) in enumerate(rows):
                path = save(workspace, f"{index}.json", vllm(100 + index, **{name: value, "note_2": other}))
                workspace.cli("import", path, "--report", "r", "--hash-only", *options)
            return results(workspace.export())

    assert grouped() == grouped(f"--show={name}")


@pytest.fixture
def attached(workspace, serve):
    def write(a, b, **keys):
        workload = {"dataset": "builtin:chat", "requests": 2, "prefix_tokens": 8}
        variants = {"a": a, "b": b}
        workspace.spec(engine=engine, variants=variants, baseline="a", workloads={"w": workload}, rounds=2, **keys)

    engine = {"driver": "openai", "url": serve(healthy()).url, "tokenizer": "words", "max_model_len": 131072}
    return write


@pytest.mark.parametrize(
    "values", [("least-request", "prefix-cache-aware", "round-robin-always"), (*RANDOM, "Xy7" * 5)]
)
def test_headers_that_differ_are_seen_to_and_may_not_change_on_resuming(workspace, attached, values):
    a, b, other = ({"headers": {"X-Routing-Strategy": value}} for value in values)
    attached(a, b)
    assert "or in part: variants.a.headers.X-Routing-Strategy" in workspace.cli("plan", "r").stdout
    workspace.cli("run", "r", "--time-limit", "0.001s")
    [text] = (found["text"] for found in workspace.export()["limitations"] if found["code"] == "undeclared-difference")
    assert "headers.X-Routing-Strategy (masked, and not equal)" in text
    attached(a, other)
    refusal = workspace.cli("run", "r", "--resume", expect=2).stderr
    assert "variants.b.headers.X-Routing-Strategy, which is masked, has another value" in refusal
    attached(a, b)
    workspace.cli("run", "r", "--resume")
    assert not any(value in workspace.stored_text() for value in values)


def test_innocent_values_leave_the_stored_spec_whole(workspace, attached):
    a, b = (
        {"env": {"SGLANG_MAX_PREFILL_TOKEN": tokens}, "args": ["--routing-key", key]}
        for tokens, key in (("131072", "session"), ("262144", "prefix"))
    )
    attached(a, b)
    workspace.cli("run", "r", "--time-limit", "0.001s")
    assert workspace.runs()[0].read("spec.yml") == (workspace.root / "specs/r.yml").read_bytes()
    workspace.cli("run", "r", "--resume")
    assert "REDACTED" not in workspace.stored_text()


def test_the_stored_spec_keeps_its_keys_around_a_secret_and_loses_its_comments(workspace, serve):
    text = f"""\
        version: 1
        title: T  # the old key was api_key=planted-comment
        engine:
          driver: openai
          url: {serve(healthy()).url}
          env: &shared
            DB_PWD: requests
            TLS_KEY: |
              planted-line

            VLLM_MODE: 'requests'
        variants: {{a: {{env: {{<<: *shared}}}}}}
        workloads: {{w: {{dataset: "builtin:chat", requests: 2}}}}
        rounds: 1
        """
    workspace.write("specs/r.yml", text)
    workspace.cli("run", "r")
    stored = workspace.runs()[0].read("spec.yml").decode()
    assert "title: T\n" in stored
    assert yaml.safe_load(stored)["variants"]["a"]["env"] == {
        "DB_PWD": "REDACTED",
        "TLS_KEY": "REDACTED",
        "VLLM_MODE": "requests",
    }
    assert yaml.safe_load(stored)["workloads"]["w"]["requests"] == 2


@pytest.mark.slow
def test_the_user_can_overrule_either_way(workspace, attached):
    keys = {"headers": {"X-Routing-Strategy": "least-request"}, "env": {"CUSTOMER": "acme"}}
    attached(keys, keys, masking={"show": ["x-routing-strategy"], "mask": ["CUSTOMER"]})
    assert "hidden in whole or in part: engine.env.CUSTOMER." in workspace.cli("run", "r").stderr
    workspace.cli("render")
    assert ("least-request" in workspace.stored_text(), "acme" in workspace.stored_text()) == (True, False)
    assert "hidden in whole or in part: env.CUSTOMER." in (workspace.root / "docs/reports/r/index.md").read_text()


@pytest.mark.parametrize("name", ["CACHE_KEY", "API_KEY"])
def test_todays_date_in_the_environment_gives_an_ordinary_run(workspace, attached, monkeypatch, name):
    monkeypatch.setenv(name, datetime.now(UTC).strftime("%Y%m%d"))
    attached({}, {})
    for _ in range(2):
        workspace.cli("run", "r")
    assert "REDACTED" not in workspace.stored_text()
    assert "2 runs" in workspace.cli("verify").stdout


def test_a_matrix_makes_no_name_and_no_label_from_a_secret(lab):
    wraps = [f"run --password {secret}" for secret in RANDOM]
    lab.spec(variants={"m": {"matrix": {"wrap": wraps}}}, baseline=None, page={"charts": ["matrix"]}).run()
    lab.workspace.cli("render")
    assert columns(lab.export()["cells"], "variant") == ["m-1", "m-2"]
    assert "REDACTED 2" in lab.workspace.stored_text("docs")
    assert not any(secret in lab.workspace.stored_text(folder) for secret in RANDOM for folder in ("docs", "runs"))


def test_a_column_named_like_a_key_names_no_secret(workspace):
    rows = "variant,model_key,concurrency,output_tok_s\nllama-8b,llama-8b,8,100.5\nqwen-32b,qwen-32b,8,200.5\n"
    export = imported(workspace, workspace.write("modelkey.csv", rows))
    assert columns(export["cells"], "variant", "output_tok_s") == [("llama-8b", 100.5), ("qwen-32b", 200.5)]
    assert "REDACTED" not in workspace.stored_text()
    assert export["sources"][-1]["stored"]


def test_the_map_that_is_printed_for_such_a_column_can_be_used(workspace):
    header = "# a comment\nModel,Hardware,Hardware Key,Concurrency,Output Throughput/GPU (tok/s)\n"
    path = workspace.write("hardware-key.csv", header + "m,h200,h200_vllm,4,129.6\nm,h200,h200_sglang,4,140.2\n")
    printed = workspace.cli("import", path, "--report", "r", expect=2).stderr
    assert "REDACTED" not in printed
    workspace.write("map.yml", printed[printed.index("version: 1") :])
    assert columns(imported(workspace, path, "--map", "map.yml")["cells"], "variant") == ["h200_vllm", "h200_sglang"]


def test_imported_set_ups_that_differ_only_in_a_secret_stay_apart(workspace):
    path = save(workspace, "a.jsonl", *(vllm(100 + n, config_key=RANDOM[n % 2]) for n in range(4)))
    assert "Taken for secrets, and masked: config_key." in workspace.cli("import", path, "--report", "r").stdout
    assert columns(workspace.export()["cells"], "variant", "rounds") == [("config_key", 2), ("config_key-2", 2)]
    assert not any(secret in workspace.stored_text() for secret in RANDOM)


def damage(folder, value, digests):
    """Seals the run again as the release would have, had it taken `value` for a secret."""
    text = (folder / "manifest.json").read_text()
    for old, new in digests.items():
        text = text.replace(old, new)
    (folder / "manifest.json").write_text(text.replace(value, "REDACTED"))
    before = sha256((folder / "SHA256SUMS").read_bytes())
    paths = (path for path in folder.rglob("*") if path.is_file() and path.name != "SHA256SUMS")
    sums = format_sums({path.relative_to(folder).as_posix(): sha256(path.read_bytes()) for path in paths})
    (folder / "SHA256SUMS").write_bytes(sums)
    digests[before] = sha256(sums)


@pytest.mark.parametrize("form", ["%Y%m%d", "%Y-%m-%d"])
def test_runs_whose_ids_or_dates_were_masked_can_be_opened_and_excluded(lab, form):
    ids, digests = [lab.run(b={"speed": speed}) for speed in (1.25, 2)], {}
    for run in ids:
        damage(lab.workspace.project.runs / "r" / run, datetime.strptime(run[:8], "%Y%m%d").strftime(form), digests)
    assert "REDACTED" in json.dumps(json.loads(lab.workspace.runs()[1].read("manifest.json")))
    lab.workspace.cli("verify")
    assert (columns(lab.export()["runs"], "run"), lab.comparison()["change_pct"]) == (ids, pytest.approx(100))
    lab.spec(runs={"exclude": ids[1:]}, page={"charts": []})
    assert lab.comparison()["change_pct"] == pytest.approx(25)
    lab.workspace.cli("render")


def test_a_value_that_only_the_release_masked_is_not_called_different(lab):
    earlier = lab.spec(variants={"a": {"args": ["--routing-key", "REDACTED"]}}).run()
    lab.spec(variants={"a": {"run": earlier}, "b": {"args": ["--routing-key", "session"]}}).run()
    assert lab.limitations().keys() & {"undeclared-difference", "masked-settings"} == {"masked-settings"}
