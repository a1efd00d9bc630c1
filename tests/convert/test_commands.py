"""Lines as people paste them."""

import os
import shlex

import pytest
from click.testing import CliRunner
from hypothesis import given, settings
from hypothesis import strategies as st

from benchproof.cli import cli
from benchproof.convert import conversion
from benchproof.errors import InputError
from benchproof.spec.load import parse_spec

ENGINE = {"driver": "vllm", "model": "org/m", "tensor_parallel": 2, "args": ["--enforce-eager"]}
LINE = "vllm serve org/m --tensor-parallel-size 2 --enforce-eager"


@pytest.mark.parametrize(
    "command",
    [
        [LINE],
        LINE.split(),
        ["$ vllm serve org/m \\\n  --tensor-parallel-size 2 \\ \r\n  --enforce-eager  # fast start"],
        ["vllm serve org/m \\ --tensor-parallel-size 2 \\ --enforce-eager"],
        ["vllm", "serve", "org/m", " --tensor-parallel-size", "2", " ", "--enforce-eager"],
        ["vllm serve org/m\u00a0--tensor_parallel_size=2 --enforce-eager"],
        ["vllm serve --tensor-par 2 org/m --enforce-eager"],
        ["vllm serve -tp 2 --enforce-eager org/m"],
        ["vllm serve --model=org/m -tp 1 -tp 2 --enforce-eager"],
        ["python3.12 -u -m vllm.entrypoints.openai.api_server --model org/m -tp 2 --enforce-eager"],
        [f"nohup {LINE} > 'my log' 2>&1 &"],
        [f"bash -lc {shlex.quote(LINE)}"],
        ['M=org/m; MORE="-tp 2 --enforce-eager"\nvllm serve "${M}" $MORE'],
        ["N=4; vllm serve ${M:-org/m} -tp $((N / 2)) --enforce-eager"],
    ],
)
def test_these_are_one_command(convert, command):
    assert convert(*command).engine == ENGINE


def test_it_needs_no_project_and_writes_nothing(workspace):
    result = CliRunner().invoke(cli, ["convert", "-"], input=f"#!/bin/sh\n{LINE}\n")
    assert result.exit_code == 0
    assert parse_spec(result.stdout).variants["default"].engine.tensor_parallel == 2
    assert os.listdir(workspace.root) == []  # noqa: PTH208


def test_what_is_told_is_also_in_the_specs_comments(workspace):
    result = workspace.cli("convert", "--", *LINE.split(), "--port", "9")
    assert "--port: " in result.stderr
    assert result.stdout.startswith("".join(f"# {line}\n" for line in result.stderr.splitlines()))


def test_launchers_and_variables_go_with_the_engine(convert):
    engine = convert(
        f"export A=1\nNCCL_B='x y' env CUDA_VISIBLE_DEVICES=2,3 numactl -N 0 uv run /opt/v/bin/{LINE}"
    ).engine
    assert engine == ENGINE | {
        "executable": "/opt/v/bin/vllm",
        "wrap": ["numactl", "-N", "0", "uv", "run"],
        "env": {"A": "1", "NCCL_B": "x y"},
        "devices": ["2", "3"],
    }


def test_other_commands_are_named_and_never_run(convert, workspace):
    result = convert(f"pkill llama-server; touch made && sudo {LINE} | tee $(touch made)")
    assert result.engine == ENGINE
    assert "pkill, touch, tee: this command" in result.told
    assert "sudo: " in result.told
    assert not (workspace.root / "made").exists()


@pytest.mark.parametrize("between", [" && ", " & ", "; ", "\n", " &\nuntil curl -s x; do sleep 1; done\n"])
def test_a_benchmark_after_a_server_measures_that_server(convert, between):
    result = convert(f"{LINE} --port 9{between}vllm bench serve --port 9 --model org/m --num-prompts 7")
    assert result.engine == ENGINE
    assert result.workload["requests"] == 7
    assert "address" not in result.told


def test_operators_and_whole_commands_may_be_separate_words(convert):
    apart, quoted = convert(*LINE.split(), "&&", "vllm", "bench", "serve"), convert(LINE, "vllm bench serve")
    assert apart.spec == quoted.spec
    assert apart.workload["requests"] == 1000


def test_conditions_are_not_tested_and_that_is_told(convert):
    result = convert("if [ -f big ]; then N=8; else N=2; fi; vllm serve org/m -tp $N --enforce-eager")
    assert result.engine == ENGINE
    assert "every branch was read" in result.told


def test_a_benchmark_that_aims_elsewhere_is_named(convert):
    told = convert(f"{LINE} & vllm bench serve --port 9 --served-model-name other").told
    assert "The benchmark's address: " in told
    assert "The benchmark's model: " in told


def test_loops_become_sweeps_and_rounds(convert):
    spec = convert(
        """for again in a b c; do for n in 1 8
        do vllm bench serve --model org/m --max-concurrency $n --num-prompts $((n * 10)); done; done
        vllm bench serve --model org/m --input-len 64 --request-rate 2"""
    ).spec
    swept, single = spec["workloads"].values()
    assert (spec["rounds"], swept["concurrency"], swept["requests"]) == (3, [1, 8], [10, 80])
    assert (single["input_tokens"], single["rate"]) == (64, 2)


def test_servers_become_variants_with_the_benchmarks_that_aim_at_them(convert):
    spec = convert(
        """vllm serve org/m & sglang serve org/m &
        vllm bench serve --input-len 8; vllm bench serve --input-len 8 --port 30000; vllm bench serve --input-len 9"""
    ).spec
    assert spec["engine"] == {"model": "org/m"}
    assert spec["variants"] == {"vllm": {"driver": "vllm"}, "sglang": {"driver": "sglang"}}
    assert [one.get("variants") for one in spec["workloads"].values()] == [None, ["vllm"]]


def test_docker_run_gives_an_image(convert):
    result = convert(
        """docker run -it --rm --gpus '"device=1,2"' -p8001:8000 --ipc=host --shm-size 8g --privileged -e A=1 \\
        -v /big/hub:/app/.cache/huggingface -v /data:/models:ro -v /etc/t:/t \\
        vllm/vllm-openai:v0.35.0 --model /models/m -tp 2 --chat-template /t/a && vllm bench serve --port 8001"""
    )
    assert result.engine == {
        "driver": "vllm",
        "model": "/data/m",
        "image": "vllm/vllm-openai:v0.35.0",
        "container_args": ["--shm-size", "8g", "--privileged", "--volume", "/etc/t:/t"],
        "args": ["--chat-template", "/t/a"],
        "env": {"HF_HOME": "/big/hub", "A": "1"},
        "devices": ["1", "2"],
        "tensor_parallel": 2,
    }
    assert "--interactive, --tty, --rm, --publish, --ipc: " in result.told
    assert "address" not in result.told


@pytest.mark.parametrize(
    ("command", "driver"),
    [
        ("podman run lmsysorg/sglang python3 -m sglang.launch_server --model-path org/m", "sglang"),
        ("docker run --entrypoint bash any -c 'vllm serve org/m'", "vllm"),
        ("docker container run vllm/vllm-openai org/m", "vllm"),
        ("docker run ghcr.io/ggml-org/llama.cpp:server -hf org/m", "llama.cpp"),
        ("docker run ghcr.io/ggml-org/llama.cpp:full --server -hf org/m", "llama.cpp"),
    ],
)
def test_an_images_program_is_found(convert, command, driver):
    engine = convert(command).engine
    assert (engine["driver"], engine["model"], "image" in engine, "args" in engine) == (driver, "org/m", True, False)


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("vllm serve 'org/m", "the ' at character 12 is never closed"),
        ("vllm serve $MODEL", "`$MODEL` has no value here"),
        ("vllm serve org/m $MORE", "has no value here"),
        ("vllm serve org/m --seed $(date +%s)", "`$(...` has no value here"),
        ("vllm serve org/m \u2013port 1", "typeset dash"),
        ("vllm serve -tp 2", "No model was found"),
        ("llama-server m.gguf", "neither its model nor a flag's"),
        ("vllm serve org/m --max-num 2", "could be any of --max-num-batched-tokens and --max-num-seqs"),
        ("vllm bench throughput", "No server or benchmark was found"),
        ("docker run any --model org/m", "It is not known what that image runs"),
        ("docker run -it", "has no image"),
        ("for n in 1; do vllm serve org/m", "has no `done`"),
        (f"for a in {'1 ' * 50}; do for b in {'1 ' * 50}; do :; done; done", "over the limit of 2,000 commands"),
        ("A=1" + "; A=$A$A" * 20, "`A` is over the limit"),
        ("vllm serve org/m --max-model-len 99; vllm bench serve", "takes up to 1,152 tokens"),
    ],
)
def test_a_mistake_is_told(refusal, command, message):
    assert message in refusal(command)


SECRET = "letmein-q7"


@pytest.mark.parametrize(
    ("command", "named", "variable"),
    [
        (f"vllm serve org/m --api-key other {SECRET}", "--api-key", "VLLM_API_KEY"),
        (f"VLLM_API_KEY={SECRET} vllm serve org/m", "VLLM_API_KEY", "VLLM_API_KEY"),
        (f"K={SECRET}; vllm serve org/m --api_k=$K", "--api-key", "VLLM_API_KEY"),
        (f"llama-server -m m.gguf --api-key {SECRET} -hft {SECRET}", "-hft", "LLAMA_API_KEY"),
        (f"sglang serve org/m --api-key {SECRET} --admin-api {SECRET}", "--admin-api-key", "SGLANG_API_KEY"),
        ("HOOK=plain-words vllm serve org/m", "HOOK: its value may be private. Export it", None),
        ("docker run -e HOOK=plain-words vllm/vllm-openai org/m", "HOOK", None),
        ("srun --export=ALL,NCCL_DEBUG=INFO,HOOK=plain-words vllm serve org/m", "srun: it sets HOOK", None),
        ("env -u A HOOK=plain-words vllm serve org/m", "env: it sets HOOK", None),
        ("vllm bench serve --endpoint '/v1/completions?code=plain-words'", "URL_CODE_SECRET", None),
        (f"export HF_TOKEN={SECRET}; vllm serve org/m --hf-token {SECRET}", "HF_TOKEN", None),
        (f"""vllm serve org/m --loader-config '{{"password": "{SECRET}"}}'""", "--loader-config", None),
        (f"docker run -e HF_TOKEN={SECRET} --label secret={SECRET} vllm/vllm-openai org/m", "--label", None),
        ("docker run -e VLLM_API_KEY vllm/vllm-openai org/m", "VLLM_API_KEY", "VLLM_API_KEY"),
        (f"srun --export=HF_TOKEN={SECRET} vllm serve org/m", "srun", None),
        (f"OPENAI_API_KEY={SECRET} vllm bench serve", "OPENAI_API_KEY", "OPENAI_API_KEY"),
        (f"vllm bench serve --header 'Authorization=Bearer {SECRET}'", "OPENAI_API_KEY", "OPENAI_API_KEY"),
        ('vllm bench serve --header "Authorization=Bearer $MINE"', "MINE", "MINE"),
        (f"vllm bench serve --header X-Api-Key={SECRET}", "--header X-Api-Key", None),
        (f"vllm bench serve --base-url http://me:{SECRET}@127.0.0.1:9", "password", None),
        (f"vllm bench serve --endpoint '/v1/completions?key={SECRET}'", "password or key", None),
        (f"""vllm bench serve --extra-body '{{"api_key": "{SECRET}"}}'""", "`api_key`", None),
        (f"python -m sglang.bench_serving --admin-api-key {SECRET}", "--admin-api-key", None),
    ],
)
def test_a_secret_is_named_and_not_printed(convert, command, named, variable):
    result = convert(command)
    assert [word for word in (SECRET, "plain-words") if word in result.text + result.told] == []
    assert named in result.told
    assert result.engine.get("api_key_env") == variable


@pytest.mark.parametrize(
    "command",
    [
        f"vllm bench serve --header 'Authorization: Bearer {SECRET}='",
        f"vllm bench serve --header Authorization=Bearer {SECRET}",
        f"""vllm bench serve --extra-body '{{"api_key": "{SECRET}"'""",
        f"vllm serve https://me:{SECRET}@host/m",
    ],
)
def test_an_error_repeats_no_secret(refusal, command):
    assert SECRET not in refusal(command)


def test_text_stays_text(convert):
    values = ["1e5", "0.30", "off", "null", "", "a: b # c", "two\nlines\u2028", "$HOME", "{x}", "é\u00a0", "*a"]
    result = convert("A=010", "vllm", "serve", "org/m", "--x", *values, "&&", "vllm", "bench", "serve", "--a\x1bb\x7f")
    engine = parse_spec(result.text).variants["default"].engine
    assert (engine.args[: len(values) + 1], engine.env) == (["--x", *values], {"A": "010"})


PIECES = """
vllm serve bench sglang llama-server python -m sglang.bench_serving docker run vllm/vllm-openai uv -e -v --model -m
org/m a.gguf -tp -c -np 0 1 -1 2k inf nan 1e999 --port --base-url http://[ --host --header --goodput ttft:1
--dataset-name hf random-mm custom timed_trace image --dataset-path --request-rate --num-prompts --random-range-ratio
--backend openai-chat --extra-body -sc '{}' '{"method":[]}' '{"top_k":"a"}' --spec-type --speculative-algorithm ''
--max-concurrency --burstiness --entrypoint for in do done ; & > $A A=1 export $((1/0)) bash -c
"""
STARTS = [
    "",
    "vllm serve org/m",
    "vllm bench serve",
    "python -m sglang.bench_serving",
    "llama-server -m a",
    "docker run",
]


@pytest.mark.slow
@settings(max_examples=500, deadline=None)
@given(st.sampled_from(STARTS), st.lists(st.sampled_from(PIECES.split()), max_size=6))
def test_any_line_gives_a_spec_or_a_message(start, words):
    try:
        text = conversion.convert(" ".join([start, *words])).spec
    except InputError as error:
        assert "\0" not in str(error)
    else:
        assert parse_spec(text).workloads


@pytest.mark.parametrize("values", ['"${LOADS[@]}"', "{2,4,6}", "{2..6..2}", "$(seq 2 2 6)"])
def test_arrays_and_ranges(convert, values):
    script = f"""
        LOADS=(2 4); LOADS+=(6)
        ARGS=(
          --model org/tiny  # a remark
          --num-prompts 12
        )
        for c in {values}; do vllm bench serve "${{ARGS[@]}}" --max-concurrency $c; done
    """
    workload = convert(script).workload
    assert (workload["concurrency"], workload["requests"]) == ([2, 4, 6], 12)


@pytest.mark.parametrize(
    "start", ["!python benchmark_serving.py", "python -m tensorrt_llm.serve.scripts.benchmark_serving"]
)
def test_other_ways_to_start_the_old_script(convert, start):
    assert convert(f"{start} --model org/tiny --dataset-name random --num-prompts 8").workload["requests"] == 8


def test_nodes_that_are_started_over_ssh(workspace):
    command = "sglang serve --model-path org/tiny --tp 2 --nnodes 2 --nccl-init 127.0.0.1:5000 --node-rank"
    spec = workspace.cli("convert", "--", f'ssh a "{command} 0" & ssh b "{command} 1"').stdout
    assert "nodes: 2" in spec
    assert "5000" not in spec
