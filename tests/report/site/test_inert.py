"""What is taken out of a page before Markdown reads it comes back as Markdown would have left it."""

import markdown
import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchproof.report.site.inert import InertParts, PassOverTakenCells

EXTENSIONS = ["admonition", "attr_list", "md_in_html", "tables", "pymdownx.details", "pymdownx.superfences"]
PIECES = [
    *("1.5", "-3%", "a", "ms", "--", " | ", "&#95;", "\ue000"),
    *" -:()*_`\\|&<",
    *("<br>", "<small>", "</small>", '<data value="1e+06">', "</data>", "[a](b.md)", "[a]", "{.x}", "<div>", "<!--"),
]
cells = st.lists(st.sampled_from(PIECES), max_size=6).map("".join)


def table(*rows):
    return "\n".join(f"| {' | '.join(row)} |" for row in (("A", "B"), (":--", "--:"), *rows))


def by_parts(text, extensions=EXTENSIONS):
    parts = InertParts(text, extensions)
    html = markdown.markdown(parts.rest, extensions=[*extensions, PassOverTakenCells()])
    return parts.put_back(html) if parts.fit(html) else None


@given(st.lists(st.tuples(cells, cells), min_size=1, max_size=3))
def test_any_table_gives_markdowns_own_html_or_is_left_to_it(rows):
    text = table(*rows)
    assert by_parts(text) in (markdown.markdown(text, extensions=EXTENSIONS), None)


def test_tables_that_differ_only_in_their_figures_are_one_to_markdown():
    first, second = (
        table(("[a](a.md)<small>1 user</small>", f'<data value="{value}">{value} ms</data><br>+{value}%'))
        for value in (1.5, 20)
    )
    assert InertParts(first, EXTENSIONS).rest == InertParts(second, EXTENSIONS).rest
    assert by_parts(second) == markdown.markdown(second, extensions=EXTENSIONS)


@pytest.mark.parametrize("text", [f"```\n{table(('<br>', '2'))}\n```", "| 1 | 2 |", table(("1", "2", "3"))])
def test_what_only_looks_like_a_cell_is_left_to_markdown(text):
    assert by_parts(text) is None


def test_an_extension_that_rewrites_figures_still_sees_them():
    assert "&frac34;" in by_parts(table(("a", "3/4")), [*EXTENSIONS, "pymdownx.smartsymbols"])
