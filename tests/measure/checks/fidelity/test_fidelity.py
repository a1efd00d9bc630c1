"""The fidelity check, against servers whose full distributions are known."""

import json

import numpy as np
import pytest
from scipy.stats import entropy

from benchproof.record.masking import Masker
from benchproof.record.writer import RunWriter, compress
from benchproof.scoring import fidelity as scores
from tests.support.model_server import distribution, scoring_model, tokenize
from tests.support.scripted import healthy, plain

TEXT = "one small step after another leads a walker over any hill in time"


@pytest.fixture
def compare(workspace, serve):
    def run(fidelity=None, expect=0, keys=None, **scripts):
        workspace.write("text.jsonl", json.dumps({"text": TEXT}))
        workspace.spec(
            engine={"driver": "openai", "model": "m"},
            variants={name: {"url": serve(script).url} for name, script in scripts.items()},
            workloads={"w": {"dataset": workspace.dataset(), "requests": 1, "warmup": 0}},
            checks={"fidelity": {"reference": "ref", "file": "text.jsonl"} | (fidelity or {})},
            rounds=1,
            **keys or {},
        )
        result = workspace.cli("run", "r", expect=expect)
        if expect:
            return result.stderr
        return {(figure["variant"], figure["metric"]): figure for figure in workspace.export()["figures"]}

    return run


def direct(noise, positions=12):
    """The mean KL over the top 64 and a bucket, and the top-1 agreement."""
    tokens, kls, agreeing = tokenize(TEXT), [], []
    for end in range(1, positions + 1):
        p, q = distribution(tokens[:end]), distribution(tokens[:end], noise)
        best = np.argsort(-p)[:64]
        kls.append(entropy([*p[best], 1 - p[best].sum()], [*q[best], 1 - q[best].sum()]))
        agreeing.append(p.argmax() == q.argmax())
    return np.mean(kls), np.mean(agreeing)


@pytest.mark.parametrize("dialect", ["vllm", "sglang", "llama.cpp"])
def test_each_engines_way_of_scoring_gives_the_direct_result(compare, dialect):
    found = compare(ref=scoring_model("vllm"), rough=scoring_model(dialect, noise=0.8))
    kl, agreement = direct(0.8)
    assert agreement < 1
    assert found["rough", "kl"]["value"] == pytest.approx(kl, rel=1e-3)
    assert found["rough", "top1_agreement"]["value"] == pytest.approx(agreement)
    assert found["rough", "kl"]["samples"] == 12
    assert (found["ref", "kl"]["value"], found["ref", "top1_agreement"]["value"]) == (pytest.approx(0, abs=1e-9), 1)


def test_a_server_that_lists_only_64_tokens_gives_a_lower_bound_and_the_missing_mass(compare):
    kl = compare({"positions": 5}, ref=scoring_model("vllm"), rough=scoring_model("vllm", 2, most=64))["rough", "kl"]
    assert 0.8 * direct(2, 5)[0] < kl["value"] < direct(2, 5)[0]
    assert kl["samples"] == 5
    assert "did not list hold" in kl["note"]
    assert "hold 0%" not in kl["note"]
    assert "not task accuracy" in kl["note"]


@pytest.mark.parametrize(
    ("script", "reason"),
    [
        (scoring_model("vllm", shift=1), "tokenizer differs"),
        (scoring_model("vllm", most=20), "--max-logprobs 64"),
        (lambda request: healthy() if (request.body or {}).get("stream") else plain(404), "does not tokenize"),
    ],
)
def test_a_variant_that_cannot_be_compared_has_no_figure_and_no_claim_holds(compare, workspace, script, reason):
    claims = [{"variant": "other", "metric": "kl", "at_most": 10}]
    found = compare(keys={"claims": claims}, ref=scoring_model("vllm"), other=script)
    assert (found["other", "kl"]["value"], found["other", "top1_agreement"]["value"]) == (None, None)
    (check,) = workspace.export()["checks"]
    assert reason in check["unsupported"]
    workspace.cli("gate", "r", expect=1)


@pytest.mark.parametrize(("noise", "code"), [(0.01, 0), (1, 1)])
def test_a_claim_gates_it(compare, workspace, noise, code):
    claims = [{"variant": "new", "metric": "kl", "at_most": 0.01}]
    compare(keys={"claims": claims}, ref=scoring_model("vllm"), new=scoring_model("vllm", noise))
    workspace.cli("gate", "r", expect=code)


def test_an_earlier_runs_scores_stand_in_for_the_reference(compare, workspace):
    compare(ref=scoring_model("vllm"))
    earlier = workspace.runs()[0].id
    kl = compare({"run": earlier}, new=scoring_model("sglang", 0.8))["new", "kl"]
    assert kl["value"] == pytest.approx(direct(0.8)[0], rel=1e-3)
    assert earlier in kl["note"]
    assert "scored another text" in compare({"run": earlier, "positions": 3}, 2, new=scoring_model("vllm"))
    assert "has no run 'never'" in compare({"run": "never"}, 2, new=scoring_model("vllm"))


def test_stored_scores_that_unpack_too_far_are_refused(workspace, monkeypatch):
    workspace.spec(engine={"driver": "sim"}, checks={"fidelity": {"reference": "default"}})
    writer = RunWriter.create(workspace.project.runs / "r", "measured", "", Masker(workspace.root))
    writer.add_file(scores.file_name("default"), compress([b" " * 2**21]))
    writer.close()
    monkeypatch.setattr(scores, "MAX_SCORES_MB", 1)
    said = workspace.cli("plan", "r", "--set", f"checks.fidelity.run={writer.manifest.run}", expect=2).stderr
    assert "unpacks to more than the limit of 1 MB" in said


def test_the_interval_is_over_passages(compare, workspace):
    """Passages that are all alike leave no doubt about their mean, however much their positions differ."""
    workspace.write("alike.jsonl", (json.dumps({"text": TEXT}) + "\n") * 3)
    scripts = {"ref": scoring_model("vllm"), "rough": scoring_model("vllm", noise=0.8)}
    found = compare({"file": "alike.jsonl"}, **scripts)["rough", "kl"]
    assert found["interval"] == pytest.approx([found["value"]] * 2)
    low, high = compare(**scripts)["rough", "kl"]["interval"]
    assert low < 0.95 * found["value"] < 1.05 * found["value"] < high
