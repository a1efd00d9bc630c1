"""Knows the commands that together start one server on several nodes. A spec says that with `nodes`."""

from collections.abc import Sequence
from dataclasses import dataclass

from benchproof.convert.commands.arguments import Argument, last_value
from benchproof.convert.commands.programs import ATTACH
from benchproof.convert.commands.script import known, unknown_in
from benchproof.convert.remarks import Remarks
from benchproof.convert.servers.portable_keys import count
from benchproof.errors import InputError

_RANKS = ("--node-rank", "--data-parallel-start-rank")
_LOCAL = "--data-parallel-size-local"
# The drivers write these for each node. With `--nnodes`, vLLM works out the data-parallel ones.
PLACING_FLAGS = (
    *("--nnodes", "--headless", *_RANKS, _LOCAL),
    *("--master-addr", "--master-port", "--data-parallel-address", "--dist-init-addr", "--nccl-init-addr"),
    *("--dist-init", "--nccl-init"),  # as SGLang's own examples shorten them
)
BALANCING_FLAGS = ("--data-parallel-rank", "--data-parallel-external-lb", "--data-parallel-hybrid-lb")
HOST_VARIABLES = ("VLLM_HOST_IP", "SGLANG_HOST_IP")


@dataclass(frozen=True)
class Node:
    """One command's part in its server."""

    count: int = 1  # of all the server's nodes
    is_follower: bool = False  # it takes no requests


def take_node(given: list[Argument], remarks: Remarks) -> tuple[Node, list[Argument]]:
    """The flags that are left are the same on every node."""
    flags = {one.flag for one in given}
    if balancing := sorted(flags.intersection(BALANCING_FLAGS)):
        raise InputError(
            f"With `{balancing[0]}`, this is one of several nodes of a server behind a load balancer, which a spec "
            f"can't start. Convert one whole replica, and add `replicas` and a `router`. {ATTACH}"
        )
    ranks = [value for flag in _RANKS if (value := last_value(given, flag)) and not unknown_in(value)]
    node = Node(_nodes(given), "--headless" in flags or any(rank != "0" for rank in ranks))
    if node.count == 1:
        if node.is_follower:
            raise InputError("This is a further node of a server, but not of how many nodes. Add `--nnodes`.")
        if "ray" in (last_value(given, flag) for flag in ("--distributed-executor-backend", "--data-parallel-backend")):
            remarks.mind(
                "Ray gets only this machine's GPUs. If the server took several nodes, drop it and set `nodes`."
            )
        return node, given
    for flag in sorted(flags.intersection(PLACING_FLAGS) - {"--nnodes"}):
        remarks.leave_out(flag, "benchproof tells each of the `nodes` its rank, and where they meet.")
    remarks.mind(f"One server runs on {node.count} nodes. That takes a Slurm allocation, or `hosts`.")
    return node, [one for one in given if one.flag not in PLACING_FLAGS]


def _nodes(given: Sequence[Argument]) -> int:
    nodes, ranks, local = (_number(given, flag) for flag in ("--nnodes", "--data-parallel-size", _LOCAL))
    if (nodes or 1) > 1 or ranks is None or local is None or local == ranks:
        return nodes or 1
    if local == 0 or ranks % local or last_value(given, "--data-parallel-backend") == "ray":
        raise InputError(
            f"This is one server on several nodes, with {local} of its {ranks} data-parallel ranks on this one. "
            f"A spec shares them out evenly and without Ray: give `--nnodes` in place of `{_LOCAL}`. {ATTACH}"
        )
    return ranks // local


def _number(given: Sequence[Argument], flag: str) -> int | None:
    if (text := last_value(given, flag)) is None:
        return None
    if (number := count(known(text))) is None:
        raise InputError(f"`{flag}`: expected a whole number.")
    return number
