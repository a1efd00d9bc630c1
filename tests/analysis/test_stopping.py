"""What a look decides, from speeds that are given."""

import numpy as np
import pytest
import scipy.stats
from msgspec import structs

from benchproof.analysis.claims.gate import decide
from benchproof.analysis.stats.intervals import confidence_of_extension
from benchproof.analysis.stopping import Sequential
from benchproof.report.words import claims
from tests.support.simulation import METRIC, Experiment, NoisyServer

FASTER = {"metric": METRIC, "better_by_pct": 0}


def server(levels, noise, seed=0):
    return NoisyServer(seed, lambda cell: levels[cell.variant], noise, drift=0.05)


def rounds(experiment):
    return {cell.cell.variant: [one.header.number for one in cell.rounds] for cell in experiment.report().cells}


@pytest.mark.parametrize(
    ("first", "most", "looks", "confidence"),
    [
        (3, 20, [3, 5, 8, 13, 20], 0.985),
        (2, 10, [2, 3, 5, 8, 10], 0.981),
        (5, 9, [5, 9], 0.97),
        (1, 3, [1, 2, 3], 0.95),
    ],
)
def test_the_looks_share_five_percent(first, most, looks, confidence):
    record = Sequential(first, most, None, None).record
    assert (record.looks, record.confidence) == (looks, pytest.approx(confidence))
    sums = np.random.default_rng(0).normal(size=(40_000, most)).cumsum(axis=1) / np.sqrt(np.arange(1, most + 1))
    at_looks = np.abs(sums[:, [rounds - 1 for rounds in looks if rounds >= 3]])
    assert np.mean(at_looks.max(axis=1) > scipy.stats.norm.isf((1 - confidence) / 2)) == pytest.approx(0.05, abs=0.004)


def test_all_extensions_together_risk_one_percent():
    assert sum(1 - confidence_of_extension(number) for number in range(1, 10_000)) == pytest.approx(0.01, rel=1e-3)


def test_the_baseline_goes_on_with_whichever_candidate_is_open():
    experiment = Experiment(
        "abc", baseline="a", rounds=3, max_rounds=8, claims=[FASTER | {"variant": name} for name in "bc"]
    )
    experiment.measure(server({"a": 0, "b": 1, "c": 0}, 0.01))
    assert {name: len(own) for name, own in rounds(experiment).items()} == {"a": 8, "b": 3, "c": 8}
    assert {one.method for one in experiment.report().comparisons.values()} == {"paired"}


def test_one_failing_case_settles_a_claim_for_all():
    experiment = Experiment("abc", baseline="a", rounds=3, max_rounds=8, claims=[FASTER])
    experiment.measure(server({"a": 0, "b": -1, "c": 0}, 0.01))
    assert experiment.rounds == 9


def test_equal_settings_are_not_raced_once_neither_can_be_far_ahead():
    experiment = Experiment("abc", goal={"metric": METRIC}, rounds=2, max_rounds=20)
    experiment.measure(server({"a": 0, "b": 0, "c": -0.5}, 0.001))
    assert rounds(experiment) == {"a": [1, 2, 3], "b": [1, 2, 3], "c": [1, 2]}
    assert len(experiment.report().contests.for_goal.ties) == 1


def test_a_beaten_setting_comes_back_when_the_leader_drops_out():
    sound = server({"a": 1, "b": 0.5, "c": 0}, 0.001)

    def failing_later(cell, number, *rest):
        [reduced] = sound(cell, number, *rest)
        return [structs.replace(reduced, failures={"http": 1}) if (cell.variant, number) == ("a", 3) else reduced]

    experiment = Experiment("abc", goal={"metric": METRIC}, rounds=2, max_rounds=8)
    experiment.measure(failing_later)
    assert rounds(experiment) == {"a": [1, 2, 3], "b": [1, 2, 4, 5], "c": [1, 2]}
    assert experiment.report().contests.for_goal.best.cell.cell.variant == "b"


@pytest.mark.parametrize(("effect", "status"), [(0.03, "holds"), (-0.03, "fails")])
def test_an_extension_does_not_reopen_what_was_settled(effect, status):
    experiment = Experiment("ab", baseline="a", rounds=3, claims=[FASTER])
    experiment.measure(server({"a": 0, "b": effect}, 0.001))
    experiment.measure(server({"a": 0, "b": effect * 4}, 0.001), extend=1)
    report = experiment.report()
    found = report.comparisons[experiment.cells[1], METRIC]
    assert (found.low_pct < 0 < found.high_pct, report.claims[0].status) == (True, status)
    assert "after 3 rounds" in claims.evidence(report, report.claims[0])


def test_the_rounds_that_the_gate_advises_adding_settle_most_claims():
    experiment, settled = Experiment("ab", baseline="a", rounds=6, claims=[FASTER]), []
    for seed in range(30):
        experiment.runs = []
        experiment.measure(server({"a": 0, "b": 0.02}, 0.02, seed))
        [claim] = experiment.report().claims
        if claim.rounds_to_add and claim.rounds_to_add < 100:
            assert (
                f"run --extend {claim.rounds_to_add}."
                in claims.gate_outcome(decide([claim], False), is_extendable=True).text
            )
            experiment.measure(server({"a": 0, "b": 0.02}, 0.02, [seed, 1]), extend=claim.rounds_to_add)
            settled.append(experiment.report().claims[0].status == "holds")
    assert len(settled) >= 5
    assert sum(settled) >= 0.8 * len(settled)
