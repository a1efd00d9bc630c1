"""The runner measures whatever its stopping rule asks for."""

import pytest

from benchproof import api
from tests.support.scripted import healthy


class UntilFour:
    """Two rounds of every cell, and then one more at a time of the cell with two streams, until it has four."""

    def __init__(self, workspace):
        self.workspace = workspace

    def rounds_due(self, cells, run):
        if run is None:
            return dict.fromkeys(cells, 2)
        rounds = api.load("r", run=run).rows("rounds")
        most = max(row["round"] for row in rounds)
        return {cell: min(4, most + 1) if cell.concurrency == 2 else 2 for cell in cells}


@pytest.fixture
def project(workspace, serve, monkeypatch):
    monkeypatch.setattr(api, "FixedRounds", lambda _: UntilFour(workspace))
    workspace.spec(
        engine={"driver": "openai", "url": serve(healthy()).url},
        variants={"a": {}, "b": {}},
        workloads={"w": {"dataset": workspace.dataset(), "concurrency": [1, 2], "requests": 2}},
    )
    return workspace


def order(workspace):
    return " ".join(f"{one.cell.variant}{one.cell.concurrency}r{one.number}" for one in workspace.rounds())


EXPECTED = "a1r1 a2r1 b1r1 b2r1 b1r2 b2r2 a1r2 a2r2 a2r3 b2r3 b2r4 a2r4"


def test_a_rule_that_reads_the_run_adds_rounds_to_some_cells_still_in_turns(project):
    assert api.run("r", quiet=True).stop_reason is None
    assert order(project) == EXPECTED


def test_a_resumed_run_asks_its_rule_again(project):
    assert "time limit" in api.run("r", time_limit_s=0.001, quiet=True).stop_reason
    assert api.run("r", resume=True, quiet=True).stop_reason is None
    assert order(project) == EXPECTED
