"""The one judge: an estimate against a region, with the issues that bear on it."""

import math

import pytest

from benchproof.analysis.assess import assess, support
from benchproof.analysis.assessment import Doubt, Region
from benchproof.analysis.issues import Issue
from benchproof.analysis.reduce.estimate import Estimate

AT_LEAST_100 = Region(low=100)
CLEARLY_ABOVE = Estimate(112, "geometric-mean", 110, 114)


def doubt(factor=None, code="a", bearing="weakens", **fields):
    return Doubt(Issue("", code=code, bearing=bearing), factor and math.log(factor), **fields)


@pytest.mark.parametrize(
    ("estimate", "region", "outcome", "certainty"),
    [
        (CLEARLY_ABOVE, AT_LEAST_100, "yes", "high"),
        (CLEARLY_ABOVE, Region(high=100), "no", "high"),
        (CLEARLY_ABOVE, Region(low=111), "open", "high"),
        (CLEARLY_ABOVE, Region(low=113), "open", "high"),
        (CLEARLY_ABOVE, Region(111, 113), "open", "high"),
        (CLEARLY_ABOVE, Region(110.5, 111), "open", "high"),
        (Estimate(112, "geometric-mean"), AT_LEAST_100, "yes", "low"),
        (Estimate(112, "reported", is_stated=True), AT_LEAST_100, "yes", "very-low"),
        (None, AT_LEAST_100, "invalid", "low"),
    ],
)
def test_an_outcome_needs_the_whole_interval(estimate, region, outcome, certainty):
    assessment = assess(estimate, region)
    assert (assessment.outcome, assessment.certainty) == (outcome, certainty)


@pytest.mark.parametrize(
    ("doubts", "outcome", "certainty", "deciding"),
    [
        ([doubt(0.95)], "yes", "high", ""),
        ([doubt(2)], "yes", "high", ""),
        ([doubt(0.8)], "open", "low", "a"),
        ([doubt(0.8, can_change_outcome=False)], "yes", "high", ""),
        ([doubt(0.95), doubt(0.95, "b")], "open", "low", "ab"),
        ([doubt(0.95), doubt(0.8, "b")], "open", "low", "b"),
        ([doubt()], "yes", "moderate", ""),
        ([doubt(unbounded="higher")], "yes", "moderate", ""),
        ([doubt(unbounded="lower")], "open", "low", "a"),
        ([doubt(bearing="confounds")], "yes", "very-low", ""),
    ],
)
def test_an_issue_decides_only_if_it_could_carry_the_estimate_across(doubts, outcome, certainty, deciding):
    assessment = assess(CLEARLY_ABOVE, AT_LEAST_100, doubts)
    assert (assessment.outcome, assessment.certainty) == (outcome, certainty)
    assert "".join(doubt.issue.code for doubt in assessment.deciding) == deciding


def test_a_conclusion_is_as_certain_as_its_weakest_part_and_names_the_gravest_issues_first():
    parts = [assess(CLEARLY_ABOVE, AT_LEAST_100, [each]) for each in (doubt(0.99), doubt(code="b"), doubt(0.8, "c"))]
    whole = support(parts, [doubt(1, "moves-nothing")])
    assert (whole.certainty, [doubt.issue.code for doubt in whole.doubts]) == ("low", ["c", "b", "a"])
    assert (support(parts[:1]).certainty, support(parts[:1], is_open=True).certainty) == ("high", "low")
