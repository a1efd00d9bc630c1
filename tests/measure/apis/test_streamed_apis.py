"""Chat, Responses and Anthropic's Messages give the same figures for the same reply."""

import json

import pytest

from benchproof.measure.apis import APIS
from benchproof.spec.workload import WITH_TEMPLATE, WITHOUT_TOKENS
from tests.support.dialects import CACHED_TOKENS, PIECES, PROMPT_TOKENS, named, reply, run
from tests.support.scripted import stream

ONE = {"input_tokens": 4, "requests": 1}
WORD, THOUGHT = ("text", " word"), ("reasoning", " hm")
each_api = pytest.mark.parametrize("api", PIECES)


def test_the_spec_knows_what_each_api_can_do():
    assert {name for name, api in APIS.items() if api.takes_messages} == set(WITH_TEMPLATE)
    assert {name for name, api in APIS.items() if not api.has_tokens} == set(WITHOUT_TOKENS)


@each_api
def test_tokens_are_counted_and_timed_from_the_first_text(workspace, serve, api):
    server = serve(reply(api, 0.03, WORD, WORD, WORD))
    run(workspace, server, ONE | {"api": api})
    [request] = workspace.rounds()[0].requests
    assert server.received[0].path == APIS[api].path
    assert (request.failure, request.events, request.output_tokens) == (None, 3, 3)
    assert (request.prompt_tokens, request.cached_tokens) == (PROMPT_TOKENS, CACHED_TOKENS)
    assert request.answer_us == request.ttft_us >= 30_000


@each_api
def test_the_answer_starts_after_the_reasoning_and_its_blank_lines(workspace, serve, api):
    server = serve(reply(api, THOUGHT, THOUGHT, ("text", "\n\n"), 0.04, WORD))
    run(workspace, server, ONE | {"api": api, "slo": {"first_answer_ms": 30}})
    [request], [cell] = workspace.rounds()[0].requests, workspace.export()["cells"]
    assert request.answer_us == request.e2e_us >= 40_000
    assert (cell["reasoning_share"], cell["unanswered"], cell["slo_attainment"]) == (0.75, 0, 0)


@each_api
def test_a_reply_that_only_reasons_meets_no_slo_on_its_answer(workspace, serve, api):
    said = run(workspace, serve(reply(api, THOUGHT, THOUGHT)), ONE | {"api": api, "slo": {"first_answer_ms": 60_000}})
    [cell] = workspace.export()["cells"]
    assert (cell["completed"], cell["unanswered"], cell["slo_attainment"], cell["first_answer_p50_ms"]) == (
        1,
        1,
        0,
        None,
    )
    assert "no reply reached an answer" in said


@pytest.mark.parametrize(
    ("texts", "before"),
    [
        (["<think>", "hm", "</think>", "\n", "yes"], 4),
        (["hm", "</th", "ink>yes"], 2),  # the template wrote the opening tag
        (["\n<think>", "hm"], None),
        (["<think>é</think>", " "], None),
        (["A <think> tag", " is text"], 0),
    ],
)
def test_reasoning_is_found_where_the_server_has_no_parser_for_it(texts, before):
    decoded = APIS["chat"].reply()
    decoded.feed([item for at, text in enumerate(texts) for item in (at, PIECES["chat"](0, "text", text))])
    assert decoded.answer_event() == before


@pytest.mark.parametrize(
    ("api", "events", "kind", "words"),
    [
        ("responses", [{"type": "response.failed", "response": {"error": {"message": "oom"}}}], "stream-error", "oom"),
        ("responses", [{"type": "error", "message": "oom"}], "stream-error", "oom"),
        ("responses", [{"type": "response.output_text.delta", "delta": "x"}], "truncated", "response.completed"),
        ("responses", [{"type": "response.output_text.delta", "delta": 5}], "malformed", "not an event of this API"),
        (
            "responses",
            [
                {
                    "type": "response.incomplete",
                    "response": {"usage": {"output_tokens_details": {"reasoning_tokens": 9}}},
                }
            ],
            "empty",
            "9 tokens went to reasoning",
        ),
        ("messages", [{"type": "error", "error": {"type": "overloaded_error"}}], "stream-error", "overloaded"),
        ("messages", [{"type": "content_block_delta", "delta": {"text": "x"}}], "truncated", "stop_reason"),
        ("messages", [{"type": "message_stop"}], "empty", "no text"),
    ],
)
def test_a_bad_stream_is_a_failure_of_its_kind(workspace, serve, api, events, kind, words):
    run(workspace, serve(stream(*(named(**one) for one in events))), ONE | {"api": api}, expect=1)
    [request] = workspace.rounds()[0].requests
    assert request.failure == kind
    assert words in request.error


def test_a_whole_request_is_put_into_each_apis_form(workspace, serve, monkeypatch):
    schema, image = {"type": "object"}, {"type": "image_url", "image_url": {"url": "data:image/png;base64,AAAA"}}
    line = {
        "messages": [
            {"role": "system", "content": "Be brief."},
            {"role": "user", "content": [{"type": "text", "text": "What?"}, image]},
        ],
        "tools": [{"type": "function", "function": {"name": "f", "parameters": schema}}],
        "tool_choice": "required",
        "max_tokens": 7,
        "stop": "END",
    }
    workspace.write("d.jsonl", json.dumps(line))
    monkeypatch.setenv("THE_KEY", "opensesame")
    got = {}
    for api in ("responses", "messages"):
        server = serve(reply(api, WORD))
        run(workspace, server, {"api": api, "dataset": "d.jsonl", "requests": 1}, {"api_key_env": "THE_KEY"})
        [got[api]] = server.received
    assert got["responses"].body == {
        "model": "m",
        "stream": True,
        "store": False,
        "max_output_tokens": 7,
        "stop": "END",
        "tools": [{"type": "function", "name": "f", "parameters": schema}],
        "tool_choice": "required",
        "input": [
            {"type": "message", "role": "system", "content": "Be brief."},
            {
                "type": "message",
                "role": "user",
                "content": [
                    {"type": "input_text", "text": "What?"},
                    {"type": "input_image", "image_url": "data:image/png;base64,AAAA", "detail": "auto"},
                ],
            },
        ],
    }
    source = {"type": "base64", "media_type": "image/png", "data": "AAAA"}
    assert got["messages"].body == {
        "model": "m",
        "stream": True,
        "max_tokens": 7,
        "stop_sequences": ["END"],
        "tools": [{"name": "f", "input_schema": schema}],
        "tool_choice": {"type": "any"},
        "system": "Be brief.",
        "messages": [
            {"role": "user", "content": [{"type": "text", "text": "What?"}, {"type": "image", "source": source}]}
        ],
    }
    assert got["messages"].headers["x-api-key"] == "opensesame"
    assert "anthropic-version" in got["messages"].headers
    assert "x-api-key" not in got["responses"].headers
    assert "opensesame" not in workspace.stored_text()


@pytest.mark.slow
@pytest.mark.parametrize("api", APIS)
def test_timings_match_a_server_with_known_timing(workspace, api):
    lengths = {"output_tokens": 11} if APIS[api].has_tokens else {"batch_size": 3}
    workload = {"api": api, "input_tokens": 20, "concurrency": 4, "requests": 16} | lengths
    workspace.spec(engine={"driver": "sim", "ttft_ms": 200, "tpot_ms": 20}, workloads={"w": workload}, rounds=1)
    workspace.cli("run", "r")
    [cell] = workspace.export()["cells"]
    expected = {"ttft_p50_ms": 200, "tpot_p50_ms": 20, "e2e_p50_ms": 400, "output_tokens": 16 * 11, "req_s": 10}
    if not APIS[api].has_tokens:
        tokens = 16 * (60 + 16 * (api == "rerank"))
        expected = {"e2e_p50_ms": 200, "req_s": 20, "input_tokens": tokens, "total_tok_s": tokens / 0.8}
    assert {name: cell[name] for name in expected} == pytest.approx(expected, rel=0.1)
    assert "length-drift" not in workspace.codes()
