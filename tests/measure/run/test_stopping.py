"""Runs that stop when they are settled, races, and extensions, against real servers whose speeds are far apart."""

import shlex
import subprocess

import psutil
import pytest

from benchproof import api
from tests.support.scripted import healthy
from tests.support.workspace import wait_until

OPEN = {"variant": "b", "metric": "ttft_p90_ms", "at_most": 60_000}  # it needs 36 requests, and a round has 8
SETTLED = {"variant": "a", "metric": "output_tok_s", "at_least": 0.001}


@pytest.fixture
def attached(workspace, serve):
    url, dataset = serve(healthy()).url, workspace.dataset(2000)

    def spec(**keys):
        workloads = {"w": {"dataset": dataset, "concurrency": 2, "requests": 8, "warmup": 0}}
        engine = {"driver": "openai", "url": url}
        workspace.spec(**{"engine": engine, "variants": {"a": {}, "b": {}}, "workloads": workloads, "rounds": 2} | keys)

    spec()
    return spec


def order(workspace):
    return " ".join(f"{one.cell.variant}{one.number}" for one in workspace.rounds())


def decisions(workspace):
    return [(row["variant"], row["after_round"], row["cause"]) for row in workspace.export()["decisions"]]


@pytest.mark.slow
def test_only_the_cells_of_an_open_claim_get_more_rounds_and_each_decision_is_recorded(workspace, attached):
    attached(claims=[OPEN, SETTLED], max_rounds=5)
    assert "after round 2: going on to round 3 with 1 cell" in workspace.cli("run", "r").stderr
    assert order(workspace) == "a1 b1 b2 a2 b3 b4 b5"
    assert decisions(workspace) == [("a", 2, "settled"), ("b", 2, "open"), ("b", 3, "open"), ("b", 5, "settled")]
    assert workspace.export()["runs"][0]["stopping"] == {"rule": "sequential", "looks": [2, 3, 5], "confidence": 0.969}
    assert "incomplete-run" not in workspace.codes()
    workspace.cli("render")
    assert "took 7 of at most 10 rounds" in (workspace.root / "docs/reports/r/index.md").read_text()


def test_a_claim_that_the_design_cannot_settle_is_named_by_the_plan_and_gets_no_rounds(workspace, attached):
    attached(claims=[OPEN], max_rounds=4)
    assert "a p90 needs 36 requests, and 4 rounds have 32" in workspace.cli("plan", "r").stdout
    workspace.cli("run", "r")
    assert order(workspace) == "a1 b1 b2 a2"


@pytest.mark.slow
def test_a_time_limit_cuts_a_sequential_run_and_resuming_gives_the_same_rounds(workspace, attached):
    attached(claims=[OPEN, SETTLED], max_rounds=5)
    reasons = [api.run("r", time_limit_s=0.001, resume=turn > 0, quiet=True).stop_reason for turn in range(4)]
    assert reasons == [f"its time limit ended it after round {number}" for number in (1, 2, 3, 4)]
    assert "It has 6 of 7 rounds" in next(
        one["text"] for one in workspace.export()["limitations"] if one["code"] == "incomplete-run"
    )
    assert api.run("r", resume=True, quiet=True).stop_reason is None
    assert order(workspace) == "a1 b1 b2 a2 b3 b4 b5"
    assert [look.after for look in workspace.runs()[0].manifest.looks] == [2, 3, 5]


def test_plan_gives_the_least_and_the_most(workspace):
    workspace.spec(
        engine={"driver": "sim", "startup_s": 60},
        variants={"s": {"matrix": {"max_num_seqs": [1, 2, 4]}}},
        workloads={"w": {"input_tokens": 8, "output_tokens": 8}},
        goal={"metric": "output_tok_s"},
        rounds=2,
        max_rounds=10,
    )
    planned, said = api.plan("r"), workspace.cli("plan", "r").stdout
    assert (planned.looks, planned.starting_s, planned.most_s) == ([2, 3, 5, 8, 10], 360, 1800)
    assert "3 cells, 2 to 10 rounds, 6 to 30 launches" in said
    assert "the most, if nothing stops early, is over 30 min" in said


@pytest.mark.slow
def test_extensions_pool_with_the_run_stay_paired_and_each_count_as_a_look(workspace, attached):
    attached(baseline="a", rounds=3, checks={"json": {"cases": 1}})
    first = api.run("r", overrides={"seed": 7}, quiet=True).run
    second = api.run("r", extend=2, quiet=True).run
    assert order(workspace) == "b4 a4 a5 b5"
    workspace.cli("run", "r", "--extend", 1)
    report, last = workspace.export(), workspace.runs()[-1]
    assert (last.manifest.extends, last.manifest.overrides, list(last.findings())) == ([first, second], ["seed=7"], [])
    assert [cell["rounds"] for cell in report["cells"]] == [6, 6]
    assert len({row["fingerprint"] for row in report["rounds"]}) == 6
    found = next(row for row in report["comparisons"] if row["metric"] == "output_tok_s")
    assert (found["method"], found["confidence"]) == ("paired", pytest.approx(1 - 0.01 / 6))
    assert ([run["role"] for run in report["runs"]], len(report["checks"]), report["history"]) == (["shown"] * 3, 2, [])
    assert not {"not-paired", "selected-runs", "incomplete-run"} & set(workspace.codes())
    assert [cell["rounds"] for cell in api.load("r", run=second).export["cells"]] == [5, 5]
    workspace.cli("verify")
    workspace.cli("render")


@pytest.mark.slow
def test_an_extension_can_be_narrowed_cut_short_and_resumed(workspace, attached):
    workspace.cli("run", "r")
    assert api.run("r", extend=2, only="b", time_limit_s=0.001, quiet=True).stop_reason
    assert "is incomplete" in workspace.cli("run", "r", "--extend", 1, expect=2).stderr
    workspace.cli("run", "r", "--resume")
    assert order(workspace) == "b3 b4"
    workspace.cli("run", "r", "--extend", 1)
    assert order(workspace) == "a5 b5"


@pytest.mark.slow
def test_an_extension_is_refused_if_the_measurement_has_changed(workspace, attached):
    assert "has no measured run" in workspace.cli("run", "r", "--extend", 1, expect=2).stderr
    workspace.cli("run", "r")
    assert "from 1 to 1000" in workspace.cli("run", "r", "--extend", 0, expect=2).stderr
    assert "not both" in workspace.cli("run", "r", "--extend", 1, "--resume", expect=2).stderr
    assert "seed was not set, and is 3" in workspace.cli("run", "r", "--extend", 1, "--set", "seed=3", expect=2).stderr
    workspace.dataset(1999)
    assert "prompts.jsonl has other contents" in workspace.cli("run", "r", "--extend", 1, expect=2).stderr
    assert len(workspace.runs()) == 1
    workspace.dataset(2000)
    attached(rounds=9, title="Another")
    workspace.cli("run", "r", "--extend", 1)
    assert order(workspace) == "a3 b3"


@pytest.mark.slow
def test_a_race_drops_what_is_out_shares_its_checks_and_gives_a_command_that_starts_the_winner(workspace):
    workspace.spec(
        engine={"driver": "sim", "ttft_ms": 20, "usd_per_hour": 1, "env": {"COLOUR": "deep blue"}},
        variants={
            "fast": {"tpot_ms": 10},
            "slow": {"tpot_ms": 40},
            "slower": {"tpot_ms": 60},
            "late": {"ttft_ms": 900},
        },
        varies=["tpot_ms", "ttft_ms"],
        workloads={
            "w": {"input_tokens": 8, "output_tokens": 16, "concurrency": 2, "requests": 2, "slo": {"ttft_ms": 800}}
        },
        disclose=["variables"],
        checks={"json": {"cases": 1, "max_tokens": 2}},
        goal={"metric": "output_tok_s", "rate": 30},
        noise_band_pct=10,
        rounds=2,
        max_rounds=10,
    )
    assert workspace.cli("run", "r").stderr.count("check json") == 1
    report = workspace.export()
    found, rounds = report["recommendation"], {cell["variant"]: cell["rounds"] for cell in report["cells"]}
    assert (found["variant"], found["ties"], found["usd_per_hour"]) == ("fast", [], found["replicas"])
    assert (rounds["late"], rounds["fast"] < 10, len(report["checks"])) == (2, True, 4)
    stops = {variant: cause for variant, _, cause in decisions(workspace)}
    assert stops == {"fast": "settled", "slow": "beaten", "slower": "beaten", "late": "slo"}
    workspace.cli("run", "r", "--extend", 1)
    assert {one.cell.variant for one in workspace.rounds()} == {"fast"}
    workspace.cli("render")
    assert "dropped after round 2" in (workspace.root / "docs/reports/r/index.md").read_text()

    [command] = found["commands"]
    words = shlex.split(command)
    assert (words[0], words[words.index("--tpot-ms") + 1]) == ("COLOUR=deep blue", "10.0")
    with subprocess.Popen(["sh", "-c", f"exec env {command}"]) as server:
        try:
            port = int(words[words.index("--port") + 1])
            wait_until(lambda: any(one.laddr.port == port for one in psutil.Process(server.pid).net_connections()))
        finally:
            server.terminate()


@pytest.mark.slow
def test_a_search_has_a_cost_and_sizes_a_fleet(workspace):
    """Two slots each give a reply in 0.4 s, which is 5 a second, and a third stream waits."""
    search = {"over": "concurrency", "max": 4}
    workspace.spec(
        engine={"driver": "sim", "ttft_ms": 190, "tpot_ms": 30, "max_num_seqs": 2, "gpus": 2, "usd_per_gpu_hour": 1.8},
        workloads={
            "w": {"input_tokens": 8, "output_tokens": 8, "requests": 4, "slo": {"ttft_ms": 450}, "search": search}
        },
        goal={"metric": "capacity_streams", "rate": 12},
        rounds=1,
    )
    workspace.cli("run", "r")
    report = workspace.export()
    [cell], [passed] = report["cells"], [probe for probe in report["probes"] if probe["concurrency"] == 2]
    assert (cell["capacity_streams"], cell["usd_per_mtok"]) == (2, pytest.approx(1000 / passed["steady_tok_s"]))
    replicas, gpus, usd_per_hour = (report["recommendation"][key] for key in ("replicas", "gpus", "usd_per_hour"))
    assert (gpus, usd_per_hour) == (2 * replicas, pytest.approx(3.6 * replicas))
    # At 12 / 8 random arrivals a second, one in seven finds both slots taken. At 12 / 40, under one in a hundred does.
    assert 8 < replicas <= 40
