"""Reads an article's file: its front matter, and the Markdown below it."""

import re
from dataclasses import dataclass
from datetime import date, datetime
from pathlib import Path

from benchproof.errors import InputError, suggest
from benchproof.project import ARTICLES, Project
from benchproof.record.hashes import sha256
from benchproof.report.authored.expressions import OWN_CALL
from benchproof.spec.fields import Problem
from benchproof.spec.parsing.document import Document, Schema
from benchproof.spec.parsing.schema_errors import schema_problems
from benchproof.text import textfile, wording

MOST_MB = 1
_FRONT_MATTER = re.compile(r"\A(\s*)---[ \t]*(\n.*?\n|\n)(?:---|\.\.\.)[ \t]*(?:\n|\Z)", re.DOTALL)
_TEXT: Schema = {"type": "string", "minLength": 1, "maxLength": 300}
_SCHEMA: Schema = {
    "type": "object",
    "properties": {
        "title": _TEXT,
        "author": {"anyOf": [_TEXT, {"type": "array", "items": _TEXT, "minItems": 1}]},
        "date": _TEXT,
        "report": _TEXT,
    },
    "required": ["title", "author", "date"],
    "additionalProperties": False,
}


@dataclass(frozen=True, kw_only=True)
class Article:
    name: str
    path: Path
    file_name: str  # as messages and pages give it
    sha256: str
    title: str
    author: str
    day: date
    report: str | None  # the one that a reference means, unless it names another
    text: str
    first_line: int  # of the text, in the file

    @property
    def folder(self) -> str:
        """Of its page, among the reports' folders."""
        return f"{ARTICLES}/{self.name}"

    @property
    def byline(self) -> str:
        return f"{self.author} · {self.day.day} {self.day:%B} {self.day.year}"

    def place(self, line: int) -> str:
        return f"{self.file_name}:{self.first_line + line}"


def read_article(project: Project, path: Path) -> Article:
    name = project.show(path)
    data = textfile.read_bytes(path, name, MOST_MB)
    text = textfile.decode(data, name)
    if not (front := _FRONT_MATTER.match(text)):
        raise InputError(f"{name}:1: an article starts with its `title`, `author` and `date`, between lines of `---`.")
    document = Document(front[1] + front[2], name, _SCHEMA)
    document.fail_on(schema_problems(document))
    keys, reports, problems = document.data, project.reports(), []
    if (day := _day(keys["date"])) is None:
        problems.append(Problem(("date",), "write it as year-month-day, such as 2026-12-31."))
    if "report" in keys and keys["report"] not in reports:
        problems.append(Problem(("report",), f"there is no such report. {suggest(keys['report'], reports)}"))
    if OWN_CALL.search(keys["title"]):
        problems.append(Problem(("title",), "a title can't hold a reference. Put it in the first paragraph."))
    document.fail_on(problems)
    assert day
    authors = keys["author"] if isinstance(keys["author"], list) else [keys["author"]]
    return Article(
        name=path.stem,
        path=path,
        file_name=name,
        sha256=sha256(data),
        title=keys["title"].strip(),
        author=wording.listing(authors, len(authors)),
        day=day,
        report=keys.get("report"),
        text=text[front.end() :],
        first_line=front[0].count("\n") + 1,
    )


def _day(text: str) -> date | None:
    try:
        return datetime.fromisoformat(text).date()
    except ValueError:
        return None
