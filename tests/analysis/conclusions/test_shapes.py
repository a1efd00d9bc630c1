"""Imports whose opening is a shape: a decline, a crossover, a lead for each GPU, a faster pace."""

import pytest

from benchproof import api
from tests.importers.results import imported, save, vllm

DEPTHS = (0, 16384, 32768, 65536, 131072)
CURVES = {"int4": (150, 110, 90, 60, 40), "fp4": (125, 125, 124, 124, 122), "fp4b": (121, 122, 120, 125, 123)}


def opening(export):
    text = export["headline"]["text"]
    assert len(text.split()) < 45
    return text


def table(workspace, rows, header="variant,concurrency,depth,sustained_tok_s"):
    workspace.write("t.csv", "".join(f"{','.join(map(str, row))}\n" for row in ([header], *rows)))
    return imported(workspace, "t.csv")


@pytest.mark.parametrize(
    ("speeds", "parts"),
    [
        (
            (75.8, 75.1, 77.1, 66, 45),
            ("falls", "75.8 tokens/s with an empty context to 45 tokens/s at 200,000 tokens of context (-41%)"),
        ),
        ((75.8, 75.1, 77.1, 76, 75), ("holds",)),
        ((50, 70, 90, 80, 60), ("rises", "Between them it is 90 tokens/s, at 5,000 tokens of context")),
    ],
)
def test_a_sweep_of_depths_opens_with_its_course_and_not_its_peak(workspace, speeds, parts):
    export = table(workspace, [("m", 1, *point) for point in zip((0, 1000, 5000, 50000, 200000), speeds, strict=True)])
    assert all(part in opening(export) for part in parts)
    assert not any("peaks at" in conclusion["text"] for conclusion in export["conclusions"])


def curves(names, loads):
    return [
        (name, users, depth, speed * factor)
        for name in names
        for users, factor in loads.items()
        for depth, speed in zip(DEPTHS, CURVES[name], strict=True)
    ]


@pytest.mark.parametrize(
    ("names", "loads", "late"),
    [(CURVES, {1: 1, 8: 5, 32: 11}, "fp4 and fp4b lead"), (("fp4", "int4"), {1: 1}, "fp4 leads")],
)
def test_a_lead_that_turns_with_the_depth_opens_as_that(workspace, names, loads, late):
    text = opening(table(workspace, curves(names, loads)))
    assert text.startswith(f"int4 is fastest on short contexts, but {late} on long ones")
    assert "131,072 tokens of context, int4 loses 73% of its speed, and fp4 keeps its speed." in text
    assert "int4 is already behind at 16,384 tokens" in text
    drawn = api.load("r").analysis.headline.picture.cells
    assert ({cell.cell.concurrency for cell in drawn}, {cell.cell.depth for cell in drawn}) == ({1}, set(DEPTHS))


@pytest.mark.slow
def test_where_the_loads_disagree_the_leads_are_counted(workspace):
    swapped = {"int4": "fp4", "fp4": "int4", "fp4b": "fp4b"}
    rows = curves(CURVES, {1: 1, 8: 5}) + [(swapped[name], *rest) for name, *rest in curves(CURVES, {32: 11})]
    assert "fp4 leads in 5 of 15 cases and int4 in 4, and the lead is shared in 6" in opening(table(workspace, rows))


def test_layouts_open_with_who_leads_in_all_and_for_each_gpu(workspace):
    speeds = {(2, 64): 4000, (4, 4): 600, (4, 8): 1000, (4, 64): 4400, (8, 4): 700, (8, 8): 1100, (8, 64): 3000}
    for (split, users), speed in speeds.items():
        save(workspace, f"in/tiny_tp{split}_conc{users}.json", vllm(speed, users, 10 * users))
    text = opening(imported(workspace, "in"))
    assert "In total throughput, tp8 leads at 4 and 8 users, and tp4 leads at 64 users" in text
    assert "tp2 leads at 64 users (82% more than tp4)" in text


@pytest.mark.parametrize(("tail_ms", "warns"), [(190, False), (900, True)])
def test_pauses_that_hold_more_tokens_are_no_drawback_but_a_stall_is(workspace, tail_ms, warns):
    def result(speed, pace, pause, tail):
        times = {"median_tpot_ms": pace, "mean_tpot_ms": pace, "median_itl_ms": pause, "mean_itl_ms": pause}
        return vllm(speed, prompts=400, p99_itl_ms=tail, **times)

    files = (
        save(workspace, "base.json", result(130, 59, 59, 100)),
        save(workspace, "spec.json", result(200, 38, 105, tail_ms)),
    )
    text = opening(imported(workspace, *files))
    assert "median time per token falls from 59 to 38 ms" in text
    assert ("pause between tokens" in text) == warns


@pytest.mark.parametrize(("varies", "best"), [([], ["large-b", "small-a"]), (["model"], ["small-a"])])
def test_each_model_is_ranked_apart_unless_it_is_meant_to_vary(workspace, varies, best):
    workspace.spec(baseline="large-a", varies=varies)
    speeds = {("large", "a"): 100, ("large", "b"): 150, ("small", "a"): 900, ("small", "b"): 700}
    rows = [(f"{model}-{engine}", f"org/{model}", 8, speed) for (model, engine), speed in speeds.items()]
    export = table(workspace, rows, "variant,model,concurrency,output_tok_s")
    assert sorted({one["best"] for one in export["conclusions"] if one["kind"] == "ranking"}) == best
    assert ("for the model large" in export["headline"]["text"]) == (not varies)


def test_no_change_or_usable_load_crosses_models(workspace):
    workspace.spec(baseline="large-a")
    speeds = {("large", "a"): 20, ("large", "b"): 30, ("small", "a"): 90, ("small", "b"): 70}
    rows = [
        (f"{model}-{engine}", model, users, speed * users, speed)
        for (model, engine), speed in speeds.items()
        for users in (1, 2, 4)
    ]
    conclusions = table(workspace, rows, "variant,model,concurrency,output_tok_s,user_tok_s")["conclusions"]
    assert {one["variant"] for one in conclusions if one["kind"] == "change"} == {"large-b"}
    usable = [one["text"] for one in conclusions if one.get("usable_users")]
    assert [text.split()[0] for text in usable] == ["large-b", "small-a"]
    assert ["get 120 tokens/s" in usable[0], "get 360 tokens/s" in usable[1]] == [True, True]
