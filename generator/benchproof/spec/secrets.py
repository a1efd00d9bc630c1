"""The secrets that a spec holds or names, and the spec's text without them."""

import json
import re
import shlex
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from textwrap import dedent
from typing import Any

import msgspec
import yaml

from benchproof.record.masking import Masker
from benchproof.record.secrets import SecretFinder
from benchproof.spec.engine import SECRET_FORMS
from benchproof.spec.fields import Role, keys_with
from benchproof.spec.file import SpecFile
from benchproof.spec.model import Masking, Spec
from benchproof.text import wording
from benchproof.text.shell import split_words

_BY_NAME = ("variants", "workloads")  # the keys under these are the user's names for things, and no settings
_WITH_ARGS = ("router", "prefill", "decode", "<<")  # beside an engine's own
_HOME = re.compile(r"[/\\](home|Users|root)[/\\]")
_BLOCK = 4  # lines that are read together: a key, a flag and its values
_PROSE = frozenset({"title", "question", "about", "description", "limitations", "replies"})
# These hold only names and numbers.
_UNTOUCHED = (keys_with(Spec, Role.JUDGEMENT, Role.DESCRIPTIVE) | {"masking"}) - _PROSE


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
    return Masker(root, [*keys, *finder.find(written)], names, finder)


def masked_keys(spec: Spec, masker: Masker) -> dict[str, str]:
    """A tag for each key that holds a secret, by its path. What all variants share stands under `engine`."""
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


def is_private(file: SpecFile) -> bool:
    """Whether its text has a secret or a home folder in it, by what can be told on any machine."""
    finder = secret_finder(file.spec.masking)
    written = [*_settings(_plain(_composed(file.text)))]
    hidden = (*finder.find(written), *_commented_out(file.text, finder), *finder.in_text(file.text))
    return bool(hidden or _HOME.search(file.text))


def masking_note(keys: Iterable[str]) -> str:
    return f"Taken for secrets, and masked: {wording.listing(keys, 12)}. To overrule this, see the spec's `masking`."


def masked_text(text: str, masker: Masker) -> str:
    """The YAML with its secret values replaced. Its keys and layout stay, so it still reads as the same spec."""
    root = _composed(text)
    changed = {node.end_mark.index: new for node, new in _changes(root, _masked_spec(_plain(root), masker))}
    parts: list[str] = []
    position = 0
    for token in yaml.scan(text, yaml.SafeLoader):
        if isinstance(token, yaml.ScalarToken):
            start, end = token.start_mark.index, token.end_mark.index
            written = text[start:end]
            if end in changed:
                written = json.dumps(changed[end], ensure_ascii=False) + written[len(written.rstrip()) :]
            parts += (_masked_comments(text[position:start], masker), written)
            position = end
    return "".join((*parts, _masked_comments(text[position:], masker)))


def masked_override(override: str, masker: Masker) -> str:
    """`PATH=VALUE`, with the value masked as it would be under that key."""
    path, _, text = override.partition("=")
    parts = path.strip().split(".")
    value = _plain(_composed(text))
    nested = value
    for part in reversed(parts):
        nested = {part: nested}
    masked = _masked_spec(nested, masker)
    for part in parts:
        masked = masked[part]
    if masked == value:
        return masker.text(override)
    return f"{path}={masked if isinstance(masked, str) else json.dumps(masked, ensure_ascii=False)}"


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


def _masked_comments(between: str, masker: Masker) -> str:
    """Between two values stand only punctuation and comments."""
    before, mark, comments = between.partition("#")
    return (
        before + mark + masker.knowing(_commented_out(mark + comments, masker.finder)).text(comments)
        if mark
        else between
    )


def _commented_out(comments: str, finder: SecretFinder) -> Iterator[str]:
    """The secrets in lines of YAML that were turned into comments, one by one or as a block."""
    lines = [line.replace("#", "", 1) for line in comments.splitlines() if line.lstrip().startswith("#")]
    blocks = ("\n".join(lines[start : start + _BLOCK]) for start in range(len(lines)))
    for text in (*lines, *blocks):
        with suppress(yaml.YAMLError, RecursionError):
            if "*" not in text:  # an alias can make a few lines into millions of values
                yield from finder.find(_with_words(_plain(_composed(dedent(text)))))


def _composed(text: str) -> yaml.Node | None:
    node: yaml.Node | None = yaml.compose(text, yaml.SafeLoader)
    return node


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
