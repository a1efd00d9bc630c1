"""A whole MLPerf submission, and several outputs of a tool in one file."""

import pytest

from tests.importers.formats.test_formats import BLOCK
from tests.importers.results import columns, imported, refusal


def test_an_mlperf_submission_ranks_the_systems_on_each_benchmark(workspace):
    speeds = {("one", "large"): 100, ("two", "large"): 150, ("one", "small"): 900, ("two", "small"): 700}
    for (system, model), speed in speeds.items():
        folder = f"closed/results/{system}/{model}/Offline"
        summary = f"MLPerf Results Summary\nScenario : Offline\nTokens per second: {speed}\nResult is : VALID\n"
        workspace.write(f"{folder}/performance/run_1/mlperf_log_summary.txt", summary)
        workspace.write(f"{folder}/accuracy/mlperf_log_summary.txt", "\nNo warnings encountered during test.\n")
    conclusions = imported(workspace, "closed")["conclusions"]
    assert {one["best"] for one in conclusions if one["kind"] == "ranking"} == {"two-large", "one-small"}


def reply(speed, prompt=20):
    return f"total duration: 5s\nprompt eval count: {prompt} token(s)\neval rate: {speed}.00 tokens/s\n"


@pytest.mark.parametrize("title", ["$ ollama run {} --verbose\n", "=== Model: {} ===\n"])
def test_ollamas_models_meet_though_their_templates_differ(workspace, title):
    workspace.write("a.txt", title.format("a:8b") + reply(40) + reply(40, 90) + title.format("b:3b") + reply(80, 39))
    export = imported(workspace, "a.txt")
    assert columns(export["cells"], "workload", "rounds", "user_tok_s") == [("short", 2, 40), ("short", 1, 80)]


def test_replies_that_may_be_of_several_models_are_not_averaged(workspace):
    workspace.write("a.txt", f"first\n{reply(40)}second\n{reply(11)}")
    assert "ollama run MODEL" in refusal(workspace, "a.txt")


@pytest.mark.parametrize(
    ("titles", "rounds"),
    [
        (["=== fp8 ===  ", "=== bf16 ==="], [1, 1]),
        (["### slots=4", "### slots=16"], [1, 1]),
        (["=== Run 1 ===", "=== Run 2 ==="], [2]),
        (["=== Mon 10:00:01 ===", "=== Mon 10:02:01 ==="], [2]),
        (["", "=== Done ==="], [2]),
    ],
)
def test_a_scripts_titles_tell_a_logs_results_apart(workspace, titles, rounds):
    workspace.write("a.log", "".join(f"{title}\nStarting\n{BLOCK.format('', 4)}" for title in titles))
    assert columns(imported(workspace, "a.log")["cells"], "rounds") == rounds
