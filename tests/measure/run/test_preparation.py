"""`plan` and `run` refuse the same specs, in the same words, before anything is sent."""

import pytest

from tests.support.scripted import healthy

CHAT = {"dataset": "builtin:chat", "requests": 2}
MISTAKES = {
    "has no run '20990101-000000'": {"variants": {"old": {"run": "20990101-000000"}, "new": {}}},
    "runs.pin: this report has no run": {"runs": {"pin": ["20990101-000000"]}},
    "runs.exclude: this report has no run": {"runs": {"exclude": ["20990101-000000"]}},
    "there is no limitation 'unstabel'": {"replies": {"unstabel": "It is a laptop."}},
    "there is no metric 'output_tok'": {"about": "{{ change('output_tok') }}"},
    "No tokenizer is known": {"workloads": {"w": {"input_tokens": 8}}},
    "can't be read": {"variants": {"a": {"tokenizer": "absent.json"}}, "workloads": {"w": {"input_tokens": 8}}},
    "does not exist": {"variants": {"a": {"tokenizer": "./absent"}}, "workloads": {"w": {"input_tokens": 8}}},
    "over `max_model_len`": {"variants": {"a": {"tokenizer": "words", "max_model_len": 130}}},
    "can't take a `rate`": {"workloads": {"w": {"trace": "trace.jsonl", "rate": 5}}},
}


@pytest.mark.parametrize("message", MISTAKES)
def test_both_refuse_a_mistake(workspace, serve, message):
    server = serve(healthy())
    workspace.write("trace.jsonl", '{"timestamp": 0, "input_length": 4, "output_length": 2}\n' * 2)
    workspace.spec(**{"engine": {"driver": "openai", "url": server.url}, "workloads": {"w": CHAT}} | MISTAKES[message])
    planned, ran = (workspace.cli(command, "r", expect=2).stderr for command in ("plan", "run"))
    assert message in planned
    assert ran == planned
    assert (server.received, workspace.runs()) == ([], [])


def test_a_bound_run_must_have_the_variant(lab):
    earlier = lab.run()
    lab.spec(engine={"driver": "sim"}, variants={"a": {"run": earlier, "run_variant": "c"}, "b": {}})
    assert "has no variant 'c'" in lab.workspace.cli("run", "r", expect=2).stderr
    assert len(lab.workspace.runs()) == 1


def test_plan_names_the_tokenizer_that_it_did_not_fetch(workspace):
    workspace.spec(engine={"driver": "vllm", "model": "no-such/model"}, workloads={"w": {"input_tokens": 8}})
    assert "The tokenizer of 'no-such/model' is not on this machine" in workspace.cli("plan", "r").stdout


@pytest.mark.parametrize("run", ["planned", "plannd"])
def test_the_rehearsal_is_no_run_to_bind_to(workspace, run):
    workspace.spec(engine={"driver": "sim"}, variants={"old": {"run": run}, "new": {}}, workloads={"w": CHAT})
    assert f"no run '{run}'. Choose from: previous." in workspace.cli("plan", "r", expect=2).stderr
