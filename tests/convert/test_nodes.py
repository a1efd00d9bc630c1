"""Commands that start one server on several nodes."""

import pytest

BENCH = "vllm bench serve --model org/tiny --num-prompts 8 --request-rate 1"
DP = "--data-parallel-size 16 --data-parallel-size-local 8 --data-parallel-address 127.0.0.1 -dpp 13345"
SGLANG = "python -m sglang.launch_server --model-path org/tiny --tp 16 --nnodes 2 --dist-init-addr 127.0.0.1:5000"
VLLM = "vllm serve org/tiny -tp 8 -pp 2 --nnodes 2 --master-addr $HEAD"


@pytest.mark.parametrize(
    ("commands", "keys"),
    [
        (
            [f"vllm serve org/tiny {DP}", f"vllm serve org/tiny --headless --data-parallel-start-rank 8 {DP}"],
            {"gpus": 16, "args": ["--data-parallel-size", "16", "-dpp", "13345"]},
        ),
        ([f"{SGLANG} --node-rank 0", f"ssh other {SGLANG} --node-rank 1"], {"tensor_parallel": 16}),
        ([f"for rank in 1 0; do {SGLANG} --node-rank $rank; done"], {"tensor_parallel": 16}),
        ([f"srun -N 2 {SGLANG} --node-rank $SLURM_NODEID"], {"tensor_parallel": 16}),
        (
            [f"VLLM_HOST_IP=127.0.0.2 {VLLM} -r 1 --headless", f"VLLM_HOST_IP=127.0.0.1 {VLLM} -r 0"],
            {"tensor_parallel": 8, "gpus": 16, "args": ["-pp", "2"]},
        ),
    ],
)
def test_the_nodes_of_a_server_are_one_engine(convert, commands, keys):
    result = convert("\n".join([*commands, BENCH]))
    assert "variants" not in result.spec and result.spec["rounds"] == 1
    assert {key: value for key, value in result.engine.items() if key not in ("driver", "model")} == keys | {"nodes": 2}
    assert "One server runs on 2 nodes" in result.told and "another's differ" not in result.told


def test_two_such_servers_are_two_variants(convert):
    lines = [
        line
        for flags in ("", "--quantization fp8")
        for line in (f"{SGLANG} {flags} --node-rank 0", f"{SGLANG} {flags} --node-rank 1", f"{BENCH} --port 30000")
    ]
    spec = convert("\n".join(lines)).spec
    assert (spec["engine"]["nodes"], spec["varies"], len(spec["variants"])) == (2, ["args"], 2)


def test_a_flag_of_only_a_further_node_is_not_lost_in_silence(convert):
    assert "another's differ" in convert(f"{SGLANG} --node-rank 0\n{SGLANG} --node-rank 1 --base-gpu-id 4").told


@pytest.mark.parametrize(
    "script",
    [
        "ray start --head\nssh other ray start --address=127.0.0.1:6379\nvllm serve org/tiny -tp 16",
        "ray symmetric-run --address 127.0.0.1:6379 --min-nodes 2 -- vllm serve org/tiny -tp 16",
        "torchrun --nnodes=2 --nproc_per_node 8 -m sglang.launch_server --model-path org/tiny",
        "vllm serve org/tiny -dp 4 --data-parallel-size-local 0",
        "vllm serve org/tiny -dp 2 --data-parallel-rank 1",
    ],
)
def test_a_launch_that_a_spec_cannot_make_is_refused_as_what_it_is(refusal, script):
    assert "several nodes" in refusal(f"{script}\n{BENCH}")


def test_prefill_and_decode_workers_are_no_rivals(refusal):
    workers = (f"sglang serve --model-path org/tiny --disaggregation-mode {mode}" for mode in ("prefill", "decode"))
    assert "workers of one server" in refusal("\n".join(workers))


def test_ray_on_one_machine_is_no_cluster(convert):
    result = convert("ray start --head\nvllm serve org/tiny -tp 2 --distributed-executor-backend ray")
    assert "nodes" not in result.engine and "Ray gets only this machine's GPUs" in result.told
