"""Tells whether two names are those of one model. Servers put a provider, a folder, a date or a format on a name."""

import re
from functools import lru_cache

# Bedrock's version, a file's ending, a date, a stamp such as 0613 or 002, and `latest`.
_STAMP = re.compile(
    r"(?:-v\d+:\d+|\.(?:gguf|safetensors)|[-_:](?:20\d\d-?\d\d-?\d\d|\d\d-(?:20)?\d\d|\d{4}|00\d|latest))+\Z"
)
_SNAPSHOT = re.compile(r"(?<=models--)([^/]+)/snapshots/[0-9a-f]+/?\Z")  # a folder in the Hugging Face cache
_SIZE = re.compile(r"(?<![\d.a-z])\d+(?:\.\d+)?[bm](?![a-z])", re.IGNORECASE)
_WORD = re.compile(r"[^\W\d_]+|\d+(?:\.\d+)?")
# With one of these added, a name is that of a lesser model of the same family.
_LESSER = frozenset("mini nano micro tiny small lite light flash fast instant air turbo distill".split())  # noqa: SIM905


@lru_cache(maxsize=1024)
def identity(name: str) -> tuple[str, ...]:
    """The words that say which model it is. Replicas and dated versions of a model have the same."""
    path = name.strip().casefold().replace("\\", "/")
    snapshot = _SNAPSHOT.search(path)
    last = snapshot[1].rpartition("--")[2] if snapshot else path.rstrip("/").rpartition("/")[2]
    return tuple(_WORD.findall(_STAMP.sub("", last.partition("@")[0][-200:])))


@lru_cache(maxsize=1024)
def could_be_alike(one: str, other: str) -> bool:
    """True if one name only says more than the other, as `Meta-Llama-3-8B-Instruct` does than `llama-3-8b`."""
    shorter, longer = sorted((identity(one), identity(other)), key=len)
    remaining = iter(longer)
    return all(word in remaining for word in shorter) and _LESSER.isdisjoint(set(longer) - set(shorter))


def sizes_differ(one: str, other: str) -> bool:
    """True if both state their number of parameters, as `8b` or `135M`, and it is not the same."""
    ours, theirs = (_SIZE.search(name.rpartition("/")[2]) for name in (one, other))
    return bool(ours and theirs and ours[0].casefold() != theirs[0].casefold())


def is_label(name: str) -> bool:
    """True for a name such as `default` or `prod-chat`, which stands for whatever the server has. A model's own name
    has a version or a size in it."""
    return not any(character.isdigit() for character in name)


def is_weights_file(name: str) -> bool:
    """A server that answers with one has loaded that file, and takes no notice of the name in a request."""
    return name.casefold().endswith(".gguf")
