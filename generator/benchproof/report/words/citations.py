"""Fills in the figures that an author's prose cites, such as `{{ value('output_tok_s', variant='tp4') }}`."""

import re
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from difflib import get_close_matches
from functools import partial
from typing import Any

from jinja2 import TemplateError, nodes
from jinja2.sandbox import SandboxedEnvironment

from benchproof.analysis.pipeline import Analysis
from benchproof.errors import InputError, suggest
from benchproof.metrics import METRICS
from benchproof.record.types import Cell
from benchproof.report.words import verdicts
from benchproof.spec.model import Spec
from benchproof.text import wording

# Braces around anything that doesn't start with a name are text, and so are braces after a backslash.
_REFERENCE = re.compile(r"\\\{\{|\{\{\s*[A-Za-z_].*?\}\}", re.DOTALL)
_ALLOWED = (nodes.Output, nodes.Call, nodes.Name, nodes.Const, nodes.Keyword)
_SELECTORS = (*Cell.__struct_fields__, "label")
_SLIP = 0.85  # the likeness to a metric's name, from 0 to 1, above which a name is taken for a slip

Resolver = Callable[[str, str, dict[str, Any]], str]  # from a reference's function, name and selectors


@dataclass(frozen=True)
class Prose:
    """The author's words, with their references filled in."""

    about: str
    limitations: list[str]
    replies: dict[str, str]


def cite_all(analysis: Analysis) -> Prose:
    """Raises InputError for a reference to nothing."""
    spec = analysis.spec
    stated = [_cite(analysis, text, f"limitations[{index}]") for index, text in enumerate(spec.limitation_texts)]
    lent = dict.fromkeys(text for loan in analysis.selection.loans for text in loan.lender.authors_texts)
    replies = {code: _cite(analysis, text, f"replies.{code}") for code, text in spec.replies.items()}
    return Prose(_cite(analysis, spec.about or "", "about"), [*stated, *lent], replies)


def _cite(analysis: Analysis, text: str, key: str) -> str:
    """`key` names the spec's key in errors. Until a report has results, its references show as pending."""

    def replace(match: re.Match[str]) -> str:
        if match[0].startswith("\\"):
            return "{{"
        with _blaming(key, match[0]):
            return _evaluate(match[0], partial(_result, analysis) if analysis.selection.used else _pending)

    return _REFERENCE.sub(replace, text)


def review(spec: Spec, stored: Callable[[], Collection[str]]) -> list[str]:
    """Checks a spec's references without results. Returns the names that only an import could bring.

    `stored` gives the names of the figures that the report has already, and is called only if need be."""
    awaited = []

    def resolve(function: str, name: str, where: dict[str, Any]) -> str:
        if function == "value" and name not in METRICS:
            if name in stored():
                return ""
            awaited.append(name)
        return _pending(function, name, where)

    texts = {"about": spec.about or ""} | {
        f"limitations[{index}]": text for index, text in enumerate(spec.limitation_texts)
    }
    for key, text in (texts | {f"replies.{code}": text for code, text in spec.replies.items()}).items():
        for reference in _REFERENCE.findall(text):
            if not reference.startswith("\\"):
                with _blaming(key, reference):
                    _evaluate(reference, resolve)
    return list(dict.fromkeys(awaited))


@contextmanager
def _blaming(key: str, reference: str) -> Iterator[None]:
    try:
        yield
    except (TemplateError, LookupError, TypeError, RecursionError) as error:
        reason = error.args[0] if error.args else "it can't be read"
        raise InputError(f"{key}: {reference} refers to nothing: {reason}") from None


def _result(analysis: Analysis, function: str, name: str, where: dict[str, Any]) -> str:
    return _only(_FUNCTIONS[function](analysis, name, where))


def _pending(function: str, name: str, where: dict[str, Any]) -> str:
    """An import can bring a figure or a check of any name, but only a metric has a change."""
    if name not in METRICS and (function == "change" or (function == "value" and _is_slip(name))):
        raise LookupError(f"there is no metric '{name}'. {suggest(name, METRICS)}")
    return "(not yet measured)"


def _is_slip(name: str) -> bool:
    """`ttft_p75_ms` and `peak_output_tok_s` are near to metrics, but are figures in their own right."""
    alike = [metric for metric in METRICS if re.findall(r"\d+", metric) == re.findall(r"\d+", name)]
    qualified = any(f"_{metric}_" in f"_{name}_" for metric in METRICS)
    return not qualified and bool(get_close_matches(name.lower(), alike, 1, _SLIP))


def _evaluate(reference: str, resolve: Resolver) -> str:
    """Only one call with plain arguments gets as far as the sandbox, so a spec can't compute anything."""
    sandbox = SandboxedEnvironment()
    sandbox.globals.clear()
    parts = list(sandbox.parse(reference).find_all(nodes.Node))
    names = [part.name for part in parts if isinstance(part, nodes.Name)]
    calls = sum(isinstance(part, nodes.Call) for part in parts)
    if (
        not all(isinstance(part, _ALLOWED) for part in parts)
        or calls != 1
        or len(names) != 1
        or names[0] not in _FUNCTIONS
    ):
        raise LookupError(
            "write value(...), change(...) or passed(...), with quoted names. For plain braces write \\{{."
        )

    def call(name: str, **where: Any) -> str:
        if unknown := sorted(where.keys() - set(_SELECTORS)):
            raise LookupError(f"there is no selector '{unknown[0]}'. {suggest(unknown[0], _SELECTORS)}")
        return resolve(names[0], str(name), where)

    return sandbox.from_string(reference).render({names[0]: call})


Matches = list[tuple[str, str]]  # what matched, and its text


def _value(analysis: Analysis, metric: str, where: dict[str, Any]) -> Matches:
    known = [*METRICS, *(found.figure.metric for found in analysis.figures)]
    if metric not in known:
        raise LookupError(f"there is no metric '{metric}'. {suggest(metric, known)}")
    matches = [
        (str(cell.cell), wording.quantity(value.value, metric, value.resolution))
        for cell in analysis.cells
        if (value := cell.values.get(metric)) and _fits(where, cell.cell)
    ]
    for found in analysis.figures:
        figure = found.figure
        if figure.metric == metric and figure.value is not None and _fits(where, figure, figure.cell):
            text = f"{wording.number(figure.value, metric, figure.resolution)} {found.unit}".strip()
            matches.append(
                (f"{found.subject} {found.title}", f"{text} (stated)" if figure.evidence == "stated" else text)
            )
    return matches


def _change(analysis: Analysis, metric: str, where: dict[str, Any]) -> Matches:
    """A change always carries its verdict, so that prose can't present it as surer than it is."""
    changes = filter(
        None, (analysis.changes.get((cell, metric)) for cell in analysis.changes.cells if _fits(where, cell))
    )
    return [(str(change.cell), verdicts.with_verdict(change)) for change in changes]


def _passed(analysis: Analysis, name: str, where: dict[str, Any]) -> Matches:
    checks = (result.check for result in analysis.checks)
    return [(c.variant, f"{c.passed}/{c.total}") for c in checks if c.name == name and c.total and _fits(where, c)]


_FUNCTIONS = {"value": _value, "change": _change, "passed": _passed}


def _fits(where: dict[str, Any], *holders: object) -> bool:
    return all(any(getattr(holder, key, None) == value for holder in holders) for key, value in where.items())


def _only(matches: Matches) -> str:
    if not matches:
        raise LookupError("no result matches it.")
    if len(matches) > 1:
        raise LookupError(f"it could mean {wording.listing((name for name, _ in matches), 3)}. Add a selector.")
    return matches[0][1]
