"""The timings that `ollama run --verbose` prints after each reply."""

import re
from collections.abc import Iterator

from benchproof.errors import InputError
from benchproof.importers import SourceFile
from benchproof.importers.formats.labelled_text import Block, LabelledText, labelled

_LABELS = re.compile(r"total duration|(?:prompt )?eval (?:count|rate)|ollama model")
_MARK = re.compile(r"(?<!prompt )eval rate:\s+[\d.,]+\s+tokens/s", re.IGNORECASE)
_COMMAND = re.compile(r"\bollama run (?:--(?:verbose|nowordwrap|hidethinking|\S+=\S+) )*(\w[\w./:-]*)")


class OllamaImporter(LabelledText):
    map_name = "ollama.yml"
    notes = ("Ollama timed each reply itself, so its speed leaves out the network and the wait for the first token.",)

    def recognises(self, file: SourceFile) -> bool:
        return not file.json and bool(_MARK.search(file.console))

    def blocks(self, lines: list[str], name: str) -> Iterator[Block]:
        """`eval rate` ends each. Only the command line, if that was pasted too, names the model."""
        model: dict[str, str] = {}
        values: dict[str, str] = {}
        for number, line in enumerate(lines, 1):
            if command := _COMMAND.search(line):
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
