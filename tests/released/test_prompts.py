"""A released spec must go on sending the same timed prompts, or its new runs can't be set against its old ones.

fingerprints.json has what the release sent for each kind of workload. Never regenerate it.
"""

import json
from pathlib import Path

import pytest

from benchproof.record.types import Cell
from tests.support.scripted import healthy
from tests.support.tokenizer import write_tokenizer

RELEASED = Path(__file__).with_name("fingerprints.json")
SLO = {"ttft_ms": 60_000}
WORKLOADS = {
    "random": {"input_tokens": 20, "concurrency": [1, 2]},
    "completions": {"api": "completions", "input_tokens": 20},
    "swept": {"group": "g", "input_tokens": [8, 40], "depth": [0, 24]},
    "drawn": {"input_tokens": {"min": 4, "max": 30}, "output_tokens": {"min": 2, "max": 9}},
    "prefixed": {"input_tokens": 8, "prefix_tokens": 20, "prefixes": 2},
    "builtin": {"dataset": "builtin:chat", "concurrency": [1, 2], "warmup": 3},
    "unwarmed": {"dataset": "builtin:chat", "warmup": 0},
    "per-stream": {"dataset": "prompts.jsonl", "requests": None, "requests_per_stream": 2, "concurrency": [2, 3]},
    "default-size": {"dataset": "prompts.jsonl", "requests": None, "concurrency": 5},
    "dataset-in-context": {"dataset": "prompts.jsonl", "prefix_tokens": 8, "depth": 8},
    "recorded-lengths": {"dataset": "talks.jsonl", "output_tokens": "dataset", "max_prompt_chars": 100},
    "conversations": {"dataset": "talks.jsonl", "turns": 2},
    "strung": {"dataset": "prompts.jsonl", "turns": 2},
    "random-conversations": {"input_tokens": 6, "turns": 3},
    "poisson": {"input_tokens": 8, "rate": [250.5, 1000]},
    "constant": {"dataset": "prompts.jsonl", "rate": 1000, "arrivals": "constant"},
    "gamma": {"input_tokens": 8, "rate": 1000, "arrivals": "gamma", "burstiness": 0.5},
    "timed-arrivals": {"input_tokens": 8, "rate": 400, "requests": None, "duration_s": 0.02},
    "sustained": {"input_tokens": 8, "concurrency": 2, "requests": None, "duration_s": 0.02},
    "trace": {"trace": "trace.jsonl", "trace_block_tokens": 8, "requests": None},
    "scaled-trace": {"trace": "trace.jsonl", "rate": 500},
    "rate-search": {"input_tokens": 8, "slo": SLO, "search": {"over": "rate", "min": 500, "max": 1000}},
    "stream-search": {"dataset": "prompts.jsonl", "slo": SLO, "search": {"over": "concurrency", "max": 2}},
}


def fingerprints(workspace, server, tokenizer):
    workspace.dataset()
    write_tokenizer(workspace.root / "tokenizer.json")
    speakers = ("human", "gpt") * 2
    talks = [[{"from": who, "value": f"{who} {n} " * (n % 3 + 1)} for who in speakers] for n in range(40)]
    workspace.write("talks.jsonl", "\n".join(json.dumps({"conversations": talk}) for talk in talks))
    traced = [{"timestamp": 3 * n, "input_length": 20, "output_length": 2 + n, "hash_ids": [1, n]} for n in range(4)]
    workspace.write("trace.jsonl", "\n".join(map(json.dumps, traced)))
    workspace.spec(
        engine={"driver": "openai", "url": server.url, "model": "m", "tokenizer": tokenizer},
        workloads={name: {"requests": 4} | keys for name, keys in WORKLOADS.items()},
        rounds=2,
        seed=7,
    )
    workspace.cli("run", "r")
    return {f"{round_.cell.key}, round {round_.number}": round_.fingerprint for round_ in workspace.rounds()}


@pytest.mark.parametrize("tokenizer", ["words", "tokenizer.json"])
def test_every_kind_of_workload_sends_what_it_sent(workspace, serve, monkeypatch, tokenizer):
    monkeypatch.setattr(Cell, "__str__", lambda cell: "a reworded label")
    monkeypatch.setattr(Cell, "point", "a reworded point")
    assert fingerprints(workspace, serve(healthy()), tokenizer) == json.loads(RELEASED.read_text())[tokenizer]


def test_a_cells_key_has_the_released_text():
    cell = Cell(group="g", variant="v", workload="w", concurrency=2, rate=0.5, length=1000000, depth=0)
    assert cell.key == "g / v / w / concurrency 2, 0.5 req/s, length 1000000, depth 0"
    assert Cell(variant="", workload="w").key == "w"
