"""A tool's console text that a script, a job runner or a notebook has saved inside JSON or YAML."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

from benchproof.errors import InputError
from benchproof.importers import Entry, Importer, Row, SourceFile
from benchproof.importers.facts import Facts, canonical, is_bookkeeping, is_known, plain_key
from benchproof.importers.parsing.excerpt import written
from benchproof.importers.parsing.noted import unnoted
from benchproof.importers.registry import installed_importers
from benchproof.importers.unknown_keys import other_keys
from benchproof.text.column_names import names_load

# Most text is a prompt or a reply, and to ask each importer about it takes long.
_MAY_BE_RESULT = re.compile(r"[:|] *\d[\d.]* *([|\n±]|tokens/s|requests/s)")
_LONGEST_NAME = 60
_NAME_KEYS = ("name", "label", "tag", "title")
_OF_A_JOB = ("status", "source", "stream", "cell_type", "output_type", "stdout", "stderr")
_TAG = "label"
# Where containers' and services' logs have each line, in an object of its own.
_LINE_KEYS = ("log", "message", "msg", "textPayload")

_Steps = tuple[str | int, ...]


@dataclass(frozen=True)
class _Text:
    steps: _Steps  # from the file's list of values to the key that holds it
    file: SourceFile
    importer: Importer


class ConsoleInJsonImporter(Importer):
    def recognises(self, file: SourceFile) -> bool:
        return bool(_logged(file) or next(_texts(file), None))

    def read(self, file: SourceFile) -> Iterator[Row]:
        if logged := _logged(file):
            yield from logged.importer.read(logged.file)
            for index, entry in enumerate(file.entries):
                entry.keep_instead(str(logged.steps[0]), "" if index else _kept(logged.file))
            return
        texts = list(_texts(file))
        shared = set(texts[0].steps).intersection(*(text.steps for text in texts))
        for text in texts:
            rows = list(text.importer.read(text.file))
            holders = _holders(file, text.steps)
            holders[-1].keep_instead(str(text.steps[-1]), _kept(text.file))
            keys = [step for step in text.steps if isinstance(step, str) and step not in shared.union(_OF_A_JOB)]
            facts, unknown = _beside(holders, keys)
            for row in rows:
                tag = row.tag_key if row.tag_key in row.facts else _TAG
                yield replace(row, facts=facts | row.facts, unknown=unknown | row.unknown, tag_key=tag)


def _logged(file: SourceFile) -> _Text | None:
    lines = [value for _, top in file.json for value in (unnoted(top) if isinstance(top, list) else [top])]
    for key in _LINE_KEYS if len(lines) > 1 and all(isinstance(line, dict) for line in lines) else ():
        texts: list[Any] = [dict.get(line, key) for line in lines]
        # An extract has all its lines in the first.
        if all(isinstance(text, str) for text in texts) and not any("\n" in text.strip() for text in texts[1:]):
            return _recognised((key,), "\n".join(text.rstrip("\n") for text in texts), file)
    return None


def _texts(file: SourceFile) -> Iterator[_Text]:
    for steps, text in _strings([value for _, value in file.json], ()):
        if _MAY_BE_RESULT.search(text) and (found := _recognised(steps, text, file)):
            yield found


def _strings(value: Any, steps: _Steps) -> Iterator[tuple[_Steps, str]]:
    """The text under each key. A list of texts, as a notebook has, is the lines of one."""
    value = unnoted(value)
    for step, item in value.items() if isinstance(value, dict) else enumerate(value):
        lines = unnoted(item) if isinstance(item, list) else [item]
        if isinstance(step, str) and lines and all(isinstance(line, str) for line in lines):
            yield (*steps, step), "\n".join(line.removesuffix("\n") for line in lines)
        elif isinstance(item, dict | list):
            yield from _strings(item, (*steps, step))


def _recognised(steps: _Steps, text: str, file: SourceFile) -> _Text | None:
    key = next(step for step in reversed(steps) if isinstance(step, str))
    inner = SourceFile(f"{file.name}: {key} (text)", text.encode(), file.decimal)
    readers = (importer for importer in installed_importers().values() if importer.reads_console)
    try:
        return next((_Text(steps, inner, importer) for importer in readers if importer.recognises(inner)), None)
    except InputError:  # other text may look like the start of JSON or of a table
        return None


def _kept(file: SourceFile) -> str:
    return list(written([*file.kept, *file.tabular.read_tables()], str))[-1][1]


def _holders(file: SourceFile, steps: _Steps) -> list[Entry]:
    """The objects on the way to a text, the outermost first."""
    value: Any = [top for _, top in file.json]
    holders = []
    for step in steps[:-1]:
        value = value[step]
        if isinstance(value, dict):
            holders.append(Entry(value, file.name, file.mark))
    return holders


def _beside(holders: list[Entry], keys: list[str]) -> tuple[Facts, Facts]:
    """The facts beside a text, and the values that may be. `keys` lead to it and not to all others, so they name it."""
    facts: Facts = {}
    unknown: Facts = {}
    names = list(keys)
    for holder in holders:
        values = {plain_key(key): value for key, value in unnoted(holder.data).items()}
        plain = {
            key: value for key, value in values.items() if not isinstance(value, dict | list) and "\n" not in str(value)
        }
        plain = {key: value for key, value in plain.items() if key not in _OF_A_JOB and not is_bookkeeping(key)}
        # A command line may differ by its load alone, and may hold what is private.
        long = {
            key: value
            for key, value in plain.items()
            if len(str(value)) > _LONGEST_NAME and not is_known(canonical(key))
        }
        own = (plain.keys() - long.keys()) & set(_NAME_KEYS)
        names += [str(holder.get(key)) for key in _NAME_KEYS if key in own and plain[key] not in (None, *_OF_A_JOB)]
        others = other_keys(holder, (plain.keys() - long.keys() - own).__contains__, names_load)
        facts |= holder.facts(
            {"concurrency" if names_load(key) else key: value for key, value in others.settings.items()}
        )
        unknown |= others.unknown | long
    return facts | ({_TAG: "_".join(names)} if names else {}), unknown
