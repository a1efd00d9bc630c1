"""What to tell the owner of a file in no known format: its columns, and a map to start from."""

import json
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass

from benchproof.importers.facts import POINT, canonical, checked_key, is_bookkeeping, is_known
from benchproof.importers.maps.columns import Column, columns_of, facts_of_label, set_ups_in_header, side_by_side
from benchproof.importers.maps.guesses import WHOSE_SPEED, Guess, guess_fact, guess_metric, guess_text_fact
from benchproof.importers.maps.items import COLUMN_KEY
from benchproof.importers.parsing.source import SourceFile
from benchproof.importers.parsing.units import convert
from benchproof.importers.unknown_keys import is_reading, is_round
from benchproof.metrics import METRICS
from benchproof.text.column_names import names_load, names_result, names_setting, stated_units
from benchproof.text.numerals import Mark, read_numeral
from benchproof.text.quantities import is_quantity, split_unit

_MOST_SHOWN = 60
_OF_A_FILE = ("source", "status", "error")  # names that a stranger's table often uses for something else
_NEVER_SETTINGS = re.compile(r"status|error|date|time|timestamp|(\w+_)?(id|uuid)")
_PROSE = re.compile(r"(?<!\S)([a-z-]{2,};? ){2}[a-z]{2,}")  # three words in a row, with no name or number among them
_NUMBER_FIRST = re.compile(r"\W{0,3}\d")
_BOTH_LENGTHS = re.compile(r"(isl|in|input)_(osl|out|output)(_(tokens|len|lengths?))?")
_GROWS_WITH_LOAD = 1.5
_UNSAID = "the source does not say whether it counts the prompts' tokens too"


@dataclass(frozen=True)
class _Layout:
    """What each column is taken for."""

    facts: dict[str, Column]
    telling: set[Column]  # facts only because they tell rows apart
    remarks: list[Column]
    measured: list[Column]
    mark: Mark | None

    @property
    def keys(self) -> set[str]:
        return set(map(canonical, self.facts))


def unknown_format(file: SourceFile) -> str:
    if not (file.json or file.table):
        return f"{file.name}: it holds no benchmark result: it is not JSON, YAML or a table, and has no result block."
    set_ups = set_ups_in_header(file)
    each, columns = columns_of(file, set_ups)
    if not columns:
        return f"{file.name}: it holds no benchmark result."
    names = [column.path for column in columns if not column.is_outer]
    more = f", and {len(names) - _MOST_SHOWN} more" if len(names) > _MOST_SHOWN else ""
    return (
        f"{file.name}: its format is not a known one, so it needs a map. "
        f"Its columns are: {', '.join(names[:_MOST_SHOWN])}{more}.\n"
        "Save this as map.yml, check each guess against the metric's definition, and add `--map map.yml`. "
        "A doubtful guess is commented out:\n\n" + "\n".join(_map_lines(file, each, columns, set_ups))
    )


def _map_lines(file: SourceFile, each: str, columns: list[Column], set_ups: list[str]) -> Iterator[str]:
    title = file.table.title if file.table else ""
    labelled = side_by_side([one for one in columns if one.numbers and not (one.is_outer or _is_fact(one))], title)
    in_groups = {column.path for group in labelled.values() for column in group}
    # A column such as `Winner` has the labels for its values.
    in_groups |= {one.path for one in columns if one.values and all(str(value) in labelled for value in one.values)}
    layout = _layout([column for column in columns if column.path not in in_groups], file.mark)
    if set_ups:
        layout.facts.pop(COLUMN_KEY, None)
        layout.facts["variant"] = columns[0]
    label_key = "engine.column" if "variant" in layout.keys else "variant"
    yield from ("version: 1", "read:")
    parts = {label: (facts_of_label(label, label_key), group) for label, group in labelled.items()}
    for fixed, measured in parts.values() or [({}, layout.measured)]:
        yield f"  - each: {_quoted(each)}" if each else "  - scope: round"
        if set_ups:
            yield from (
                "    by_column: true",
                f"    where: {{{COLUMN_KEY}: {json.dumps(set_ups, ensure_ascii=False)}}}",
            )
        if fixed:
            yield f"    set: {{{', '.join(f'{key}: {_quoted(value)}' for key, value in fixed.items())}}}"
        yield "    facts:  # rows with equal facts become rounds of one cell"
        yield from (f"      {line}" for line in _fact_lines(layout, set(fixed)))
        yield "    figures:"
        yield from (f"      {line}" for line in _figure_lines(measured, layout))
    if parts and layout.measured:
        yield f"# Not read, for belonging to none of these: {', '.join(_quoted(one.path) for one in layout.measured)}"


def _is_fact(column: Column) -> bool:
    is_named = is_known(canonical(column.name)) or names_load(column.path) or names_setting(column.path)
    return is_named and not guess_metric(column.path, (), column.unit)


def _layout(columns: list[Column], mark: Mark | None) -> _Layout:
    """Whatever may be a setting is read as one, since rows that differ in it would otherwise pool."""
    layout = _Layout({}, set(), [], [], mark)
    for column in (column for column in columns if column.values):
        is_numeric = len(column.numbers) == len(column.values) or column.unit or guess_metric(column.path)
        if column.name in _OF_A_FILE or is_bookkeeping(column.name):
            continue
        if ((column.numbers and is_numeric) or _has_results_as_text(column)) and not _is_fact(column):
            layout.measured.extend([] if column.is_outer else [column])
        elif not is_known(canonical(column.name)) and any(_PROSE.search(str(value)[:200]) for value in column.values):
            layout.remarks.append(column)
        else:
            _add_fact(layout, column)
    for column in columns:
        if column not in layout.facts.values() and _tells_rows_apart(column, list(layout.facts.values())):
            _add_fact(layout, column)
            layout.telling.add(column)
    return layout


def _has_results_as_text(column: Column) -> bool:
    """Such as `12.3 GB`, a speed-up of `1.2x`, or `40 / 90` for two percentiles."""
    texts = list(map(str, column.values))
    if column.is_comparison or names_result(column.path):
        return any(map(_NUMBER_FIRST.match, texts))
    return all(map(is_reading, texts))


def _add_fact(layout: _Layout, column: Column) -> None:
    name = "concurrency" if names_load(column.path) else column.name or "column"
    while (
        canonical(name) in layout.keys
        or name in METRICS.keys() - {"input_tokens", "output_tokens"}
        or name in _OF_A_FILE
    ):
        name += "_2"
    try:
        checked_key(name)
    except ValueError:
        name = f"engine.{name}"
    layout.facts[name] = column


def _tells_rows_apart(column: Column, facts: list[Column]) -> bool:
    """Whether rows with equal facts differ in it, and it is neither a result nor the number of a repeat."""
    if _NEVER_SETTINGS.fullmatch(column.name) or _has_results_as_text(column):
        return False
    cells = [str(cell) for cell in column.cells]
    if is_bookkeeping(column.name) or column.name in _OF_A_FILE:
        cells = [re.sub(r"\d+", "", cell) for cell in cells]
    elif column.numbers:
        is_result = column.unit or names_result(column.path) or guess_metric(column.path) or column.name in METRICS
        if is_result or not all(map(is_round, column.numbers)):
            return False
    setups = [tuple(str(fact.cells[index]) for fact in facts) for index in range(len(cells))]
    return len(set(zip(setups, cells, strict=True))) > len(set(setups))


def _fact_lines(layout: _Layout, fixed: set[str]) -> Iterator[str]:
    taken = layout.keys | fixed
    for key, column in layout.facts.items():
        if _BOTH_LENGTHS.fullmatch(column.name) and all(re.fullmatch(r"\d+ ?/ ?\d+", str(v)) for v in column.values):
            field = figure_field(column.path, pattern="{input_tokens}/{output_tokens}")
            yield from (f"input_tokens: {field}", f"output_tokens: {field}")
            continue
        line = f"{key}: {figure_field(column.path, missing=_placeholders(column) if canonical(key) in POINT else [])}"
        yield (
            f"{line}  # only this tells some rows apart: remove it if it is no setting"
            if column in layout.telling
            else line
        )
        guess = None
        if key == "batch_size" or not is_known(canonical(key)):
            guess = guess_fact(column.path) if column.numbers else guess_text_fact(column.path)
        if guess and canonical(guess.key) not in taken:
            taken.add(canonical(guess.key))
            yield f"# {guess.key}: {_quoted(column.path)}  # in place of the line above, {guess.doubt}"
    for column in (column for column in layout.remarks if column not in layout.telling):
        yield f"# {column.name}: {_quoted(column.path)}  # it reads like a remark"
    if not {"concurrency", "rate"} & taken:
        yield "# concurrency: COLUMN"


def _figure_lines(columns: list[Column], layout: _Layout) -> Iterator[str]:
    guesses = {column: guess for column in columns if (guess := guess_metric(column.measure, layout.keys, column.unit))}
    sure = Counter(guess.key for guess in guesses.values() if not guess.doubt)
    offered = Counter(guess.key for guess in guesses.values())
    for column in sorted(columns, key=lambda column: column not in guesses):
        missing = [text for text in _placeholders(column) if not re.search(r"\d", text)]  # `~90` is a result
        guess = guesses.get(column, Guess("METRIC", next(iter(stated_units(column.path)), None), ""))
        line = f"{guess.key}: {figure_field(column.path, guess.unit, missing)}"
        if guess.doubt is None and sure[guess.key] == 1:
            yield line
        elif guess.doubt == WHOSE_SPEED and offered[guess.key] == 1 and _grows_with_load(column, layout):
            field = figure_field(column.path, guess.unit, missing, definition=_UNSAID)
            yield f"{guess.key}: {field}  # it grows with the load, so it is of all users"
        else:
            doubt = "another column may be this too" if guess.doubt is None else guess.doubt
            if column.unit:
                field = figure_field(column.path, column.unit, missing, title=column.measure or column.path)
                yield f"{_own_name(column)}: {field}  # shown under its own name"
            if doubt or not column.unit:
                yield f"# {line}  # {doubt}" if doubt else f"# {line}"


def _own_name(column: Column) -> str:
    name = re.sub(r"\W+", "_", (column.measure or column.path).lower()).strip("_")
    return f"source_{name}" if name in METRICS or not name[:1].isalpha() else name


def _grows_with_load(column: Column, layout: _Layout) -> bool:
    """One user's speed never does."""
    loads = next((fact for key, fact in layout.facts.items() if canonical(key) == "concurrency"), None)
    others = [fact for fact in layout.facts.values() if fact is not loads]
    sweeps: dict[tuple[str, ...], list[tuple[float, float]]] = {}
    for index, pair in enumerate(zip(loads.cells, column.cells, strict=True) if loads else ()):
        with suppress(ValueError):
            (users, _), (number, unit) = map(split_unit, pair)
            if (load := read_numeral(users, layout.mark)) and (speed := read_numeral(number, layout.mark or "point")):
                sweeps.setdefault(tuple(str(fact.cells[index]) for fact in others), []).append(
                    (load.value, convert(speed.value, unit, "tok/s"))
                )
    ends = [(min(points), max(points)) for points in sweeps.values()]
    growing = [last[1] > first[1] * _GROWS_WITH_LOAD for first, last in ends if last[0] > first[0]]
    return bool(growing) and all(growing)


def _placeholders(column: Column) -> list[str]:
    """The text among a column's numbers, such as `pending`."""
    words = (value for value in column.values if isinstance(value, str) and not is_quantity(value))
    return list(dict.fromkeys(words)) if column.numbers else []


def figure_field(path: str, unit: str | None = None, missing: Sequence[str] = (), **texts: str) -> str:
    """What follows a metric's name in a map."""
    keys = [f"unit: {json.dumps(unit) if unit == '%' else unit}"] if unit else []
    if missing:
        keys += [f"missing: {json.dumps(missing, ensure_ascii=False)}"]
    keys += [f"{key}: {_quoted(text)}" for key, text in texts.items()]
    return f"{{from: {_quoted(path)}, {', '.join(keys)}}}" if keys else _quoted(path)


def _quoted(text: str) -> str:
    return text if re.fullmatch(r"[A-Za-z_][\w.]*", text) else json.dumps(text, ensure_ascii=False)
