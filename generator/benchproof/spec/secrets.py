"""The secrets and the private values that a spec holds or names, and the spec's text without them."""

import json
import re
import shlex
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import Any

import msgspec
import yaml

from benchproof.record.disclosure import Disclosure
from benchproof.record.hashes import sha256
from benchproof.record.masking import Masker
from benchproof.record.secrets import MASK, SecretFinder
from benchproof.spec.engine import SECRET_FORMS
from benchproof.spec.fields import Role, keys_with
from benchproof.spec.file import SpecFile
from benchproof.spec.model import Masking, Spec
from benchproof.spec.parsing.reader import read_nodes, scalar_tokens
from benchproof.text import wording
from benchproof.text.shell import split_words

_BY_NAME = ("variants", "workloads")  # the keys under these are the user's names for things, and no settings
_WITH_ARGS = ("router", "prefill", "decode", "<<")  # beside an engine's own
_HOME = re.compile(r"[/\\](home|Users|root)[/\\]")
_COMMENT = re.compile(r"\n[ \t]*#[^\n]*|[ \t]*#[^\n]*")
_PROSE = frozenset({"title", "question", "about", "description", "limitations", "replies"})
# These hold only names and numbers.
_UNTOUCHED = (keys_with(Spec, Role.JUDGEMENT, Role.DESCRIPTIVE) | {"masking", "disclose"}) - _PROSE


def secret_finder(masking: Masking, mask: Iterable[str] = (), show: Iterable[str] = ()) -> SecretFinder:
    return SecretFinder([*masking.mask, *mask], [*masking.show, *show], SECRET_FORMS)


def spec_masker(file: SpecFile, root: Path, finder: SecretFinder | None = None) -> Masker:
    spec = file.spec
    finder = finder or secret_finder(spec.masking)
    engines = [variant.engine for variant in spec.variants.values()]
    keys = [secret for engine in engines for secret in engine.secrets()]
    # The stored text still has what `--set` replaced.
    written = [settings for data in (file.document.data, _plain(_composed(file.text))) for settings in _settings(data)]
    names = [*spec.variants, *spec.workloads, *(f"{engine.driver} {engine.model}" for engine in engines)]
    return Masker(root, [*keys, *finder.find(written)], names, finder, spec.disclosure, _private_values(spec))


def _private_values(spec: Spec) -> list[str]:
    """The hidden variables' values, which an engine may print. One that is part of a public setting hides nothing."""
    hidden: list[Any] = []
    variables_only = replace(spec.disclosure, kinds=spec.disclosure.kinds | {"commands"})
    public = set()
    for variant in spec.variants.values():
        settings = variant.engine.settings()
        variables_only.engine(settings, hidden.append)
        public.add(str(spec.disclosure.engine(settings)))
    public_text = "\n".join((*spec.variants, *spec.workloads, *public))
    return [value for value in dict.fromkeys(map(str, hidden)) if value not in public_text]


def masked_keys(spec: Spec, masker: Masker) -> dict[str, str]:
    """A tag for each key that is hidden or holds a secret, by its path. One that all variants share is `engine`'s."""
    own = {name: masker.fields(spec.variants[name].engine.settings()) for name in spec.measured_variants}
    shared = {
        key: tag for key, tag in next(iter(own.values()), {}).items() if all(t.get(key) == tag for t in own.values())
    }
    found = {f"engine.{key}": tag for key, tag in shared.items()}
    found |= {
        f"variants.{name}.{key}": tag for name, tags in own.items() for key, tag in tags.items() if key not in shared
    }
    for name, workload in spec.workloads.items():
        found |= {f"workloads.{name}.{key}": tag for key, tag in masker.fields(workload.settings()).items()}
    return found | masker.fields({"checks": msgspec.to_builtins(spec.checks)})


def public_copy(file: SpecFile) -> bytes | None:
    """The spec without its comments, for the site. None if anything else in it may not be public, by what can be told
    on any machine."""
    finder = secret_finder(file.spec.masking)
    text = without_private_text(file.text, file.spec.disclosure)
    written = _plain(_composed(file.text))
    has_secret = finder.find([*_settings(written)]) or finder.in_text(text) or _HOME.search(text)
    if has_secret or _plain(_composed(text)) != written:
        return None
    return file.data if text == file.text else text.encode()


def public_sha256(file: SpecFile) -> str:
    """The hash of the file, if all its values are public. Otherwise a guess at a hidden value could be tested against
    that hash, so this is the hash of the text without them."""
    if public_copy(file) is not None:
        return file.sha256
    finder = secret_finder(file.spec.masking)
    public = _plain(_composed(without_private_text(file.text, file.spec.disclosure)))
    masked = finder.rewrite([*_settings(public)], "", lambda text, secrets: MASK if secrets else text)
    return sha256(json.dumps([masked, {key: public[key] for key in public if key.lower() in _UNTOUCHED}]).encode())


def masking_note(keys: Iterable[str]) -> str:
    return (
        f"Private, and hidden in whole or in part: {wording.listing(keys, 12)}. "
        "To publish them, see the spec's `disclose` and `masking`."
    )


def without_private_text(text: str, disclosure: Disclosure) -> str:
    """The YAML without its comments, where people leave old commands, and with its private values replaced."""
    return _rewritten(text, lambda data: _public_spec(data, disclosure))


@lru_cache(maxsize=64)  # a report's runs mostly keep the same text
def is_public_text(text: str, disclosure: Disclosure) -> bool:
    return without_private_text(text, disclosure) == text


def masked_text(text: str, masker: Masker) -> str:
    """The YAML as a run stores it. Its keys and layout stay, so it still reads as the same spec."""
    return _rewritten(without_private_text(text, masker.disclosure), lambda data: _masked_spec(data, masker))


def public_override(override: str, disclosure: Disclosure) -> str:
    """`PATH=VALUE`, with the value hidden as it would be under that key."""
    return _rewritten_override(override, lambda data: _public_spec(data, disclosure))


def masked_override(override: str, masker: Masker) -> str:
    """`PATH=VALUE` as a run stores it."""
    public = public_override(override, masker.disclosure)
    masked = _rewritten_override(public, lambda data: _masked_spec(data, masker))
    return masker.text(override) if masked == override else masked


def _rewritten(text: str, change: Callable[[Any], Any]) -> str:
    """`change` takes the spec's data, and returns data of the same shape."""
    root = _composed(text)
    changed = {node.end_mark.index: new for node, new in _changes(root, change(_plain(root)))}
    parts: list[str] = []
    position = 0
    for token in scalar_tokens(text):
        start, end = token.start_mark.index, token.end_mark.index
        written = text[start:end]
        if end in changed:
            written = json.dumps(changed[end], ensure_ascii=False) + written[len(written.rstrip()) :]
        elif token.style in ("|", ">"):  # a comment can follow the sign that opens a block
            opening, line_end, block = written.partition("\n")
            written = _COMMENT.sub("", opening) + line_end + block
        # Between two values stand only punctuation and comments.
        parts += (_COMMENT.sub("", text[position:start]), written)
        position = end
    return "".join((*parts, _COMMENT.sub("", text[position:]))).lstrip("\n")


def _rewritten_override(override: str, change: Callable[[Any], Any]) -> str:
    path, _, text = override.partition("=")
    value = _plain(_composed(text))
    parts = path.strip().split(".")
    # A variant's name may hold dots, so its own keys may start at any later part.
    splits = range(2, len(parts)) if parts[0] == "variants" else ()
    for keys in (parts, *([parts[0], ".".join(parts[1:split]), *parts[split:]] for split in splits)):
        nested = value
        for key in reversed(keys):
            nested = {key: nested}
        changed = change(nested)
        for key in keys:
            changed = changed[key]
        if changed != value:
            return f"{path}={changed if isinstance(changed, str) else json.dumps(changed, ensure_ascii=False)}"
    return override


def _public_spec(data: Any, disclosure: Disclosure) -> Any:
    def hide(value: Any) -> Any:
        if isinstance(value, dict):
            return {key: hide(item) for key, item in value.items()}
        return [*map(hide, value)] if isinstance(value, list) else MASK

    def section(key: str, value: Any) -> Any:
        if key == "variants" and isinstance(value, dict):
            return {name: disclosure.engine(keys, hide) for name, keys in value.items()}
        return disclosure.engine(value, hide) if key == "engine" else value

    return {key: section(key.lower(), value) for key, value in data.items()} if isinstance(data, dict) else data


def _masked_spec(data: Any, masker: Masker) -> Any:
    def section(keys: Any, name: str = "") -> Any:
        if not isinstance(keys, dict):
            return masker.shown(keys, name)
        masked = {
            key: prose(value) if key.lower() in _PROSE else masker.shown(value, key)
            for key, value in _with_words(keys).items()
        }
        return _as_written(keys, masked, masker)

    def prose(value: Any) -> Any:
        if isinstance(value, dict):
            return {key: prose(item) for key, item in value.items()}
        return [*map(prose, value)] if isinstance(value, list) else masker.text(value)

    def top(key: str, value: Any) -> Any:
        if key in _BY_NAME and isinstance(value, dict):
            return {name: section(keys) for name, keys in value.items()}
        return value if key in _UNTOUCHED else prose(value) if key in _PROSE else section(value, key)

    return {key: top(key.lower(), value) for key, value in data.items()} if isinstance(data, dict) else data


def _settings(data: dict[str, Any]) -> Iterator[Any]:
    for key, value in data.items():
        if key.lower() in _BY_NAME and isinstance(value, dict):
            yield from map(_with_words, value.values())
        elif key.lower() not in _UNTOUCHED:
            yield {key: _with_words(value)}


def _with_words(engine: Any, is_matrix: bool = False) -> Any:
    """Its keys with every `args` as a list, so that pasted text is masked just as its words would be."""

    def split(key: str, value: Any) -> Any:
        if key == "args" and isinstance(value, str):
            with suppress(ValueError):  # `--set` may have replaced it
                return split_words(value)
        return _with_words(value, key == "matrix") if key in (*_WITH_ARGS, "matrix") else value

    if not isinstance(engine, dict):
        return engine
    return {
        key: [split(key.lower(), one) for one in value]
        if is_matrix and isinstance(value, list)
        else split(key.lower(), value)
        for key, value in engine.items()
    }


def _as_written(written: Any, masked: Any, masker: Masker) -> Any:
    """Joins the words again that `_with_words` split."""
    if isinstance(written, dict):
        return {key: _as_written(value, masked[key], masker) for key, value in written.items()}
    if isinstance(written, list):
        return [_as_written(*pair, masker) for pair in zip(written, masked, strict=True)]
    if not isinstance(masked, list):
        return masked
    if masked != split_words(written):
        return shlex.join(masked)
    return masker.text(written) if "#" in written else written  # a comment is among none of the words


def _composed(text: str) -> yaml.Node | None:
    return read_nodes(text, "spec.yml")


def _plain(node: yaml.Node | None) -> Any:
    """Every value as the text that it was written in."""
    if isinstance(node, yaml.MappingNode):
        return {str(key.value): _plain(value) for key, value in node.value}
    if isinstance(node, yaml.SequenceNode):
        return [*map(_plain, node.value)]
    return node.value if node else ""


def _changes(node: yaml.Node | None, masked: Any) -> Iterator[tuple[yaml.Node, str]]:
    if isinstance(node, yaml.MappingNode):
        for key, value in {str(key.value): value for key, value in node.value}.items():
            yield from _changes(value, masked[key])
    elif isinstance(node, yaml.SequenceNode):
        for item, new in zip(node.value, masked, strict=True):
            yield from _changes(item, new)
    elif node and masked != node.value:
        yield node, masked
