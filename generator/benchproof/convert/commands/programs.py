"""Finds the tool in a command, behind its variables, launchers and container."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from enum import Enum
from pathlib import PurePosixPath

from benchproof.convert.commands.docker import DockerRun, read_docker_run
from benchproof.convert.commands.script import ASSIGNMENT, Words, known, read_script
from benchproof.convert.remarks import Remarks
from benchproof.engines.flags import flag_value
from benchproof.errors import InputError


class Tool(Enum):
    VLLM = "vllm serve"
    VLLM_BENCH = "vllm bench serve"
    SGLANG = "sglang serve"
    SGLANG_BENCH = "python -m sglang.bench_serving"
    LLAMA_CPP = "llama-server"
    TRTLLM = "trtllm-serve"
    VLLM_SCRIPT = "benchmark_serving.py"
    AIPERF = "aiperf profile"


_PROGRAMS = {
    ("vllm", "serve"): Tool.VLLM,
    ("vllm", "bench", "serve"): Tool.VLLM_BENCH,
    ("sglang", "serve"): Tool.SGLANG,
    ("llama-server",): Tool.LLAMA_CPP,
    ("trtllm-serve", "serve"): Tool.TRTLLM,
    ("trtllm-serve",): Tool.TRTLLM,
    ("aiperf", "profile"): Tool.AIPERF,
    ("benchmark_serving.py",): Tool.VLLM_SCRIPT,
    ("bench_serving.py",): Tool.SGLANG_BENCH,
}
_MODULES = {
    ("vllm.entrypoints.openai.api_server",): Tool.VLLM,
    ("vllm.entrypoints.cli.main", "serve"): Tool.VLLM,
    ("vllm.entrypoints.cli.main", "bench", "serve"): Tool.VLLM_BENCH,
    ("benchmark_serving",): Tool.VLLM_SCRIPT,
    ("benchmarks.benchmark_serving",): Tool.VLLM_SCRIPT,
    ("tensorrt_llm.serve.scripts.benchmark_serving",): Tool.VLLM_SCRIPT,
    ("aiperf", "profile"): Tool.AIPERF,
    ("sglang.launch_server",): Tool.SGLANG,
    ("sglang.cli.main", "serve"): Tool.SGLANG,
    ("sglang.bench_serving",): Tool.SGLANG_BENCH,
    ("sglang.benchmark.serving",): Tool.SGLANG_BENCH,
    ("sglang.benchmark.server_traffic",): Tool.SGLANG_BENCH,
}
# These images start a server by themselves.
_ENTRYPOINTS = {r"vllm-(openai|cpu)|(^|/)vllm/vllm": ["vllm", "serve"], r"llama\.cpp:server": ["llama-server"]}
ATTACH = "Or start it with `up` and `down`, and give its `url`: convert the benchmark alone for that."
_PYTHON = re.compile(r"python[\d.]*")
_SHELLS = ("sh", "bash", "zsh")
_OF_NO_EFFECT = frozenset({"env", "exec", "nohup", "setsid", "time"})
# Only behind one of these is a tool's name taken for the tool: `pkill llama-server` starts nothing.
_WRAPS = frozenset(
    {"uv", "poetry", "pipenv", "pdm", "pixi", "conda", "mamba", "micromamba", "env"}
    | {"numactl", "taskset", "nice", "chrt", "stdbuf", "srun", "apptainer", "singularity", "nsys"}
    | {"mpirun", "mpiexec", "trtllm-llmapi-launch"}
)
_DROPPED = frozenset({"uvx", "pipx", "sudo", "timeout", "ssh", "kubectl", "oc", "docker", "podman"})


@dataclass(frozen=True, kw_only=True)
class PastedTool:
    tool: Tool
    arguments: Words
    executable: str | None = None  # where a path was given
    env: dict[str, str] = field(default_factory=dict)
    wrap: Words = field(default_factory=list)
    container: DockerRun | None = None


def tool_calls(script: str, remarks: Remarks) -> Iterator[PastedTool]:
    for words in read_script(script, remarks):
        yield from _in_command(words, remarks)


def _in_command(words: Words, remarks: Remarks) -> list[PastedTool]:
    env: dict[str, str] = {}
    while words and ((match := ASSIGNMENT.fullmatch(words[0])) or _has_no_effect(words)):
        env |= {match[1]: match[2]} if match else {}
        words = words[1:]
    if not words:
        return []
    return [replace(call, env=env | call.env) if not call.container else call for call in _calls(words, env, remarks)]


def _calls(words: Words, env: dict[str, str], remarks: Remarks) -> list[PastedTool]:
    name = PurePosixPath(words[0]).name
    if call := _direct(words):
        return [call]
    if name in ("docker", "podman") and "run" in words[1:3] and words[1] != "compose":
        return _contained(*read_docker_run(name, words[words.index("run") + 1 :], env), remarks)
    _refuse_clusters(name, words)
    if name in _SHELLS and len(words) > 2 and re.fullmatch(r"-[a-z]*c", words[1]):
        return list(tool_calls(known(words[2]), remarks))
    if name == "ssh" and len(words) > 2 and len(words[-1].split()) > 1 and not _has_command(words):
        words = [*words[:-1], "sh", "-c", words[-1]]  # as the other machine runs it
    for start in range(1, len(words)) if name in _WRAPS | _DROPPED else ():
        if _starts_a_command(words[start:]) and (calls := _in_command(words[start:], remarks)):
            if name in _WRAPS:
                return [replace(call, wrap=[*words[:start], *call.wrap]) for call in calls]
            remarks.leave_out(name, "the command behind it was converted as if it ran by itself, on this machine.")
            assigned = {match[1]: match[2] for match in map(ASSIGNMENT.fullmatch, words[:start]) if match}
            return [replace(call, env=assigned | call.env) for call in calls]
    subject = " ".join([name, *(word for word in words[1:3] if name in ("vllm", "sglang") and word.isalpha())])
    remarks.leave_out(subject, "this command is neither a server nor a serving benchmark that benchproof knows.")
    return []


def _refuse_clusters(name: str, words: Words) -> None:
    """These spread one server over nodes that its own command does not count. Left out, it would get only one."""
    joins_ray = "symmetric-run" in words or ("start" in words and "--head" not in words)
    is_ray_worker = "--worker" in words and any(word.endswith("run_cluster.sh") for word in words)
    is_torchrun = name == "torchrun" or "torch.distributed.run" in words
    if is_ray_worker or (joins_ray and any(PurePosixPath(word).name == "ray" for word in words)):
        launcher = "Ray"
    elif is_torchrun and (flag_value(words, "--nnodes") or "1") not in ("1", "1:1"):
        launcher = "torchrun"
    else:
        return
    raise InputError(
        f"{launcher} starts one server on several nodes here, and a spec can't start {launcher}. Give the server's "
        f"command alone, with `--nnodes N` and without {launcher}, to get `nodes`. {ATTACH}"
    )


def _direct(words: Words) -> PastedTool | None:
    program, rest, table = PurePosixPath(words[0]), words[1:], _PROGRAMS
    named = [program.name, *rest]
    if _PYTHON.fullmatch(program.name):
        first = next((index for index, word in enumerate(rest) if word == "-m" or word.endswith(".py")), None)
        if first is not None and rest[first] == "-m":
            named, table = rest[first + 1 :], _MODULES
        elif first is not None:
            named = [PurePosixPath(rest[first]).name, *rest[first + 1 :]]
    for start, tool in table.items():
        if tuple(named[: len(start)]) == start:
            # A module's package has put its own program beside that Python.
            folder, slash, _ = words[0].rpartition("/")
            executable = f"{folder}/{tool.value.split()[0]}" if slash else None
            return PastedTool(tool=tool, arguments=named[len(start) :], executable=executable)
    return None


def _contained(container: DockerRun, command: Words, remarks: Remarks) -> list[PastedTool]:
    if not container.entrypoint and not (command and _starts_a_command(command)):
        own = (start for pattern, start in _ENTRYPOINTS.items() if re.search(pattern, known(container.image)))
        command = [*next(own, ["llama-server"] if _is_full_llama(container, command) else []), *command]
        command = [word for word in command if word != "--server"]
    elif container.entrypoint:
        command = [container.entrypoint, *command]
    if not command or command[0].startswith("-"):
        raise InputError("It is not known what that image runs. Put the program, such as `vllm serve`, after it.")
    calls = _in_command(command, remarks)
    return [replace(call, env=container.env | call.env, container=container) for call in calls]


def _is_full_llama(container: DockerRun, command: Words) -> bool:
    return "llama.cpp" in container.image and command[:1] == ["--server"]


def _starts_a_command(words: Words) -> bool:
    name = PurePosixPath(words[0]).name
    return bool(_direct(words)) or name in _SHELLS or (name in ("docker", "podman") and "run" in words[1:3])


def _has_command(words: Words) -> bool:
    return any(_starts_a_command(words[start:]) for start in range(1, len(words)))


def _has_no_effect(words: Words) -> bool:
    """`env -u NAME` has one."""
    return words[0] in _OF_NO_EFFECT and not "".join(words[1:2]).startswith("-")
