"""Prepares a generated page for the site's search, whose previews are a page's text with the tags taken out.

Material's indexer skips an element that has `data-search-exclude`, but only up to the first closing tag of the same
name. So the attribute goes on elements that never nest: `section`, `td`, `span` or a chart's `figure`.
"""

import re

from benchproof.report import markdown as md

_EXCLUDED = "data-search-exclude"
_FRONT_MATTER = re.compile(r'\A---\ntitle: "(?P<title>[^\n]*)"\n.*?^---\n', re.DOTALL | re.MULTILINE)
_FENCE = r"^ *(?P<fence>```+|~~~+).*\n(?:.*\n)*? *(?P=fence)"
_FINDINGS = r'(?P<findings>^<div class="bp-findings"[^>]*>\n\n)?'
_TABLE = r"^(?P<table>(?P<indent> *)\| .* \|\n *\| (?:(?::--|--:) \| ?)+(?:\n *\| .* \|)*)$"
_BADGE = r'<span class="bp-badge [\w-]+"'
_NOT_SENTENCES = re.compile(f"{_FENCE}|{_FINDINGS}{_TABLE}|(?P<badge>{_BADGE})|(?P<line_break><br>)", re.MULTILINE)


def with_search_entry(page: str, name: str, summary: str) -> str:
    """Makes the page a hit for `name`, and gives it a preview. Neither shows on the page.

    What comes before a page's first heading is its own entry in the index, which outranks any section. The indexer
    takes that entry's title from an element `hx`, and only a word in a title weighs enough to put the page first.
    """

    def with_entry(front: re.Match[str]) -> str:
        title = f"{front['title']} · {md.text(name)}"  # the template has escaped its own
        return f'{front[0]}\n<div class="bp-search" hidden><hx>{title}</hx><p>{md.text(summary)}</p></div>\n'

    return _FRONT_MATTER.sub(with_entry, page)


def only_sentences_indexed(page: str) -> str:
    """Leaves tables and badges out of the index. Of the table of findings, the findings themselves stay."""

    def excluded(match: re.Match[str]) -> str:
        if match["fence"]:
            return match[0]
        if match["badge"]:
            return f"{match[0]} {_EXCLUDED}"
        if match["line_break"]:  # the index drops the tag, which would join the words around it
            return " <br>"
        if match["findings"]:
            return match["findings"] + _first_column_indexed(match["table"])
        # In a fold, Markdown takes each tag for a paragraph, and would leave the `markdown` attribute in the page.
        indent = match["indent"]
        opening = f"<section {_EXCLUDED}>" if indent else f"<section {_EXCLUDED} markdown>"
        return f"{indent}{opening}\n\n{match['table']}\n\n{indent}</section>"

    return _NOT_SENTENCES.sub(excluded, page)


def _first_column_indexed(table: str) -> str:
    def row(line: str, indexed: int) -> str:
        cells = line[2:-2].replace("<table ", f"<table {_EXCLUDED} ").split(" | ")
        marked = [*cells[:indexed], *(f"{cell} {{: {_EXCLUDED} }}" if cell else "" for cell in cells[indexed:])]
        return f"| {' | '.join(marked)} |"

    head, rule, *body = table.split("\n")
    return "\n".join((row(head, 0), rule, *(row(line, 1) for line in body)))
