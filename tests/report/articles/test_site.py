import hashlib
import io

import pytest
from bs4 import BeautifulSoup
from PIL import Image

from benchproof.errors import InputError
from benchproof.report.articles.body import Body
from benchproof.report.articles.closing import cited_reports
from benchproof.report.articles.shelf import Shelf
from benchproof.report.articles.source import read_article
from benchproof.report.load import Loader
from benchproof.report.site.user_pages import stray_references
from tests.support.lab import Lab
from tests.support.site import article, headings

CLAIM = "{{ claim('B is faster.', metric='output_tok_s', better_by_pct=10) }}"
STORY = f"""
B gives {{{{ value('output_tok_s', variant='b', concurrency=4) }}}}. {CLAIM}

{{{{ chart(x='ttft_p50_ms', y='output_tok_s') }}}}

{{{{ table(report='other', variant='a', title='The *other* one') }}}}

See [the report](../r.yml) and ![a sketch](sketch.png).

## Limitations

<!-- None at all.

```
"""


@pytest.mark.parametrize(
    ("front", "reason"),
    [
        ("", ":1: an article starts with"),
        ("---\ntitle: T\ndate: 2026-01-02\n---\n", "`author` is missing"),
        ("---\ntitle: T\nauthor: A\ndate: 01/02/2026\n---\n", ":4:7: date: write it as year-month-day"),
        ("---\ntitle: T\nauthor: A\ndate: 2026-01-02\nreprot: r\n---\n", "Did you mean 'report'?"),
        ("---\ntitle: T\nauthor: A\ndate: 2026-01-02\nreport: q\n---\n", "there is no such report"),
    ],
)
def test_a_mistake_in_the_front_matter_is_named(lab, write, front, reason):
    with pytest.raises(InputError) as raised:
        read_article(lab.workspace.project, write("Text.", front=front))
    assert reason in str(raised.value)


def test_front_matter_as_windows_saves_it_is_read(lab, write):
    front = "\ufeff\r\n--- \r\nTitle: 0.30\r\nauthor: [A, B]\r\ndate: 2026-01-02\r\n---\r\n"
    read = read_article(lab.workspace.project, write("Text.\r\n", front=front))
    assert (read.title, read.byline, read.text, read.first_line) == ("0.30", "A and B · 2 January 2026", "Text.\n", 7)


def test_a_reference_in_another_page_gets_a_warning_unless_it_is_code(lab):
    workspace = lab.spec(page={"charts": []}).workspace
    workspace.write("docs/index.md", '--8<-- "reports/.list"\n')
    workspace.write(
        "docs/shown.md", "`{{ value('a') }}` {{ other }}\n\n!!! note\n\n    ```\n    {{ table() }}\n    ```\n"
    )
    workspace.write("docs/notes.md", "# Notes\n\n!!! note\n\n    It is {{ value('a') }}.\n")
    (warning,) = stray_references(workspace.project)
    assert warning.startswith("docs/notes.md:5: {{ value('a') }} is not filled in.")
    assert "specs/articles/NAME.md" in warning
    assert warning in workspace.cli("render").stderr


@pytest.mark.slow
def test_an_article_is_built_exported_and_verified(lab, write):
    workspace, no_charts = lab.workspace, {"charts": []}
    lab.spec({"concurrency": [1, 4]}, page=no_charts, limitations=["Only one machine."]).run(b={"speed": 2})
    Lab(workspace, "other").spec(page=no_charts, rounds=1).run()
    Image.new("RGB", (2, 2)).save(sketch := io.BytesIO(), "png")
    workspace.write("specs/articles/sketch.png", sketch.getvalue())
    source, folder = write(STORY), workspace.root / "site/reports/articles/story"
    assert "Built site/reports/articles/story/index.html" in workspace.cli("build").stdout

    page = article(folder / "index.html")
    figure = page.select_one(".bp-figure a")
    rounds, anchor = figure["href"].split("#")
    assert figure.get_text() == "200 tokens/s"
    assert article(folder / rounds / "index.html").find(id=anchor).get_text().startswith("b")
    assert [spot["data-to"].split("#")[0] for spot in page.select(".bp-spot")] == ["../r/rounds-w.md"] * 4
    assert (folder / page.img["src"]).read_bytes() == sketch.getvalue()
    assert page.select_one(".bp-caption").get_text().startswith("The *other* one W.")
    closing = page.select_one(".bp-closing")
    assert (closing.parent, headings(closing)) == (page, ["How the claims were tested", "Limitations", "Sources"])
    digests = [hashlib.sha256(source.read_bytes()).hexdigest(), *(workspace.runs(r)[0].digest for r in ("r", "other"))]
    for words in ("Only one machine.", "only 1 round", *digests):
        assert words in closing.get_text()
    assert Image.open(folder / "preview.png").size == (1200, 630)
    assert 'property="og:image"' in (folder / "index.html").read_text()
    card = article(workspace.root / "site/index.html").select_one(".bp-feature")
    assert "B gives 200 tokens/s. B is faster. (High certainty.)" in card.get_text()
    assert (card.a["href"], bool(card.svg)) == ("reports/articles/story/", True)

    exported = BeautifulSoup(workspace.cli("export", "story", "--format", "html").stdout, "html.parser")
    targets = [link["href"] for link in exported.select("[href]:not(use)")] + [exported.img["src"]]
    assert all(target.startswith("data:") or exported.find(id=target[1:]) for target in targets)
    assert exported.find(id=exported.select_one(".bp-figure a")["href"][1:]).get_text().startswith("b")
    assert all(exported.find(id=spot["data-to"].split("#")[1]) for spot in exported.select(".bp-exhibit .bp-spot"))
    assert all(digest in exported.get_text() for digest in digests)

    assert "identical to a new build" in workspace.cli("verify", "--site", "site").output
    write("Other words.")
    assert "the article story has changed" in workspace.cli("verify", "--site", "site", expect=1).output
    workspace.cli("build")
    assert "Other words." in article(folder / "index.html").get_text()

    write(CLAIM)
    lab.run(b={"speed": 0.5})
    assert "story.md:7: the data don't support “B is faster.”" in workspace.cli("build", expect=1).stderr
    source.unlink()
    workspace.cli("build")
    assert not folder.exists()


@pytest.mark.slow
def test_about_and_a_template_take_the_same_markdown_and_references(lab):
    text = f"**Bold** {{{{ value('output_tok_s', variant='b') / 2 }}}} {CLAIM} <!-- <div>\n\n{{{{ table() }}}}\n"
    lab.spec(about=f"{text}\n{{{{ chart('changes') }}}}", page={"charts": []}).run(b={"speed": 2})
    hidden = '{{ "<script>" | block }} [x](javascript:y)\n\n--8<-- "notes.md"\n\n```\n'
    lab.workspace.write("specs/templates/setup.md.j2", f"## Mine\n\n{text}\n{hidden}")
    lab.workspace.cli("build")
    page = article(lab.workspace.root / "site/reports/r/index.html")
    for title in ("The author's notes", "Mine"):
        heading = page.find_all("h2")[headings(page).index(title)]
        paragraph = heading.find_next("p")
        assert paragraph.get_text() == "Bold 100 B is faster.\xa0High certainty <!-- <div>"
        assert (paragraph.strong.get_text(), paragraph.a["href"].split("#")[0]) == ("Bold", "rounds-w/")
        assert heading.find_next("table").find_previous("h2") is heading
    assert page.select_one(".bp-charts[class] figure[data-name^=cited_]")
    assert (page.script, page.select('[href^="javascript"]'), page.find(id="limitations").parent) == (None, [], page)


@pytest.mark.parametrize(("where", "touched"), [("variant='a'", "none"), ("concurrency=4", "1"), ("", "2")])
def test_a_limitation_says_how_many_of_the_cited_results_it_touches(lab, write, where, touched):
    lab.spec({"concurrency": [1, 4]}).run(b={"first": {"failure": "http"}})
    project, text = lab.workspace.project, f"{{{{ table({where}) }}}}"
    (report,) = cited_reports(Body(read_article(project, write(text)), Shelf(project, Loader(project)), None))
    (weakness,) = (one for one in report.touching if "failed-requests" in one.link)
    assert weakness.text.endswith(f"It touches {touched} of the results that are cited here.")


def test_a_saved_chart_owes_nothing_to_a_variant_that_it_leaves_out(lab, write):
    lab.spec(variants={"a": {}, "b": {"max_num_seqs": 64}, "c": {"hardware": "other-gpu"}})
    lab.run(b={"speed": 2}, c={"speed": 3, "skip": lambda _, number: number > 1})
    project, text = lab.workspace.project, "{{ chart('throughput', variant=['a', 'b']) }}\n\n{{ chart('throughput') }}"
    body = Body(read_article(project, write(text)), Shelf(project, Loader(project)), None)
    narrowed, whole = (svg.decode() for svg in body.files.values())
    assert ("Low certainty" in whole, "other-gpu" in whole) == (True, True)
    assert ("Low certainty" in narrowed, "other-gpu" in narrowed) == (False, False)


def test_a_claim_in_a_spec_stops_the_build_and_nothing_else(lab):
    lab.spec(answer=CLAIM, page={"charts": []}).run(b={"speed": 0.5})
    assert lab.export()["cells"]
    assert "specs/r.yml: answer: the data don't support" in lab.workspace.cli("render", expect=1).stderr


def test_a_template_cannot_reach_behind_a_figure(lab):
    lab.spec(page={"charts": [], "sections": ["about"]}).run()
    lab.workspace.write("specs/templates/about.md.j2", "{{ value('output_tok_s', variant='a').origins }}")
    assert "unsafe" in lab.workspace.cli("render", expect=2).stderr
