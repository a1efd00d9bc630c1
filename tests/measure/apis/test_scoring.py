"""Embeddings and reranking, whose replies come whole."""

import json

import pytest

from tests.support.dialects import run
from tests.support.scripted import plain


def scored(request):
    count = len(request.body.get("documents") or request.body["input"])
    rows = [{"index": index, "embedding": [0.5, 0.25], "relevance_score": 0.0} for index in range(count)]
    return plain(200, json.dumps({"data": rows, "usage": {"prompt_tokens": 5 * count}}).encode())


def test_a_batch_has_texts_of_the_length_and_no_figure_of_tokens_out(workspace, serve):
    server = serve(scored)
    run(workspace, server, {"api": "embeddings", "input_tokens": 5, "batch_size": 3, "requests": 2})
    texts = [text for request in server.received for text in request.body["input"]]
    assert (len(set(texts)), {len(text.split()) for text in texts}) == (6, {5})
    assert server.received[0].body.keys() == {"model", "input"}
    found = workspace.export()
    [cell] = found["cells"]
    assert (cell["completed"], cell["input_tokens"], cell["ttft_p50_ms"], cell["output_tok_s"]) == (2, 30, None, None)
    assert cell["total_tok_s"] == pytest.approx(30 / cell["duration_s"])
    assert "Request rate is" in found["headline"]["text"]
    assert not {"estimated-tokens", "length-drift"} & set(workspace.codes())


def test_a_datasets_lines_are_dealt_into_queries_and_documents(workspace, serve):
    server = serve(scored)
    run(workspace, server, {"api": "rerank", "dataset": workspace.dataset(12), "batch_size": 3, "requests": 3})
    texts = [text for request in server.received for text in (request.body["query"], *request.body["documents"])]
    assert sorted(texts) == sorted(f"{n} is the question" for n in range(12))


@pytest.mark.parametrize(
    ("api", "line"), [("rerank", {"query": "q", "documents": ["a", "b"]}), ("embeddings", {"input": ["a", "b"]})]
)
def test_a_line_that_is_a_whole_request_is_sent_as_it_is(workspace, serve, api, line):
    workspace.write("d.jsonl", json.dumps(line))
    server = serve(scored)
    run(workspace, server, {"api": api, "dataset": "d.jsonl", "requests": 1})
    assert server.received[0].body == {"model": "m"} | line


@pytest.mark.parametrize(
    ("body", "kind"),
    [
        (b'[{"index": 0, "score": 1}, {"index": 1, "score": 0}]', None),
        (b'{"results": [{"relevance_score": 1}]}', "malformed"),
        (b'{"data": [{"embedding": []}, {"embedding": null}]}', "empty"),
        (b'{"error": "oom"}', "stream-error"),
        (b"<html>", "malformed"),
    ],
)
def test_a_reply_needs_a_result_for_each_text(workspace, serve, body, kind):
    workload = {"api": "rerank", "input_tokens": 4, "batch_size": 2, "requests": 1}
    run(workspace, serve(plain(200, body)), workload, expect=int(kind is not None))
    assert workspace.rounds()[0].requests[0].failure == kind


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ({"api": "embeddings", "output_tokens": 5}, "generates no tokens"),
        ({"api": "embeddings", "duration_s": 5}, "no decode to sustain"),
        ({"api": "rerank", "slo": {"ttft_ms": 5}}, "only `e2e_ms`"),
        ({"api": "rerank", "extra_body": {"documents": []}}, "set this with `dataset`"),
        ({"api": "completions", "images": {}}, "images need `api: chat`"),
        ({"api": "messages", "ignore_eos": True}, "can't force a length"),
        ({"batch_size": 2}, "it needs `api: embeddings`"),
        ({"max_concurrency": 2}, "For a closed loop, give `concurrency`"),
        ({"tool_delay_s": 2}, "it needs `turns`"),
        ({"images": {"width": 8192, "height": 8192}, "requests": 100}, "4 gigapixels"),
    ],
)
def test_keys_that_do_not_go_together_are_refused(workspace, keys, words):
    workspace.spec(engine={"driver": "sim"}, workloads={"w": {"input_tokens": 4} | keys})
    assert words in workspace.cli("plan", "r", expect=2).stderr
