import pytest

CLAIM = {"variant": "b", "metric": "output_tok_s", "no_worse_than_pct": 5}


@pytest.fixture
def gate(lab):
    lab.spec(claims=[CLAIM])
    return lambda *options, expect: lab.workspace.cli("gate", "r", *options, expect=expect).output


def test_the_summary_is_markdown_with_the_evidence(lab, gate):
    run = lab.run(b={"speed": 0.8})
    said = gate(expect=1)
    assert said.startswith("### A test: regressed\n")
    assert run in said
    assert "| w, 4 users | throughput | 100 tokens/s | 80 tokens/s | **-20.0%** (" in said
    assert "| **fails** (limit -5%) |" in said


def test_noise_is_told_from_a_regression_and_can_be_forgiven(lab, gate):
    lab.run(b={"speed": [0.99, 1.03, 0.96]})
    assert "too noisy to say" in gate(expect=3)
    assert "About 15 rounds" in gate("--allow-not-shown", expect=0)


def test_failed_requests_are_not_forgiven_as_noise(lab, gate):
    lab.run(b={"first": {"failure": "http"}})
    assert "b has 3 failed requests" in gate("--allow-not-shown", expect=3)


def test_yesterdays_cell_cannot_stand_in_for_a_candidate_that_never_started(lab, gate):
    yesterday = lab.run()
    lab.run(b={"skip": lambda *_: True, "launch": {"error": "it exited with code 1"}})
    assert "it exited with code 1" in gate("--allow-not-shown", expect=1)
    assert "passed" in gate("--run", yesterday, expect=0)


def test_a_threshold_moved_after_the_run_shows_in_the_summary(lab, gate):
    lab.run(b={"speed": 0.8})
    lab.spec(claims=[CLAIM | {"no_worse_than_pct": 25}])
    assert "spec-changed-after-run" in gate(expect=0)


def test_with_nothing_to_judge_the_gate_does_not_pass(lab, gate):
    assert "no run" in gate(expect=1)
    lab.run()
    assert "no run 'today'" in gate("--run", "today", expect=2)
    lab.spec()
    assert "Add `claims`" in gate(expect=2)


@pytest.mark.slow
def test_real_processes_15_percent_slower_fail_and_identical_ones_pass(workspace):
    # A request is one long wait, so that a busy machine's delays are a small share of it.
    engine = {"driver": "sim", "ttft_ms": 1000, "tpot_ms": 1}
    workspace.spec(
        engine=engine,
        variants={"old": {}, "same": {}, "slow": {"ttft_ms": 1150}},
        baseline="old",
        varies=["ttft_ms"],
        workloads={"w": {"input_tokens": 8, "output_tokens": 2, "concurrency": 1, "requests": 1, "warmup": 0}},
        rounds=5,
        claims=[CLAIM | {"variant": "same"}, CLAIM | {"variant": "slow"}],
    )
    workspace.cli("run", "r")
    assert "regressed (simulated)" in workspace.cli("gate", "r", expect=1).stdout
    assert [claim["status"] for claim in workspace.export()["claims"]] == ["holds", "fails"]
    spec = workspace.root / "specs/r.yml"
    spec.write_text(spec.read_text().replace("variant: slow", "variant: same"))
    assert "passed (simulated)" in workspace.cli("gate", "r").stdout
