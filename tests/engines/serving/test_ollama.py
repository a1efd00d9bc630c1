"""The real Ollama."""

import hashlib

import pytest

from tests.support.llama_cpp import MODELS, REPOSITORY
from tests.support.serving import FIRST_LANE, OLLAMA
from tests.support.serving.measuring import CHECKS, logs

pytestmark = [pytest.mark.serving, FIRST_LANE]

ENGINE = {
    "driver": "ollama",
    "executable": str(OLLAMA),
    "tokenizer": REPOSITORY,
    "max_model_len": 256,
    "max_num_seqs": 2,
}
CHAT = {"w": {"dataset": "builtin:chat", "output_tokens": 6, "concurrency": 2, "requests": 2, "warmup": 0}}
CHAT["w"]["temperature"] = 0


@pytest.fixture(autouse=True)
def own_home(tmp_path, monkeypatch):
    """Ollama keeps a key there."""
    monkeypatch.setenv("HOME", str(tmp_path))


def test_a_gguf_file_is_loaded_before_the_round_measured_and_checked(workspace, tmp_path):
    engine = ENGINE | {"model": str(MODELS["q8_0"])}
    workspace.spec(engine=engine, baseline="default", workloads=CHAT, checks=CHECKS, rounds=1)
    workspace.cli("run", "r")
    report, [launch] = workspace.export(), workspace.runs()[0].manifest.launches
    assert (report["rounds"][0]["completed"], report["rounds"][0]["output_tokens"]) == (2, 12)
    assert (launch.engine_version, launch.notes) == ("0.24.0", [])
    assert launch.engine_settings == {"max_model_len": 256, "quantization": "Q8_0", "gpu_share": 0}
    assert launch.model_revision == f"sha256:{hashlib.sha256(MODELS['q8_0'].read_bytes()).hexdigest()}"
    [log] = logs(workspace, launch)
    assert "Parallel:2" in log
    assert log.index("runner started") < log.index("/api/generate") < log.index("/v1/chat/completions")
    totals = {row["name"]: row["total"] for row in report["checks"]}
    assert totals == {"json": 1, "retrieval": 1, "tools": None, "fidelity": None}
    assert not (tmp_path / ".ollama/models").exists()


def test_a_model_that_it_has_is_known_by_its_digest_and_one_that_it_cannot_get_is_named(workspace, launch):
    with launch(ENGINE | {"model": str(MODELS["q4_0"])}) as server:
        [listed] = server.endpoints[0].read("/api/tags").json()["models"]
    store = {"env": {"OLLAMA_MODELS": str(server.root / ".cache/benchproof/ollama")}}
    variants = {"had": {"model": "benchproof"}, "lacked": {"model": "127.0.0.1:9/a/b"}}
    workspace.spec(engine=ENGINE | store, variants=variants, workloads=CHAT, rounds=1)
    assert (
        "lacked: The engine did not load its model: /api/pull gave HTTP" in workspace.cli("run", "r", expect=1).stderr
    )
    assert workspace.runs()[0].manifest.launches[0].model_revision == f"sha256:{listed['digest']}"
    assert [row["completed"] for row in workspace.export()["rounds"]] == [2]
