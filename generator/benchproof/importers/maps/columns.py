"""The columns of a file in no known format, and which of them stand side by side for one measure."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice
from typing import Any

from benchproof.importers.facts import plain_key
from benchproof.importers.maps.guesses import guess_metric, is_of_measures
from benchproof.importers.maps.items import COLUMN_KEY, Items
from benchproof.importers.parsing.source import SourceFile
from benchproof.text.column_names import is_statistic, names_result, stated_units, words_of
from benchproof.text.numerals import is_unmeasured
from benchproof.text.quantities import is_quantity, split_unit

_MOST_KEYS = 300
_MOST_ROWS = 2000
_PIECE = re.compile(r'(?:[^\s_()\[\]",:.]|(?<=\d)\.(?=\d)|\.(?=cpp))+')
_COMPARISON = re.compile(
    r"\b(diff|difference|delta|speedup|ratio|gain|change|improvement|vs)\b|[Δδ]|^%$", re.IGNORECASE
)
_LLAMA_TEST = re.compile(r"(pp|tg)[ _]?(\d+)", re.IGNORECASE)
_LOAD_LABEL = re.compile(r"(?:c|conc|concurrency|users)[ =]*(\d+)|(\d+) (?:users?|clients?|streams?)", re.IGNORECASE)
_REPEAT = re.compile(r"(run|round|rep|repeat|trial)[ #-]*\d+", re.IGNORECASE)
_ENGINE = re.compile(r"vllm|sglang|trt|tensorrt|tgi|llama.?cpp|ollama|lmdeploy|mlx", re.IGNORECASE)

_Item = tuple[dict[str, Any], ...]  # an object, after those that enclose it


@dataclass(frozen=True, eq=False)
class Column:
    path: str
    cells: list[Any]  # one for each row, or None
    is_outer: bool = False  # it is a key of an object around the rows
    measure: str = ""  # its name, less the words that tell whose figures it has

    @cached_property
    def name(self) -> str:
        return plain_key(re.sub(r"\W", " ", self.path))

    @cached_property
    def values(self) -> list[Any]:
        return [cell for cell in self.cells if cell is not None]

    @cached_property
    def numbers(self) -> list[Any]:
        return [value for value in self.values if _is_number(value)]

    @property
    def is_comparison(self) -> bool:
        """Whether it is worked out from other figures, as a speed-up is."""
        return bool(_COMPARISON.search(self.path.replace("_", " ")))

    @cached_property
    def unit(self) -> str | None:
        """The first that a cell has."""
        return next((unit for value in self.numbers if (unit := split_unit(value)[1])), None)


def set_ups_in_header(file: SourceFile) -> list[str]:
    """For a table that has a row for each metric, the columns that are set-ups. For any other, nothing."""
    if (table := file.table) is None or any(map(is_statistic, (w for name in table.columns for w in words_of(name)))):
        return []
    keys = [cells[0] for _, cells in table.body[:_MOST_KEYS]]
    results = [key for key in keys if names_result(key) and not is_quantity(key)]
    if 2 * len(results) < len(keys) or not any(map(guess_metric, results)) or any(map(guess_metric, table.columns[1:])):
        return []
    columns = (
        (name, [cells[i] for _, cells in table.body if i < len(cells)]) for i, name in enumerate(table.header[1])
    )
    return [name for name, cells in columns if any(map(is_quantity, cells)) and not _COMPARISON.search(name)]


def columns_of(file: SourceFile, set_ups: list[str]) -> tuple[str, list[Column]]:
    """The path to the file's rows, and their columns. With `set_ups`, those columns are its rows."""
    top = Items.of(file).by_column().where({COLUMN_KEY: set_ups}) if set_ups else Items.of(file)
    tops = [(place[0].value,) for place in top.places[:_MOST_ROWS]]
    each, items = max(_lists(tops, ""), key=lambda found: _weight(found[1]))
    rows = [dict(_leaves(item[-1], "")) for item in items]
    own = dict.fromkeys(path for row in rows for path in row)
    for row, item in zip(rows, items, strict=True):
        for outward, outer in enumerate(reversed(item[:-1]), 1):
            for key, value in outer.items():
                if not isinstance(value, dict | list):
                    row["../" * outward + key if key in own or key in row else key] = value
    paths = islice(dict.fromkeys(path for row in rows for path in row), _MOST_KEYS)
    return each, [Column(path, [_stated(row.get(path)) for row in rows], path not in own, path) for path in paths]


def side_by_side(columns: list[Column], title: str) -> dict[str, list[Column]]:
    """A table may give a measure once for each engine, load or test. Its columns by that label, or else nothing.

    Where the columns have only the labels, the table's title may name the measure.
    """
    groups: dict[str, list[Column]] = {}
    for column in (column for column in columns if not column.is_comparison):
        label, measure = _label_and_measure(column.path)
        if _LLAMA_TEST.fullmatch(label):
            measure = "offline_decode_tok_s" if label.lower().startswith("tg") else "offline_prefill_tok_s"
        elif not words_of(measure):
            measure = f"{_label_and_measure(title)[1]} {measure}".strip()
        if label:
            groups.setdefault(label, []).append(replace(column, measure=measure))
    metrics = {
        label: {guess.key for one in own if (guess := guess_metric(one.measure, (), one.unit))}
        for label, own in groups.items()
    }
    kept = {
        label: own
        for label, own in groups.items()
        if _LLAMA_TEST.fullmatch(label)
        or _ENGINE.search(label)
        or _LOAD_LABEL.fullmatch(label)
        or any(metrics[label] & theirs for other, theirs in metrics.items() if other != label)
    }
    return kept if len(kept) > 1 or any(map(_LLAMA_TEST.fullmatch, kept)) else {}


def facts_of_label(label: str, key: str) -> dict[str, str]:
    """`key` takes a label that says no more than a name."""
    if test := _LLAMA_TEST.fullmatch(label):
        side = "output_tokens" if test[1].lower() == "tg" else "input_tokens"
        return {"workload": f"{test[1].lower()}{test[2]}", side: test[2]}
    if load := _LOAD_LABEL.fullmatch(label):
        return {"concurrency": load[1] or load[2]}
    return {} if _REPEAT.fullmatch(label) else {key: label}


def _label_and_measure(name: str) -> tuple[str, str]:
    if test := _LLAMA_TEST.match(name):
        is_plain = not words_of(rest := name[test.end() :]) and stated_units(rest) in ([], ["tok/s"])
        return (test[0], "") if is_plain else ("", name)
    if load := _LOAD_LABEL.search(name):
        return load[0], name.replace(load[0], " ")
    pieces = _PIECE.findall(name)
    is_label = [not all(map(is_of_measures, words_of(piece))) for piece in pieces]
    label = " ".join(piece for piece, own in zip(pieces, is_label, strict=True) if own)
    return label, " ".join(piece for piece, own in zip(pieces, is_label, strict=True) if not own)


def _stated(value: Any) -> Any:
    return None if value is None or (is_unmeasured(str(value)) and str(value).lower() != "none") else value


def _lists(values: list[Any], path: str) -> Iterator[tuple[str, list[_Item]]]:
    """Each path that leads to objects, with those objects. Each of `values` ends in the value at `path`."""
    objects: list[_Item] = [item for item in values if isinstance(item[-1], dict)]
    if not path or path.endswith("[]"):
        yield path, objects
    for key in islice(dict.fromkeys(key for item in objects for key in item[-1]), _MOST_KEYS):
        inner = [(*item, item[-1][key]) for item in objects if key in item[-1]]
        lists = (item for item in inner if isinstance(item[-1], list))
        elements = list(islice(((*item[:-1], element) for item in lists for element in item[-1]), _MOST_ROWS))
        yield from _lists(elements, f"{_joined(path, key)}[]") if elements else _lists(inner, _joined(path, key))


def _weight(items: list[_Item]) -> int:
    return sum(_is_number(value) for item in items for _, value in _leaves(item[-1], ""))


def _leaves(item: dict[str, Any], path: str) -> Iterator[tuple[str, Any]]:
    for key, value in item.items():
        if isinstance(value, dict):
            yield from _leaves(value, _joined(path, key))
        elif not isinstance(value, list):
            yield _joined(path, key) if path else key, value


def _joined(path: str, key: str) -> str:
    key = f'"{key}"' if re.search(r"[.\[\]*]", key) else key
    return f"{path}.{key}" if path else key


def _is_number(value: Any) -> bool:
    return not isinstance(value, bool) and is_quantity(str(value))
