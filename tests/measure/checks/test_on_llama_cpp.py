"""The checks, on a real engine with real weights."""

import json
import shutil
from pathlib import Path

import pytest

from tests.support.llama_cpp import MODELS, SERVER

pytestmark = pytest.mark.llama_cpp

TEMPLATE = Path(__file__).parents[3] / "specs/data/chatml-tools.jinja"
ENGINE = {"driver": "llama.cpp", "executable": str(SERVER), "max_model_len": 512, "max_num_seqs": 1}


def test_kl_is_nothing_against_itself_and_grows_as_precision_falls(workspace):
    workspace.spec(
        engine=ENGINE | {"args": ["--threads", "1"]},
        variants={kind: {"model": str(path)} for kind, path in MODELS.items()},
        baseline="f16",
        checks={"fidelity": {"positions": 32}},
    )
    workspace.cli("run", "r")
    kl = {figure["variant"]: figure["value"] for figure in workspace.export()["figures"] if figure["metric"] == "kl"}
    assert kl["f16"] < 1e-4 < kl["q8_0"] < 0.05
    assert kl["q4_0"] > 5 * kl["q8_0"]


def test_json_retrieval_and_tools_with_and_without_a_template_that_shows_them(workspace):
    shutil.copy(TEMPLATE, workspace.root)
    workspace.spec(
        engine=ENGINE | {"model": str(MODELS["q8_0"])},
        variants={
            "own": {"args": ["--threads", "1"]},
            "tools": {"args": ["--threads", "1", "--chat-template-file", TEMPLATE.name]},
        },
        checks={
            "json": {"cases": 2, "max_tokens": 64},
            "tools": {"cases": 1, "max_tokens": 16},
            "retrieval": {"lengths": [128], "depths_pct": [50], "max_tokens": 24},
        },
    )
    workspace.cli("run", "r")
    found = {(check["variant"], check["name"]): check for check in workspace.export()["checks"]}
    assert (found["tools", "json"]["passed"], found["tools", "retrieval"]["passed"]) == (2, 1)
    assert "never sees the tools" in found["own", "tools"]["unsupported"]
    assert found["tools", "tools"]["total"] == 1


def test_a_real_models_marked_answers_are_scored_and_its_prose_is_not(workspace):
    """So small a model marks its answer only after examples."""

    def asked(country):
        return {"role": "user", "content": f"What is the capital of {country}?"}

    examples = []
    for country, city in {"France": "Paris", "Japan": "Tokyo"}.items():
        examples += [asked(country), {"role": "assistant", "content": f"Final answer: {city}"}]
    lines = [
        {"messages": [*examples, asked("Italy")], "answer": "Rome"},
        {"messages": [*examples, asked("Spain")], "answer": "Lisbon"},
        {"question": "What is 18 + 12?", "answer": 30},
    ]
    workspace.write("q.jsonl", "\n".join(map(json.dumps, lines)))
    engine = ENGINE | {"model": str(MODELS["q8_0"]), "args": ["--threads", "1"]}
    workspace.spec(engine=engine, checks={"answers": {"file": "q.jsonl", "max_tokens": 32}}, disclose=["questions"])
    workspace.cli("run", "r")
    (check,) = workspace.export()["checks"]
    assert ([case["passed"] for case in check["cases"]], check["unmarked"]) == ([True, False, False], 1)
    assert check["cases"][1]["reason"] == "it answered 'madrid', not 'Lisbon'"
