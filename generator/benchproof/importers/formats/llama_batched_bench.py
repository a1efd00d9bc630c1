"""Results of llama.cpp's `llama-batched-bench`: JSON Lines, which a map reads, or the table that it prints."""

import json
import re
from collections.abc import Iterator

from benchproof.importers import Row, SourceFile
from benchproof.importers.formats.printed_tables import printed_tables
from benchproof.importers.maps.shipped import ShippedMap

# A column -> the key that the JSON has for it.
_KEYS = {"pp": "pp", "tg": "tg", "b": "pl", "s_pp_t/s": "speed_pp", "s_tg_t/s": "speed_tg"}


class LlamaBatchedBenchImporter(ShippedMap):
    map_name = "llama_batched_bench.yml"
    marks = frozenset({"pp", "tg", "pl", "speed_pp", "speed_tg"})
    notes = ("llama-batched-bench runs with no server, and times prefill and decode apart, once each.",)

    def recognises(self, file: SourceFile) -> bool:
        return super().recognises(file) or ("s_tg" in file.text.lower() and bool(printed_tables(file, set(_KEYS))))

    def read(self, file: SourceFile) -> Iterator[Row]:
        return super().read(file if super().recognises(file) else _as_json_lines(file))


def _as_json_lines(file: SourceFile) -> SourceFile:
    """Each row stays on its line, with the settings that were printed above its table."""
    lines = {}
    for table in printed_tables(file, set(_KEYS)):
        stated = re.findall(r"n_kv_max = .*", table.above)
        settings = dict(re.findall(r"(\w+) = (-?\d+)", stated[-1])) if stated else {}
        for line, entry in table.rows.items():
            lines[line] = json.dumps(settings | {key: entry.get(column) for column, key in _KEYS.items()})
    text = "\n".join(lines.get(line, "") for line in range(1, max(lines, default=0) + 1))
    return SourceFile(file.name, text.encode(), file.decimal or "point")
