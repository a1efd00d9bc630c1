"""A key's role decides both whether results can be compared and whether a run can be resumed."""

import pytest

from benchproof.spec.engine import Engine
from benchproof.spec.fields import traits
from benchproof.spec.model import Spec
from benchproof.spec.workload import Workload
from tests.support.scripted import healthy


@pytest.mark.parametrize("section", [Spec, Engine, Workload])
def test_every_key_has_a_role(section):
    assert set(traits(section)) == set(section.__struct_fields__)


@pytest.mark.parametrize(
    ("change", "resumes", "comparable"),
    [
        ({"temperature": 0.5}, False, False),
        ({"slo": {"ttft_ms": 9000}}, False, False),
        ({"stall_s": 99}, False, True),
        ({"description": "Other words."}, True, True),
    ],
)
def test_a_change_counts_as_its_role_says(workspace, serve, change, resumes, comparable):
    engine, workload = {"driver": "openai", "url": serve(healthy()).url}, {"dataset": "builtin:chat", "requests": 2}
    workspace.spec(engine=engine, workloads={"w": workload}, rounds=2)
    workspace.cli("run", "r", "--time-limit", "0.001s")
    workspace.spec(engine=engine, workloads={"w": workload | change}, rounds=2)
    workspace.cli("run", "r", "--resume", expect=0 if resumes else 2)
    variants = {"then": {"run": workspace.runs()[0].id}, "now": {}}
    workspace.spec(engine=engine, variants=variants, baseline="then", workloads={"w": workload | change}, rounds=2)
    workspace.cli("run", "r")
    [change] = (row for row in workspace.export()["comparisons"] if row["metric"] == "output_tok_s")
    assert change["verdict"] == ("indicative" if comparable else "withheld")
