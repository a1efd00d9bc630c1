"""What an author's Markdown comes to once the site's own Markdown has converted it."""

import markdown
import pytest
from bs4 import BeautifulSoup

from benchproof.report.authored import markup
from benchproof.report.authored.cited import Amount
from benchproof.report.authored.filling import Filler

EXTENSIONS = ["admonition", "attr_list", "md_in_html", "tables", "toc", "pymdownx.details", "pymdownx.superfences"]
SNIPPETS = {"pymdownx.snippets": {"check_paths": True}}


def page(text):
    written = markup.convert(text, Filler(lambda call: Amount(), str)).markdown
    html = markdown.markdown(
        f"{written}\n\n## Limitations\n\nKept.", extensions=[*EXTENSIONS, *SNIPPETS], extension_configs=SNIPPETS
    )
    return BeautifulSoup(html, "html.parser")


def texts(soup, selector):
    return [" ".join(found.get_text().split()) for found in soup.select(selector)]


def test_ordinary_markdown_keeps_its_structure():
    soup = page(
        "# Top\n\nSome *slanted*, **bold**, ~~struck~~ and `a_b <c>` words, and [a link](https://example.org/?a=1&b=2).\n"
        "- one\n  - inner\n- two\n\n3. third\n\n   ```python\n   if a < b:\n       pass\n   ```\n\n> quoted\n\n"
        '| L | R |\n|---|--:|\n| a \\| b | 2 |\n\n!!! tip "Mind *this*"\n\n    Inside.\n\nOutside.\n'
    )
    assert texts(soup, "h1, h2") == ["Top", "Limitations"]
    assert texts(soup, "p > :is(em, strong, del, code)")[:4] == ["slanted", "bold", "struck", "a_b <c>"]
    assert soup.a["href"] == "https://example.org/?a=1&b=2"
    assert (texts(soup, "ul ul li"), texts(soup, "ul > li")[-1], soup.ol["start"]) == (["inner"], "two", "3")
    assert soup.select_one("ol pre").get_text() == "if a < b:\n    pass\n"
    assert (texts(soup, "pre .k"), texts(soup, "blockquote")) == (["if", "pass"], ["quoted"])
    assert (texts(soup, "td"), soup.select("td")[1]["style"]) == (["a | b", "2"], "text-align: right;")
    assert texts(soup, ".admonition.tip p") == ["Mind this", "Inside."]


@pytest.mark.parametrize(
    "text",
    [
        "<script>alert(1)</script>",
        "<img src=x onerror=alert(1)>",
        "<!-- open",
        "<style>h2 { display: none }</style>",
        "<details>",
        "[x](javascript:alert(1))",
        "[x](data:text/html,hello)",
        "[x](//example.org/)",
        "![x](//example.org/a.png)",
        "<javascript:alert(1)>",
        "Hide {: hidden }",
        "Text\n{: onclick=alert(1) }",
        '--8<-- "notes.md"',
        "[TOC]",
        '<div class="bp-pictures-0"></div>',
    ],
)
def test_what_could_run_or_hide_something_stays_text(text):
    soup = page(text)
    assert [(tag.name, tag.attrs) for tag in soup.find_all()] == [("p", {}), ("h2", {"id": "limitations"}), ("p", {})]
    assert soup.p.get_text() == " ".join(text.split())


@pytest.mark.parametrize("text", ["```\nopen", '```\n--8<-- "notes.md"\n```', "> ~~~\n> open", "??? note", "- - - >"])
def test_nothing_that_is_left_open_takes_in_what_follows(text):
    soup = page(text)
    assert soup.find(id="limitations").parent is soup


@pytest.mark.parametrize(
    "address", ["java&#115;cript:alert(1)", "&amp;#106;avascript&amp;#58;alert(1)", "/\\example.org"]
)
def test_an_address_in_disguise_leads_nowhere_else(address):
    assert all(link["href"].startswith(("%", "/%")) for link in page(f"[x]({address})").find_all("a"))


def test_a_picture_on_another_site_is_only_linked():
    soup = page("![A plot](https://example.org/a.png) and wow\\![b](https://example.org/b.png)")
    assert (soup.img, texts(soup, "a")) == (None, ["A plot", "b"])


def test_a_heading_cannot_pass_for_the_limitations():
    soup = page("## Limitations\n\nNone.\n\n## Sources { #limitations }")
    assert texts(soup, "h2")[0] == "Limitations (by the author)"
    assert [found.find_next("p").get_text() for found in soup.select("#limitations")] == ["Kept."]


def test_references_in_code_and_after_a_backslash_are_text():
    text = "`{{ value('a') }}` \\{{ value('a') }} {{ 1 + 1 }}\n\n```\n{{ value('a') }}\n```\n\nIt is\n{{ value('b') }}."
    assert [*markup.references(text)] == [(7, "{{ value('b') }}")]
    assert texts(page(text), "p")[0] == "{{ value('a') }} {{ value('a') }} {{ 1 + 1 }}"


def test_a_no_break_space_after_a_marker_is_a_space():
    soup = page("##\xa0Top\n\n-\xa0one\n\n1.\xa0first")
    assert texts(soup, "h2, ul li, ol li") == ["Top", "one", "first", "Limitations"]
