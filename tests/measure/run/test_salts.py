"""An attached server is not sent the prompts that it got from an earlier run or another variant."""

import json

import pytest

from benchproof.measure.prompts.script import Scripts, prompt_hash
from benchproof.measure.prompts.tokenizer import WordTokenizer
from benchproof.measure.step import Step
from benchproof.spec.load import load_spec
from tests.support.scripted import healthy
from tests.support.workers import answering

RANDOM = {"input_tokens": {"min": 8, "max": 30}, "output_tokens": {"min": 2, "max": 9}, "rate": 500}
DATASET = {"dataset": "prompts.jsonl"}


@pytest.fixture
def attach(serve):
    """Starts a server whose `prompts` lists the text of each request that it gets."""

    def start():
        prompts = []

        def answer(request):
            prompts.append(" ".join(message["content"] for message in request.body["messages"]))
            return healthy()

        server = serve(answering(answer))
        server.prompts = prompts
        return server

    return start


@pytest.fixture
def measure(workspace):
    """Runs a report with a variant for each URL, and returns its rounds."""
    workspace.dataset()

    def run(report, *urls, workloads=None, engine=None, **keys):
        workspace.spec(
            report,
            engine={"driver": "openai", "model": "m", "tokenizer": "words"} | (engine or {}),
            variants={name: {"url": url} for name, url in zip("abc", urls, strict=False)},
            workloads={name: own | {"requests": 4} for name, own in (workloads or {"w": RANDOM}).items()},
            rounds=1,
            **keys,
        )
        workspace.cli("run", report)
        return workspace.rounds(report)

    return run


def test_another_report_salts_all_its_variants_alike_and_changes_only_the_words(workspace, attach, measure):
    warm, fresh = attach(), attach()
    (first,) = measure("alone", warm.url)
    before = [*warm.prompts]
    warm.prompts.clear()
    again, other = measure("r", warm.url.replace("127.0.0.1", "localhost") + "/v1", fresh.url)
    assert first.salt is None
    assert again.salt == other.salt is not None
    assert first.fingerprint == again.fingerprint == other.fingerprint
    assert sorted(warm.prompts) == sorted(fresh.prompts)
    assert not {text[:24] for text in before} & {text[:24] for text in warm.prompts}
    shapes = [[(r.start_us, r.asked_prompt_tokens) for r in one.requests] for one in (first, again)]
    assert shapes[0] == shapes[1]
    assert "The prompts get a salt" in workspace.cli("plan", "r").stdout


def test_a_dataset_goes_behind_one_nonce_so_that_its_prompts_share_what_they_shared(attach, measure):
    server = attach()
    (first,) = measure("r", server.url, workloads={"w": DATASET})
    before = [*server.prompts]
    (again,) = measure("r", server.url, workloads={"w": DATASET})
    assert server.prompts[len(before) :] == [f"{again.salt}\n\n{text}" for text in before]
    assert first.fingerprint == again.fingerprint


def test_each_text_of_a_batch_gets_the_nonce(workspace):
    workspace.write("pairs.jsonl", json.dumps({"input": ["one", "two"]}))
    workspace.spec(engine={"driver": "sim"}, workloads={"w": {"api": "embeddings", "dataset": "pairs.jsonl"}})
    spec = load_spec(workspace.project, "r").spec
    step = Step(spec.workloads["w"].cells("w", "")[0], 1)
    (request,) = Scripts(spec, workspace.root).write(step, WordTokenizer, salt="7").timed[0]
    assert (request.prompt, request.fields["documents"]) == ("7\n\none", ["7\n\ntwo"])


@pytest.mark.parametrize("workload", [RANDOM, DATASET])
def test_variants_on_one_server_get_different_salts_and_stay_comparable(workspace, attach, measure, workload):
    server = attach()
    first, second = measure("r", server.url, server.url, workloads={"w": workload}, baseline="a")
    assert len(set(server.prompts)) == len(server.prompts)
    assert first.fingerprint == second.fingerprint
    assert not {"prompts-reused", "prompts-differ"} & {*workspace.codes()}


def test_no_salt_where_no_cache_can_hold_the_prompts(attach, measure):
    server = attach()
    measure("r", server.url)
    rounds = [
        *measure("elsewhere", attach().url),
        *measure("other-words", server.url, workloads={"x": RANDOM}),
        *measure("uncached", server.url, engine={"prefix_caching": False}),
    ]
    assert [one.salt for one in rounds] == [None, None, None]


def test_the_spec_and_the_recorded_salt_rebuild_the_prompts(workspace, attach, measure):
    server = attach()
    measure("r", server.url)
    (salted,) = measure("r", server.url)
    scripts = Scripts(load_spec(workspace.project, "r").spec, workspace.root)
    script = scripts.write(Step(salted.cell, salted.number), WordTokenizer, salt=salted.salt)
    assert salted.salt
    assert [prompt_hash(one.prompt) for (one,) in script.timed] == [one.prompt_sha256 for one in salted.requests]


def test_the_checks_ask_what_they_asked(attach, measure):
    server, checks = attach(), {"retrieval": {"lengths": [96], "depths_pct": [50]}}
    measure("r", server.url, checks=checks)
    before = {*server.prompts}
    server.prompts.clear()
    measure("r", server.url, checks=checks)
    assert before & {*server.prompts} == {text for text in before if "secret number" in text} != set()
