"""The secrets that a spec holds, or names."""

import os
import re
import shlex
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from benchproof.errors import InputError
from benchproof.record.redact import Redactor, find_secrets
from benchproof.spec.engine import Engine
from benchproof.spec.fields import traits
from benchproof.spec.file import SpecFile
from benchproof.spec.parsing.document import Document

# A gateway can call its key anything, so a long value in a header or a query is taken for one.
_LONG = 12
_PLAIN_NAME = re.compile(r"content-type|accept.*|user-agent|host|.*version", re.IGNORECASE)


def spec_redactor(file: SpecFile, root: Path) -> Redactor:
    engines = [variant.engine for variant in file.spec.variants.values()]
    names = [*file.spec.variants, *file.spec.workloads, *(f"{engine.driver} {engine.model}" for engine in engines)]
    return Redactor(root, spec_secrets(file), names)


def spec_secrets(file: SpecFile) -> list[str]:
    engines = [variant.engine for variant in file.spec.variants.values()]
    keys = [os.environ.get(engine.api_key_env, "").strip() for engine in engines if engine.api_key_env]
    written = [file.document.data]
    with suppress(InputError):  # the stored spec still has what --set replaced
        written += [Document(file.text, file.document.name, file.document.schema).data] if file.overrides else []
    return [*keys, *find_secrets(written), *secrets_by_place(written)]


def secrets_by_place(value: Any, key: str = "") -> Iterator[str]:
    """The secrets that only their place in a spec gives away."""
    form = traits(Engine)[key].secret if key in traits(Engine) else None
    if isinstance(value, list):
        for item in value:
            yield from secrets_by_place(item, key)
    elif isinstance(value, dict):
        for name, item in value.items():
            yield from _long_value(name, str(item)) if form == "headers" else secrets_by_place(item, name)
    elif isinstance(value, str) and form == "url":
        for name, item in re.findall(r"[?&]([^=&]+)=([^&#]+)", value):
            yield from _long_value(name, item)
    elif isinstance(value, str) and form == "words":
        with suppress(ValueError):
            yield from find_secrets(shlex.split(value))


def _long_value(name: str, value: str) -> Iterator[str]:
    if len(value) >= _LONG and not _PLAIN_NAME.fullmatch(name):
        yield re.sub(r"^(Bearer|Basic|Token) ", "", value)
