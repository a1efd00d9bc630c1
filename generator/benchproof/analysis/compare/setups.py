"""What a result was measured on, in a form that can be set against another's."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Any
from urllib.parse import urlsplit

from benchproof.analysis.reduce.runs import Result
from benchproof.record.secrets import MASK
from benchproof.record.tags import same_value
from benchproof.record.types import Launch, Settings
from benchproof.record.upgrade import could_have_been
from benchproof.spec.engine import MERGED_KEYS, Engine
from benchproof.spec.fields import Role, keys_with
from benchproof.spec.workload import Workload
from benchproof.text import wording

# Keys in which two results may differ and still be alike. GPU counts have a rule of their own.
_NEUTRAL = keys_with(Engine, Role.PROCEDURE, Role.DESCRIPTIVE)
_WORKLOAD_NEUTRAL = keys_with(Workload, Role.PROCEDURE, Role.DESCRIPTIVE)
_OF_A_LOAD = ("max_concurrency", "arrivals", "burstiness", "duration_s", "search")
DEFAULTS = {"replicas": 1, "tensor_parallel": 1}
# An engine may not report these, and a value that is not known is not known to differ.
_OBSERVED = frozenset(
    {
        "version",
        "revision",
        "speculative.revision",
        "hardware",
        "image_digest",
        "gpu_driver",
        "gpu_power_limit_w",
        "cpu",
    }
)
_SOFTWARE = ("version", "executable", "image", "image_digest")
# To declare a key is to declare what has to change with it.
_IMPLIED = {
    "model": ("revision",),
    "driver": (*_SOFTWARE, "command", "up"),
    **dict.fromkeys(("prefill", "decode"), ("prefill", "decode", "router")),
    "nodes": ("node_args",),
    "hardware": ("gpu_driver", "gpu_power_limit_w", "cpu"),
    **dict.fromkeys(_SOFTWARE, _SOFTWARE),
}


@dataclass(frozen=True, eq=False)
class Masked:
    """A setting that is hidden, or has a secret in it. Two are equal unless they are known to differ, so whatever
    pools results must also ask `untold`."""

    shown: Any
    tags: dict[str, str]  # by path; a run of an earlier release has none

    def same_as(self, other: object) -> bool | None:
        """None if it can't be told."""
        if not isinstance(other, Masked):  # an earlier release masked more than this one does
            return (
                None
                if not self.tags and other is not None and could_have_been(str(self), wording.setting(other))
                else False
            )
        found = {same_value(self.tags.get(path), other.tags.get(path)) for path in {*self.tags, *other.tags} or {""}}
        return False if self.shown != other.shown or False in found else None if None in found else True

    def __eq__(self, other: object) -> bool:
        return self.same_as(other) is not False

    def __str__(self) -> str:
        return wording.setting(self.shown)


def _with_tags(settings: Settings, tags: dict[str, str], prefix: str = "") -> Settings:
    def tagged(key: str, value: Any) -> Masked:
        return Masked(value, {path: tag for path, tag in tags.items() if f"{path}.".startswith(f"{prefix}{key}.")})

    return {key: tagged(key, value) if MASK in str(value) else value for key, value in settings.items()}


def untold(a: Result, b: Result, varies: Collection[str]) -> list[str]:
    """The hidden settings that are not meant to vary, and of which it can't be told whether two results share them."""
    ours, theirs = (launch_settings(result.launch) | _asked(result) for result in (a, b))
    keys = []
    for key in ours | theirs:
        value, other = (
            (ours[key], theirs.get(key)) if isinstance(ours.get(key), Masked) else (theirs.get(key), ours.get(key))
        )
        if isinstance(value, Masked) and value.same_as(other) is None and key not in _NEUTRAL:
            keys.append(key)
    return [key for key in keys if not is_declared(key, varies)]


def launch_settings(launch: Launch | None) -> Settings:
    """The launch's settings, with maps spread out, and the engine's own word in place of the author's."""
    if launch is None:
        return {}
    flat: Settings = {}
    for key, value in launch.settings.items():
        if key in MERGED_KEYS and isinstance(value, dict):
            flat |= {f"{key}.{name}": item for name, item in value.items()}
        else:
            flat[key] = value
    observed = {
        "version": launch.engine_version,
        "revision": launch.model_revision,
        "image_digest": launch.image_digest,
        "hardware": ", ".join(sorted({gpu.name for gpu in launch.gpus})),
        "gpu_driver": ", ".join(sorted({gpu.driver_version for gpu in launch.gpus if gpu.driver_version})),
        "gpu_power_limit_w": max((gpu.power_limit_w or 0 for gpu in launch.gpus), default=0),
        "cpu": launch.host and not launch.gpus and launch.host.cpu,  # where that is what the engine computes on
    }
    observed |= _files(launch)
    observed["speculative.revision"] = launch.draft_revision
    counted = {} if launch.gpu_count is None else {"gpus": launch.gpu_count}
    return _with_tags(flat, launch.masked) | {key: value for key, value in observed.items() if value} | counted


def _files(launch: Launch) -> Settings:
    """Each input's hash, under the key that names it. A key's private files have only tags, and go together."""
    found: Settings = {}
    for path, digest in launch.files.items():
        key = launch.named_by.get(path, "up")
        if path.startswith(f"{MASK}-"):
            found.setdefault(f"{key}.private files", Masked(MASK, {})).tags[path] = digest
        else:
            found[f"{key}.{path}"] = digest.removeprefix("sampled:")[:12]
    return found


def differences(a: Launch | None, b: Launch | None) -> dict[str, tuple[Any, Any]]:
    ours, theirs = DEFAULTS | launch_settings(a), DEFAULTS | launch_settings(b)
    keys = [key for key in ours | theirs if key not in _NEUTRAL and ours.get(key) != theirs.get(key)]
    # A file that only one of them has a hash of was written by the other, or is named by a setting that differs.
    observed = {*_OBSERVED, *(key for launch in (a, b) if launch for key in _files(launch))}
    known = (key for key in keys if key not in observed or (key in ours and key in theirs))
    return {key: (ours.get(key), theirs.get(key)) for key in known}


def is_declared(key: str, varies: Collection[str]) -> bool:
    covered = {*varies, *(implied for name in varies for implied in _IMPLIED.get(name, ()))}
    return key in covered or key.partition(".")[0] in covered


def workload_differences(a: Result, b: Result) -> dict[str, tuple[Any, Any]]:
    """How two results' workloads differ. An import may leave a key unstated, which is no known difference."""
    if a.run is b.run and _work(a) == _work(b):
        return {}
    ours, theirs = _asked(a), _asked(b)
    keys = ours.keys() | theirs.keys() if a.run.measured and b.run.measured else ours.keys() & theirs.keys()
    return {key: (ours.get(key), theirs.get(key)) for key in sorted(keys) if ours.get(key) != theirs.get(key)}


def machine(result: Result) -> str:
    """A name for where the engine ran, which holds within one run."""
    launch = result.launch
    if launch is None or launch.mode == "imported":
        return "imported"
    if not (urls := launch.settings.get("url")):
        return ",".join(sorted({process.host.id for process in launch.processes if process.host})) or "client"
    hosts = {urlsplit(url).hostname or "" for url in ([urls] if isinstance(urls, str) else urls)}
    return ",".join(
        sorted({"client" if host in ("localhost", "::1") or host[:4] == "127." else host for host in hosts})
    )


def _work(result: Result) -> tuple[str, int | None]:
    return result.header.cell.workload, result.header.cell.length


def _asked(result: Result) -> Settings:
    """With what the parts of a mix ask, whose own loads are not used."""
    asked, length = _asked_by(result, result.header.cell.workload), result.header.cell.length
    for name in result.parts:
        asked |= {f"{name}.{key}": value for key, value in _asked_by(result, name).items() if key not in _OF_A_LOAD}
    return asked | {"input_tokens": length} if length else asked


def _asked_by(result: Result, workload: str) -> Settings:
    settings = result.run.manifest.workloads.get(workload, {})
    asked = {key: value for key, value in settings.items() if key not in _WORKLOAD_NEUTRAL}
    # A salt only keeps one run out of another's cache.
    if isinstance(asked.get("extra_body"), dict):
        body = {key: value for key, value in asked.pop("extra_body").items() if key != "cache_salt"}
        asked |= {"extra_body": body} if body else {}
    return _with_tags(asked, result.run.manifest.masked, f"workloads.{workload}.")
