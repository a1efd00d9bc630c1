"""Tags say whether two hidden values were equal, and give no means to guess either.

A tag is a keyed hash. The key is random, and stays in the user's home, outside every project. Without it, not even a
secret of four letters can be tried against its tag. A machine that keeps no state is given the key in a variable.
"""

import hashlib
import hmac
import os
import re
import secrets
import tempfile
from contextlib import suppress
from functools import cache, cached_property
from pathlib import Path

from benchproof.errors import InputError
from benchproof.record.secrets import MASK

KEY_VARIABLE = "BENCHPROOF_TAG_KEY"
KEY_ADVICE = (
    f"Give every machine the same {KEY_VARIABLE}, in CI as a secret. "
    "`benchproof tag-key` prints the key of the machine that it runs on."
)
_KEY_BYTES = 32
_SHORTEST_PASSPHRASE = 16
_KEY_DIGITS, _VALUE_DIGITS = 8, 12  # a tag starts with digits that tell which key made it
TAG_DIGITS = _KEY_DIGITS + _VALUE_DIGITS
TAGGED = re.compile(rf"{MASK}-[0-9a-f]{{{TAG_DIGITS}}}")


def state_folder() -> Path:
    """Where benchproof keeps what belongs to the user, and to no project."""
    return Path(os.environ.get("XDG_STATE_HOME") or Path.home() / ".local/state") / "benchproof"


def same_value(a: str | None, b: str | None) -> bool | None:
    """None if it can't be told: a tag is missing, or the two were made with different keys."""
    return a == b if a and b and same_key(a, b) else None


def same_key(a: str, b: str) -> bool:
    return a[:_KEY_DIGITS] == b[:_KEY_DIGITS]


class Tagger:
    def tag(self, value: str) -> str:
        return self._digest(b"")[:_KEY_DIGITS] + self._digest(b":" + value.encode(errors="replace"))[:_VALUE_DIGITS]

    def _digest(self, message: bytes) -> str:
        return hmac.digest(self.key, message, "sha256").hex()

    @cached_property
    def key(self) -> bytes:
        """Where none can be kept, one for this command alone still tells apart the values within its run."""
        if given := os.environ.get(KEY_VARIABLE, "").strip():
            return _given_key(given)
        path = state_folder() / "masking.key"
        new = secrets.token_bytes(_KEY_BYTES)
        with suppress(OSError):
            path.parent.mkdir(parents=True, exist_ok=True)
            with tempfile.NamedTemporaryFile(dir=path.parent) as draft:  # only its owner can read it
                draft.write(new)
                draft.flush()
                os.link(draft.name, path)  # fails if there is a key already
        with suppress(OSError):
            if len(kept := path.read_bytes()) == _KEY_BYTES:
                return kept
        return new


class Numberer:
    """Gives tags without a key, for values that a sealed run holds in the clear and a page must not show.

    Each distinct value gets the next number. Only tags from a Numberer of the same name can be compared.
    """

    def __init__(self, name: str) -> None:
        self._prefix = hashlib.sha256(name.encode()).hexdigest()[:_KEY_DIGITS]
        self._numbers: dict[str, int] = {}

    def tag(self, value: str) -> str:
        return f"{self._prefix}{self._numbers.setdefault(value, len(self._numbers) + 1):0{_VALUE_DIGITS}x}"


@cache
def _given_key(text: str) -> bytes:
    """A key as `benchproof tag-key` prints it. Any other text is a passphrase, which is made slow to guess."""
    if re.fullmatch(rf"[0-9a-fA-F]{{{2 * _KEY_BYTES}}}", text):
        return bytes.fromhex(text)
    if len(text) < _SHORTEST_PASSPHRASE:
        raise InputError(
            f"{KEY_VARIABLE} is too easy to guess. Give at least {_SHORTEST_PASSPHRASE} characters, or the key that "
            "`benchproof tag-key` prints without it."
        )
    return hashlib.pbkdf2_hmac("sha256", os.fsencode(text), KEY_VARIABLE.encode(), 200_000)
