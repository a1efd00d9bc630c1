"""Counts tokens, and supplies the words that random prompts are made of."""

import re
from contextlib import suppress
from functools import cache, cached_property
from itertools import product
from pathlib import Path
from typing import Any, Protocol

from benchproof.engines.driver import Driver
from benchproof.engines.weights import hub_errors
from benchproof.errors import InputError
from benchproof.record.hashes import sha256_file
from benchproof.record.types import Source

_WORD = re.compile(r"[Ġ▁]?([a-z]{3,10})")


class NotHere(InputError):
    """The tokenizer is not on this machine. That is no fault of the spec, which may be meant for another."""


class Tokenizer(Protocol):
    @property
    def source(self) -> Source | None: ...

    @property
    def words(self) -> list[str]:
        """Words that each add exactly one token to a text."""

    def count(self, text: str, special: bool = False) -> int:
        """With `special`, tokens that the tokenizer adds by itself, such as BOS, count too."""


class WordTokenizer:
    """A token for each word, as the `sim` server counts. A real model will count otherwise."""

    source = None

    @cached_property
    def words(self) -> list[str]:
        return ["".join(letters) for letters in product("bdfgklmnprst", "aeiou", "bdgklmnprst")]

    def count(self, text: str, special: bool = False) -> int:
        return len(text.split())


class CommonWords(WordTokenizer):
    """English words so common that each is one token to nearly any model, for when its own tokenizer is not at hand."""

    @cached_property
    def words(self) -> list[str]:
        return (Path(__file__).parent / "data/common-words.txt").read_text(encoding="utf-8").split()


class FileTokenizer:
    def __init__(self, path: Path, name: str) -> None:
        import tokenizers

        try:
            loaded: Any = tokenizers.Tokenizer.from_file(str(path))
        except Exception as error:  # noqa: BLE001  (the library raises plain Exception)
            raise InputError(f"The tokenizer '{name}' can't be read: {error}.") from None
        if hasattr(loaded, "compile"):  # tokenizers 1.0 and later
            loaded.truncation = loaded.padding = None
            loaded = loaded.compile()
        else:
            loaded.no_truncation()
            loaded.no_padding()
        self._tokenizer = loaded
        self.source = Source(name=name, kind="tokenizer", sha256=sha256_file(path))

    @cached_property
    def words(self) -> list[str]:
        found = sorted({match[1] for token in self._tokenizer.get_vocab() if (match := _WORD.fullmatch(token))})
        base = self.count("a")
        return [word for word in found if self.count(f"a {word}") == base + 1]

    def count(self, text: str, special: bool = False) -> int:
        return len(self._tokenizer.encode(text, add_special_tokens=special).ids)


def tokenizer_for(driver: Driver, root: Path, fetch: bool = True) -> Tokenizer:
    """Without `fetch`, one from the Hub must be in its cache."""
    engine = driver.engine
    if engine.tokenizer and engine.tokenizer.startswith(".") and not (root / engine.tokenizer).exists():
        raise InputError(f"The tokenizer {engine.tokenizer} does not exist. A path is relative to the project.")
    if name := engine.tokenizer or driver.default_tokenizer:
        return load_tokenizer(name, engine.revision if name == engine.model else None, root, fetch)
    # A bare name such as `default` is a server's label, and is not looked up on the Hub.
    if engine.model and ("/" in engine.model or (root / engine.model).exists()):
        return load_tokenizer(engine.model, engine.revision, root, fetch)
    raise InputError("No tokenizer is known for this model. Set `tokenizer` to a repository, a file or `common-words`.")


def load_tokenizer(name: str, revision: str | None, root: Path, fetch: bool) -> Tokenizer:
    if name in _BUILT_IN:
        return _BUILT_IN[name]
    path = root / Path(name).expanduser()
    if path.is_dir():
        path /= "tokenizer.json"
    elif not path.exists() and not name.endswith(".json"):
        path = _fetched(name, revision) if fetch else _in_cache(name, revision)
    return _opened(path, name, path.exists() and path.stat().st_mtime_ns)


_BUILT_IN = {"words": WordTokenizer(), "common-words": CommonWords()}


@cache
def _opened(path: Path, name: str, changed_ns: int) -> Tokenizer:
    return FileTokenizer(path, name)


@cache
def _fetched(name: str, revision: str | None) -> Path:
    from huggingface_hub import hf_hub_download

    try:
        return Path(hf_hub_download(name, "tokenizer.json", revision=revision))
    except hub_errors() as error:
        raise InputError(
            f"The tokenizer of '{name}' could not be fetched ({type(error).__name__}). "
            "Set `tokenizer` to a repository that you can read, or to a tokenizer.json."
        ) from None


def _in_cache(name: str, revision: str | None) -> Path:
    from huggingface_hub import try_to_load_from_cache

    with suppress(ValueError):  # not a repository's name
        if isinstance(path := try_to_load_from_cache(name, "tokenizer.json", revision=revision), str):
            return Path(path)
    raise NotHere(f"The tokenizer of '{name}' is not on this machine, so the prompts' lengths were not checked.")
