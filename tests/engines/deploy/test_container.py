"""What a container is given besides its GPUs. No runtime is started here."""

import os
import resource
from itertools import pairwise

import pytest

from benchproof.engines.deploy import container
from benchproof.engines.gpus.vendor import Device


@pytest.fixture
def options(tmp_path, monkeypatch):
    """Each flag with its value, for a user whose own limits are 8 MiB of locked memory and any stack."""
    monkeypatch.setenv("XDG_RUNTIME_DIR", str(tmp_path))
    monkeypatch.setattr(container, "RDMA_DEVICES", tmp_path / "infiniband")
    monkeypatch.setattr(os, "geteuid", lambda: 1000)
    limits = {resource.RLIMIT_MEMLOCK: (2**23, 2**23), resource.RLIMIT_STACK: (2**23, resource.RLIM_INFINITY)}
    monkeypatch.setattr(resource, "getrlimit", limits.get)
    return lambda runtime, vendor: set(pairwise(container.gpu_flags(runtime, vendor, [Device("0", 0)])))


def test_limits_are_raised_as_far_as_the_runtime_may(options, tmp_path):
    stack = ("--ulimit", "stack=67108864")
    assert {("--ulimit", "memlock=-1"), stack} <= options("docker", "nvidia")
    assert {("--ulimit", "memlock=8388608"), stack} <= options("podman", "nvidia")
    (tmp_path / "docker.sock").touch()
    assert ("--ulimit", "memlock=8388608") in options("docker", "nvidia")


def test_rdma_devices_are_passed_in_where_the_machine_has_them(options, tmp_path):
    rdma = {("--device", str(tmp_path / "infiniband")), ("--cap-add", "IPC_LOCK")}
    assert rdma.isdisjoint(options("docker", "nvidia"))
    (tmp_path / "infiniband").mkdir()
    assert rdma <= options("docker", "nvidia")


def test_only_amds_gpus_get_rocms_options(options):
    rocm = {("--cap-add", "SYS_PTRACE"), ("--security-opt", "seccomp=unconfined")}
    assert rocm <= options("docker", "amd")
    assert rocm.isdisjoint(options("docker", "nvidia"))


def test_each_image_has_a_compile_cache_that_other_users_cannot_reach(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    folder = container.compile_cache("a/b@sha256:1")
    assert folder != container.compile_cache("a/b@sha256:2")
    container.make_compile_cache(folder)
    assert (folder.stat().st_mode & 0o777, folder.parent.stat().st_mode & 0o777) == (0o777, 0o700)
