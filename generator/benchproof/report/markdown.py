"""Builds Markdown in which users' text stays text. Only a `Md` is ever written out as it is."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from urllib.parse import quote

from benchproof.text.wording import MISSING

# Anything with a meaning inside a line, `_` at the edge of a word, and what would start a list or a block.
_SPECIAL = re.compile(r"""[\\`*{}\[\]<>&|#$~^"@]|(?<![^\W_])_|_(?![^\W_])|^[-+=:!?](?!\d)|^\d+[.)](?=\s|$)""")
_CONTROL = re.compile(r"[\s\x00-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff]+")


class Md(str):
    """Text that is already Markdown."""

    __slots__ = ()


def text(value: object) -> Md:
    """Character references are used, since every Markdown dialect reads them as plain characters."""
    return value if isinstance(value, Md) else _escaped("" if value is None else str(value))


@lru_cache(maxsize=16_384)
def _escaped(raw: str) -> Md:
    line = _CONTROL.sub(" ", raw).strip()
    return Md(_SPECIAL.sub(lambda match: f"{match[0][:-1]}&#{ord(match[0][-1])};", line))


def join(separator: str, parts: Iterable[object]) -> Md:
    return Md(separator.join([text(part) for part in parts if part is not None and part != ""]))


def long_list(separator: str, parts: Iterable[object]) -> Md:
    """A long list as short paragraphs. Python-Markdown's time grows with the square of a paragraph's links."""
    items = list(parts)
    return join("\n\n", (join(separator, items[start : start + 20]) for start in range(0, len(items), 20)))


def code(value: object) -> Md:
    return Md(f"<code>{text(value)}</code>")


def strong(value: object) -> Md:
    return Md(f"**{text(value)}**")


def small(value: object) -> Md:
    return Md(f"<small>{text(value)}</small>") if value else Md("")


def prose(value: object) -> Md:
    """Sentences in a table, whose column a narrow screen must not squeeze."""
    return Md(f'<span class="bp-prose">{text(value)}</span>') if len(str(value)) > 40 else text(value)


def stacked(main: object, *details: object) -> Md:
    return join("<br>", (main, *map(small, details)))


def link(label: object, target: str, title: str = "") -> Md:
    """`target` must be one that benchproof made. For a user's address, see `outside_link`."""
    return Md(f'[{text(label)}]({target} "{_plain_title(title)}")' if title else f"[{text(label)}]({target})")


def _plain_title(title: str) -> str:
    """A quote or a bracket could end a link's title early."""
    return text(re.sub(r"""["'()]""", "", title))


def sorted_as(value: float, shown: object) -> Md:
    """A table sorts it by `value`."""
    return Md(f'<data value="{value:.6g}">{text(shown)}</data>')


def outside_link(label: object, url: str | None) -> Md:
    """Only a web address becomes a link. Any other is shown as text."""
    if url and re.match(r"https?://[^/\s]", url, re.IGNORECASE):
        return link(label, quote(url, safe="/:?=&%#+,;@~"))
    return join(" ", (label, code(url) if url and url != label else None))


def digest(sha256: str | None) -> Md:
    return Md(f'<code class="bp-hash">{text(sha256)}</code>') if sha256 else text(MISSING)


def paragraphs(prose: str) -> Md:
    return prose if isinstance(prose, Md) else join("\n\n", re.split(r"\n\s*\n", prose.strip()))


@dataclass(frozen=True)
class Column:
    title: object
    values: Sequence[object]
    numeric: bool = False


def table(*columns: Column) -> Md:
    """Columns with nothing in them are left out, and numbers are aligned to the right."""
    kept = [column for column in columns if any(value not in (None, "", MISSING) for value in column.values)]
    if not kept:
        return Md("")
    rows: list[Sequence[str]] = [
        [text(column.title) for column in kept],
        ["--:" if column.numeric else ":--" for column in kept],
        *zip(*([text(MISSING if value is None else value) for value in c.values] for c in kept), strict=True),
    ]
    return Md("\n".join(f"| {' | '.join(row)} |" for row in rows))


def indent(block: Md) -> Md:
    """For the body of an admonition or a fold."""
    return Md("\n".join(f"    {line}" if line else "" for line in text(block).split("\n")))
