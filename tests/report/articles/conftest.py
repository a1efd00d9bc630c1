import pytest

from benchproof.report.articles.body import Body
from benchproof.report.articles.shelf import Shelf
from benchproof.report.articles.source import read_article
from benchproof.report.authored.filling import refuse_unsupported
from benchproof.report.load import Loader

FRONT = "---\ntitle: A story\nauthor: The team\ndate: 2026-03-09\nreport: r\n---\n"  # its text starts on line 7


@pytest.fixture
def write(workspace):
    def write(text, name="story", front=FRONT):
        return workspace.write(f"specs/articles/{name}.md", (front + text).encode())

    return write


@pytest.fixture
def fill(workspace, write):
    """An article's text with its references filled in, as plain words."""

    def fill(text):
        project = workspace.project
        body = Body(read_article(project, write(text)), Shelf(project, Loader(project)), None)
        refuse_unsupported(body.unsupported)
        return " ".join(block.plain for block in body.blocks)

    return fill
