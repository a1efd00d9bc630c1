"""Identifies a model's weights: by their hash if they are local, else by their commit on the Hugging Face Hub."""

import hashlib
import os
import re
from collections.abc import Mapping
from functools import cache
from pathlib import Path

from benchproof.record.hashes import format_sums, sha256, sha256_file

# Reading more than this would keep GPUs idle for minutes, so of larger weights only the ends of each file are hashed.
MAX_HASHED_GB = 32
_END_BYTES = 2**20
_SUFFIXES = frozenset({".safetensors", ".gguf", ".bin", ".pt", ".pth", ".engine", ".json", ".jinja", ".model"})


def is_path(model: str) -> bool:
    """Whether the name can't be that of a repository."""
    return model.startswith((".", "/", "~")) or model.lower().endswith(".gguf") or model.count("/") > 1


def local_weights(model: str | None, root: Path) -> Path | None:
    path = root / os.path.expanduser(model) if model else None  # noqa: PTH111  (Path's raises for an unknown user)
    return path if path and os.path.exists(path) else None  # noqa: PTH110  (and for an overlong name)


def hub_cache(env: Mapping[str, str]) -> Path:
    """Where an engine with this environment keeps what it downloads."""
    return Path(env["HF_HUB_CACHE"]).expanduser() if env.get("HF_HUB_CACHE") else hub_home(env) / "hub"


def hub_home(env: Mapping[str, str]) -> Path:
    return Path(env.get("HF_HOME") or Path(env.get("XDG_CACHE_HOME") or "~/.cache") / "huggingface").expanduser()


def hub_errors() -> tuple[type[Exception], ...]:
    """What a call to the Hub can raise. Its network errors are httpx's in huggingface-hub 1, and httpx2's in 2."""
    from huggingface_hub.errors import HfHubHTTPError

    return (OSError, ValueError, RuntimeError, *HfHubHTTPError.__bases__)


def cached_snapshot(model: str, revision: str | None, env: Mapping[str, str]) -> Path | None:
    """The folder of the commit that an engine on this machine loads for that name."""
    from huggingface_hub import try_to_load_from_cache

    try:
        config = try_to_load_from_cache(model, "config.json", cache_dir=hub_cache(env), revision=revision)
    except ValueError:  # not a repository's name
        return None
    return Path(config).parent if isinstance(config, str) else None


def weights_hash(path: Path) -> str:
    """`sha256:` and a file's hash; for several files, the hash of their SHA256SUMS list."""
    if path.is_dir() and path.parent.name == "snapshots" and re.fullmatch("[0-9a-f]{40}", path.name):
        return path.name
    files = weight_files(path)
    whole = sum(file.stat().st_size for file in files) <= MAX_HASHED_GB * 10**9
    sums = {file.name: _file_hash(file, file.stat().st_size, file.stat().st_mtime_ns, whole) for file in files}
    digest = sums[path.name] if files == [path] else sha256(format_sums(sums))
    return f"{'sha256' if whole else 'sampled'}:{digest}"


def weight_files(path: Path) -> list[Path]:
    """Those of a folder, or all the shards of a GGUF file."""
    if path.is_dir():
        return [file for file in path.iterdir() if file.suffix in _SUFFIXES and file.is_file()]
    if shard := re.fullmatch(r"(.*)-\d{5}(-of-\d{5}\.gguf)", path.name):
        pattern = re.escape(shard[1]) + r"-\d{5}" + re.escape(shard[2])
        return [file for file in path.parent.iterdir() if re.fullmatch(pattern, file.name)]
    return [path]


@cache
def _file_hash(path: Path, size: int, changed_ns: int, whole: bool) -> str:
    if whole:
        return sha256_file(path)
    with path.open("rb") as file:
        digest = hashlib.sha256(b"%d:" % size + file.read(_END_BYTES))
        file.seek(max(0, size - _END_BYTES))
        digest.update(file.read())
    return digest.hexdigest()
