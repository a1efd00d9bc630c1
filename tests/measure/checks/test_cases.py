"""The JSON, tool and retrieval checks, against servers that answer rightly, wrongly, or not at all."""

import itertools
import json
import re

import pytest

from tests.support.model_server import chat_model, reply
from tests.support.scripted import HANG, HEAD, chunk, plain


@pytest.fixture
def check(workspace, serve):
    """Runs one check, and returns it as stored."""

    def run(name, answer, keys=None, seed=0, rounds=1, expect=0, **model):
        run.server = serve(chat_model(answer, **model))
        workspace.spec(
            engine={"driver": "openai", "url": run.server.url, "model": "m"},
            workloads={"w": {"dataset": workspace.dataset(), "requests": 1, "warmup": 0}},
            checks={name: keys},
            rounds=rounds,
            seed=seed,
            disclose=["questions"],
        )
        result = workspace.cli("run", "r", expect=expect)
        if expect:
            return result.stderr
        (found,) = [check for _, findings in workspace.runs()[-1].findings() for check in findings.checks]
        return found

    return run


def lines(workspace, *cases):
    workspace.write("cases.jsonl", "\n".join(map(json.dumps, cases)))
    return {"file": "cases.jsonl"}


def prompt(body):
    return body["messages"][-1]["content"]


def questions(server):
    return [prompt(r.body) for r in server.received if r.body and r.body.get("stream") is False]


def instance(schema):
    if "enum" in schema:
        return schema["enum"][0]
    if schema["type"] == "object":
        return {key: instance(value) for key, value in schema["properties"].items()}
    if schema["type"] == "array":
        return [instance(schema["items"])] * schema.get("minItems", 0)
    return {"string": "x", "integer": 1, "boolean": True}[schema["type"]]


def by_schema(body):
    return json.dumps(instance(body["response_format"]["json_schema"]["schema"]))


def test_json_has_24_cases_once_for_each_variant_and_an_interval(check, workspace):
    found = check("json", by_schema, rounds=3)
    assert (found.passed, found.total) == (24, 24)
    assert all(json.loads(case.reply) and case.reason for case in found.cases)
    assert "engine enforced" in found.note
    assert len(questions(check.server)) == 24 + 1
    (exported,) = workspace.export()["checks"]
    assert exported["low"] == pytest.approx(0.025 ** (1 / 24))
    assert "smoke-check" in workspace.codes()


def test_generated_cases_follow_the_seed(check):
    asked = [check("json", by_schema, {"cases": 6}, seed) and questions(check.server) for seed in (0, 0, 1)]
    assert asked[0] == asked[1] != asked[2]


def test_json_fails_on_prose_and_says_that_nothing_was_enforced(check):
    found = check("json", lambda _: "Sure! Here it is.", {"cases": 6})
    assert (found.passed, found.total) == (0, 6)
    assert "did not enforce" in found.note


def test_each_wrong_json_reply_fails_with_its_reason(check, workspace):
    schema = {"type": "object", "properties": {"n": {"type": "number"}}, "required": ["n"]}
    replies = {
        '{"n": 1}': "satisfies",
        '{"n": "1"}': "at $.n",
        "{}": "required",
        '{"n": NaN}': "not JSON",
        '```json\n{"n": 1}\n```': "not JSON",
        '{"n": 1} and more': "not JSON",
        "[" * 100_000: "nested too deeply",
        "refuse": "HTTP 400",
    }
    keys = lines(workspace, *({"prompt": text, "schema": schema} for text in replies))
    found = check("json", lambda body: 400 if prompt(body) == "refuse" else prompt(body), keys)
    assert (found.passed, found.total) == (1, 8)
    assert all(words in case.reason for words, case in zip(replies.values(), found.cases, strict=True))
    assert "cases.jsonl" in [source["name"] for source in workspace.export()["sources"]]


def right_call(body):
    text = prompt(body)
    if match := re.match(r"What is the weather in (.+) now, in (\w+)", text):
        return [("get_weather", json.dumps({"city": match[1], "unit": match[2]}))]
    if match := re.match(r"Start a timer for (\d+)", text):
        return [("start_timer", json.dumps({"minutes": int(match[1])}))]
    if match := re.match(r'Order (\d+) of the item "(.+)", (\w+)', text):
        return [("place_order", {"item": match[2], "quantity": int(match[1]), "express": match[3] == "with"})]
    return [("invite", json.dumps({"guests": list(re.match(r"Invite (.+) and (.+) to", text).groups())}))]


def test_tools_has_8_cases_that_can_be_passed(check):
    found = check("tools", right_call)
    assert (found.passed, found.total) == (8, 8)
    assert "get_weather" in found.cases[0].reply


def test_tools_fails_on_a_model_that_only_talks(check):
    found = check("tools", lambda _: "I would rather not.")
    assert (found.passed, found.total) == (0, 8)


def test_each_wrong_call_fails_with_its_reason(check, workspace):
    parameters = {"type": "object", "properties": {"city": {"type": "string"}, "days": {}}, "required": ["city"]}
    tools = [{"type": "function", "function": {"name": name, "parameters": parameters}} for name in ("rain", "sun")]
    good = '{"city": " oslo", "days": 1}'
    calls = {
        "right arguments": [("rain", good)],
        "called sun, not rain": [("sun", good)],
        "2 tool calls": [("rain", good)] * 2,
        "not JSON": [("rain", "{city")],
        "break the tool's schema": [("rain", '{"city": 3, "days": 1}')],
        "'Rome', not 'Oslo'": [("rain", '{"city": "Rome", "days": 1}')],
        "True, not 1": [("rain", '{"city": "Oslo", "days": true}')],
        "`days` is missing": [("rain", '{"city": "Oslo"}')],
    }
    call = {"name": "rain", "arguments": {"city": "Oslo", "days": 1}}
    keys = lines(workspace, *({"name": name, "prompt": name, "tools": tools, "call": call} for name in calls))
    found = check("tools", lambda body: calls[prompt(body)], keys)
    assert [case.passed for case in found.cases] == [True] + [False] * 7
    assert all(case.name in case.reason for case in found.cases)


def secret(text):
    return match[1] if (match := re.search(r"secret number is (\d+)", text)) else "I can't find it."


def test_retrieval_hides_a_new_secret_at_3_depths_in_3_lengths_up_to_the_limit(check):
    found = check("retrieval", lambda body: f"It is {secret(prompt(body))}.", context=4064)
    assert (found.passed, found.total) == (9, 9)
    texts = questions(check.server)[-9:]
    assert len({secret(text) for text in texts}) == 9
    assert [len(text.split()) for text in texts] == pytest.approx([1000] * 3 + [2000] * 3 + [3920] * 3, rel=0.02)
    assert [text.index("The secret") / len(text) for text in texts] == pytest.approx([0.1, 0.5, 0.9] * 3, abs=0.03)


def test_retrieval_fails_where_a_server_forgets_the_start(check):
    found = check("retrieval", lambda body: secret(" ".join(prompt(body).split()[-700:])), {"lengths": [500, 2000]})
    assert [case.passed for case in found.cases] == [True, True, True, False, False, True]


def test_retrieval_is_not_passed_by_guessing_several_numbers(check):
    assert check("retrieval", lambda body: f"{secret(prompt(body))} or 123456", {"lengths": [200]}).passed == 0


def test_retrieval_takes_the_users_cases(check, workspace):
    cases = [("It was in OSLO.", "Oslo"), ("In 1912.", 12), ("答案是北京。", "北京")]
    found = check("retrieval", prompt, lines(workspace, *({"prompt": p, "answer": a} for p, a in cases)))
    assert [case.passed for case in found.cases] == [True, False, True]


@pytest.mark.parametrize(
    ("name", "answer", "model", "reason"),
    [
        ("json", lambda _: 400, {}, "HTTP 400"),
        ("tools", lambda _: 500, {}, "HTTP 500"),
        ("tools", lambda _: "Hello.", {"sees_tools": False}, "never sees the tools"),
        ("retrieval", lambda _: "1", {}, "limit is unknown"),
        ("retrieval", lambda _: "1", {"context": 100}, "can't hold the question"),
    ],
)
def test_what_an_engine_cannot_do_is_neither_a_pass_nor_a_zero(check, workspace, name, answer, model, reason):
    check(name, answer, **model)
    (exported,) = workspace.export()["checks"]
    assert (exported["passed"], exported["total"], exported["low"]) == (None, None, None)
    assert reason in exported["unsupported"]


@pytest.mark.parametrize(
    ("name", "case", "words"),
    [
        ("json", {"prompt": "p"}, "`schema` must be"),
        ("json", {"prompt": "p", "schema": {"type": "text"}}, "not a valid JSON Schema"),
        ("json", {"prompt": "p", "schema": {"$ref": "other.json"}}, "doesn't hold"),
        ("tools", {"prompt": "p", "tools": [], "call": {"name": "f"}}, "must name one"),
        ("retrieval", {"prompt": "p", "answer": " "}, "`answer` must be"),
    ],
)
def test_a_bad_case_stops_the_run_before_it_starts(check, workspace, name, case, words):
    message = check(name, prompt, lines(workspace, case), expect=2)
    assert "cases.jsonl:1" in message
    assert words in message
    assert workspace.runs() == []


@pytest.mark.parametrize(
    "reply", [lambda: [HANG], lambda: itertools.chain([HEAD], itertools.cycle([chunk(b" "), 0.01]))]
)
def test_a_server_that_never_finishes_a_reply_ends_the_checks(workspace, serve, reply):
    server = serve(lambda request: reply() if request.body else plain(404))
    workspace.spec(
        engine={"driver": "openai", "url": server.url, "model": "m"}, checks={"json": None, "timeout_s": 0.2}
    )
    assert "The server hangs" in workspace.cli("run", "r", expect=1).stderr
    assert len(questions(server)) == 3


def test_a_model_that_reasons_is_asked_not_to_or_else_is_not_scored_as_wrong(workspace, serve):
    def thinker(request):
        if not request.body:
            return plain(404)
        thinks = request.body.get("chat_template_kwargs", {}).get("thinking", True)
        message = {"reasoning": "Hmm"} if thinks else {"content": re.search(r"\d{6}", prompt(request.body))[0]}
        choice = {"message": message, "finish_reason": "length" if thinks else "stop"}
        return reply({"choices": [choice], "usage": {"prompt_tokens": len(prompt(request.body).split())}})

    engine = {"driver": "vllm", "url": serve(thinker).url}
    workspace.spec(engine=engine, checks={"retrieval": {"lengths": [200]}, "json": {"cases": 2}})
    workspace.cli("run", "r")
    rows = {row["name"]: row for row in workspace.export()["checks"]}
    assert (rows["retrieval"]["passed"], rows["json"]["total"]) == (3, None)
    assert "asked not to reason" in rows["retrieval"]["note"]
    assert "every reply ran out of its 512 tokens while it was still reasoning" in rows["json"]["unsupported"]
