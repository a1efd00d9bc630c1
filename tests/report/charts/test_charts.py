"""Which charts are chosen, and what data they hold."""

import pytest

from benchproof.record.types import Figure
from benchproof.report.charts.choose import workload_charts
from benchproof.report.charts.quality import quality_charts
from benchproof.report.load import load_report
from tests.support.lab import summary


def charts(lab):
    report = load_report(lab.workspace.project, "r")
    return {chart.name: chart for cells in report.sweeps.values() for chart in workload_charts(report, cells)}


def test_a_sweep_is_drawn_on_a_log_axis_with_its_rounds(lab):
    lab.spec({"concurrency": [1, 2, 4]}).run(b={"speed": [1, 1.25, 2]})
    found = charts(lab)
    assert list(found) == ["throughput", "changes", "frontier", "ttft", "tpot", "distribution"]
    shape = found["throughput"].shape
    assert shape.x.log
    assert dict(shape.series[1].points) == pytest.approx({n: 25 * n * 2.5 ** (1 / 3) for n in (1, 2, 4)})
    assert sorted(value for x, value in shape.series[1].rounds if x == 4) == pytest.approx([100, 125, 200])


def test_a_variant_keeps_its_look_where_another_is_absent(lab):
    lab.spec({"concurrency": [1, 4]}).run(b={"round": {"figures": summary(power_w=300)}})
    found = charts(lab)
    assert [(series.label, series.look) for series in found["throughput"].shape.series] == [("a", 0), ("b", 1)]
    assert [(series.label, series.look) for series in found["power"].shape.series] == [("b", 1)]


def test_no_line_joins_different_set_ups(lab):
    lab.spec({"concurrency": [1, 2]}).run(b={"launch": {"engine_version": "1"}})
    lab.spec({"concurrency": [4, 8]}).run(b={"launch": {"engine_version": "2"}})
    lines = [(series.label, [x for x, _ in series.points]) for series in charts(lab)["throughput"].shape.series]
    assert lines == [("a", [1, 2, 4, 8]), ("b", [1, 2]), ("b", [4, 8])]


def test_what_was_not_measured_gets_no_chart(lab):
    failed = {"request": {"failure": "connect"}}
    lab.run(a=failed, b=failed)
    assert list(charts(lab)) == ["throughput"]


def test_a_matrix_marks_the_best_within_the_slo_and_those_tied_with_it(lab):
    grid = {"m": {"matrix": {"max_num_seqs": [1, 2], "max_model_len": [512, 1024]}}}
    lab.spec({"slo": {"ttft_ms": 90}}, variants=grid, baseline=None)
    names = list(load_report(lab.workspace.project, "r").file.spec.variants)
    speeds = [{"speed": 1.25}, {"speed": 2}, {"speed": [1.7, 1.95, 2.3]}, {"speed": 4, "first": {"ttft_us": 95_000}}]
    lab.run(**dict(zip(names, speeds, strict=True)))
    (heat,) = (chart.shape for name, chart in charts(lab).items() if name.startswith("matrix"))
    assert [(tile.text.split()[1:], tile.eligible) for tile in heat.tiles] == [
        ([], True),
        (["best"], True),
        (["tied"], True),
        ([], False),
    ]


def test_history_lists_each_runs_figure(lab):
    lab.spec(page={"charts": ["history"]})
    lab.run(b={"speed": 2})
    lab.run()
    lab.workspace.cli("render")
    folder = lab.workspace.root / "docs/reports/r"
    history = (folder / "index.md").read_text().partition("## History")[2].partition("## Limitations")[0]
    rows = [line for line in history.splitlines() if "](runs.md" in line]
    assert [row.split(" | ")[-1] for row in rows] == ["100.00 |", "200.00 |"]
    assert sorted(path.name for path in folder.glob("charts/*")) == ["answer_-changes.svg", "w-history.svg"]


def test_the_speed_control_interpolates_per_gpu_and_in_dollars_and_never_extrapolates(lab):
    """Four users get 80 tokens/s each and the server gives 200; eight get 20 each, and it gives 100."""
    priced = {"launch": {"gpu_count": 2, "settings": {"usd_per_gpu_hour": 1.8}}}
    lab.spec({"concurrency": [4, 8]})
    lab.run(a=priced | {"speed": lambda cell: 2 if cell.concurrency == 4 else 0.5}, b=priced | {"speed": 0.5})
    table = charts(lab)["frontier"].speeds
    assert table.columns == ["Variant", "Tokens/s", "Per GPU", "USD per million tokens", "Source"]
    assert (table.stops[0].speed, table.stops[-1].speed) == ("20", "80")
    [halfway] = [stop.rows for stop in table.stops if stop.speed == "40"]
    assert halfway == [
        ["a", "≈ 150", "≈ 75", f"≈ {3.6 / (150 * 3600) * 1e6:.2f}", "interpolated between 4 users and 8 users"],
        ["b", "–", "–", "–", "not measured here, only at 20 tokens/s"],
    ]


def test_between_distant_loads_the_speed_control_gives_the_measured_ends(lab):
    lab.spec({"concurrency": [1, 8]}).run(a={"speed": lambda cell: 2 if cell.concurrency == 1 else 0.5})
    [halfway] = [stop.rows[0] for stop in charts(lab)["frontier"].speeds.stops if stop.speed == "50"]
    assert halfway == ["a", "50 to 100", "as measured at 1 user and 8 users"]


@pytest.mark.parametrize(("kl", "drawn"), [(1e-8, []), (0.004, ["kl"])])
def test_a_divergence_of_mere_rounding_error_has_no_bar(lab, kl, drawn):
    figures = [Figure(metric="kl", value=0, variant="a"), Figure(metric="kl", value=kl, variant="b")]
    lab.spec().run(findings={"figures": figures})
    assert [chart.name for chart in quality_charts(load_report(lab.workspace.project, "r"))] == drawn


def test_the_speed_control_starts_at_the_slos_time_per_token(lab):
    """One user gets 80 tokens/s, and two get 20 each."""
    speed = {"speed": lambda cell: 2 if cell.concurrency == 1 else 0.5}
    lab.spec({"concurrency": [1, 2], "slo": {"tpot_ms": 30}}).run(a=speed, b=speed)
    table = charts(lab)["frontier"].speeds
    assert (table.stops[table.first].speed, table.stops[table.first].note) == ("33.3", "the SLO's 30 ms a token")


def test_there_is_no_speed_control_with_one_speed_to_choose(lab):
    lab.spec({"concurrency": [1, 2, 4]}).run()
    assert charts(lab)["frontier"].speeds is None


def test_the_speed_control_reaches_set_ups_whose_speeds_are_narrow_and_far_apart(lab):
    def near(speed):
        return {"speed": lambda cell: speed if cell.concurrency == 1 else 0.99 * speed}

    lab.spec({"concurrency": [1, 2]}).run(a=near(1.04), b=near(3.1))
    stops = charts(lab)["frontier"].speeds.stops
    assert {row[0] for stop in stops for row in stop.rows if row[1].startswith("≈")} == {"a", "b"}
