"""The real llama-server on the CPU. `make test-engines` installs it and runs this."""

import gzip
import hashlib
import re
from collections import Counter

import pytest

from benchproof.engines import Engine
from benchproof.engines.deploy.launched import Launched
from benchproof.engines.drivers.llama_cpp import LlamaCppDriver
from benchproof.engines.gpus.pool import Pool
from benchproof.engines.hosts.machines import Machines
from tests.support.llama_cpp import MODELS, REPOSITORY, SERVER

pytestmark = pytest.mark.llama_cpp

ENGINE = {
    "driver": "llama.cpp",
    "executable": str(SERVER),
    "model": str(MODELS["q8_0"]),
    "tokenizer": REPOSITORY,
    "max_model_len": 256,
    "max_num_seqs": 1,
    "prefix_caching": False,
    "args": ["--threads", "1"],
}
FORCED = {"api": "completions", "input_tokens": 16, "output_tokens": 24, "ignore_eos": True, "warmup": 0}
FORCED["temperature"] = 0  # a sampled reply may hold part of a character, and llama.cpp then fails it


def measure(workspace, variants, workload):
    """Each variant's row of the export, its stored round and its launch."""
    workspace.spec(engine=ENGINE, variants=variants, workloads={"w": workload}, rounds=1)
    workspace.cli("run", "r")
    return list(
        zip(workspace.export()["rounds"], workspace.rounds(), workspace.runs()[0].manifest.launches, strict=True)
    )


def log(workspace, launch, replica=0):
    return gzip.decompress(workspace.runs()[0].read(launch.logs[replica])).decode()


def decode_together(round_):
    first, second = ((r.start_us + r.ttft_us, r.start_us + r.e2e_us) for r in round_.requests[:2])
    # A slot's next request can show its first token while the last event of the one before is on its way.
    return min(first[1], second[1]) - max(first[0], second[0]) > 0.25 * (first[1] - first[0])


def test_each_replica_asks_for_the_api_key_and_keeps_its_telemetry(workspace, monkeypatch):
    monkeypatch.setenv("MINE", "planted-1")
    variants = {"closed": {"replicas": 2}, "open": {"wrap": "env -u LLAMA_API_KEY"}}
    keyed = {name: keys | {"api_key_env": "MINE"} for name, keys in variants.items()}
    (row, _, closed), (_, _, opened) = measure(workspace, keyed, FORCED | {"requests": 4, "concurrency": 2})
    assert (row["completed"], row["queue_depth_max"], closed.engine_settings["max_num_seqs"]) == (4, 0, 1)
    assert ["without the API key" in str(launch.notes) for launch in (closed, opened)] == [False, True]
    assert "planted" not in workspace.stored_text()


def test_two_slots_decode_together_and_one_makes_a_queue(workspace):
    variants = {"one": {}, "two": {"max_num_seqs": 2}}
    one, two = measure(workspace, variants, FORCED | {"output_tokens": 64, "concurrency": 2, "requests": 2})
    assert [decode_together(round_) for _, round_, _ in (one, two)] == [False, True]
    assert [row["queue_depth_max"] for row, _, _ in (one, two)] == [1, 0]
    assert [row["running_batch_max"] for row, _, _ in (one, two)] == [1, 2]
    # It does not time its queue, and a request that arrives during the other's prefill waits for that step to end.
    ttft_ms, e2e_ms = two[0]["ttft_mean_ms"], two[0]["e2e_mean_ms"]
    assert ttft_ms / 4 < two[0]["server_prefill_ms"] <= ttft_ms
    assert two[0]["server_decode_ms"] == pytest.approx(e2e_ms - ttft_ms, rel=0.03)
    assert {(r.prompt_tokens, r.output_tokens) for r in (*one[1].requests, *two[1].requests)} == {(16, 64)}
    launch = two[2]
    assert (launch.engine_settings["max_num_seqs"], launch.engine_settings["max_model_len"]) == (2, 256)
    assert launch.model_revision == f"sha256:{hashlib.sha256(MODELS['q8_0'].read_bytes()).hexdigest()}"
    assert re.fullmatch(r"b\d+-[0-9a-f]+", launch.engine_version)
    assert [f["value"] for f in workspace.export()["figures"] if f["metric"] == "kv_cache_tokens"] == [256, 512]


def test_two_replicas_each_serve_the_requests_that_are_recorded_for_them(workspace):
    [(row, round_, launch)] = measure(workspace, {"two": {"replicas": 2}}, FORCED | {"concurrency": 2, "requests": 4})
    assert (row["completed"], row["output_tokens"]) == (4, 96)
    assert decode_together(round_)
    served = {replica: log(workspace, launch, replica).count("prompt eval time") for replica in (0, 1)}
    assert served == Counter(request.replica for request in round_.requests)


def test_ngram_acceptance_agrees_with_the_engines_log(workspace):
    workspace.write("rhyme.jsonl", f'{{"prompt": "{"one two three four five six seven. " * 6}one two"}}\n')
    workload = {"api": "completions", "dataset": "rhyme.jsonl", "output_tokens": 24, "temperature": 0, "requests": 2}
    variants = {"plain": {}, "ngram": {"speculative": {"method": "ngram", "tokens": 4}}}
    (plain, _, _), (row, _, launch) = measure(workspace, variants, workload | {"warmup": 1})
    text = log(workspace, launch)
    # The first of each belongs to the warm-up, and is not counted.
    _, *timed = ((int(a), int(b)) for a, b in re.findall(r"(\d+) accepted / *(\d+) generated", text))
    before, _, after = map(int, re.findall(r"#gen drafts = *(\d+)", text))
    accepted, drafted = map(sum, zip(*timed, strict=True))
    assert row["spec_accept_rate"] == pytest.approx(accepted / drafted)
    assert row["spec_accept_len"] == pytest.approx(1 + accepted / (after - before))
    assert row["spec_accept_rate"] > 0.5
    assert (plain["spec_accept_rate"], plain["output_tokens"]) == (None, row["output_tokens"])


def test_the_prefix_cache_is_hit_only_when_it_is_on(workspace):
    workload = FORCED | {"prefix_tokens": 48, "output_tokens": 2, "requests": 4, "warmup": 1}
    (on, _, _), (off, _, _) = measure(workspace, {"on": {"prefix_caching": True}, "off": {}}, workload)
    assert on["prefix_hit_rate"] == pytest.approx(48 / (48 + 16), abs=0.2)
    assert off["prefix_hit_rate"] == 0
    assert "cache-hits" not in workspace.codes()


def test_an_attached_server_keeps_its_probes_and_its_key(workspace, monkeypatch):
    monkeypatch.setenv("SERVER_PASS", "planted-1")
    keys = ENGINE | {"args": [*ENGINE["args"], "--api-key", "planted-1"]}
    server = Launched(LlamaCppDriver(Engine(**keys)), workspace.root)
    try:
        server.place(Machines(Pool()), print)
        server.start()
        attached = {"url": f"http://{server.endpoints[0].authority}", "api_key_env": "SERVER_PASS"}
        workload = FORCED | {"output_tokens": 64, "concurrency": 2, "requests": 2}
        [(row, _, launch)] = measure(workspace, {"attached": attached}, workload)
    finally:
        server.stop()
    assert (row["completed"], row["queue_depth_max"], launch.engine_settings["max_num_seqs"]) == (2, 1, 1)
    assert "planted" not in workspace.stored_text()


def test_weights_that_do_not_load_show_the_engines_reason(workspace):
    workspace.write("broken.gguf", "not a model")
    workspace.spec(engine=ENGINE | {"model": "broken.gguf"}, workloads={"w": FORCED}, rounds=1)
    assert "failed to load model" in workspace.cli("run", "r", expect=1).stderr
