"""The keys of a map file."""

from typing import Annotated, Literal

from msgspec import Meta, field

from benchproof.importers.importer import Scope
from benchproof.spec.fields import Name, Section, doc

MAP_VERSION = 1


class Field(Section, frozen=True, kw_only=True):
    path: Annotated[Name | None, doc("The column, or the path, that holds the value.")] = field(
        default=None, name="from"
    )
    value: Annotated[str | None, doc("A fixed value, in place of `from`.")] = None
    pattern: Annotated[str | None, doc("Cuts the value out of a name, as in `{workload}-c{concurrency}`.")] = None
    names: Annotated[dict[str, str], doc("The source's values, each with its replacement. Others are kept.")] = {}
    missing: Annotated[list[str], doc("Values that mean not measured, besides blanks and `n/a`.")] = []
    optional: Annotated[bool, doc("Whether a file may lack the key altogether.")] = False


class Measure(Field, frozen=True, kw_only=True):
    unit: Annotated[Name | None, doc("The source's unit. Default: the metric's own, or `ms` for a request.")] = None


class FigureField(Measure, frozen=True, kw_only=True):
    label: Annotated[Name | None, doc("Tells apart figures of one metric. For `failed`, the kind.")] = None
    title: Annotated[Name | None, doc("Names a figure that is none of benchproof's metrics.")] = None
    stated: Annotated[bool, doc("It is a projection or somebody's word, and was not measured.")] = False
    definition: Annotated[str | None, doc("How the source defines it, if not as benchproof does.")] = None
    note: Annotated[str | None, doc("A remark for the page.")] = None
    samples: Annotated[Name | Field | None, doc("How many samples it rests on.")] = None
    source: Annotated[Name | Field | None, doc("The name of the file that the source took it from.")] = None


class CheckField(Section, frozen=True, kw_only=True):
    passed: Annotated[Name | Field, doc("The cases that passed, or text such as `8/9`.")]
    total: Annotated[Name | Field | None, doc("All cases, unless `passed` has both numbers.")] = None
    note: Annotated[str | None, doc("A remark for the page.")] = None


class Citation(Section, frozen=True, kw_only=True):
    name: Annotated[Name | Field, doc("The name of a file that the source cites.")]
    sha256: Annotated[Name | Field | None, doc("Its hash.")] = None
    url: Annotated[Name | Field | None, doc("Where it is published.")] = None


class RequestFields(Section, frozen=True, kw_only=True):
    each: Annotated[Name | None, doc("The path to the requests. Default: the item itself is one request.")] = None
    start: Annotated[Name | Measure | None, doc("When it was sent, on any clock.")] = None
    end: Annotated[Name | Measure | None, doc("When it ended, on the same clock.")] = None
    ttft: Annotated[Name | Measure | None, doc("Its time to first token.")] = None
    e2e: Annotated[Name | Measure | None, doc("Its time to the last token.")] = None
    gaps: Annotated[Name | Measure | None, doc("A list of the gaps between its events.")] = None
    prompt_tokens: Annotated[Name | Field | None, doc("Its prompt's tokens.")] = None
    output_tokens: Annotated[Name | Field | None, doc("Its reply's tokens.")] = None
    error: Annotated[Name | Field | None, doc("Its error. Blank or false means that there was none.")] = None
    ok: Annotated[Name | Field | None, doc("True if it succeeded.")] = None


class Part(Section, frozen=True, kw_only=True):
    each: Annotated[Name | None, doc("The path to the items. Default: every row, line or top-level object.")] = None
    by_column: Annotated[bool, doc("A table's columns are the items, and its first column has their keys.")] = False
    where: Annotated[dict[Name, str | list[str]], doc("Reads only items that have these values at these paths.")] = {}
    scope: Annotated[Scope, doc("What one item describes.")] = "round"
    set: Annotated[dict[Name, str], doc("Facts that the source doesn't state, for this part.")] = {}
    facts: Annotated[dict[Name, Name | Field], doc("The keys of `--set`, each with where its value is.")] = {}
    figures: Annotated[
        dict[Name, Name | FigureField | list[FigureField]], doc("Metrics, each with where its value is.")
    ] = {}
    requests: Annotated[RequestFields | None, doc("Per-request records, from which metrics are computed.")] = None
    checks: Annotated[dict[Name, Name | CheckField], doc("A variant's quality checks, by name.")] = {}
    cites: Annotated[Citation | None, doc("A further source, for the page to list.")] = None
    ignore: Annotated[list[Name], doc("Unread keys whose text may differ between the rounds of a cell.")] = []


class Map(Section, frozen=True, kw_only=True):
    version: Annotated[Literal[1], doc("The version of the map format.")]
    set: Annotated[dict[Name, str], doc("Facts that the source doesn't state, for every part.")] = {}
    read: Annotated[list[Part], Meta(min_length=1), doc("The parts of the file to read.")]


def as_field(given: str | Field) -> Field:
    return Field(path=given) if isinstance(given, str) else given


def as_figures(given: str | FigureField | list[FigureField]) -> list[FigureField]:
    if isinstance(given, list):
        return given
    return [FigureField(path=given) if isinstance(given, str) else given]
