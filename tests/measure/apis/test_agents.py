"""Conversations in which the model calls tools."""

import json

import pytest

from tests.support.dialects import reply, run

TOOLS = [{"type": "function", "function": {"name": "look", "parameters": {"type": "object"}}}]
CALL, WORD = ("call", "look", '{"at": 1}'), ("text", "Done.")
AGENT = {"dataset": "d.jsonl", "turns": 3, "requests": 1, "tool_result_tokens": 5}


@pytest.fixture
def agent(workspace, serve):
    """Runs one conversation, whose replies are given in turn."""

    def converse(api, *replies, line=(), **keys):
        workspace.write("d.jsonl", json.dumps({"prompt": "Find it.", "tools": TOOLS} | dict(line)))
        server = serve(lambda request: reply(api, *replies[request.index % len(replies)]))
        run(workspace, server, AGENT | {"api": api} | keys)
        return [request.body for request in server.received]

    return converse


def test_calls_go_back_as_calls_each_with_a_result_of_the_set_size(agent):
    *_, last = agent("chat", [("reasoning", "hm"), ("text", "Looking."), CALL, CALL], [WORD])
    task, called, first, second, answer, next_turn = last["messages"]
    function = {"name": "look", "arguments": '{"at": 1}'}
    calls = [{"id": name, "type": "function", "function": function} for name in ("id2", "id3")]
    assert called == {"role": "assistant", "content": "Looking.", "tool_calls": calls, "reasoning_content": "hm"}
    results = [(one["role"], one["tool_call_id"], len(one["content"].split())) for one in (first, second)]
    assert results == [("tool", "id2", 5), ("tool", "id3", 5)]
    assert [one["content"] for one in (task, answer, next_turn)] == ["Find it.", "Done.", "Go on."]
    assert last["tools"] == TOOLS


def test_the_responses_api_gets_them_as_items(agent):
    _, called, result = agent("responses", [CALL])[1]["input"]
    assert called == {"type": "function_call", "call_id": "id0", "name": "look", "arguments": '{"at": 1}'}
    assert (result["type"], result["call_id"], len(result["output"].split())) == ("function_call_output", "id0", 5)


def test_anthropics_api_gets_all_results_in_one_turn(agent):
    _, called, results = agent("messages", [CALL, CALL])[1]["messages"]
    assert called["content"] == [{"type": "tool_use", "id": f"id{n}", "name": "look", "input": {"at": 1}} for n in "01"]
    assert (results["role"], [block["tool_use_id"] for block in results["content"]]) == ("user", ["id0", "id1"])


def test_a_call_that_was_cut_off_goes_back_as_valid_json(agent):
    [call] = agent("chat", [("call", "look", '{"at": "somewh')])[1]["messages"][1]["tool_calls"]
    assert json.loads(call["function"]["arguments"]) == {"text": '{"at": "somewh'}


def test_results_put_off_the_users_next_turn(agent):
    said = [{"role": "user", "content": text} for text in ("One.", "Two.", "Three.")]
    *_, last = agent("chat", [CALL], [WORD], line={"prompt": None, "messages": said})
    assert [one["content"] for one in last["messages"] if one["role"] == "user"] == ["One.", "Two."]


def test_a_tool_takes_its_delay_and_a_user_thinks(agent, workspace):
    agent("chat", [CALL], [WORD], tool_delay_s=0.15, think_s=0.01)
    first, second, third = workspace.rounds()[0].requests
    assert [(one.turn, one.tool_calls) for one in (first, second, third)] == [(1, 1), (2, 0), (3, 1)]
    assert second.start_us - first.end_us >= 149_000
    assert third.start_us - second.end_us >= 9_000


def test_time_and_cache_hits_are_given_by_turn(workspace, serve):
    server = serve(lambda request: reply("chat", 0.02 * (len(request.body["messages"]) - 1), CALL))
    said = run(workspace, server, {"input_tokens": 4, "turns": 2, "requests": 2, "extra_body": {"tools": TOOLS}})
    first, second = workspace.export()["turns"]
    assert [(row["turn"], row["requests"], row["called_tools"]) for row in (first, second)] == [(1, 2, 2), (2, 2, 2)]
    assert (second["ttft_p50_ms"] >= 40, second["prefix_hit_rate"]) == (True, 0.75)
    assert "in turn 2, whose prompts have 40 tokens, 75% of them cached" in said


def test_tools_change_the_fingerprint_as_they_change_what_is_sent(workspace, serve):
    """The release sent such calls back as text, so its runs can't be set against these."""
    server, marks = serve(reply("chat", CALL)), []
    for extra in ({}, {"seed": 1}, {"tools": TOOLS}):
        run(workspace, server, {"input_tokens": 4, "turns": 2, "requests": 1, "extra_body": extra})
        marks.append(workspace.rounds()[0].fingerprint)
    assert marks[0] == marks[1] != marks[2]


@pytest.mark.slow
def test_workers_carry_on_an_agents_conversation(agent):
    bodies = agent("messages", [CALL], requests=2, concurrency=2, workers=2, images={"width": 16, "height": 16})
    assert sorted(len(body["messages"]) for body in bodies) == [1, 1, 3, 3, 5, 5]
