"""Counts tokens, and supplies the words that random prompts are made of."""

import re
from functools import cache, cached_property
from itertools import product
from pathlib import Path
from typing import Any, Protocol

from benchproof.engines.driver import Driver
from benchproof.errors import InputError
from benchproof.record.hashes import sha256_file
from benchproof.record.types import Source

_WORD = re.compile(r"[Ġ▁]?([a-z]{3,10})")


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


def tokenizer_for(driver: Driver, root: Path) -> Tokenizer:
    engine = driver.engine
    if name := engine.tokenizer or driver.default_tokenizer:
        return load_tokenizer(name, engine.revision if name == engine.model else None, root)
    # A bare name such as `default` is a server's label, and is not looked up on the Hub.
    if engine.model and ("/" in engine.model or (root / engine.model).exists()):
        return load_tokenizer(engine.model, engine.revision, root)
    raise InputError("No tokenizer is known for this model. Set `tokenizer` to a repository, a file or `words`.")


@cache
def load_tokenizer(name: str, revision: str | None, root: Path) -> Tokenizer:
    if name == "words":
        return WordTokenizer()
    local = root / Path(name).expanduser()
    if local.exists() or name.endswith(".json"):
        return FileTokenizer(local / "tokenizer.json" if local.is_dir() else local, name)
    from httpx2 import HTTPError
    from huggingface_hub import hf_hub_download

    try:
        return FileTokenizer(Path(hf_hub_download(name, "tokenizer.json", revision=revision)), name)
    except (OSError, ValueError, HTTPError) as error:
        raise InputError(
            f"The tokenizer of '{name}' could not be fetched ({type(error).__name__}). "
            "Set `tokenizer` to a repository that you can read, or to a tokenizer.json."
        ) from None
