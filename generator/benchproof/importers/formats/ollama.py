"""The timings that `ollama run --verbose` prints after each reply."""

import re
from collections.abc import Iterator
from dataclasses import replace

from benchproof.errors import InputError
from benchproof.importers import Row, SourceFile
from benchproof.importers.facts import identity
from benchproof.importers.formats.labelled_text import Block, LabelledText, labelled

_LABELS = re.compile(r"total duration|(?:prompt )?eval (?:count|rate)|ollama model")
_MARK = re.compile(r"(?<!prompt )eval rate:\s+[\d.,]+\s+tokens/s", re.IGNORECASE)
_COMMAND = re.compile(r"\bollama run (?:--(?:verbose|nowordwrap|hidethinking|\S+=\S+) )*(\w[\w./:-]*)")
# What a script prints above each model's replies, as in `=== Model: qwen3:8b ===`.
_TITLE = re.compile(r"\W*(?:[a-z]+:? ){0,2}(\w[\w./-]*:(?:latest|\d+(?:\.\d+)?[bm][\w.-]*?))\W*", re.IGNORECASE)
_PROMPT = "workload.mean_input_tokens"
# Each model's template makes one question another number of tokens. So few have little effect on the reply's speed.
_LONGEST_SHORT_PROMPT = 500
_MOST_BETWEEN_REPLIES = 1.5


class OllamaImporter(LabelledText):
    map_name = "ollama.yml"
    notes = ("Ollama timed each reply itself, so its speed leaves out the network and the wait for the first token.",)

    def recognises(self, file: SourceFile) -> bool:
        return not file.json and bool(_MARK.search(file.console))

    def read(self, file: SourceFile) -> Iterator[Row]:
        rows = list(map(_with_workload, super().read(file)))
        if not re.search("ollama (run|model)", file.console):
            _refuse_mixed_models(rows, file.name)
        return iter(rows)

    def blocks(self, lines: list[str], name: str) -> Iterator[Block]:
        """`eval rate` ends each. Only a command line or a title, if that was pasted too, names the model."""
        model: dict[str, str] = {}
        values: dict[str, str] = {}
        for number, line in enumerate(lines, 1):
            if command := _COMMAND.search(line) or _TITLE.fullmatch(line[:200]):
                model = {"ollama model": command[1]}
            elif found := labelled(line, _LABELS):
                label, value = found
                if label == "total duration":
                    values = {}
                values[label] = value.removesuffix("token(s)").strip()
                if label == "eval rate":
                    yield Block(number, model | values)
                    values = {}
        if "total duration" in values:
            raise InputError(f"{name}: its last timings end before their `eval rate`. Was it cut short?")


def _with_workload(row: Row) -> Row:
    if row.facts.get(_PROMPT, 0) > _LONGEST_SHORT_PROMPT:
        return row
    return replace(
        row, facts={key: value for key, value in row.facts.items() if key != _PROMPT} | {"workload": "short"}
    )


def _refuse_mixed_models(rows: list[Row], name: str) -> None:
    """One model on one machine writes its replies at much the same speed."""
    alike: dict[str, list[float]] = {}
    for row in rows:
        if speed := row.value("user_tok_s"):
            alike.setdefault(identity(row.facts), []).append(speed)
    for speeds in alike.values():
        if max(speeds) > _MOST_BETWEEN_REPLIES * min(speeds):
            raise InputError(
                f"{name}: its replies run from {min(speeds):g} to {max(speeds):g} tokens/s, and nothing says whether "
                "they are of one model. Put the line `ollama run MODEL` above each model's replies."
            )
