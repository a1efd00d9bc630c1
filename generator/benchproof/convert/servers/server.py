"""Turns a server's command into an engine's keys.

Flags that have no key stay in `args`, so the engine is started with what it was given.
"""

import math
import re
from dataclasses import dataclass, field
from typing import TypeVar

from benchproof.convert.commands.arguments import Argument, last_value, read_arguments
from benchproof.convert.commands.docker import container_keys
from benchproof.convert.commands.programs import ATTACH, PastedTool, Tool
from benchproof.convert.commands.script import Words, known, unknown_in
from benchproof.convert.credentials import has_secret, names_a_secret
from benchproof.convert.remarks import Remarks
from benchproof.convert.servers.nodes import HOST_VARIABLES, take_node
from benchproof.convert.servers.portable_keys import count, driver_spellings, portable_keys
from benchproof.engines.gpus.pool import VISIBLE
from benchproof.engines.hosts import slurm
from benchproof.engines.weights import is_path
from benchproof.errors import InputError
from benchproof.record.variables import is_public_variable
from benchproof.spec.parsing.variants import Data

T = TypeVar("T")


@dataclass(frozen=True, kw_only=True)
class _Dialect:
    """What a driver need not know of its engine's command line, since it only writes one."""

    driver: str
    port: str
    model_flags: tuple[str, ...]  # the first that is given counts
    key_variable: str  # where the spec looks for the API key
    always_set: tuple[str, ...] = ()  # by the driver
    spellings: dict[str, str] = field(default_factory=dict)
    gpu_factors: tuple[str, ...] = ()  # flags that multiply the GPUs of tensor parallelism
    abbreviates: bool = True


_TRTLLM_CONFIG = "--extra-llm-api-options"
DIALECTS = {
    Tool.VLLM: _Dialect(
        driver="vllm",
        port="8000",
        model_flags=("--model",),
        key_variable="VLLM_API_KEY",
        spellings={
            "--disable-prefix-caching": "--no-enable-prefix-caching",
            "-dp": "--data-parallel-size",
            "-pp": "--pipeline-parallel-size",
            "-pcp": "--prefill-context-parallel-size",
            "-n": "--nnodes",
            "-r": "--node-rank",
            "-dpl": "--data-parallel-size-local",
            "-dpr": "--data-parallel-start-rank",
            "-dpa": "--data-parallel-address",
            "-dpb": "--data-parallel-backend",
            "-dpn": "--data-parallel-rank",
            "-dpe": "--data-parallel-external-lb",
            "-dph": "--data-parallel-hybrid-lb",
        },
        gpu_factors=("--data-parallel-size", "--pipeline-parallel-size", "--prefill-context-parallel-size"),
    ),
    Tool.SGLANG: _Dialect(
        driver="sglang",
        port="30000",
        model_flags=("--model-path",),
        key_variable="SGLANG_API_KEY",
        always_set=("--enable-metrics",),
        spellings={
            "--speculative-draft-model": "--speculative-draft-model-path",
            "--data-parallel-size": "--dp-size",
            "--pipeline-parallel-size": "--pp-size",
        },
        gpu_factors=("--dp-size", "--pp-size"),
    ),
    Tool.LLAMA_CPP: _Dialect(
        driver="llama.cpp",
        port="8080",
        model_flags=("--hf-repo", "--model"),
        key_variable="LLAMA_API_KEY",
        always_set=("--metrics",),
        spellings={"-hfr": "--hf-repo", **dict.fromkeys(("-hfd", "-hfrd", "--hf-repo-draft"), "--spec-draft-hf")},
        abbreviates=False,
    ),
    Tool.TRTLLM: _Dialect(
        driver="trtllm",
        port="8000",
        model_flags=(),
        key_variable="",  # it can't ask for a key
        spellings={
            "--pipeline-parallel-size": "--pp-size",
            "--context-parallel-size": "--cp-size",
            "--config": _TRTLLM_CONFIG,
        },
        gpu_factors=("--pp-size", "--cp-size"),
        abbreviates=False,
    ),
}
_SECRET = "a spec should hold no secret."
_SET = re.compile(r"(?:^|[=,])([A-Z_][A-Z0-9_]*)=([^,]*)")  # a variable in `env A=1`, or in `srun --export=ALL,A=1`
_ADDRESS = ("--host", "--port", "--uds")
_ALSO_READ = (*_ADDRESS, "--api-key", "--admin-api-key", "--hf-token", "--served-model-name", "--nnodes", "--node-rank")
_TRANSPORT = re.compile(r"--ssl-.*|--(enable|disable)-ssl-refresh|--api-prefix|--grpc(-mode)?")
# vLLM's model may stand anywhere. Without its parser, only these are sure to leave the next word alone.
_SWITCH = re.compile(r"--((no|enable|disable|enforce|trust)-.*|headless)")
_LISTS = ("--served-model-name", "--api-key", "--lora-modules")
_POOLING = re.compile(r"(?<!\S)--(embeddings?|is-embedding|(runner|task|convert)[ =](pooling|embed\w*))(?!\S)")
_RANKING = re.compile(r"(?<!\S)--(rerank(ing)?|task[ =]score)(?!\S)")


@dataclass(frozen=True)
class ConvertedServer:
    keys: Data
    port: str  # where the original listened
    is_follower: bool = False  # a further node of another command's server

    def usual_workload(self) -> Data:
        """A short one that needs no tokenizer."""
        args = " ".join(self.keys.get("args", []))
        api = "rerank" if _RANKING.search(args) else "embeddings" if _POOLING.search(args) else None
        reply = {"output_tokens": max(1, min(128, self.keys.get("max_model_len", 512) // 4))}
        return {"api": api or "chat", "dataset": "builtin:chat", **({} if api else reply), "concurrency": [1, 4]}


def convert_server(call: PastedTool, remarks: Remarks) -> ConvertedServer:
    dialect = DIALECTS[call.tool]
    own = (*_ALSO_READ, *dialect.model_flags, *dialect.always_set, *dialect.gpu_factors, *dialect.spellings.values())
    spellings = {flag: flag for flag in own} | driver_spellings(dialect.driver) | dialect.spellings
    given = read_arguments(call.arguments, spellings, dialect.abbreviates)
    model, given = _take_model(call, dialect, given)
    port = last_value(given, "--port") or dialect.port
    keys: Data = {"driver": dialect.driver, "model": call.container.outside(model) if call.container else model}
    variables = [*call.env, *(call.container.values("--env") if call.container else ())]
    is_read = dialect.key_variable in variables and call.tool is not Tool.SGLANG  # SGLang reads no variable
    has_key = is_read or any(one.flag.startswith("--api-key") for one in given)
    node, given = take_node([one for one in given if _is_kept(one, dialect, remarks)], remarks)
    portable, rest = portable_keys(keys, given, spellings, local_drafts=not call.container)
    args = [known(word) for argument in rest for word in argument.words]
    keys |= portable | _gpus(portable, rest, dialect) | {"executable": call.executable}
    keys |= {"wrap": _wrap(call.wrap, remarks), "args": args}
    if call.container:
        keys |= container_keys(call.container, model, args, remarks)
        port = call.container.published(port)
    _add_environment(keys, call, remarks)
    if node.count > 1:
        _spread(keys, node.count, remarks)
    if has_key:
        keys["api_key_env"] = dialect.key_variable
        remarks.mind(f"Export the API key as {dialect.key_variable}. benchproof sends it, and gives it to the server.")
    if last_value(rest, "--config"):
        remarks.mind("The file of `--config` was not read. If it sets a flag that has a key, move that to the spec.")
    return ConvertedServer(
        {key: value for key, value in keys.items() if value not in (None, [], {})}, port, node.is_follower
    )


def _spread(keys: Data, nodes: int, remarks: Remarks) -> None:
    keys["nodes"] = nodes
    for name in HOST_VARIABLES:
        if keys.get("env", {}).pop(name, None):
            remarks.leave_out(name, "each of the `nodes` has an address of its own.")
    if slurm.places_tasks(keys["wrap"]):
        remarks.leave_out(
            keys.pop("wrap")[0], "benchproof places the `nodes` itself. Give any other options as `wrap`."
        )


def without_followers(steps: list[T], remarks: Remarks) -> list[T]:
    """A further node belongs to the nearest command that leads a like server. With none, it stands for its server."""
    kept = list(steps)
    for step in steps:
        if isinstance(step, ConvertedServer) and step.is_follower:
            servers = [one for one in kept if isinstance(one, ConvertedServer) and one is not step]
            leaders = [one for one in servers if _layout(one) == _layout(step)]
            if servers and not leaders:
                raise InputError("The nodes of one server differ in their share of its GPUs, and a spec's can't.")
            if leaders:
                kept = [one for one in kept if one is not step]
            if leaders and not any(_sets_no_more(step, leader) for leader in leaders):
                remarks.mind("Every node gets the first's settings, though another's differ. See `node_args`.")
    return kept


def _layout(server: ConvertedServer) -> list[object]:
    return [server.keys.get(key) for key in ("driver", "nodes", "tensor_parallel", "gpus")]


def _sets_no_more(follower: ConvertedServer, leader: ConvertedServer) -> bool:
    """Only a leader needs the flags of the API."""
    keys = (key for key in follower.keys if key != "args")
    has_its_args = set(follower.keys.get("args", ())) <= set(leader.keys.get("args", ()))
    return has_its_args and all(follower.keys[key] == leader.keys.get(key) for key in keys)


def _take_model(call: PastedTool, dialect: _Dialect, given: list[Argument]) -> tuple[str, list[Argument]]:
    if call.tool is Tool.TRTLLM and "".join(call.arguments[:1]).startswith(("disaggregated", "mm_embedding_serve")):
        raise InputError(f"Only the `serve` command of `trtllm-serve` can be converted. {ATTACH}")
    flag = next((flag for flag in dialect.model_flags if last_value(given, flag)), None)
    model, rest = last_value(given, flag) if flag else None, [one for one in given if one.flag != flag]
    if not model and call.tool is not Tool.LLAMA_CPP:
        model, rest = _positional_model(given, anywhere=call.tool in (Tool.VLLM, Tool.TRTLLM))
    if stray := [one for one in rest if not one.flag] + [one for one in given if one.flag == flag and one.values[1:]]:
        known(stray[0].values[-1])
        raise InputError(f"`{call.tool.value}` has a word that is neither its model nor a flag's. Is a `--` missing?")
    if not model:
        how = (
            "right after `serve`"
            if call.tool in (Tool.VLLM, Tool.TRTLLM)
            else f"with {' or '.join(dialect.model_flags)}"
        )
        raise InputError(f"No model was found in `{call.tool.value}`. Name it {how}.")
    # llama.cpp's driver takes any other name for a repository.
    is_file = call.tool is Tool.LLAMA_CPP and flag == "--model"
    return f"./{model}" if is_file and not is_path(known(model)) else known(model), rest


def _positional_model(given: list[Argument], anywhere: bool) -> tuple[str | None, list[Argument]]:
    def is_spare(one: Argument) -> bool:
        takes = not _SWITCH.fullmatch(one.flag) or "=" in one.words[0]
        return len(one.values) == takes + 1 and one.flag not in _LISTS

    if given and not given[0].flag:
        return (given[0].values[0], given[1:]) if len(given[0].values) == 1 else (None, given)
    if not anywhere or len(holders := [*filter(is_spare, given)]) != 1:
        return None, given
    shorter = Argument(holders[0].flag, holders[0].values[:-1], holders[0].words[:-1])
    return holders[0].values[-1], [shorter if one is holders[0] else one for one in given]


def _is_kept(argument: Argument, dialect: _Dialect, remarks: Remarks) -> bool:
    flag = argument.flag
    if flag in _ADDRESS:
        remarks.leave_out(flag, "benchproof starts the server on 127.0.0.1, at a free port.")
    elif _TRANSPORT.fullmatch(flag):
        remarks.leave_out(flag, "benchproof calls a server that it starts over plain HTTP, at the usual paths.")
    elif flag == _TRTLLM_CONFIG:
        remarks.leave_out(argument.words[0].partition("=")[0], "ITS FILE WAS NOT READ. Put its keys under `options`.")
    elif flag.startswith("--api-key"):
        remarks.leave_out(flag, _SECRET)
    elif has_secret(argument.words) or (argument.values and names_a_secret(flag)):
        is_the_hubs = flag in ("--hf-token", "-hft")
        remarks.leave_out(flag, f"{_SECRET} Export HF_TOKEN." if is_the_hubs else _SECRET)
    else:
        return flag not in dialect.always_set
    return False


def _gpus(portable: Data, rest: list[Argument], dialect: _Dialect) -> Data:
    """The driver counts only those of `tensor_parallel`."""
    if last_value(rest, "--device") == "cpu":
        return {"gpus": 0}
    factors = {flag: count(value) or 1 for flag in dialect.gpu_factors if (value := last_value(rest, flag))}
    if not factors:
        return {}
    if any(one.flag == "--enable-dp-attention" for one in rest):
        factors.pop("--dp-size", None)  # its ranks are then those of tensor parallelism
    return {"gpus": portable.get("tensor_parallel", 1) * math.prod(factors.values())}


def _wrap(words: Words, remarks: Remarks) -> Words:
    if has_secret(words):
        remarks.leave_out(words[0], "its arguments hold a secret. Give it as `wrap`, without that.")
        return []
    if private := [name for word in words for name, value in _SET.findall(word) if not is_public_variable(name, value)]:
        remarks.leave_out(words[0], f"it sets {private[0]}, which may be private. Give it as `wrap`, and export that.")
        return []
    return words


def _add_environment(keys: Data, call: PastedTool, remarks: Remarks) -> None:
    for name, value in call.env.items():
        if why := _why_left_out(name, value):
            remarks.leave_out(name, why)
            _pass_in(keys, name)
        elif name in VISIBLE and re.fullmatch(r"\w[\w-]*(,\w[\w-]*)*", value) and not keys.get("devices"):
            keys["devices"] = value.split(",")
        else:
            keys.setdefault("env", {})[name] = value
            keys |= {"gpus": 0} if name in VISIBLE and value in ("", "-1") else {}


def _why_left_out(name: str, value: str) -> str | None:
    inherit = "Export it, and the engine will inherit it."
    if names_a_secret(name) or has_secret(value, name):
        return f"{_SECRET} {inherit}"
    if unknown_in(value):
        return f"its value comes from your shell. {inherit}"
    if not is_public_variable(name, value):
        return f"its value may be private. {inherit} If it is not private, add it to the spec's `env`."
    return None


def _pass_in(keys: Data, variable: str) -> None:
    """A container inherits only the variables that are named."""
    if "image" in keys and variable not in keys["container_args"]:
        keys["container_args"] += ["--env", variable]
