"""Reads `docker run`, and tells which of its flags belong in a spec."""

import os
import re
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Any

from benchproof.convert.commands.script import Words, unknown_in
from benchproof.convert.credentials import has_secret
from benchproof.convert.remarks import Remarks
from benchproof.errors import InputError

# Every other flag takes a value.
_SWITCHES = frozenset(
    {"--rm", "--detach", "--interactive", "--tty", "--privileged", "--init", "--read-only", "--publish-all", "--quiet"}
    | {"--no-healthcheck", "--oom-kill-disable", "--sig-proxy", "--replace", "--env-host", "--use-api-socket"}
)
_SHORT = {
    **{"d": "--detach", "i": "--interactive", "t": "--tty", "P": "--publish-all", "q": "--quiet"},
    **{"e": "--env", "v": "--volume", "p": "--publish", "w": "--workdir"},
}
_SET_BY_BENCHPROOF = frozenset(
    {"--rm", "--detach", "--interactive", "--tty", "--name", "--restart", "--replace", "--workdir"}
    | {"--network", "--net", "--ipc", "--publish", "--publish-all"}
)
_HOST_PATH = (".", "/", "~")  # any other source is the name of a volume
_HUB_CACHE = "/.cache/huggingface"


@dataclass(frozen=True, kw_only=True)
class DockerRun:
    runtime: str
    image: str
    entrypoint: str | None
    env: dict[str, str]
    flags: list[tuple[str, str | None]]  # the others; a variable that is passed by its name alone is among them

    def values(self, flag: str) -> Words:
        return [value for name, value in self.flags if name == flag and value is not None]

    def outside(self, path: str) -> str:
        """Where the machine has a file that the container sees at `path`."""
        mounts = [one.split(":")[:2] for one in self.values("--volume") if one.startswith(_HOST_PATH) and ":" in one]
        for source, target in sorted(mounts, key=lambda mount: -len(mount[1])):
            if PurePosixPath(path).is_relative_to(target):
                return source.rstrip("/") + path.removeprefix(target.rstrip("/"))
        return path

    def published(self, port: str) -> str:
        mappings = (mapping.removesuffix("/tcp").split(":") for mapping in self.values("--publish"))
        return next((parts[-2] for parts in mappings if len(parts) > 1 and parts[-1] == port), port)


def read_docker_run(runtime: str, words: Words, outer_env: dict[str, str]) -> tuple[DockerRun, Words]:
    """Also gives the words after the image."""
    flags: list[tuple[str, str | None]] = []
    words = list(words)
    while words and words[0].startswith("-"):
        word = words.pop(0)
        if word.startswith("--"):
            flag, equals, value = word.partition("=")
        else:
            flag, equals, value = _SHORT.get(word[1:2], word[:2]), word[2:], word[2:].removeprefix("=")
            if flag in _SWITCHES and equals:  # `-it`
                words.insert(0, f"-{word[2:]}")
                equals = ""
        flags.append((flag, value if equals else None if flag in _SWITCHES or not words else words.pop(0)))
    if not words:
        raise InputError(f"`{runtime} run` has no image.")
    env, entrypoint, others = {}, None, []
    for flag, given in flags:
        name, equals, value = (given or "").partition("=")
        if flag == "--env" and (equals or name in outer_env):
            env[name] = value if equals else outer_env[name]
        elif flag == "--entrypoint":
            entrypoint = given
        else:
            others.append((flag, given))
    return DockerRun(runtime=runtime, image=words[0], entrypoint=entrypoint, env=env, flags=others), words[1:]


def container_keys(container: DockerRun, model: str, args: Words, remarks: Remarks) -> dict[str, Any]:
    """`model` is as the container sees it."""
    kept: Words = []
    keys: dict[str, Any] = {"image": container.image, "container_args": kept}
    keys |= {"container_runtime": "podman"} if container.runtime == "podman" else {}
    for flag, value in container.flags:
        source, _, target = (value or "").partition(":")
        target = target.partition(":")[0].rstrip("/")
        if devices := _named_gpus(flag, value or ""):
            keys["devices"] = [*keys.get("devices", []), *(name for name in devices if name != "all")]
        elif flag == "--gpus":
            remarks.leave_out(flag, "the container gets the GPUs that the variant takes. To change that, set `gpus`.")
        elif flag in _SET_BY_BENCHPROOF:
            remarks.leave_out(flag, "benchproof runs the container itself, on the host's network and IPC.")
        elif has_secret([flag, value]) or unknown_in(value or ""):
            remarks.leave_out(flag, "it holds a secret or a variable. Add it to `container_args` yourself.")
        elif flag == "--volume" and target.endswith(_HUB_CACHE) and source.startswith(_HOST_PATH):
            is_usual = Path(os.path.expanduser(source)) == Path.home() / _HUB_CACHE[1:]  # noqa: PTH111
            keys |= {} if is_usual else {"env": {"HF_HOME": source}}
        elif not (flag == "--volume" and source.startswith(_HOST_PATH) and _only_brings(model, target, args)):
            kept += [flag] if value is None else _with_value(flag, value)
    return keys


def _named_gpus(flag: str, value: str) -> Words:
    """Docker's `--gpus device=0,1`, and Podman's `--device nvidia.com/gpu=0`."""
    match = re.fullmatch(r'--gpus "?device=([\w,-]+)"?|--device nvidia\.com/gpu=([\w-]+)', f"{flag} {value}")
    return (match[1] or match[2]).split(",") if match else []


def _only_brings(model: str, target: str, args: Words) -> bool:
    """benchproof mounts local weights itself, and Docker refuses two mounts in one place."""
    return bool(target) and PurePosixPath(model).is_relative_to(target) and not any(target in word for word in args)


def _with_value(flag: str, value: str) -> Words:
    # No shell will be there to expand `~`. Path's own method raises for an unknown user.
    return [f"{flag}={value}"] if flag in _SWITCHES else [flag, os.path.expanduser(value)]  # noqa: PTH111
