"""Which GPUs each replica gets. The vendors' libraries are stand-ins."""

import os
import threading
from pathlib import Path

import pytest

from benchproof.engines import Engine
from benchproof.engines.deploy.launched import Launched
from benchproof.engines.drivers.vllm import VllmDriver
from benchproof.engines.gpus import pool as pools
from benchproof.engines.gpus.pool import Pool
from benchproof.engines.gpus.vendor import meter_indexes
from benchproof.engines.hosts.machines import Machines
from benchproof.errors import EngineError, InputError
from benchproof.record.types import Gpu


def shares(env, /, **keys):
    """For each replica: what its environment calls its GPUs, and what their meter calls them."""
    deployment = Launched(VllmDriver(Engine(**keys)), Path())
    deployment.place(Machines(Pool.find(env)), print)
    each = len(deployment.devices) // keys.get("replicas", 1)
    found = [deployment.devices[start : start + each] for start in range(0, len(deployment.devices), each)]
    return [(",".join(device.id for device in share), [device.index for device in share]) for share in found]


@pytest.mark.parametrize(
    ("machine", "env", "expected"),
    [
        ("nvidia", {}, [("0,1", [0, 1]), ("2,3", [2, 3])]),
        ("nvidia", {"CUDA_VISIBLE_DEVICES": "7,2,4,5"}, [("7,2", [7, 2]), ("4,5", [4, 5])]),
        ("nvidia", {"CUDA_VISIBLE_DEVICES": "GPU-6,GPU-1abc,2,3"}, [("GPU-6,GPU-1abc", [6, 1]), ("2,3", [2, 3])]),
        ("amd", {"HIP_VISIBLE_DEVICES": "4,5,6,7"}, [("4,5", [4, 5]), ("6,7", [6, 7])]),
        ("amd", {"ROCR_VISIBLE_DEVICES": "4,5,6,7"}, [("0,1", [4, 5]), ("2,3", [6, 7])]),
        ("amd", {"ROCR_VISIBLE_DEVICES": "GPU-00c0ffee00000005,1,2,amd-7"}, [("0,1", [5, 1]), ("2,3", [2, 7])]),
    ],
)
def test_replicas_get_disjoint_gpus_among_those_of_the_job(gpus, machine, env, expected):
    gpus(**{machine: 8})
    assert shares(env, tensor_parallel=2, replicas=2) == expected


@pytest.mark.parametrize(
    ("given", "keys", "message"),
    [
        ("0,1,2", {"tensor_parallel": 2, "replicas": 2}, "takes 4 GPUs, and this job has 3"),
        ("", {}, "takes 1 GPU, and this job has 0"),
        ("2,3", {"devices": ["0"]}, r"GPU 0 .* not among this job's \(2, 3\)"),
        ("2,3", {"env": {"CUDA_VISIBLE_DEVICES": "0"}}, "not among this job's"),
    ],
)
def test_no_variant_reaches_past_the_jobs_gpus(gpus, given, keys, message):
    gpus(nvidia=8)
    with pytest.raises(InputError, match=message):
        shares({"CUDA_VISIBLE_DEVICES": given}, **keys)


def test_amd_gpus_are_listed_in_hips_order_with_their_limit_in_watts(gpus):
    gpus(amd=2)
    pool = Pool.find({})
    assert pool.devices[0].gpu == Gpu(name="AMD Test", uuid="amd-0", driver_version="6.14", power_limit_w=600)
    assert pool.environment(pool.devices[1:]) == {"HIP_VISIBLE_DEVICES": "1", "CUDA_VISIBLE_DEVICES": "1"}
    assert pool.meter.watts(1) == 200


@pytest.mark.parametrize("name", ["GPU-00c0ffee00000001", "amd-1"])
def test_an_amd_gpu_is_picked_by_rocrs_uuid_or_by_amdsmis(gpus, name):
    gpus(amd=2)
    assert shares({}, devices=[name]) == [("1", [1])]


@pytest.mark.parametrize(
    ("visible", "expected"),
    [(None, ["GPU-1abc", "MIG-0-0", "MIG-0-1"]), ("MIG-0-1", ["MIG-0-1"]), ("0,1", ["MIG-0-0", "GPU-1abc"])],
)
def test_a_gpu_in_mig_mode_is_known_by_its_slices(gpus, monkeypatch, visible, expected):
    gpus(nvidia=2)
    monkeypatch.setenv("TEST_MIG", "0")
    pool = Pool.find({"CUDA_VISIBLE_DEVICES": visible} if visible else {})
    assert [device.gpu.uuid for device in pool.devices] == expected
    assert ["MIG" in device.gpu.name for device in pool.devices] == ["MIG" in uuid for uuid in expected]


@pytest.mark.parametrize(
    ("machine", "visible", "expected"),
    [
        ({}, "1,2", (1, 2)),
        ({"TEST_AMD_MODEL": "AMD Instinct MI250X/MI250"}, "0,1,2,3", (0, 2)),
        ({"TEST_AMD_MODEL": "AMD Instinct MI250X/MI250"}, "3,2", (2,)),
        ({"TEST_AMD_MODEL": "AMD Instinct MI250X/MI250"}, "0", ()),
        ({"TEST_AMD_MODEL": "AMD Instinct MI250X/MI250"}, "1", ()),
        ({"TEST_AMD_MODEL": "AMD Instinct MI250X/MI250"}, "1,2", ()),
        ({"TEST_AMD_PARTITION": "CPX"}, "0", ()),
    ],
)
def test_only_a_meter_that_covers_nothing_but_the_variants_gpus_is_read(gpus, monkeypatch, machine, visible, expected):
    gpus(amd=4)
    for name, value in machine.items():
        monkeypatch.setenv(name, value)
    assert meter_indexes(Pool.find({"HIP_VISIBLE_DEVICES": visible}).devices) == expected


def test_a_launch_waits_until_the_last_ones_memory_is_free(gpus, workspace, monkeypatch):
    gpus(nvidia=1)
    pool = Pool.find(os.environ)
    held = workspace.write("held-mib", "70000")
    threading.Timer(0.1, held.write_text, ["500"]).start()
    pool.await_free(pool.devices)
    assert held.read_text() in ("500", "")
    held.write_text("70000")
    monkeypatch.setattr(pools, "RELEASE_S", 0)
    with pytest.raises(EngineError, match="GPU 0 still holds 70,000 MiB"):
        pool.await_free(pool.devices)
