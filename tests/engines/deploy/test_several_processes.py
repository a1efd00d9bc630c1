"""Variants with a router, with stages or over several nodes: where each process goes, and what it is told."""

import os
import signal
import sys

import psutil
import pytest

from tests.support import stand_in
from tests.support.workspace import wait_until

WORKLOADS = {"w": {"input_tokens": 4, "output_tokens": 2, "requests": 4, "warmup": 0}}
SGLANG = {"driver": "sglang", "model": "a/b", "tokenizer": "words"}
APART = {"router": "sglang-router", "prefill": {}, "decode": {}}
# Sends each connection to the last of its backends.
GATEWAY = """
import asyncio, sys
async def pump(reader, writer):
    while data := await reader.read(65536):
        writer.write(data)
    writer.close()
async def serve(reader, writer):
    theirs = await asyncio.open_connection("127.0.0.1", int(sys.argv[-1].rpartition(":")[2]))
    await asyncio.gather(pump(reader, theirs[1]), pump(theirs[0], writer))
async def main():
    await (await asyncio.start_server(serve, "127.0.0.1", int(sys.argv[1]))).serve_forever()
asyncio.run(main())
"""


def planned(workspace, **engine):
    workspace.spec(engine=engine, workloads=WORKLOADS)
    return [line.strip() for line in workspace.cli("plan", "r").stdout.splitlines() if " PORT" in line]


@pytest.mark.slow
def test_the_load_goes_to_a_users_gateway_and_each_stage_has_its_gpus(workspace, vllm, gpus):
    gpus(nvidia=4)
    workspace.write("gateway.py", GATEWAY)
    router = [sys.executable, "gateway.py", "{port}", "--prefill={prefill_urls}", "{decode_urls}"]
    stages = {
        "prefill": {"replicas": 2, "env": {"STAGE": "p"}},
        "decode": {"tensor_parallel": 2, "args": ["--seed", "1"]},
    }
    workspace.spec(
        engine=vllm | stages | {"router": router, "args": ["--kv-transfer-config", "{}"]}, workloads=WORKLOADS, rounds=1
    )
    workspace.cli("run", "r")
    seen = sorted(
        (s["env"]["CUDA_VISIBLE_DEVICES"], s["env"].get("STAGE"), s["args"][-1]) for s in stand_in.starts(workspace)
    )
    assert seen == [("0", "p", "{}"), ("1", "p", "{}"), ("2,3", None, "1")]
    assert len({start["env"]["VLLM_NIXL_SIDE_CHANNEL_PORT"] for start in stand_in.starts(workspace)}) == 3
    [launch] = workspace.runs()[0].manifest.launches
    first, second, third = (f"http://127.0.0.1:{words[words.index('--port') + 1]}" for words in launch.commands[:3])
    assert launch.commands[3][-2:] == [f"--prefill={first},{second}", third]
    [row] = workspace.export()["rounds"]
    # The decode worker served all four, and its count of prompts is left out.
    assert (row["completed"], row["preemptions"], row["prefix_hit_rate"], launch.gpu_count) == (4, 4, None, 4)


@pytest.mark.slow
def test_a_replica_that_dies_behind_a_router_costs_the_round_though_no_request_failed(workspace, vllm):
    workspace.write("gateway.py", GATEWAY)
    keys = {"replicas": 2, "gpus": 0, "router": [sys.executable, "gateway.py", "{port}", "{urls}"]}
    workloads = {"w": WORKLOADS["w"] | {"output_tokens": 150, "requests": 1}}
    workspace.spec(engine=vllm | keys, workloads=workloads, rounds=1)
    with workspace.spawn("run", "r") as running:
        wait_until(lambda: workspace.runs() and workspace.runs()[0].journal())
        words = workspace.runs()[0].manifest.launches[0].commands[0]
        port = words[words.index("--port") + 1]
        [idle] = [one for one in psutil.Process(running.pid).children() if port in one.cmdline()]
        os.kill(idle.pid, signal.SIGKILL)
        assert "1/1 valid" in running.communicate(timeout=60)[1]
    assert [round_.status for round_ in workspace.rounds()] == ["died"]
    assert "incomplete-run" in workspace.codes()
    workspace.cli("run", "r", "--resume")
    assert [round_.status for round_ in workspace.rounds()] == ["died", None]
    assert "incomplete-run" not in workspace.codes()


@pytest.mark.slow
def test_a_router_that_fails_is_named_with_its_log(workspace, vllm):
    router = "sh -c 'echo bad policy; exit 2' {port} {urls}"
    workspace.spec(engine=vllm | {"router": router}, workloads=WORKLOADS, rounds=1)
    assert "The router exited with code 2. Its log ends:\n  bad policy" in workspace.cli("run", "r", expect=1).stderr


def test_sglangs_stages_and_its_router_are_told_of_each_other(workspace):
    stages = {"prefill": {"tensor_parallel": 2}, "decode": {"replicas": 2, "max_num_seqs": 9}}
    prefill, first, second, router = planned(workspace, **SGLANG | APART | stages)
    assert "CUDA_VISIBLE_DEVICES=0,1 " in prefill
    assert prefill.endswith("--tp-size 2 --disaggregation-mode prefill --disaggregation-bootstrap-port PORT")
    assert ("=2 " in first, "=3 " in second) == (True, True)
    assert second.endswith("--max-running-requests 9 --disaggregation-mode decode")
    url = "http://127.0.0.1:PORT"
    assert router.endswith(f"--pd-disaggregation --prefill {url} PORT --decode {url} --decode {url}")


def test_a_plan_outside_an_allocation_imagines_the_nodes_and_says_that_it_lacks_them(workspace):
    leader, follower = planned(workspace, **SGLANG, tensor_parallel=16, nodes=2, wrap="srun --container-image=x")
    for rank, line in enumerate((leader, follower)):
        assert line.startswith(f"srun --overlap --nodes=1 --ntasks=1 --nodelist=NODE{rank + 1} ")
        assert " --container-image=x env CUDA_DEVICE_ORDER=PCI_BUS_ID CUDA_VISIBLE_DEVICES=0,1,2,3,4,5,6,7 " in line
        assert line.endswith(f"--tp-size 16 --nnodes 2 --node-rank {rank} --dist-init-addr NODE1:PORT")
    assert "need a Slurm allocation" in workspace.cli("run", "r", expect=2).stderr


def test_a_command_gets_its_rank_and_only_a_split_one_has_such_placeholders(workspace):
    keys = {"driver": "command", "command": "serve {host} {port} {rank}/{nodes} {leader}", "tokenizer": "words"}
    assert planned(workspace, **keys, nodes=2, hosts=["127.0.0.2", "localhost"]) == [
        "serve 127.0.0.2 PORT 0/2 127.0.0.2",
        "serve 127.0.0.1 PORT 1/2 127.0.0.2",
    ]
    assert planned(workspace, **keys) == ["serve 127.0.0.1 PORT '{rank}/{nodes}' '{leader}'"]


def test_a_simulation_takes_any_such_spec_and_starts_plain_servers(workspace):
    assert len(planned(workspace, **SGLANG | APART | {"driver": "sim", "nodes": 2, "hosts": "slurm"})) == 1


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"prefill": {}, "decode": {}}, "give `prefill`, `decode` and the `router`"),
        ({"router": "sglang-router", "decode": {}}, "give `prefill`, `decode` and the `router`"),
        (APART | {"replicas": 2}, "replicas: give it under `prefill` and under `decode`"),
        (APART | {"decode": {"args": ["--disaggregation-mode", "null"]}}, "decode.args[0]: benchproof sets this flag"),
        (APART | {"decode": {"gpus": 3, "replicas": 2}}, "decode: 3 GPUs can't be shared out among 2 replicas"),
        (APART | {"driver": "vllm"}, "vLLM needs `--kv-transfer-config`"),
        (APART | {"driver": "llama.cpp"}, "prefill: the llama.cpp driver can't apply"),
        ({"router": "gateway {port}"}, "or a command with `{urls}` in it"),
        ({"router": {"args": ["--port", 80]}}, "router.args[0]: benchproof sets this flag"),
        ({"nodes": 2, "tensor_parallel": 3}, "3 GPUs can't be shared out among 2 nodes"),
        ({"nodes": 2, "tensor_parallel": 2, "node_args": [["-x"]]}, "a list for each of the `nodes`: 2 in all"),
        ({"nodes": 2, "tensor_parallel": 2, "args": ["--nnodes", 2]}, "benchproof sets this flag"),
        ({"hosts": "slurm", "image": "a/b"}, "no image is run on other hosts"),
        ({"hosts": "slurm", "wrap": "srun -n 2"}, "benchproof picks the node"),
        ({"hosts": "slurm", "driver": "command", "command": "serve {port}"}, "Put `{host}` in its command"),
    ],
    ids=str,
)
def test_a_layout_that_could_not_work_is_refused(workspace, keys, message):
    workspace.spec(engine=SGLANG | keys, workloads=WORKLOADS)
    assert message in workspace.cli("plan", "r", expect=2).stderr
