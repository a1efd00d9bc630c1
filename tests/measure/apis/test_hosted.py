"""Hidden reasoning, aborts, refusals and redirects, as hosted APIs and gateways send them."""

import json
import random

import pytest

from benchproof.analysis.reduce.rounds import reduce_round
from benchproof.measure.apis import APIS
from benchproof.measure.client.repetition import repetition
from benchproof.metrics.latency import count_within, tpot_us
from benchproof.record.types import Cell, Round
from tests.support.dialects import PIECES, named, run
from tests.support.hosted import REPLIES, TOKEN_S, WORD, recorded
from tests.support.model_server import reply
from tests.support.scripted import DONE, delta, event, plain, stream, usage

each_api = pytest.mark.parametrize("api", REPLIES)
TOOLS = [{"type": "function", "function": {"name": "f", "parameters": {"type": "object"}}}]
AGENT = {"input_tokens": 4, "turns": 3, "requests": 1, "extra_body": {"tools": TOOLS}}


def figures(request, **fields):
    round_ = Round(cell=Cell(variant="v", workload="w", concurrency=1), number=1, requests=[request], **fields)
    return {name: value.value for name, value in reduce_round(round_, None, {}).values.items()}


@each_api
@pytest.mark.parametrize("keep_events", [True, False])
@pytest.mark.parametrize(("summary", "ttft_ms"), [(0, 1210), (10, 1200), (90, 1200)])
def test_only_streamed_tokens_are_timed(api, summary, ttft_ms, keep_events):
    found = figures(recorded(api, REPLIES[api](thought=120, summary=summary), keep_events=keep_events))
    assert (found["tpot_p50_ms"], found["ttft_p50_ms"]) == pytest.approx((10, ttft_ms))
    assert (found["output_tokens"], found["reasoning_share"]) == pytest.approx((180, 2 / 3))
    assert found.get("itl_p99_ms") == (10 if keep_events else None)


def test_a_summary_sets_no_pace_in_a_sustained_window():
    request = recorded("responses", REPLIES["responses"](thought=120, summary=10))
    assert figures(request, window_us=(1_000_000, 1_800_000))["tpot_p50_ms"] == pytest.approx(10)


def test_a_reply_that_is_all_summary_does_not_void_the_slo():
    request = recorded("responses", REPLIES["responses"](thought=120, summary=10, answer=0))
    assert (tpot_us(request), count_within([request], {"tpot_ms": 5})) == (None, 1)


@each_api
@pytest.mark.parametrize("summary", [0, 10])
def test_hidden_reasoning_that_is_not_counted_leaves_no_tpot(api, summary):
    assert "tpot_p50_ms" not in figures(recorded(api, REPLIES[api](thought=120, summary=summary, is_counted=False)))
    assert figures(recorded(api, REPLIES[api](is_counted=False)))["tpot_p50_ms"] == pytest.approx(10)


@pytest.mark.parametrize(("tokens_in_an_event", "summary_events"), [(4, 0), (1, 10)])
def test_reasoning_that_is_not_called_a_summary_is_one_only_if_its_text_is_short(tokens_in_an_event, summary_events):
    counts = {"completion_tokens": 60, "completion_tokens_details": {"reasoning_tokens": 40}}
    parts = [*[4 * TOKEN_S, delta(reasoning=WORD * tokens_in_an_event)] * 10, *[TOKEN_S, delta(content=WORD)] * 20]
    request = recorded("chat", [*parts, delta("stop"), event(choices=[], usage=counts), DONE])
    assert (request.summary_events, request.unseen_tokens) == (summary_events, 40 if summary_events else 0)


@pytest.mark.parametrize(
    "fields",
    [
        {"reasoning_details": [{"type": "reasoning.text", "text": WORD}]},
        {"reasoning": WORD, "reasoning_details": [{"type": "reasoning.text", "text": WORD}]},
        {"content": [{"type": "thinking", "thinking": [{"type": "text", "text": WORD}]}]},
    ],
)
def test_reasoning_is_seen_once_in_each_of_its_forms(fields):
    answer = delta(content=[{"type": "text", "text": WORD}])
    request = recorded("chat", [0.2, *[delta(**fields), 0.04] * 8, *[answer, 0.04] * 8, delta("stop"), usage(16), DONE])
    assert (request.ttft_us, tpot_us(request), request.reasoning_events) == (200_000, 40_000, 8)
    assert request.text == WORD * 16


def test_a_refusal_is_text():
    request = recorded("chat", [delta(refusal="I can't."), delta("stop"), usage(3), DONE])
    assert (request.failure, request.text) == (None, "I can't.")


@pytest.mark.parametrize(
    ("api", "ending", "kind"),
    [
        ("chat", "abort", "stream-error"),
        ("chat", "insufficient_system_resource", "stream-error"),
        ("responses", "cancelled", "stream-error"),
        ("responses", "failed", "stream-error"),
        ("responses", "incomplete", None),
        ("messages", None, "truncated"),
        ("messages", "max_tokens", None),
    ],
)
def test_a_reply_that_was_aborted_fails(api, ending, kind):
    assert recorded(api, REPLIES[api](answer=5, ending=ending)).failure == kind


@pytest.mark.parametrize(
    ("texts", "claimed", "limit", "counted"),
    [
        ([WORD] * 16, 8, 16, 16),
        (["7"] * 16, 8, 16, 16),
        ([WORD] * 16, 32, 16, 16),  # it stopped at the limit, with an event for each token
        ([WORD * 2] * 8, 16, 16, 16),
        ([WORD] * 16, 15, 16, 15),
        (list(WORD * 4), 4, 100, 4),  # a gateway sends one character at a time
        ([" wo", "rd"] * 8, 8, 8, 8),
    ],
)
def test_usage_is_believed_unless_the_stream_contradicts_it(texts, claimed, limit, counted):
    request = recorded("chat", [*(delta(content=text) for text in texts), delta("length"), usage(claimed), DONE], limit)
    assert (request.output_tokens, request.disputed_tokens) == (counted, None if counted == claimed else claimed)


def test_the_model_is_the_one_that_wrote_the_text():
    text, counts = [{"delta": {"content": WORD}}], {"completion_tokens": 3}
    parts = [event(model="", choices=[]), *[event(model="served", choices=text)] * 3]
    assert recorded("chat", [*parts, event(model="asked", choices=[], usage=counts), DONE]).model == "served"
    ending = event(model="asked", choices=[{"delta": {}, "finish_reason": "stop"}])
    assert recorded("chat", [*parts, ending, DONE]).model == "served"
    assert {recorded(api, REPLIES[api](answer=1)).model for api in ("responses", "messages")} == {"served"}


def test_repetition_tells_a_loop_from_prose_in_any_script():
    prose = "Bread rises because yeast turns the sugars in flour into gas, and the gluten in the dough holds that gas."
    loops = ["!" * 40, " the end" * 12, "好的，" * 20, prose + " again and" * 200]  # noqa: RUF001
    assert min(repetition(text.encode()) for text in loops) > 0.85
    assert (repetition(prose.encode()), repetition(b"Yes. Yes.")) == (0, None)
    assert repetition(b"abcdefghijklmnopqrst" * 2) == 5 / 25
    varied = " ".join(f"word{number * 7919}" for number in range(80))
    assert repetition((varied + " and so on" * 25).encode()) > 0.85
    assert repetition(" ".join(random.Random(0).choices(["river", "stone", "market"], k=32)).encode()) > 0.85
    assert repetition(varied.encode()) == 0


@pytest.mark.parametrize(
    ("ending", "kind"),
    [
        *(({"finish_reason": reason}, "stream-error") for reason in ("ABORT", "timeout", "server_error")),
        ({"finish_reason": "stop", "native_finish_reason": "abort"}, "stream-error"),
        ({"finish_reason": "stop", "error": {"message": "upstream went away"}}, "stream-error"),
        ({"finish_reason": "stop", "native_finish_reason": "end_turn", "error": None}, None),
    ],
)
def test_a_gateways_ways_to_say_that_it_gave_up(ending, kind):
    parts = [event(choices=[{"delta": {"content": WORD}}]), event(choices=[ending]), DONE]
    assert recorded("chat", parts).failure == kind


@pytest.mark.parametrize("field", ["thinking", "reasoning_text"])
def test_reasoning_under_another_name_is_timed(field):
    deltas = [{field: WORD}] * 10 + [{"content": WORD}] * 10
    parts = [part for one in deltas for part in (TOKEN_S, event(choices=[{"delta": one}]))]
    found = figures(recorded("chat", [*parts, event(usage={"completion_tokens": 20}), DONE]))
    assert (found["tpot_p50_ms"], found["ttft_p50_ms"], found["reasoning_share"]) == pytest.approx((10, 10, 0.5))


@pytest.mark.parametrize(
    ("events", "counted", "believed"),
    [(8, 32, 32), (8, 8, 32), (8, 1, 32), (8, 432, 32), (16, 64, 64)],
    ids=["sound", "counts events", "counts one", "adds the prompt", "truly runs past the limit"],
)
def test_usage_where_each_event_has_four_words(events, counted, believed):
    decoded = APIS["chat"].reply()
    parts = [event(choices=[{"delta": {"content": WORD * 4}}])] * events
    decoded.feed([1, *parts, event(choices=[{"finish_reason": "length"}])])
    assert (decoded.tokens_against_usage(counted, 32) or counted) == believed


def conversation(workspace, serve, api, first, later):
    """The bodies of an agent's three requests. Its first reply calls a tool."""
    server = serve(
        lambda request: stream(*(part for part in (later if request.index else first) if isinstance(part, bytes)))
    )
    run(workspace, server, AGENT | {"api": api})
    return [request.body for request in server.received]


def test_a_tool_turn_goes_back_with_its_reasoning_and_signatures(workspace, serve):
    signature = {"google": {"thought_signature": "abc"}}
    call = {"index": 0, "id": "c1", "function": {"name": "f", "arguments": "{}"}, "extra_content": signature}
    pieces = ({"text": "So"}, {"text": " then"}, {"signature": "xyz"})
    details = [delta(reasoning_details=[{"type": "reasoning.text", "index": 0} | piece]) for piece in pieces]
    first = [delta(reasoning_content="Hm"), delta(reasoning_content="m"), *details, delta(tool_calls=[call]), DONE]
    later = [delta(reasoning_content="Done"), delta(content="Yes"), DONE]
    _, called, _, answered, _ = conversation(workspace, serve, "chat", first, later)[2]["messages"]
    assert (called["reasoning_content"], called["tool_calls"][0]["extra_content"]) == ("Hmm", signature)
    assert called["reasoning_details"] == [
        {"type": "reasoning.text", "index": 0, "text": "So then", "signature": "xyz"}
    ]
    assert answered == {"role": "assistant", "content": "Yes", "reasoning_content": "Done"}


def test_a_plain_conversation_goes_on_without_its_reasoning(workspace, serve):
    said = [delta(reasoning_content="Hm"), delta(content="Yes"), DONE]
    assert conversation(workspace, serve, "chat", said, said)[1]["messages"][1] == {
        "role": "assistant",
        "content": "Yes",
    }


def test_anthropic_gets_its_thinking_blocks_before_the_call(workspace, serve):
    *opening, stop_reason, stop = REPLIES["messages"](thought=9, summary=2, answer=0)
    redacted = named(type="content_block_start", index=1, content_block={"type": "redacted_thinking", "data": "xyz"})
    first = [*opening, redacted, PIECES["messages"](2, "call", "f", '{"a": 1}'), stop_reason, stop]
    _, called, _ = conversation(workspace, serve, "messages", first, REPLIES["messages"](answer=1))[1]["messages"]
    assert called["content"] == [
        {"type": "thinking", "thinking": WORD * 2, "signature": "abc"},
        {"type": "redacted_thinking", "data": "xyz"},
        {"type": "tool_use", "id": "id2", "name": "f", "input": {"a": 1}},
    ]


def test_the_responses_api_gets_its_reasoning_item_before_the_call(workspace, serve):
    *opening, completed = REPLIES["responses"](thought=9, answer=0)
    first = [*opening, PIECES["responses"](1, "call", "f", '{"a": 1}'), completed]
    _, reasoning, call, _ = conversation(workspace, serve, "responses", first, REPLIES["responses"](answer=1))[1][
        "input"
    ]
    assert reasoning == {"type": "reasoning", "id": "rs_1", "summary": [], "encrypted_content": "abc"}
    assert call["type"] == "function_call"


REDIRECT = [b"HTTP/1.1 308 X\r\nLocation: http://me:hush@127.0.0.1/v2/chat?key=hush\r\nContent-Length: 0\r\n\r\n"]


def test_a_redirect_is_told_without_its_secrets_and_is_not_followed(workspace, serve):
    said = run(workspace, server := serve(REDIRECT), {"input_tokens": 4, "requests": 1}, expect=1)
    assert workspace.rounds()[0].requests[0].error == "HTTP 308: it redirects to http://127.0.0.1/v2/chat"
    assert ("final address as `url`" in said, "hush" in said + workspace.stored_text()) == (True, False)
    assert len(server.received) == 1


def check(workspace, serve, script, **keys):
    workspace.write("q.jsonl", json.dumps({"question": "2 + 2?", "answer": 4}))
    engine = {"driver": "openai", "model": "m", "url": serve(script).url}
    workspace.spec(engine=engine, checks={"answers": {"file": "q.jsonl"}} | keys)
    workspace.cli("run", "r")
    return workspace.export()["checks"][0]


def answered(content, finish_reason="stop"):
    return reply({"choices": [{"message": {"content": content}, "finish_reason": finish_reason}]})


def test_a_check_says_what_to_do_where_a_temperature_of_0_is_refused(workspace, serve):
    def script(request):
        refusal = b'{"error": {"message": "Unsupported value: \'temperature\' does not support 0 with this model."}}'
        parts = [{"type": "thinking", "thinking": [{"type": "text", "text": "5?"}]}, {"type": "text", "text": "4"}]
        return plain(400, refusal) if "temperature" in (request.body or {}) else answered(parts)

    assert "`checks.extra_body: {temperature: null}`" in check(workspace, serve, script)["unsupported"]
    assert check(workspace, serve, script, extra_body={"temperature": None})["passed"] == 1


@pytest.mark.parametrize(("script", "words"), [(answered("4", "abort"), "gave up"), (REDIRECT, "redirects to http")])
def test_a_check_takes_an_abort_or_a_redirect_for_no_answer(workspace, serve, script, words):
    assert words in check(workspace, serve, script)["unsupported"]


@pytest.mark.parametrize(("api", "code"), [("responses", 2), ("chat", 0)])
def test_sglang_cannot_force_a_length_on_the_responses_api(workspace, api, code):
    engine = {"driver": "sglang", "url": "http://127.0.0.1:1", "model": "m", "tokenizer": "words"}
    workspace.spec(engine=engine, workloads={"w": {"api": api, "input_tokens": 4, "ignore_eos": True}})
    assert ("ignores this on the responses API" in workspace.cli("plan", "r", expect=code).output) == bool(code)


@pytest.mark.parametrize(
    ("rows", "kind"),
    [
        ([(1, [0.5, -1e-05]), (0, [0, 1])], None),
        ([(0, "AACAPw=="), (1, "AAAAQA==")], None),
        ([(0, [0.5, 1]), (0, [0.5, 1])], "malformed"),
        ([(0, [0.5, 1]), (2, [0.5, 1])], "malformed"),
        ([(0, [0.5, 1]), (1, [None, None])], "malformed"),
        ([(0, [0.5, 1]), (1, [0.5, "NaN"])], "malformed"),
        ([(0, [0.5, 1]), (1, [0.0, -0.0])], "malformed"),
        ([(0, "AACAPw=="), (1, "AAAAAA==")], "malformed"),
        ([(0, "AACAPw=="), (1, "AADAfw==")], "malformed"),  # NaN
        ([(0, "error: busy"), (1, "error: busy")], "malformed"),
        ([(0, [0.5, 1]), (1, [0.5])], "malformed"),
        ([(0, [[0.5, 1]]), (1, [[0.5, 1], [1, 2]])], None),  # a vector for each token
    ],
)
def test_embeddings_must_be_numbers_and_one_for_each_text(rows, kind):
    decoded = APIS["embeddings"].reply_to({"input": ["a", "b"]})()
    decoded.feed([1, json.dumps({"data": [{"index": index, "embedding": vector} for index, vector in rows]}).encode()])
    decoded.end(1)
    assert (decoded.failure and decoded.failure[0]) == kind
