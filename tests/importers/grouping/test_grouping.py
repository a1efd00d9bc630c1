import pytest
import yaml

from tests.importers.results import columns, imported, limitation, refusal, save, vllm


def cells_of(workspace, *results, options=()):
    return imported(workspace, save(workspace, "a.jsonl", *results), *options)["cells"]


def test_repeats_become_rounds_in_the_order_of_their_dates(workspace):
    results = [vllm(speed, date=f"20260101-0{day}0000", seed=day) for speed, day in ((300, 3), (100, 1), (200, 2))]
    export = imported(workspace, save(workspace, "a.jsonl", *results))
    assert columns(export["rounds"], "round", "output_tok_s") == [(1, 100), (2, 200), (3, 300)]
    assert columns(export["cells"], "variant", "workload", "output_tok_s") == [("tiny", "1024in-128out", 200)]


@pytest.mark.parametrize("options", [(), ("--variant", "v", "--set", "workload=w")])
@pytest.mark.parametrize(
    "other",
    [
        vllm(model_id="org/large"),
        vllm(hardware="H200"),
        vllm(anything="else"),
        vllm(backend="openai-chat"),
        vllm(tokens=(1000, 128)),
        vllm(tokens=(1024, 256)),
        vllm(prompts=160),
        vllm(request_rate=4),
    ],
)
def test_rows_that_differ_in_a_setting_never_share_a_cell(workspace, other, options):
    assert columns(cells_of(workspace, vllm(), other, options=options), "rounds") == [1, 1]


@pytest.mark.parametrize("other", [vllm(model_id="org/large"), vllm(tokens=(4096, 128)), vllm(prompts=160)])
def test_nor_do_they_when_they_come_in_a_later_import(workspace, other):
    names = ("--variant", "v", "--set", "workload=w")
    imported(workspace, save(workspace, "a.json", vllm()), *names)
    imported(workspace, save(workspace, "b.json", other), *names)
    export = imported(workspace, save(workspace, "c.json", other | {"median_ttft_ms": 51}), *names)
    assert sorted(columns(export["cells"], "rounds")) == [1, 2]


@pytest.mark.parametrize("other", [[], [vllm(concurrency=2, model_id="org/large")]])
def test_nor_when_a_later_import_has_both_at_a_new_load(workspace, other):
    imported(workspace, save(workspace, "a.json", vllm(concurrency=1), *other), "--variant", "v")
    export = imported(workspace, save(workspace, "b.jsonl", vllm(), vllm(model_id="org/large")), "--variant", "v")
    assert columns(export["cells"], "rounds") == [1] * (3 + len(other))


def test_drawn_lengths_and_a_round_that_failed_stay_in_their_cell(workspace):
    drawn = [vllm(total_input_tokens=16_000 + n, total_output_tokens=2001 + n // 8) for n in (3, 905)]
    failed = vllm(completed=0, total_input_tokens=0, total_output_tokens=0)
    cells = cells_of(workspace, failed, *drawn, vllm(concurrency=1, tokens=(8192, 128)))
    assert sorted(columns(cells, "rounds", "completed")) == [(1, 16), (3, 32)]


def test_a_talkative_model_is_compared_and_the_page_says_so(workspace):
    results = (vllm(total_output_tokens=2001), vllm(total_output_tokens=2803, model_id="org/large"))
    export = imported(workspace, save(workspace, "a.jsonl", *results))
    assert len(set(columns(export["cells"], "workload"))) == 1
    assert "175 tokens a reply, against 125" in limitation(export, "outputs-differ")


def test_the_number_of_prompts_may_grow_with_the_load(workspace):
    cells = cells_of(workspace, vllm(concurrency=1, prompts=10), vllm(concurrency=8, prompts=80))
    assert columns(cells, "workload") == ["1024in-128out"] * 2


def test_variants_are_named_by_the_key_in_which_they_differ(workspace):
    cells = cells_of(workspace, vllm(parallel=1), vllm(parallel="4"), vllm(parallel=4))
    assert columns(cells, "variant", "rounds") == [("parallel-1", 1), ("parallel-4", 2)]
    spec = yaml.safe_load((workspace.root / "specs/r.yml").read_text())
    assert (spec["baseline"], spec["varies"]) == ("parallel-1", ["parallel"])


def test_only_the_key_that_names_the_variants_is_declared(workspace):
    results = (vllm(tp=1, dtype="fp8"), vllm(tp=2, dtype="bf16"))
    export = imported(workspace, save(workspace, "a.jsonl", *results), "--variant", "split{tp}")
    assert columns(export["cells"], "variant") == ["split1", "split2"]
    assert limitation(export, "undeclared-difference") == "split2 also differs from split1 in dtype (bf16 against fp8)."


def test_a_setting_that_follows_the_load_keeps_the_given_name_and_is_flagged(workspace):
    results = (vllm(concurrency=1, max_num_seqs=1), vllm(concurrency=8, max_num_seqs=8))
    export = imported(workspace, save(workspace, "a.jsonl", *results), "--variant", "v")
    assert columns(export["cells"], "variant") == ["v", "v"]
    assert "mix set-ups that differ in max_num_seqs" in limitation(export, "undeclared-difference")


def test_a_named_variant_may_restart_on_another_port(workspace):
    results = [vllm(url=f"http://localhost:{port}") for port in (8000, 8001)]
    assert columns(cells_of(workspace, *results, options=("--variant", "v")), "variant", "rounds") == [("v", 2)]


def test_set_supplies_what_the_file_does_not_say(workspace):
    facts = ("gpus=4", "engine_version=0.30", "workload=chat", "max-num-seqs=2", "credit=By the lab.")
    export = imported(workspace, save(workspace, "a.json", vllm()), *(f"--set={fact}" for fact in facts))
    assert columns(export["cells"], "workload", "output_tok_s_per_gpu") == [("chat", 125)]
    [run] = export["runs"]
    assert (run["credit"], run["launches"][0]["engine_version"]) == ("By the lab.", "0.30")
    assert run["launches"][0]["declared"] == ["gpus", "max_num_seqs", "version"]
    assert "8 streams against 2 slots" in limitation(export, "queueing")


def test_overruling_a_file_leaves_a_trace(workspace):
    imported(workspace, save(workspace, "a.json", vllm()), "--set", "model=Tiny")
    assert workspace.runs()[0].manifest.notes == ["The source gives model as org/tiny, and the author as Tiny."]


@pytest.mark.parametrize(
    ("option", "words"),
    [
        ("--set=model=one", "so it can't be one for both"),
        ("--set=concurrency=4", "its concurrency is 8, but was given as 4"),
        ("--set=gpus", "write KEY=VALUE"),
        ("--set=gpus=many", "expected a number"),
        ("--set=wrokload=chat", "did you mean 'workload'?"),
        ("--set=output_tok_s=9", "this is a metric"),
        ("--variant={modle}", "Did you mean 'model'?"),
        ("--pattern={variant}/{round", "write each field as {name}"),
        ("--pattern={variant}-r{round}.jsonl", "does not fit the pattern"),
    ],
)
def test_facts_that_cannot_be_right_are_refused(workspace, option, words):
    assert words in refusal(workspace, save(workspace, "a.jsonl", vllm(), vllm(model_id="org/large")), option)
