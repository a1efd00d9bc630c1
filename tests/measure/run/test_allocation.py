"""Spending an allocation well: the checks before a run, its estimate, --time-limit, --only and --set."""

from types import SimpleNamespace

import click
import pytest

from benchproof.cli.options import Duration
from benchproof.measure.run import schedule
from benchproof.measure.run.forecast import Forecast
from benchproof.measure.run.plan import make_plan
from benchproof.measure.run.progress import duration
from benchproof.measure.run.schedule import Schedule
from benchproof.record.types import Batch
from benchproof.spec.load import parse_spec
from tests.support import stand_in
from tests.support.scripted import healthy

WORKLOAD = {"input_tokens": 4, "output_tokens": 2, "requests": 2, "warmup": 0}


@pytest.fixture
def attached(serve):
    """The keys of a spec with two variants, two workloads and two rounds."""
    engine = {"driver": "openai", "url": serve(healthy()).url, "tokenizer": "words"}
    return {"engine": engine, "variants": {"a": {}, "b": {}}, "workloads": {"x": WORKLOAD, "y": WORKLOAD}, "rounds": 2}


def measured(workspace):
    return [f"{r.cell.variant}{r.cell.workload}{r.number}" for r in workspace.rounds()]


def test_all_that_is_missing_is_listed_before_the_first_launch(workspace, vllm, gpus):
    gpus(nvidia=2)
    variants = {
        "fine": {"version": "1"},
        "wide": {"tensor_parallel": 4},
        "lost": {"executable": "venv/bin/vllm"},
        "bare": {"model": "./nothing"},
        "wrapped": {"wrap": "no-such-wrap exec"},
        "same": {"version": "2"},
    }
    workspace.spec(engine=vllm, variants=variants, workloads={"w": WORKLOAD})
    errors = workspace.cli("run", "r", expect=2).stderr
    assert [line.partition(":")[0] for line in errors.splitlines()] == [*list(variants)[1:], "Nothing was started."]
    assert (stand_in.starts(workspace), workspace.runs()) == ([], [])
    planned = workspace.cli("plan", "r").stdout
    assert all(line in planned for line in errors.splitlines()[:-1])


@pytest.mark.parametrize(
    ("engine", "workload", "message"),
    [
        ({"tokenizer": "gone.json"}, WORKLOAD, "gone.json"),
        ({}, {"dataset": "gone.jsonl"}, "gone.jsonl"),
        ({"max_model_len": 10}, {"dataset": "prompts.jsonl", "output_tokens": 8}, "takes 12 tokens"),
    ],
)
def test_prompts_that_would_fail_later_stop_the_run_now(workspace, vllm, engine, workload, message):
    workspace.dataset()
    workspace.spec(engine=vllm | engine, workloads={"w": workload})
    assert message in workspace.cli("run", "r", expect=2).stderr
    assert stand_in.starts(workspace) == []


def test_a_gpu_that_is_already_in_use_goes_on_the_record(workspace, vllm, gpus):
    gpus(nvidia=1)
    workspace.write("held-mib", "9000")
    workspace.spec(engine=vllm, workloads={"w": WORKLOAD}, rounds=1)
    workspace.cli("run", "r")
    assert "another process held 9,000 of the 80,000 MiB of GPU 0" in workspace.runs()[0].manifest.notes[0]


def test_the_time_is_estimated_from_a_stated_start_and_then_from_an_earlier_run(workspace):
    variants = {"a": {"startup_s": 720}, "b": {}}
    workspace.spec(engine={"driver": "sim"}, variants=variants, workloads={"w": WORKLOAD}, rounds=5)
    before = workspace.cli("plan", "r").stdout
    assert "at least 60 min: 60 min starting engines" in before
    assert "The start-up time of b is unknown" in before
    workspace.cli("run", "r", "--set", "rounds=1", "--only", "b")
    took_s = max(request.end_us for request in workspace.rounds()[0].requests) / 1e6
    after = workspace.cli("plan", "r", "--only", "b", "--set", "workloads.w.requests=200").stdout
    assert f" {duration(5 * 100 * took_s)} measuring" in after
    assert "unknown" not in after


@pytest.mark.parametrize(("limit_s", "rounds"), [(1, 1), (1599, 1), (1600, 2), (2399, 2), (2400, 3), (9999, 4)])
def test_a_round_is_begun_only_if_every_variant_can_finish_it(monkeypatch, limit_s, rounds):
    """Each of two variants takes 300 s to start and 100 s to measure, so a round takes 800 s."""
    clock = SimpleNamespace(monotonic=lambda: now)
    monkeypatch.setattr(schedule, "time", clock)
    text = "{version: 1, title: T, variants: {a: {}, b: {}}, workloads: {w: {input_tokens: 1}}, rounds: 4}"
    plan = make_plan(parse_spec(text), "ab")
    visits = Schedule(lambda _: 1, Forecast({}, {}), limit_s)
    visits.add(plan.visits(Batch(first=1, last=4, cells=plan.cells)))
    now, taken = 0, []
    while variant := visits.next_visit():
        visits.launches.finish(variant, 300)
        while step := visits.next_step():
            visits.steps.finish(step.cell, 100)
            taken.append((step.number, variant))
        now += 400
    assert sorted(taken) == [(number + 1, variant) for number in range(rounds) for variant in "ab"]


def test_a_run_that_is_out_of_time_ends_whole_and_can_be_resumed(workspace, attached):
    workspace.spec(**attached)
    assert "time limit ended it after round 1" in workspace.cli("run", "r", "--time-limit", "0.001s").stderr
    assert measured(workspace) == ["ax1", "ay1", "bx1", "by1"]
    assert "incomplete-run" in workspace.codes()
    workspace.cli("run", "r", "--resume")
    assert measured(workspace)[4:] == ["bx2", "by2", "ax2", "ay2"]
    assert "incomplete-run" not in workspace.codes()


def test_engines_that_start_once_all_stop_at_the_same_round(workspace):
    variants = {"a": {}, "b": {}}
    workspace.spec(engine={"driver": "sim"}, variants=variants, workloads={"w": WORKLOAD}, restart="once")
    workspace.cli("run", "r", "--time-limit", "0.001s")
    assert measured(workspace) == ["aw1", "bw1"]


@pytest.mark.parametrize(("text", "seconds"), [("90s", 90), ("1.5h", 5400), ("3h 30m", 12_600), ("1-02:00:30", 93_630)])
def test_a_length_of_time(text, seconds):
    assert Duration().convert(text, None, None) == seconds


@pytest.mark.parametrize("text", ["90", "1:30", "0s", "-1h", ""])
def test_a_length_of_time_needs_its_unit(text):
    with pytest.raises(click.BadParameter, match="not a length of time"):
        Duration().convert(text, None, None)


@pytest.mark.parametrize(
    ("only", "expected"),
    [(["b"], "bx1 by1 bx2 by2"), (["y"], "ay1 by1 by2 ay2"), (["a,x"], "ax1 ax2"), (["variant=b", "x"], "bx1 bx2")],
)
def test_only_picks_variants_and_workloads(workspace, attached, only, expected):
    workspace.spec(**attached)
    workspace.cli("run", "r", *(f"--only={name}" for name in only))
    assert measured(workspace) == expected.split()
    assert "incomplete-run" not in workspace.codes()


def test_set_overrides_a_key_on_the_record(workspace, attached):
    workspace.spec(**attached)
    workspace.cli("run", "r", "--set", "variants.b.version=0.30", "--set", "rounds=1")
    manifest = workspace.runs()[0].manifest
    assert manifest.overrides == ["variants.b.version=0.30", "rounds=1"]
    assert [launch.settings.get("version") for launch in manifest.launches] == [None, "0.30"]
    assert len(workspace.rounds()) == 4


@pytest.mark.parametrize(
    ("option", "message"),
    [
        ("--only=aa", "no variant or workload 'aa' to measure. Did you mean 'a'?"),
        ("--set=rounds", "--set takes PATH=VALUE"),
        ("--set=rounds=many", "--set rounds: rounds: expected a whole number"),
        ("--set=engine.imag=x", "Did you mean 'image'?"),
        ("--set=variants.c.model=x", "variants has no 'c'"),
        ("--set=engine.args=[a", "not valid YAML"),
    ],
)
def test_a_mistaken_option_is_explained(workspace, attached, option, message):
    workspace.spec(**attached)
    assert message in workspace.cli("run", "r", option, expect=2).stderr


def test_an_override_leaves_what_shares_its_anchor():
    text = "{version: 1, title: T, variants: {v0.1: &a {args: [x, y]}, b: *a, c: {<<: *a}}}"
    spec = parse_spec(text, overrides=["variants.v0.1.args.1=z", "variants.c.args.0=w"])
    assert [variant.engine.args for variant in spec.variants.values()] == [["x", "z"], ["x", "y"], ["w", "y"]]
