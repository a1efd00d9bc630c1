"""The answers check, from a file of questions to the gate, against servers whose replies are known."""

import csv
import io
import json
import re
import threading

import pytest

from tests.support.model_server import chat_model, reply
from tests.support.scripted import plain


def write(workspace, lines):
    workspace.write("q.jsonl", "".join(json.dumps(line) + "\n" for line in lines))


def prompt(body):
    """Without the request for a mark."""
    return body["messages"][-1]["content"].partition("\n\nEnd your reply")[0]


def doubler(wrong=(), errors=()):
    def answer(body):
        number = int(prompt(body).split()[1])
        return 500 if number in errors else f"{number} + {number}\n#### {2 * number + (number in wrong)}"

    return chat_model(answer)


@pytest.fixture
def compare(workspace, serve):
    def run(count, old, new, no_worse_than_pct=5, **keys):
        write(workspace, ({"question": f"Double {n}", "answer": 2 * n} for n in range(count)))
        workspace.spec(
            **{
                "engine": {"driver": "openai", "model": "m"},
                "variants": {"old": {"url": serve(old).url}, "new": {"url": serve(new).url}},
                "baseline": "old",
                "varies": ["url"],
                "disclose": ["questions"],
                "checks": {"answers": {"file": "q.jsonl"}},
                "claims": [{"metric": "pass_rate", "label": "answers", "no_worse_than_pct": no_worse_than_pct}],
            }
            | keys
        )
        run.said = workspace.cli("run", "r").output
        return workspace.export()

    return run


@pytest.fixture
def ask(workspace, serve):
    def run(lines, script, expect=0, **keys):
        write(workspace, lines)
        run.server = serve(script)
        engine = {"driver": "openai", "model": "m", "url": run.server.url}
        workspace.spec(engine=engine, checks={"answers": {"file": "q.jsonl"} | keys}, disclose=["questions"])
        result = workspace.cli("run", "r", expect=expect)
        return result.stderr if expect else workspace.export()["checks"][0]

    return run


def test_each_answer_is_compared_as_it_looks(ask):
    cases = [
        ({"answer": 18}, "It makes 9 twice.\nFinal answer: $18.00.", True),
        ({"answer": "Twice 617.\n#### 1,234"}, "\\boxed{1234}", True),
        ({"answer": 0.1}, "1/10", True),
        ({"answer": 3.1416, "tolerance": 0.01}, "3.14", True),
        ({"answer": 3.1416}, "3.14", False),
        ({"answer": 18}, "17, 18 or 19", False),
        ({"answer": "B"}, "Final answer: (B).", True),
        ({"answer": "Iron", "choices": ["Tin", "Iron"]}, "B", True),
        ({"answer": ["NYC", "New York"]}, "Final answer: new york.", True),
        ({"answer": "3.10", "kind": "text"}, "3.1", False),
        ({"answer": True}, "True", True),
    ]
    lines = [line | {"question": str(index)} for index, (line, _, _) in enumerate(cases)]
    found = ask(lines, chat_model(lambda body: cases[int(prompt(body).split()[0])][1]), instruction="Be brief.")
    assert [case["passed"] for case in found["cases"]] == [passes for _, _, passes in cases]
    assert (found["passed"], found["total"], found["recomputed"]) == (8, 11, True)
    assert "7\n\nA. Tin\nB. Iron\n\nBe brief." in [prompt(one.body) for one in ask.server.received if one.body]


def test_a_mark_is_asked_for_unless_the_instruction_names_one(ask):
    image = {"role": "user", "content": [{"type": "text", "text": "What?"}]}
    lines = [{"question": "Sum?", "answer": 30}, {"messages": [image], "answer": "B"}]
    ask(lines, lambda _: reply({"choices": [{"message": {"content": "30"}}]}))
    number, choice = (one.body["messages"][-1]["content"] for one in ask.server.received if one.body)
    assert number == 'Sum?\n\nEnd your reply with a line that says "Final answer:" and then only the number.'
    assert "only the letter" in choice[1]["text"]
    ask(lines[:1], chat_model(lambda _: "30"), instruction="Put it in \\boxed{}.")
    assert ask.server.received[-1].body["messages"][-1]["content"] == "Sum?\n\nPut it in \\boxed{}."


def test_unmarked_replies_fail_and_are_counted_apart_even_where_the_questions_are_private(workspace, serve):
    said = ["I cannot solve this. See page 30", "Final answer: 30", "Final answer: 31"]
    write(workspace, [{"question": str(index), "answer": 30} for index in range(3)])
    one_server(workspace, serve(chat_model(lambda body: said[int(prompt(body))])))
    workspace.cli("run", "r")
    (check,) = workspace.export()["checks"]
    assert (check["passed"], check["unmarked"], check["total"]) == (1, 1, 3)
    assert "unmarked-answers" in workspace.codes()
    workspace.cli("render")
    assert "1 unmarked" in (workspace.root / "docs/reports/r/index.md").read_text()


@pytest.mark.slow
def test_nothing_is_better_for_the_baselines_unmarked_replies(compare):
    (pair,) = compare(20, chat_model(lambda _: "It is twice that."), doubler())["check_comparisons"]
    assert (pair["gained"], pair["verdict"]) == (20, "inconclusive")


def test_a_reply_that_was_cut_off_fails_and_the_page_says_so(ask, workspace):
    def script(request):
        if not request.body:
            return plain(404)
        return reply({"choices": [{"message": {"content": "#### 1"}, "finish_reason": prompt(request.body)}]})

    found = ask([{"prompt": ending, "answer": 1} for ending in ("stop", "length")], script)
    assert [case["passed"] for case in found["cases"]] == [True, False]
    assert "unanswered-cases" in workspace.codes()
    assert "every reply was cut off" in ask([{"prompt": "length", "answer": 1}], script)["unsupported"]


def test_a_repeated_question_counts_once(ask):
    found = ask([{"question": "Double 2", "answer": 4}] * 3, doubler())
    assert (found["total"], "2 lines" in found["note"]) == (1, True)


def test_questions_can_be_out_at_once_and_keep_their_order(ask):
    together = threading.Barrier(3, timeout=20)
    lines = [{"question": str(n), "answer": n} for n in range(6)]
    found = ask(lines, chat_model(lambda body: (together.wait(), prompt(body))[1]), concurrency=3)
    assert [(case["reply"], case["passed"]) for case in found["cases"]] == [(str(n), True) for n in range(6)]


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ({"answer": 1}, '"question"'),
        ({"question": "q"}, "no `answer`"),
        ({"question": "q", "answer": " "}, "empty"),
        ({"question": "q", "answer": float("nan")}, "a number or a text"),
        ({"question": "q", "answer": "many", "kind": "number"}, "must be a number"),
        ({"question": "q", "answer": 1, "choices": ["x", "y"]}, "from 0 or from 1"),
        ({"question": "q", "answer": "1", "choices": ["x", "y"]}, "A to B"),
        ({"question": "q", "answer": "C", "choices": ["x", "y"]}, "A to B"),
        ({"question": "q", "answer": 1, "tolerance": "5%"}, "plain, positive"),
        ({"question": "first", "answer": 2}, "with another answer"),
    ],
)
def test_a_bad_line_stops_the_run_before_it_starts(ask, workspace, line, words):
    said = ask([{"question": "first", "answer": 1}, line], doubler(), expect=2)
    assert ("q.jsonl:2" in said, words in said, workspace.runs()) == (True, True, [])


@pytest.mark.slow
def test_a_loss_is_told_with_its_flips_everywhere(compare, workspace):
    found = compare(60, doubler(wrong=[0, 1, 2]), doubler(wrong=range(1, 19)))
    (pair,) = found["check_comparisons"]
    assert [pair[key] for key in ("both", "lost", "gained", "neither", "verdict")] == [41, 16, 1, 2, "worse"]
    assert (pair["difference_points"], pair["change_pct"]) == pytest.approx((-25, 100 * (42 / 57 - 1)))
    flips = list(
        csv.DictReader(io.StringIO(workspace.cli("export", "r", "--format", "csv", "--table", "flips").stdout))
    )
    assert [(row["case"], row["flip"]) for row in flips] == [
        *((f"case {n}", "lost") for n in range(4, 20)),
        ("case 1", "gained"),
    ]
    assert "regressed" in workspace.cli("gate", "r", expect=1).stdout
    workspace.cli("render")
    page = (workspace.root / "docs/reports/r/index.md").read_text()
    assert found["headline"]["text"].startswith("new fails the author's claim on pass rate (answers): 42/60 against 57")
    for text in (compare.said, page, workspace.cli("export", "r", "--format", "markdown").stdout):
        assert "new is worse than old: 42/60 against 57/60, -25.0 points" in text
    assert "it answered 7, not 6" in page


@pytest.mark.slow
@pytest.mark.parametrize(
    ("old", "new", "margin", "code", "forgiven"),
    [
        ({}, {}, 20, 0, 0),
        ({}, {}, 1, 3, 0),  # 40 cases alike don't show that it is within 1%
        ({}, {"wrong": [1, 2]}, 1, 3, 3),
        ({}, {"errors": range(15)}, 5, 1, 1),
        ({"errors": range(15)}, {"wrong": range(15)}, 20, 3, 3),
    ],
)
def test_the_gate(compare, workspace, old, new, margin, code, forgiven):
    compare(40, doubler(**old), doubler(**new), margin)
    workspace.cli("gate", "r", expect=code)
    workspace.cli("gate", "r", "--allow-not-shown", expect=forgiven)


@pytest.mark.slow
def test_nothing_is_better_for_the_baselines_errors(compare):
    (pair,) = compare(30, doubler(errors=range(15)), doubler())["check_comparisons"]
    assert (pair["gained"], pair["verdict"]) == (15, "inconclusive")


def wordy(request):
    """Right in the end, but cut off before it, except in two cases."""
    if not request.body:
        return plain(404)
    number = int(prompt(request.body).split()[1])
    return reply(
        {"choices": [{"message": {"content": str(2 * number)}, "finish_reason": "length" if number > 1 else "stop"}]}
    )


@pytest.mark.slow
def test_a_result_that_turns_on_cut_off_replies_is_not_trusted(compare):
    found = compare(20, wordy, doubler(wrong=range(5)))
    assert (found["check_comparisons"][0]["verdict"], found["claims"][0]["status"]) == ("inconclusive", "not-shown")
    found = compare(20, doubler(), wordy)
    assert (found["claims"][0]["status"], found["claims"][0]["certainty"]) == ("fails", "low")
    assert found["headline"]["reasons"][0]["code"] == "unanswered-cases"
    assert any("new often gave no whole reply" in conclusion["text"] for conclusion in found["conclusions"])


@pytest.mark.slow
def test_a_difference_that_was_not_declared_confounds_it(compare, serve):
    other = {"url": serve(doubler(wrong=range(12))).url, "model": "other"}
    found = compare(12, doubler(), doubler(), variants={"old": {"url": serve(doubler()).url}, "new": other})
    assert (found["headline"]["certainty"], found["headline"]["reasons"][0]["code"]) == (
        "very-low",
        "undeclared-difference",
    )


@pytest.mark.slow
def test_runs_are_paired_by_question_and_never_by_line(compare, workspace):
    compare(12, doubler(wrong=[3]), doubler(wrong=[3]))
    lines = [{"question": f"Double {n}", "answer": 2 * n} for n in range(12)]
    write(workspace, lines[::-1])
    workspace.cli("run", "r", "--only", "new")
    (pair,) = workspace.export()["check_comparisons"]
    assert (pair["both"], pair["neither"], pair["file"] != pair["baseline_file"]) == (11, 1, True)
    write(workspace, [*lines[1:], {"question": "Double 50", "answer": 100}])
    workspace.cli("run", "r", "--only", "new")
    found = workspace.export()
    assert "only 11 of 12 cases" in found["check_comparisons"][0]["reason"]
    assert found["claims"][0]["status"] == "not-shown"


@pytest.mark.slow
def test_a_nightly_is_set_against_the_run_before(workspace, serve):
    write(workspace, ({"question": f"Double {n}", "answer": 2 * n} for n in range(12)))
    wrong = []
    workspace.spec(
        variants={
            "before": {"run": "previous"},
            "now": {"driver": "openai", "model": "m", "url": serve(doubler(wrong)).url},
        },
        baseline="before",
        workloads={"w": {"dataset": workspace.dataset(), "requests": 1, "warmup": 0}},
        rounds=1,
        checks={"answers": {"file": "q.jsonl"}},
        claims=[{"metric": "pass_rate", "no_worse_than_pct": 5}],
    )
    workspace.cli("run", "r")
    assert "no earlier run to compare with" in workspace.cli("gate", "r", "--allow-not-shown").stdout
    wrong += range(10)
    workspace.cli("run", "r")
    assert "10 cases lost" in workspace.cli("gate", "r", expect=1).stdout


def one_server(workspace, server, **keys):
    engine = {"driver": "openai", "model": "m", "url": server.url}
    workspace.spec(engine=engine, checks={"answers": {"file": "q.jsonl"}}, **keys)


def test_a_line_is_sent_whole_or_the_rest_is_named(workspace, serve):
    line = {"question": "Which?", "options": ["cat", "dog"], "answer": "B", "system": "Be brief.", "context": "Pets"}
    write(workspace, [line, {"question": "Largest ocean?", "answer": "Pacific Ocean"}])
    one_server(
        workspace, server := serve(chat_model(lambda body: "Final answer: The Pacific Ocean")), disclose=["questions"]
    )
    assert "not sent: context" in workspace.cli("plan", "r").stdout
    workspace.cli("run", "r")
    request = 'End your reply with a line that says "Final answer:" and then only the letter of your choice.'
    first = next(one.body["messages"] for one in server.received if one.body)
    assert [message["content"] for message in first] == ["Be brief.", f"Which?\n\nA. cat\nB. dog\n\n{request}"]
    (check,) = workspace.export()["checks"]
    assert "not sent: context" in check["note"]
    assert (check["cases"][1]["question"].startswith("Largest ocean?"), check["cases"][1]["passed"]) == (True, True)


def test_a_slip_in_a_key_or_a_label_is_refused_before_anything_is_asked(workspace, serve):
    write(workspace, [{"question": "Pi?", "answer": 3.14, "tolerence": 0.01}])
    one_server(
        workspace, server := serve(doubler()), claims=[{"metric": "pass_rate", "label": "answer", "at_least": 1}]
    )
    assert "should probably be `tolerance`" in workspace.cli("run", "r", expect=2).stderr
    write(workspace, [{"question": "Pi?", "answer": 3.14}])
    assert "Did you mean 'answers'?" in workspace.cli("run", "r", expect=2).stderr
    assert server.received == []


def test_a_page_of_checks_alone_says_what_was_checked_and_when(workspace, serve):
    write(workspace, [{"question": "Double 2", "answer": 4}])
    one_server(workspace, serve(doubler()))
    workspace.cli("run", "r")
    workspace.cli("render")
    page = (workspace.root / "docs/reports/r/index.md").read_text()
    assert re.search(r"Measured \d+ \w+ 20\d\d", page)
    assert ("openai" in page, "say nothing about the engines" in page) == (True, False)


@pytest.mark.parametrize("models", [("q8.gguf", "q4.gguf"), ("q8", "q4")])
def test_a_server_that_has_other_weights_than_the_spec_says_is_not_scored(workspace, serve, models):
    props = {"model_path": "/models/q8.gguf", "total_slots": 1, "build_info": "b1"}
    props["default_generation_settings"] = {"n_ctx": 256}
    server = serve(lambda one: reply(props) if one.path == "/props" else doubler()(one))
    write(workspace, [{"question": "Double 2", "answer": 4}])
    workspace.spec(
        engine={"driver": "llama.cpp", "url": server.url},
        variants={name: {"model": model} for name, model in zip("ab", models, strict=True)},
        checks={"answers": {"file": "q.jsonl"}},
    )
    assert "but its server answers with q8.gguf" in workspace.cli("run", "r", expect=1).stderr
    assert [check["variant"] for check in workspace.export()["checks"]] == ["a"]
