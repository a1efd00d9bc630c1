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
_FAMILY = re.compile(
    r"llama|qwen|qwq|gpt|claude|gemini|gemma|stral|mixtral|deepseek|grok|kimi|minimax|nemotron|granite|falcon|olmo|smollm"
    r"|(?<![a-z])(?:phi|glm|yi|nova|bge|gte|command-[ar]|o\d|e5)(?![a-z])|text-embedding",
    re.IGNORECASE,
)
_QUANTIZED = re.compile(r"(?<![a-z])(?:awq|gptq|(?:int|fp|nf|nvfp|mxfp)[48]|[248]-?bit|w[48]a\d+|i?q[2-8])(?![a-z])")
# What a deployment adds to its model's name, as in `llama3-prod-2`.
_STAGE = re.compile(r"[-_](?:prod|production|staging|dev|test|canary|deployment|replica)(?![a-z]).*")


@lru_cache(maxsize=1024)
def identity(name: str) -> tuple[str, ...]:
    """The words that say which model it is. Replicas and dated versions of a model have the same."""
    path = name.strip().casefold().replace("\\", "/")
    snapshot = _SNAPSHOT.search(path)
    last = snapshot[1].rpartition("--")[2] if snapshot else path.rstrip("/").rpartition("/")[2]
    return tuple(_WORD.findall(_STAMP.sub("", _STAGE.sub("", last.partition("@")[0][-200:]))))


@lru_cache(maxsize=1024)
def could_be_alike(one: str, other: str) -> bool:
    """True if one name only says more than the other, as `Meta-Llama-3-8B-Instruct` does than `llama-3-8b`."""
    shorter, longer = sorted((identity(one), identity(other)), key=len)
    remaining = iter(longer)
    return all(word in remaining for word in shorter) and _LESSER.isdisjoint(set(longer) - set(shorter))


def size_of(name: str) -> str | None:
    """The number of parameters that it states, as `8b` or `135m`."""
    found = _SIZE.search(name.rpartition("/")[2])
    return found[0].casefold() if found else None


def sizes_differ(one: str, other: str) -> bool:
    ours, theirs = size_of(one), size_of(other)
    return bool(ours and theirs and ours != theirs)


def is_alias(asked: str, given: str) -> bool:
    """Whether the name that was asked stands for whatever the server has.

    A model's own name has a version or a size in it, so `default` is an alias. One with a digit, such as `chat-v2`,
    is an alias only if it is no known model's name, and the server answers with one that is.
    """
    has_digit = any(character.isdigit() for character in asked)
    return not has_digit or (_names_a_model(given) and not _names_a_model(asked))


def _names_a_model(name: str) -> bool:
    return bool(size_of(name) or _FAMILY.search(name))


def is_quantized(name: str) -> bool:
    return _QUANTIZED.search(name.rpartition("/")[2].casefold()) is not None


def is_weights_file(name: str) -> bool:
    """A server that answers with one has loaded that file, and takes no notice of the name in a request."""
    return name.casefold().endswith(".gguf")
