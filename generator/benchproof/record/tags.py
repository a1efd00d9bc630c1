"""Tags say whether two masked values were equal, and give no means to guess either.

A tag is a keyed hash. The key is random, and stays in the user's home, outside every project. Without it, not even a
secret of four letters can be tried against its tag.
"""

import hmac
import os
import re
import secrets
import tempfile
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from benchproof.record.secrets import MASK

_KEY_BYTES = 32
_KEY_DIGITS, _VALUE_DIGITS = 8, 12  # a tag starts with digits that tell which key made it
TAGGED = re.compile(rf"{MASK}-[0-9a-f]{{{_KEY_DIGITS + _VALUE_DIGITS}}}")


def same_value(a: str | None, b: str | None) -> bool | None:
    """None if it can't be told: a tag is missing, or the two were made with different keys."""
    return a == b if a and b and a[:_KEY_DIGITS] == b[:_KEY_DIGITS] else None


class Tagger:
    def tag(self, value: str) -> str:
        return self._digest(b"")[:_KEY_DIGITS] + self._digest(b":" + value.encode(errors="replace"))[:_VALUE_DIGITS]

    def _digest(self, message: bytes) -> str:
        return hmac.digest(self._key, message, "sha256").hex()

    @cached_property
    def _key(self) -> bytes:
        """Where none can be kept, one for this command alone still tells apart the values within its run."""
        path = Path(os.environ.get("XDG_STATE_HOME") or Path.home() / ".local/state") / "benchproof" / "masking.key"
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
