"""Whatever names a winner or gives a cell's figure, it is the same winner and the same figure."""

import random
import re
from statistics import geometric_mean, median

import numpy as np
import pytest
import scipy.stats

from benchproof.analysis.conclusions.trade_off import Peak
from benchproof.report.charts.lead import lead_charts
from benchproof.report.charts.shapes import Heat
from benchproof.report.load import load_report
from benchproof.report.pages.assemble import report_files
from benchproof.report.pages.templating import Templates
from benchproof.text import wording

METRIC = "output_tok_s"
LATE = {"first": {"ttft_us": 990_000, "e2e_us": 999_000}}
FAILED = {"first": {"failure": "http"}}


def random_experiment(lab, seed, has_slo):
    """Stores noisy, skewed rounds of a matrix in which some settings miss the SLO or fail. Returns the spec's keys."""
    draw = random.Random(seed)
    sizes = list(range(1, draw.choice([3, 4, 8]) + 1))
    workload = {"concurrency": draw.choice([[4], [2, 4]]) if has_slo else [4], "requests": 4}
    workload["slo"] = {"ttft_ms": 900} if has_slo else None
    keys = {"variants": {"m": {"matrix": {"max_num_seqs": sizes}}}, "baseline": None, "rounds": draw.choice([1, 2, 4])}
    changes = {}
    for size in sizes:
        level, noise = draw.uniform(0.8, 1.3), draw.choice([0.01, 0.2])
        speeds = [level * draw.lognormvariate(0, noise) for _ in range(keys["rounds"])]
        flaws = [{}, {}, {}, FAILED, LATE if has_slo else {}]
        changes[f"m-{size}"] = {"speed": speeds} | (draw.choice(flaws) if size > 2 else {})
    lab.spec(workload, **keys).run(**changes)
    return {"workload": workload, **keys}


def winner_in_chart(report):
    """The title of the variant that the opening chart puts first, and the figure that it gives."""
    shape = lead_charts(report)[0].shape
    if isinstance(shape, Heat):
        [tile] = [tile for tile in shape.tiles if tile.text.endswith("best")]
        return report.spec.variant_title(f"m-{dict(shape.x.ticks)[tile.column]}"), tile.text.partition("\n")[0]
    return shape.rows[0].label, shape.rows[0].text


def figure_in_table(lab, report, cell):
    page = report_files(report, lab.workspace.project.runs, Templates(), None, None).files["index.md"].decode()
    title = report.spec.variant_title(cell["variant"]).replace("_", "(?:_|&#95;)")
    return re.search(rf'^\| \[{title}\][^|]*\| {cell["concurrency"]} \| .*?<data value="[^"]*">([^<]*)', page, re.M)[1]


@pytest.mark.parametrize("has_slo", [True, False])
@pytest.mark.parametrize("seed", [0, *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(1, 12))])
def test_the_sentence_the_chart_the_table_and_the_recommendation_agree(lab, seed, has_slo):
    keys = random_experiment(lab, seed, has_slo)
    advice = lab.spec(**keys, goal={"metric": METRIC}).export()["recommendation"]
    [estimate] = [
        row for row in lab.export()["estimates"] if row["metric"] == METRIC and advice["cell"].items() <= row.items()
    ]
    assert advice["value"] == estimate["value"]

    for goal in ({"metric": METRIC}, None):
        exported = lab.spec(**keys, goal=goal).export()
        report = load_report(lab.workspace.project, "r")
        for conclusion in (exported["headline"], *exported["conclusions"]):
            if conclusion["kind"] in ("ranking", "recommendation"):
                assert (conclusion["best"], conclusion["ties"]) == (advice["variant"], advice["ties"])
        title, in_chart = winner_in_chart(report)
        assert title == report.spec.variant_title(advice["variant"])
        assert title in exported["headline"]["text"]
        figure = float(wording.rounded(estimate["value"]))
        assert float(in_chart) == float(figure_in_table(lab, report, advice["cell"])) == figure
        if goal or has_slo:
            assert f" {in_chart} tokens/s" in exported["headline"]["text"]


def test_a_load_is_usable_only_where_a_setting_could_be_shipped(lab):
    """One request in 20 is late at every load."""
    workload = {"concurrency": [1, 2, 4], "requests": 20, "slo": {"ttft_ms": 900}}
    lab.spec(workload, variants={"a": {}}, baseline=None).run(a=LATE)
    assert lab.export()["headline"]["usable_users"] is None
    lab.spec(workload, variants={"a": {}}, baseline=None, goal={"metric": METRIC})
    assert lab.export()["recommendation"]["variant"] is None


def test_a_cells_figure_is_the_geometric_mean_of_its_rounds_with_students_interval(lab):
    lab.spec(about="It gave {{ value('output_tok_s', variant='b') }}.").run(b={"speed": [1, 1.25, 2]})
    rounds, exported = [100, 125, 200], lab.export()
    [estimate] = [row for row in exported["estimates"] if (row["variant"], row["metric"]) == ("b", METRIC)]
    interval = np.exp(scipy.stats.ttest_1samp(np.log(rounds), 0).confidence_interval())
    assert [estimate[key] for key in ("value", "low", "high")] == pytest.approx([geometric_mean(rounds), *interval])
    assert exported["cells"][1][METRIC] == pytest.approx(median(rounds))
    assert load_report(lab.workspace.project, "r").prose.about == "It gave 136 tokens/s."


def test_a_round_with_no_valid_request_leaves_the_median_and_no_interval(lab):
    lab.spec({"requests": 1, "concurrency": [1]}).run(b=FAILED | {"only_in_round": 1})
    [estimate] = [row for row in lab.export()["estimates"] if (row["variant"], row["metric"]) == ("b", METRIC)]
    assert [estimate[key] for key in ("value", "basis", "low")] == [pytest.approx(25), "median", None]


@pytest.mark.parametrize("page", [{"metrics": ["e2e_p99_ms"]}, {"metrics": ["power_w"]}, {"sections": ["about"]}])
@pytest.mark.parametrize("names", ["a", "ab", "abc"])
def test_what_the_page_shows_changes_no_conclusion(lab, page, names):
    keys = {"variants": {name: {"max_num_seqs": ord(name)} for name in names}, "varies": ["max_num_seqs"]}
    workload = {"concurrency": [1, 2, 4]}
    lab.spec(workload, **keys).run("imported", b={"speed": 1.25, "request": {"ttft_us": 150_000}}, c={"speed": 0.8})
    before = lab.export()
    after = lab.spec(workload, **keys, page=page).export()
    assert (after["headline"], after["conclusions"]) == (before["headline"], before["conclusions"])


@pytest.mark.parametrize(
    ("speeds", "direction", "pattern", "change_pct"),
    [
        ((2, 1.25), "better", "uniform", 58.1),
        ((1, 1.25), "better", "under-load", 11.8),
        ((0.5, 1), "worse", "some-cases", -29.3),
        ((1.25, 0.8), "mixed", "crossover", 0),
        ((1, 1), "level", None, 0),
    ],
)
def test_a_change_has_its_direction_pattern_and_size_as_fields(lab, speeds, direction, pattern, change_pct):
    lab.spec({"concurrency": [1, 4]}).run(b={"speed": lambda cell: speeds[cell.concurrency > 1]})
    exported = lab.export()
    for change in (exported["headline"], exported["conclusions"][0]):
        assert [change[key] for key in ("kind", "variant", "metric")] == ["change", "b", METRIC]
        assert (change["direction"], change["pattern"]) == (direction, pattern)
        assert change["change_pct"] == pytest.approx(change_pct, abs=0.05)


@pytest.mark.parametrize(("slow_from", "users", "sweep_ended"), [(8, 4, True), (4, 2, False), (1, None, False)])
def test_a_trade_off_has_its_usable_users_and_whether_the_sweep_ended_first(lab, slow_from, users, sweep_ended):
    lab.spec({"concurrency": [1, 2, 4]}, variants={"a": {}}, baseline=None)
    lab.run(a={"speed": lambda cell: 0.2 if cell.concurrency >= slow_from else 1})
    headline = lab.export()["headline"]
    assert (headline["usable_users"], headline["sweep_ended"]) == (users, sweep_ended)


def test_a_change_over_two_rounds_is_the_ratio_of_the_two_figures(lab):
    lab.spec(rounds=2).run(b={"speed": [0.6, 1.5]})
    assert lab.comparison()["change_pct"] == pytest.approx(100 * (0.6 * 1.5) ** 0.5 - 100, abs=0.01)


def test_figures_are_given_over_the_rounds_that_a_verdict_rests_on(lab):
    lab.spec(rounds=4, goal={"metric": METRIC})
    lab.run(a={"speed": [1, 1, 1, 3]}, b={"speed": 1.1, "skip": lambda _, number: number == 4})
    assert any("from 100 to 91 ms in the rounds that both ran" in finding for finding in lab.findings())
    [chart] = lead_charts(load_report(lab.workspace.project, "r"))
    assert [row.note for row in chart.shape.rows] == ["best", "beaten in the rounds that both ran"]


def test_a_winner_by_a_small_margin_is_not_called_unproven_on_its_bar(lab):
    lab.spec(variants={name: {"max_num_seqs": size} for name, size in zip("abc", (1, 2, 3), strict=True)})
    lab.run(b={"speed": [1.03, 1.04, 1.05]}, c={"speed": 0.5})
    [chart] = lead_charts(load_report(lab.workspace.project, "r"))
    assert (lab.export()["headline"]["best"], chart.shape.rows[0].note) == ("b", "+4.0%, near the noise band")


def test_a_cell_that_wins_no_ranking_is_not_the_peak(lab):
    lab.spec({"concurrency": [1, 2, 4]}, baseline=None)
    lab.run(b={"speed": 2, "first": {"output_tokens": 4, "forced_tokens": 5}})
    [peak] = (found for found in load_report(lab.workspace.project, "r").conclusions if isinstance(found, Peak))
    assert peak.results[0].cell.variant == "a"


def test_the_usable_users_are_the_most_and_not_those_with_the_most_throughput(lab):
    lab.spec({"concurrency": [1, 4, 8], "requests": 16}, variants={"a": {}}, baseline=None, varies=None)
    lab.run(a={"speed": lambda cell: 0.49 if cell.concurrency == 8 else 1})
    assert lab.export()["headline"]["usable_users"] == 8
