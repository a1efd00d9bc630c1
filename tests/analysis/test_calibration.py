"""The quick form of the calibration suite. `make bench-decisions` has the same with more trials."""

import pytest

from tests.support.calibration import EXPERIMENTS

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("experiment", EXPERIMENTS, ids=lambda experiment: experiment.name)
def test_the_analysis_is_right_as_often_as_it_should_be(experiment):
    outcomes = experiment.run(range(experiment.quick))
    assert outcomes
    assert [target.row(found) for target, found in outcomes.items() if not target.is_met(found, errors=2)] == []
