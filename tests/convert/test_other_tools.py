"""`benchmark_serving.py`, `aiperf profile` and `trtllm-serve`."""

import pytest

SCRIPT = "--model org/tiny --dataset-name random --random-input-len 1000 --random-output-len 200 --num-prompts 50"
AIPERF = "aiperf profile -m org/tiny --streaming"


def some(keys, *names):
    return tuple(keys.get(name) for name in names)


@pytest.mark.parametrize(
    "program", ["python3 benchmarks/benchmark_serving.py", "uv run python -u ./benchmark_serving.py"]
)
def test_the_old_script_gives_a_workload(convert, program):
    workload = convert(f"{program} {SCRIPT} --request-rate 10 --ignore-eos").workload
    names = ("input_tokens", "output_tokens", "rate", "requests", "ignore_eos", "temperature", "warmup")
    assert some(workload, *names) == (1000, 200, 10, 50, True, 0, 1)


def test_the_old_script_has_its_own_defaults(convert, refusal):
    workload = convert(f"python benchmark_serving.py {SCRIPT} --backend sglang --random-range-ratio 1.0").workload
    assert some(workload, "input_tokens", "ignore_eos") == (1000, None)
    assert "`--dataset-name sharegpt` needs `--dataset-path`" in refusal("python benchmark_serving.py --model org/tiny")


def test_a_range_ratio_that_has_had_two_meanings_is_told_with_both(convert):
    result = convert(f"python benchmark_serving.py {SCRIPT} --random-range-ratio 0.75")
    assert result.workload["input_tokens"] == {"min": 250, "max": 1750}
    assert "from 0.75 to 1 times" in result.told


def test_aiperf_gives_a_workload_with_its_defaults(convert):
    result = convert(
        "aiperf profile --model tiny --url http://127.0.0.1:8000 --endpoint-type chat --streaming --concurrency 8 "
        "--request-count 96"
    )
    assert result.workload == {"api": "chat", "input_tokens": 550, "concurrency": 8, "requests": 96, "warmup": 0}
    assert some(result.engine, "url", "model") == ("http://127.0.0.1:8000", "tiny")
    assert "without `--osl`, has no limit" in result.told


@pytest.mark.parametrize(
    ("flags", "keys"),
    [
        ("--concurrency 1,4 --num-requests 20", {"concurrency": [1, 4], "requests": 20}),
        ("", {"concurrency": 1, "requests": 10}),
        (
            "--request-rate 2.5 --request-rate-mode constant --concurrency 4 --benchmark-duration 30",
            {"rate": 2.5, "arrivals": "constant", "max_concurrency": 4, "duration_s": 30},
        ),
        ("--concurrency 4 --benchmark-duration 30", {"duration_s": None, "requests": None}),
        ("--synthetic-input-tokens-mean 1000 --isl-stddev 100", {"input_tokens": {"min": 827, "max": 1173}}),
        (
            """--osl 9 --extra-inputs ignore_eos:True --extra-inputs min_tokens:9,temperature:0.5 '{"seed": 1}'""",
            {"output_tokens": 9, "ignore_eos": True, "temperature": 0.5, "extra_body": {"min_tokens": 9, "seed": 1}},
        ),
        ("--goodput 'time_to_first_token:200 inter_token_latency:20'", {"slo": {"ttft_ms": 200, "tpot_ms": 20}}),
        ("--session-turns-mean 3 --session-turn-delay-mean 500 --request-count 30", {"think_s": 0.5, "requests": 10}),
        ("--num-prefix-prompts 4 --prefix-prompt-length 100", {"prefixes": 4, "prefix_tokens": 100}),
        ("--public-dataset sharegpt", {"dataset": "builtin:chat", "input_tokens": None}),
    ],
)
@pytest.mark.slow
def test_aiperfs_flags_become_keys(convert, flags, keys):
    assert some(convert(f"{AIPERF} {flags}").workload, *keys) == tuple(keys.values())


def test_aiperfs_secrets_stay_out_and_its_runs_are_rounds(convert, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "any")
    result = convert(
        f"{AIPERF} -u 127.0.0.1:9 --api-key planted0secret0value -H X-Team:blue --num-profile-runs 3 --ui none"
    )
    assert "planted" not in result.text + result.told and "--ui: " in result.told
    assert some(result.engine, "url", "api_key_env", "headers") == (
        "http://127.0.0.1:9",
        "OPENAI_API_KEY",
        {"X-Team": "blue"},
    )
    assert result.spec["rounds"] == 3


@pytest.mark.parametrize(
    "flags", ["--config a.yaml", "--concurrency 0", "--extra-inputs x", "-u a:1 -u b:1", "--isl 1,2"]
)
def test_what_aiperf_says_and_a_spec_cannot_is_refused(refusal, flags):
    assert "`--" in refusal(f"{AIPERF} {flags}")


def test_trtllm_serve_gives_an_engine(convert):
    engine = convert("trtllm-serve org/tiny --backend pytorch --tp_size 8").engine
    assert engine == {"driver": "trtllm", "model": "org/tiny", "tensor_parallel": 8, "args": ["--backend", "pytorch"]}


def test_its_other_spellings_and_its_config_file(convert):
    result = convert(
        "mpirun -n 1 trtllm-serve serve --tensor_parallel_size 2 --pp_size 2 --max_batch_size 64 --max_seq_len=4096 "
        "--extra_llm_api_options more.yml --trust_remote_code org/tiny"
    )
    names = ("model", "tensor_parallel", "gpus", "max_num_seqs", "max_model_len", "wrap")
    assert some(result.engine, *names) == ("org/tiny", 2, 4, 64, 4096, ["mpirun", "-n", "1"])
    assert "--extra_llm_api_options: ITS FILE WAS NOT READ" in result.told


def test_its_disaggregated_command_names_no_model(refusal):
    assert "Only the `serve` command" in refusal("trtllm-serve disaggregated -c a.yml")
