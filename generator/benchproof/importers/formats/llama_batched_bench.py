"""Results of llama.cpp's `llama-batched-bench`: JSON Lines, which a map reads, or the table that it prints."""

import json
import re
from collections.abc import Iterator

from benchproof.importers import Row, SourceFile
from benchproof.importers.formats.printed_tables import noting_other_tables, printed_tables
from benchproof.importers.maps.shipped import ShippedMap

# A column -> the key that the JSON has for it.
_KEYS = {"pp": "pp", "tg": "tg", "b": "pl", "s_pp_t/s": "speed_pp", "s_tg_t/s": "speed_tg"}


class LlamaBatchedBenchImporter(ShippedMap):
    reads_console = True
    map_name = "llama_batched_bench.yml"
    marks = frozenset({"pp", "tg", "pl", "speed_pp", "speed_tg"})
    notes = (
        "llama-batched-bench runs with no server, and times prefill and decode apart, once each.",
        "llama-batched-bench does not name its model, so results with equal settings are rounds of one cell.",
    )

    def recognises(self, file: SourceFile) -> bool:
        return super().recognises(file) or (
            not file.json and "s_tg" in file.text.lower() and bool(printed_tables(file, set(_KEYS)))
        )

    def read(self, file: SourceFile) -> Iterator[Row]:
        if super().recognises(file):
            return super().read(file)
        return noting_other_tables(super().read(_as_json_lines(file)), file, set(_KEYS))


def _as_json_lines(file: SourceFile) -> SourceFile:
    """Each row stays on its line, with the settings that were printed above its table.

    A table does not name its model, so in a write-up with several, the heading above each keeps them apart.
    """
    lines, section = {}, None
    tables = printed_tables(file, set(_KEYS))
    for table in tables:
        headings = re.findall(r"^#+ +(.+)", table.above, re.MULTILINE)
        section = " / ".join(headings[-2:]) if headings and len(tables) > 1 else section
        stated = re.findall(r"n_kv_max = .*", table.above)
        settings = dict(re.findall(r"(\w+) = (-?\d+)", stated[-1])) if stated else {}
        if section:
            file.kept.append(f"## {section}")
        if settings:
            file.kept.append(", ".join(f"{key} = {value}" for key, value in settings.items()))
        file.kept.append(table.read)
        for line, entry in table.rows.items():
            cells = {key: entry.get(column) for column, key in _KEYS.items()}
            lines[line] = json.dumps(settings | cells | {"section": section})
    text = "\n".join(lines.get(line, "") for line in range(1, max(lines, default=0) + 1))
    return SourceFile(file.name, text.encode(), file.decimal or "point")
