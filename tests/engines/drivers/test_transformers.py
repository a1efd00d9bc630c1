"""The real engine on the CPU. `make test-transformers` installs it and runs this."""

from importlib.metadata import version

import pytest

pytestmark = pytest.mark.transformers


def test_a_real_engine_is_measured_and_becomes_a_page(workspace):
    workspace.cli("init")
    workspace.write("chat.jsonl", '{"prompt": "Explain in detail how bread rises."}\n')
    model = "HuggingFaceTB/SmolLM2-135M-Instruct"
    short = {"output_tokens": 6, "temperature": 0, "requests": 2, "warmup": 0}
    workspace.spec(
        engine={"driver": "transformers", "model": model, "dtype": "float32", "args": ["--device", "cpu"]},
        workloads={
            "chat": short | {"dataset": "chat.jsonl", "concurrency": 2},
            "random": short | {"api": "completions", "input_tokens": 37},
        },
        rounds=1,
    )
    workspace.cli("run", "r")
    chat, random = workspace.rounds()
    assert [(r.failure, r.output_tokens, r.tokens_from) for r in chat.requests] == [(None, 6, "usage")] * 2
    assert [request.prompt_tokens for request in random.requests] == [37, 37]
    [launch] = workspace.runs()[0].manifest.launches
    assert launch.engine_version == version("transformers")
    assert len(launch.model_revision) == 40
    workspace.cli("build")
    assert launch.model_revision[:12] in (workspace.root / "site/reports/r/index.html").read_text()
