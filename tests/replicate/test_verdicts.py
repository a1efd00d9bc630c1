"""How each kind of finding is judged, on made-up rounds whose truth is known."""

import math
from dataclasses import replace

import pytest
from msgspec import structs

from benchproof.analysis.conclusions import replication
from benchproof.record.original import Setups
from benchproof.report.words.replication import replication as in_words
from tests.support.calibration.changes import changed_by
from tests.support.calibration.replications import as_original, replicated
from tests.support.simulation import METRIC, Experiment, NoisyServer, true_throughput

QUIET = 0.002


def design(names="ab", loads=(1, 2), workload=(), **keys):
    return Experiment(names, {"concurrency": list(loads), **dict(workload)}, **{"baseline": "a"} | keys)


def original_of(experiment, truth, hardware=None):
    original = as_original(experiment.anew(NoisyServer(1, truth, QUIET)))
    if hardware:
        original = structs.replace(original, setups=Setups(variants={name: {"hardware": hardware} for name in "abc"}))
    return original


def again(experiment, original, truth, speed=1, noise=QUIET):
    return replicated(experiment, original, NoisyServer(2, lambda cell: truth(cell) + math.log(speed), noise))


@pytest.mark.parametrize(
    ("theirs", "ours", "verdict"),
    [
        (-9.5, -9.5, "yes"),
        (-9.5, -6, "yes"),
        (-9.5, -30, "yes"),
        (-9.5, -3, "no"),
        (-9.5, 0, "no"),
        (-9.5, 9.5, "no"),
        (50, 30, "yes"),
        (50, 15, "no"),
        (0, 0, "yes"),
        (0, -5, "no"),
    ],
)
def test_a_change_is_replicated_by_half_its_size_on_a_machine_of_any_speed(theirs, ours, verdict):
    experiment = design()
    found = again(experiment, original_of(experiment, changed_by(theirs)), changed_by(ours), speed=0.3)
    [retest] = found.retests
    assert found.replicated == verdict
    assert (retest.theirs, retest.ours) == pytest.approx((theirs, ours), abs=0.5)


def test_the_opening_sets_the_two_changes_side_by_side():
    experiment = design()
    found = again(experiment, original_of(experiment, changed_by(-9.5)), changed_by(0))
    found = replace(found, retests=[replace(found.retests[0], theirs=-9.5, ours=-0.01)])
    said = in_words(experiment.report(), found)
    assert said.subject == "The original was not replicated"
    assert said.text == "for the throughput of b against a, they found -9.5%, and this run 0.0%."


@pytest.mark.parametrize(
    ("ours", "keys"), [("sha256:aa", ["max_num_seqs"]), ("sha256:bb", ["model", "revision", "max_num_seqs"])]
)
def test_a_refutation_names_what_differs_and_a_model_that_has_only_moved_does_not(monkeypatch, ours, keys):
    def setups(model, revision, slots):
        return Setups(variants={name: {"model": model, "revision": revision, "max_num_seqs": slots} for name in "ab"})

    experiment = design()
    original = structs.replace(original_of(experiment, changed_by(50)), setups=setups("m.gguf", "sha256:aa", "1"))
    monkeypatch.setattr(replication, "setups_of", lambda *_: setups("/models/m.gguf", ours, "16"))
    found = again(experiment, original, changed_by(0))
    assert [difference.key for difference in found.differences] == keys
    assert f"The set-ups differ in {keys[0]}" in in_words(experiment.report(), found).more[0]


def test_noise_or_too_few_rounds_leave_it_open():
    original = original_of(design(), changed_by(-9.5))
    for found in (
        again(design(), original, changed_by(-5), noise=0.2),
        again(design(rounds=2), original, changed_by(0)),
    ):
        assert (found.replicated, found.retests[0].why, found.support.certainty) == ("open", "noisy", "low")


def test_an_open_replication_leads_with_what_it_did_settle():
    claims = [{"metric": METRIC, "concurrency": 1, "better_by_pct": 10}]
    original, fewer = original_of(design(claims=claims), changed_by(20)), design(loads=[1])
    found = again(fewer, original, changed_by(20))
    said = in_words(fewer.report(), found)
    assert (said.subject, said.text) == (
        "The replication is open",
        "of their 2 findings, 1 is open and 1 is replicated.",
    )
    assert said.more[0].endswith("Only some of its cases were measured here.")


def test_one_false_case_is_not_lost_in_the_mean():
    experiment = design(loads=(1, 2, 3, 4))
    original = original_of(experiment, changed_by(50))
    [retest] = again(experiment, original, lambda cell: changed_by(50 * (cell.concurrency != 3))(cell)).retests
    assert (retest.replicated, retest.case.cell.concurrency) == ("no", 3)


@pytest.mark.parametrize(("ours", "verdict"), [(20, "open"), (0, "no")])
def test_some_of_the_cases_can_refute_a_finding_but_not_bear_it_out(ours, verdict):
    original = original_of(design(claims=[{"metric": METRIC, "better_by_pct": 10}]), changed_by(20))
    assert [r.replicated for r in again(design(loads=[1]), original, changed_by(ours)).retests] == [verdict] * 2


@pytest.mark.parametrize(("theirs", "ours", "verdict"), [(0, 0, "yes"), (0, -9, "no"), (-9, -9, "yes"), (-9, 0, "no")])
def test_a_claim_must_come_out_as_it_did_whatever_the_users_spec_claims(theirs, ours, verdict):
    original = original_of(design(claims=[{"metric": METRIC, "no_worse_than_pct": 3}]), changed_by(theirs))
    assert again(design(), original, changed_by(ours)).retests[-1].replicated == verdict


def test_a_claim_is_not_judged_against_another_baseline():
    original = original_of(
        design("abc", claims=[{"variant": "b", "metric": METRIC, "better_by_pct": 5}]), changed_by(9)
    )
    assert again(design("abc", baseline="c"), original, changed_by(9)).retests[-1].why == "not-measured"


@pytest.mark.parametrize(("hardware", "verdict", "why"), [(None, "no", None), ("8 × H200", "yes", "other-hardware")])
def test_a_bound_on_a_speed_counts_only_on_the_same_hardware(hardware, verdict, why):
    experiment = design(loads=[1], claims=[{"metric": METRIC, "at_least": 0.8 * true_throughput(1)}])
    found = again(experiment, original_of(experiment, changed_by(20), hardware), changed_by(20), speed=0.5)
    assert (found.replicated, found.retests[-1].why) == (verdict, why)


@pytest.mark.parametrize(
    ("hardware", "speed", "verdict"), [(None, 0.9, "yes"), (None, 0.5, "no"), (None, 2, "no"), ("8 × H200", 1, "open")]
)
def test_a_single_variants_speed_is_compared_only_on_the_same_hardware(hardware, speed, verdict):
    experiment = design("a", baseline=None)
    found = again(experiment, original_of(experiment, changed_by(0), hardware), changed_by(0), speed)
    assert found.replicated == verdict
    assert found.retests[0].ours / found.retests[0].theirs == pytest.approx(speed, rel=0.01)


@pytest.mark.parametrize("keys", [{"goal": {"metric": METRIC}}, {}])
@pytest.mark.parametrize(("ours", "verdict"), [(30, "yes"), (-30, "no")])
def test_the_best_must_be_the_best_again(keys, ours, verdict):
    experiment = design("abc", loads=[1], baseline=None, **keys)
    assert again(experiment, original_of(experiment, changed_by(30)), changed_by(ours)).replicated == verdict
