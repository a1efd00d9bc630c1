"""The Markdown table that `llama-bench` prints by default."""

import re
from collections import Counter
from collections.abc import Iterator

from benchproof.errors import InputError
from benchproof.importers import Entry, Importer, Row, SourceFile
from benchproof.importers.facts import Facts
from benchproof.importers.formats.llama_bench import NO_SERVER, SETTINGS, facts_of_test, speed_of
from benchproof.importers.formats.printed_tables import (
    PrintedTable,
    noting_other_tables,
    printed_tables,
    without_spread,
)
from benchproof.importers.unknown_keys import other_keys

_COLUMNS = {"model", "backend", "test", "t/s"}
_TEST = re.compile(r"(?:pp ?(\d+))?\+?(?:tg ?(\d+))?(?: @ d(\d+))?")
_BUILD = re.compile(r"^build: (\w+) \((\d+)\)", re.MULTILINE)
# As CUDA and ROCm, and Vulkan, list their devices.
_DEVICE = re.compile(r"^(?:Device (\d+): ([^,\n]+),|ggml_vulkan: (\d+) = ([^|\n]+?) \|)", re.MULTILINE)
# A column -> the key that the JSON has for it.
_KEYS = {
    "backend": "backends",
    "ngl": "n_gpu_layers",
    "threads": "n_threads",
    "sm": "split_mode",
    "nkvo": "no_kv_offload",
    "fa": "flash_attn",
    "mmap": "use_mmap",
    "embd": "embeddings",
    "nopo": "no_op_offload",
    "dev": "devices",
    "ts": "tensor_split",
    "ot": "tensor_buft_overrides",
}
_OTHER_COLUMNS = ("size", "params", "ncmoe", "noh", "dio", "fitt", "fitc")
_ONLY_MEANS = "llama-bench's table has only the mean of a test's repeats, which stands as one round."


class LlamaBenchTableImporter(Importer):
    reads_console = True

    def recognises(self, file: SourceFile) -> bool:
        return not file.json and "t/s" in file.text and bool(printed_tables(file, _COLUMNS))

    def read(self, file: SourceFile) -> Iterator[Row]:
        tables = ((table, _logged(table, file)) for table in printed_tables(file, _COLUMNS))
        rows = (_row(entry, logged) for table, logged in tables for entry in table.rows.values())
        return noting_other_tables(rows, file, _COLUMNS)


def _logged(table: PrintedTable, file: SourceFile) -> Facts:
    """It lists its devices before the table, and its build after."""
    devices = {cuda or vulkan: first or second for cuda, first, vulkan, second in _DEVICE.findall(table.above)}
    names = (f"{count} × {name}" if count > 1 else name for name, count in Counter(devices.values()).items())
    build = _BUILD.search(table.below)
    file.kept.extend([*(f"Device {number}: {name}," for number, name in devices.items()), table.read])
    if build:
        file.kept.append(build[0])
    return {"hardware": ", ".join(names), "version": build and f"{build[2]} {build[1]}"}


def _row(entry: Entry, logged: Facts) -> Row:
    test = _TEST.fullmatch(str(entry.get("test")))
    if not test or not (test[1] or test[2]):
        raise InputError(f"{entry.where}: expected a test such as pp512 or tg128, but found '{entry.get('test')}'.")
    prompt, generated = int(test[1] or 0), int(test[2] or 0)
    metric, definition = speed_of(prompt, generated)
    mean = Entry({"t/s": without_spread(entry.get("t/s"))}, entry.where, entry.mark)
    others = other_keys(
        entry, lambda key: key not in ("test", "t/s"), {*_KEYS, *SETTINGS, *_OTHER_COLUMNS}.__contains__
    )
    settings = {_KEYS.get(key, key): value for key, value in others.settings.items()}
    return Row(
        unknown=others.unknown,
        facts=entry.facts(facts_of_test(prompt, generated, test[3]) | logged | settings),
        figures=mean.figure(metric, "t/s", definition=definition),
        notes=[NO_SERVER, _ONLY_MEANS],
    )
