"""What each kind of workload sends, as a server sees it. A word is a token."""

import json

import pytest

from tests.support.scripted import DONE, delta, plain, stream, usage


def echo_length(request):
    if not request.body:
        return plain(404)
    words = len(str(request.body.get("prompt")).split())
    return stream(delta(content="an answer"), delta("stop"), usage(request.body["max_tokens"], words), DONE)


@pytest.fixture
def sent(workspace, serve):
    """Returns the bodies that the server got."""

    def run(**workload):
        server = serve(echo_length)
        workspace.spec(
            engine={"driver": "openai", "url": server.url, "model": "m", "tokenizer": "words"},
            workloads={"w": {"warmup": 0} | workload},
            rounds=1,
        )
        workspace.cli("run", "r")
        return [request.body for request in server.received if request.body]

    return run


def words(bodies):
    return [body["prompt"].split() for body in bodies]


def test_lengths_are_drawn_from_their_ranges(sent):
    ranges = {"input_tokens": {"min": 5, "max": 8}, "output_tokens": {"min": 2, "max": 3}}
    bodies = sent(api="completions", requests=40, **ranges)
    assert {len(prompt) for prompt in words(bodies)} == {5, 6, 7, 8}
    assert {body["max_tokens"] for body in bodies} == {2, 3}


def test_prefill_is_swept_by_length_with_one_output_token(sent, workspace):
    bodies = sent(api="completions", input_tokens=[10, 300], output_tokens=1, requests=1)
    assert [len(prompt) for prompt in words(bodies)] == [10, 300]
    for cell in workspace.export()["cells"]:
        assert cell["prefill_tok_s"] == pytest.approx(cell["length"] / cell["ttft_p50_ms"] * 1e3)
        assert cell["tpot_p50_ms"] is None


def test_prefixes_are_shared_and_depth_is_not(sent):
    prompts = words(sent(api="completions", input_tokens=4, prefix_tokens=30, prefixes=2, depth=20, requests=6))
    assert {len(prompt) for prompt in prompts} == {54}
    assert len({tuple(prompt[:30]) for prompt in prompts}) == 2
    assert len({tuple(prompt[30:50]) for prompt in prompts}) == 6


@pytest.mark.parametrize(("keys", "counts"), [({"requests": [2, 5]}, [2, 5]), ({"requests_per_stream": 2}, [2, 6])])
def test_requests_scale_with_concurrency_or_are_given_for_each_level(sent, workspace, keys, counts):
    sent(dataset="builtin:chat", concurrency=[1, 3], **keys)
    assert [cell["requests"] for cell in workspace.export()["cells"]] == counts


def test_sampling_settings_and_extra_fields_are_sent_and_recorded(sent, workspace):
    keys = {"temperature": 0.5, "top_p": 0.9, "top_k": 20}
    extra = {"chat_template_kwargs": {"enable_thinking": False}, "stream_options": None}
    (body,) = sent(dataset="builtin:chat", requests=1, extra_body=extra, **keys)
    assert body.items() >= keys.items()
    assert (body["chat_template_kwargs"], "stream_options" in body) == ({"enable_thinking": False}, False)
    assert workspace.runs()[0].manifest.workloads["w"].items() >= (keys | {"extra_body": extra}).items()


def sharegpt(workspace):
    said = [("system", "Be brief."), ("human", "Why?"), ("gpt", "a b c"), ("human", "And?"), ("gpt", "d e")]
    entries = [{"conversations": []}, {"conversations": [{"from": who, "value": text} for who, text in said]}]
    workspace.write("share.json", json.dumps(entries, indent=2))
    return "share.json"


def test_a_sharegpt_file_gives_first_turns_and_reply_lengths(sent, workspace):
    (body,) = sent(dataset=sharegpt(workspace), output_tokens="dataset", requests=1)
    assert body["messages"] == [{"role": "system", "content": "Be brief."}, {"role": "user", "content": "Why?"}]
    assert body["max_tokens"] == 3


def test_a_conversation_carries_the_servers_own_replies_after_a_pause(sent, workspace):
    _, second = sent(dataset=sharegpt(workspace), turns=5, think_s=0.1, requests=1)
    assert [message["content"] for message in second["messages"]] == ["Be brief.", "Why?", "an answer", "And?"]
    before, after = workspace.rounds()[0].requests
    assert after.start_us - before.end_us > 95_000


@pytest.mark.parametrize(("keys", "starts_ms"), [({}, [0, 50, 200]), ({"rate": 20}, [0, 25, 100])])
def test_a_trace_is_replayed_with_its_times_lengths_and_shared_blocks(sent, workspace, keys, starts_ms):
    rows = [(1200, 25, 4, [1, 3, 4]), (1000, 20, 2, [1, 2]), (1050, 7, 3, [5])]
    names = ("timestamp", "input_length", "output_length", "hash_ids")
    workspace.write("t.jsonl", "\n".join(json.dumps(dict(zip(names, row, strict=True))) for row in rows))
    bodies = sent(api="completions", trace="t.jsonl", trace_block_tokens=10, **keys)
    first, second, third = words(sorted(bodies, key=lambda body: body["max_tokens"]))
    assert (len(first), len(second), len(third)) == (20, 7, 25)
    assert first[:10] == third[:10]
    assert first[10:20] != third[10:20]
    assert [request.start_us / 1e3 for request in workspace.rounds()[0].requests] == pytest.approx(starts_ms, abs=0.01)
