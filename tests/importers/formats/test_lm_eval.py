"""Imports of lm-eval's files, in the shape in which release 0.4.13 writes them."""

import json

import pytest

STAMP = "2026-03-01T10-00-00.123456"


def sample(number, scores, filter_="none", shots=""):
    return {
        "doc_id": number,
        "doc": {"question": f"q{number}"},
        "target": "4",
        "arguments": {"gen_args_0": {"arg_0": f"{shots}q{number}", "arg_1": {"until": ["\n"]}}},
        "resps": [["It is =4"]],
        "filtered_resps": ["4"],
        "filter": filter_,
        "metrics": list(scores),
        **scores,
    }


def write(workspace, model, tasks, groups=None, original=None):
    """`tasks` gives each one's samples, and `groups` each one's tasks and reported scores."""
    results, sizes = {}, {}
    for task, samples in tasks.items():
        scores = {}
        for one in samples:
            for metric in one["metrics"]:
                scores.setdefault(f"{metric},{one['filter']}", []).append(one[metric])
        results[task] = {"alias": task, "acc_stderr,none": "N/A"} | {k: sum(v) / len(v) for k, v in scores.items()}
        count = len({one["doc_id"] for one in samples})
        sizes[task] = {"original": original or count, "effective": count}
        workspace.write(f"out/{model}/samples_{task}_{STAMP}.jsonl", "".join(json.dumps(one) + "\n" for one in samples))
    data = {
        "results": results | {name: scores for name, (_, scores) in (groups or {}).items()},
        "group_subtasks": {name: parts for name, (parts, _) in (groups or {}).items()},
        "n-shot": dict.fromkeys(tasks, 5),
        "n-samples": sizes,
        "model_name": model.replace("__", "/"),
        "lm_eval_version": "0.4.13",
    }
    workspace.write(f"out/{model}/results_{STAMP}.json", json.dumps(data, indent=2))


def scored(right, count=20, **options):
    return [sample(n, {"acc": float(n in right)}, **options) for n in range(count)]


def counts(workspace):
    return {(one["variant"], one["name"]): (one["passed"], one["total"]) for one in workspace.export()["checks"]}


def test_two_models_folders_become_a_paired_comparison(workspace):
    write(workspace, "org__bf16", {"my_task": scored(range(18))}, original=100)
    write(workspace, "org__int4", {"my_task": scored(range(9, 19))[::-1]}, original=100)
    assert "18/20" in workspace.cli("import", "out", "--report", "r").stdout
    found = workspace.export()
    (pair,) = found["check_comparisons"]
    assert [pair[key] for key in ("baseline", "variant", "lost", "gained", "verdict")] == [
        "bf16",
        "int4",
        9,
        1,
        "worse",
    ]
    assert "Only 20 of its 100 cases" in found["checks"][0]["note"]
    assert (found["headline"]["certainty"], found["checks"][0]["recomputed"]) == ("moderate", False)
    assert "Nothing changed" in workspace.cli("import", "out", "--report", "r").stdout


def test_each_metric_and_filter_is_a_check_and_a_score_that_is_no_count_is_a_figure(workspace):
    strict = [sample(n, {"exact_match": n < 1, "f1": 1.0}, "strict") for n in range(4)]
    loose = [sample(n, {"exact_match": n < 3, "f1": 0.5}, "loose") for n in range(4)]
    write(workspace, "m", {"t": [*strict, *loose], "mc2": [sample(n, {"acc": 0.5}) for n in range(4)]})
    workspace.cli("import", "out", "--report", "r")
    assert counts(workspace) == {("m", "t/exact_match/strict"): (1, 4), ("m", "t/exact_match/loose"): (3, 4)}
    assert {one["label"]: one["value"] for one in workspace.export()["figures"]} == {
        "t/strict": 1,
        "t/loose": 0.5,
        "mc2": 0.5,
    }


@pytest.mark.parametrize(("mean", "due"), [(12 / 30, {"g": (12, 30)}), (0.525, {"a": (9, 10), "b": (3, 20)})])
def test_a_group_is_one_check_only_if_lm_eval_averaged_it_over_cases(workspace, mean, due):
    groups = {"g": (["inner", "b"], {"acc,none": mean}), "inner": (["a"], {"acc,none": 0.9})}
    write(workspace, "m", {"a": scored(range(9), 10), "b": scored(range(3))}, groups)
    workspace.cli("import", "out", "--report", "r")
    assert counts(workspace) == {("m", name): count for name, count in due.items()}


@pytest.mark.parametrize(("pattern", "reason"), [("results_*", "only a count"), ("samples_*", None)])
def test_either_kind_of_file_is_read_alone_and_the_other_may_follow(workspace, pattern, reason):
    for model, right in {"org__a": range(7), "org__b": range(5)}.items():
        write(workspace, model, {"t": scored(right)})
    workspace.cli("import", *sorted(workspace.root.glob(f"out/*/{pattern}")), "--report", "r")
    due = {("a", "t"): (7, 20), ("b", "t"): (5, 20)}
    found = workspace.export()["check_comparisons"][0]["reason"]
    assert (counts(workspace), found and reason in found) == (due, reason and True)
    workspace.cli("import", "out", "--report", "r")
    assert (counts(workspace), workspace.export()["check_comparisons"][0]["lost"]) == (due, 2)


@pytest.mark.parametrize(
    ("shots", "label", "code"), [("", "t", 0), ("", "lm_eval", 0), ("", "u", 1), ("q9 4 ", "t", 3)]
)
def test_a_claim_goes_by_the_task_and_needs_the_same_prompts(workspace, shots, label, code):
    write(workspace, "a", {"t": scored(range(19))})
    write(workspace, "b", {"t": scored(range(20), shots=shots)})
    workspace.spec(baseline="a", claims=[{"metric": "pass_rate", "label": label, "no_worse_than_pct": 30}])
    workspace.cli("import", "out", "--report", "r")
    workspace.cli("gate", "r", expect=code)


def test_checks_join_the_speeds_of_the_variant_that_is_named(lab, workspace):
    lab.run(b={"speed": 2})
    write(workspace, "a", {"t": scored(range(20))})
    write(workspace, "b", {"t": scored(range(10))})
    workspace.cli("import", "out", "--report", "r", "--pattern", "{variant}/*")
    assert "But its pass rate is 50.0 points lower in t than that of a" in lab.export()["headline"]["text"]


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (lambda lines: lines[:-1], "cut short"),
        (lambda lines: lines + lines[:1], "scored twice"),
        (lambda lines: [*lines, '{"doc_id": 30}'], ":21: not a sample"),
    ],
)
def test_a_samples_file_that_was_changed_is_refused(workspace, change, words):
    write(workspace, "m", {"t": scored(range(5))})
    (path,) = workspace.root.glob("out/m/samples*")
    path.write_text("\n".join(change(path.read_text().splitlines())))
    assert words in workspace.cli("import", "out", "--report", "r", expect=2).stderr


def test_a_samples_file_must_name_its_task(workspace):
    workspace.write("mine.jsonl", json.dumps(sample(0, {"acc": 1})))
    assert "samples_TASK.jsonl" in workspace.cli("import", "mine.jsonl", "--report", "r", expect=2).stderr


def test_replies_that_lm_eval_could_not_parse_flatter_no_other_variant(workspace):
    write(workspace, "a", {"t": [one | {"resps": [[""]]} for one in scored([])]})
    write(workspace, "b", {"t": scored(range(20))})
    workspace.cli("import", "out", "--report", "r")
    assert workspace.export()["check_comparisons"][0]["verdict"] == "inconclusive"
    assert "unanswered-cases" in workspace.codes()
