"""Makes all the files of an article, and its card."""

import re
from dataclasses import dataclass

from benchproof.errors import InputError
from benchproof.project import ARTICLES
from benchproof.report import markdown as md
from benchproof.report.articles.body import Body
from benchproof.report.articles.closing import cited_reports, claim_views
from benchproof.report.articles.shelf import Shelf
from benchproof.report.articles.source import Article, read_article
from benchproof.report.authored.charts import charts_for
from benchproof.report.authored.cited import Exhibit
from benchproof.report.authored.filling import refuse_unsupported
from benchproof.report.charts.lead import lead_charts
from benchproof.report.markdown import Column, Md
from benchproof.report.pages.assemble import PREVIEW
from benchproof.report.pages.folder import Files
from benchproof.report.pages.search import only_sentences_indexed, with_search_entry
from benchproof.report.pages.templating import Templates
from benchproof.report.retractions import retractions_in_words
from benchproof.report.site.stamp import PublishedVersion

MOST_SUMMARY_WORDS = 80


@dataclass(frozen=True)
class ArticlePage:
    article: Article
    files: Files
    summary: str
    warnings: list[str]  # that results are simulated or retracted
    thumbnail: Md


def article_pages(shelf: Shelf, templates: Templates, published: PublishedVersion | None) -> list[ArticlePage]:
    """The newest first. One error names every claim, in all of them, that the data don't support."""
    project = shelf.project
    articles = [read_article(project, path) for path in project.articles().values()]
    if articles and ARTICLES in project.reports():
        raise InputError(f"A report called '{ARTICLES}' would share its folder with the articles. Rename its spec.")
    bodies = {article: Body(article, shelf, published) for article in articles}
    refuse_unsupported([message for body in bodies.values() for message in body.unsupported])
    newest_first = sorted(articles, key=lambda article: article.day, reverse=True)
    return [article_page(article, bodies[article], templates, published) for article in newest_first]


def article_page(article: Article, body: Body, templates: Templates, published: PublishedVersion | None) -> ArticlePage:
    summary, warnings = _summary(body), _warnings(body)
    description = " ".join((*warnings, summary)).strip() or article.byline
    own = {article.file_name: article.sha256} | body.images
    page = templates.render(
        "article",
        article=article,
        description=description,
        warnings=warnings,
        text=md.join("\n\n", (block.markdown for block in body.blocks)),
        claims=claim_views(body),
        reports=cited_reports(body),
        own_sources=md.table(Column("File", [*own]), Column("SHA-256", [*map(md.digest, own.values())])),
        published=published,
    )
    searchable = with_search_entry(only_sentences_indexed(page), article.name, description)
    preview, thumbnail = _pictures(article, body)
    return ArticlePage(article, {"index.md": searchable.encode()} | body.files | preview, summary, warnings, thumbnail)


def _summary(body: Body) -> str:
    """Its first paragraph. One that is too long is left out, since a cut could part a figure from its verdict."""
    first = next((block.plain for block in body.blocks if not block.is_block and block.plain), "")
    if len(first.split()) <= MOST_SUMMARY_WORDS:
        return first
    sentences = first.split(". ")
    kept = next((n for n in range(len(sentences), 0, -1) if _fits(sentences[:n], sentences[n:])), 0)
    return f"{'. '.join(sentences[:kept])}." if kept else ""


def _fits(kept: list[str], rest: list[str]) -> bool:
    """A bracket after a sentence holds its certainty."""
    return len(" ".join(kept).split()) <= MOST_SUMMARY_WORDS and not (rest and rest[0].startswith("("))


def _warnings(body: Body) -> list[str]:
    warnings = []
    for report in (folder.report for folder in body.folders.values()):
        warnings += [f"It cites “{report.spec.title}”. {retracted}" for retracted in retractions_in_words(report)]
        if report.simulated:
            warnings.append(f"Simulated: the results of “{report.spec.title}” say nothing about a real model.")
    return warnings


def _pictures(article: Article, body: Body) -> tuple[Files, Md]:
    """The preview and the card show its first chart. If it has none, they show its first report's."""
    exhibits = (cited for cited in body.cited if isinstance(cited, Exhibit) and cited.function == "chart")
    if (first := next(exhibits, None)) and first.analysis:
        folder = body.folder(first.analysis).emptied()
        charts, cells = charts_for(folder.report, first)[:1], first.cells
    elif body.folders:
        folder = next(iter(body.folders.values())).emptied()
        charts, cells = lead_charts(folder.report)[-1:], tuple(folder.report.cells)
    else:
        return {}, Md("")
    pictures = folder.pictures
    certainty = pictures.certainty_of(cell.cell for cell in cells)
    preview = pictures.preview(charts, certainty, title=article.title, caption=article.byline)
    thumbnail = pictures.thumbnail(pictures.add(charts[0], "card")) if charts else ""
    # The report's own card is on the same page, and its picture has the same ids.
    return {PREVIEW: preview}, Md(re.sub(r' (?:id="|href="#)', rf"\g<0>a{article.sha256[:6]}", thumbnail))
