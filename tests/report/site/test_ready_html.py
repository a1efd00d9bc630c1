"""Setting aside what is HTML already changes nothing but the time."""

import markdown
from hypothesis import given
from hypothesis import strategies as st

from benchproof.report.site.ready_html import ReadyHtml

EXTENSIONS = ["admonition", "attr_list", "md_in_html", "tables", "pymdownx.details", "pymdownx.superfences"]
PIECES = [
    *("1.5", "-3%", "a", "ms", "--", " | ", "&#95;"),
    *" -:()*_`\\|&<",
    *("<br>", "<small>", "</small>", '<data value="1e+06">', "</data>", "[a](b.md)", "[a]", "{.x}"),
]
cells = st.lists(st.sampled_from(PIECES), max_size=6).map("".join)


@given(st.lists(st.tuples(cells, cells), min_size=1, max_size=3))
def test_any_table_gives_markdowns_own_html(rows):
    text = "\n".join(f"| {' | '.join(row)} |" for row in (("A", "B"), (":--", "--:"), *rows))
    passed_over = markdown.markdown(text, extensions=[*EXTENSIONS, ReadyHtml()])
    assert passed_over == markdown.markdown(text, extensions=EXTENSIONS)
