"""Reads an author's Markdown, and writes it again in a form that can do nothing but show what it says.

The site's Markdown has raw HTML, attribute lists and included files, any of which could run a script or hide the
limitations. So none of the author's characters reach it. They are parsed as CommonMark, with tables and admonitions,
and each element is written anew around escaped text. What the parser doesn't know, such as a tag, stays text.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import accumulate
from typing import Protocol
from urllib.parse import quote

from markdown.extensions.toc import slugify
from markdown_it import MarkdownIt
from markdown_it.rules_block import StateBlock
from markdown_it.rules_core import StateCore
from markdown_it.rules_inline import StateInline
from markdown_it.token import Token
from markdown_it.tree import SyntaxTreeNode
from pygments.lexers import TextLexer, get_lexer_by_name
from pygments.token import STANDARD_TYPES
from pygments.util import ClassNotFound

from benchproof.errors import InputError
from benchproof.report import markdown as md
from benchproof.report.authored.expressions import reference_at

MOST_DEPTH = 32
# The sections that benchproof writes whatever the author says. A heading of such a name is marked as the author's.
_GENERATED_SECTIONS = frozenset({"findings", "limitations", "attempts", "sources"})
_OUTSIDE = re.compile(r"https?://[^/\s]|mailto:", re.IGNORECASE)
_NOT_RELATIVE = re.compile(r"[^/?#]*:|//")
_ADMONITION = re.compile(r'(!!!|\?\?\?\+?) +([a-z]+)(?: +"(.*)")? *')
_MARKER_AND_NO_BREAK_SPACE = re.compile(r"^( *(?:#{1,6}|[-*+>]|\d+[.)]))\xa0", re.MULTILINE)
_INLINE_TAGS = {"em": "em", "strong": "strong", "s": "del"}
_ALIGNMENTS = {"text-align:right": "--:", "text-align:center": ":-:"}


@dataclass(frozen=True)
class Piece:
    """Some of an author's text, for a page and as plain words."""

    markdown: md.Md
    plain: str
    is_block: bool = False  # it can't stand inside a sentence


class Surroundings(Protocol):
    """What the text can point to. Lines count from 0, at the start of the text."""

    def fill(self, reference: str, line: int, in_sentence: bool) -> Piece:
        """With `in_sentence`, there is no room for a chart or a table."""

    def place(self, line: int) -> str:
        """As a message names it."""

    def address(self, relative: str, line: int, is_image: bool) -> str:
        """Where a relative link leads from the page."""


def convert(text: str, around: Surroundings) -> Piece:
    blocks = _Writer(around).blocks(_tree(_parser().parse(text), around).children)
    is_one_paragraph = len(blocks) == 1 and not blocks[0].is_block
    return blocks[0] if is_one_paragraph else _stacked(blocks)


def convert_blocks(text: str, around: Surroundings, title: str) -> list[Piece]:
    """Each paragraph, heading and so on. A first heading that repeats the page's title is left out."""
    nodes = _tree(_parser().parse(text), around).children
    if nodes and nodes[0].type == "heading" and nodes[0].children[0].content == title:
        nodes = nodes[1:]
    return _Writer(around).blocks(nodes)


def convert_line(text: str, around: Surroundings, line: int = 0) -> Piece:
    """As the inside of one paragraph, whatever blank lines it has."""
    writer = _Writer(around)
    writer.line = line
    (inline,) = _tree(_parser().parseInline(text.strip()), around).children
    return writer.sentence(inline.children)


def references(text: str) -> Iterator[tuple[int, str]]:
    """Each reference outside code, with its line."""
    line = 0
    for token in _parser().parse(text):
        line = token.map[0] if token.map else line
        for child in token.children or ():
            if child.type == "reference":
                yield line + child.meta["line"], child.content


def _tree(tokens: list[Token], around: Surroundings) -> SyntaxTreeNode:
    """The parser would drop blocks that are nested deeper, and has no limit for emphasis."""
    line = 0
    for token in tokens:
        line = token.map[0] if token.map else line
        if max(accumulate((child.nesting for child in token.children or ()), initial=token.level)) >= MOST_DEPTH:
            raise InputError(f"{around.place(line)}: its Markdown is nested past the limit of {MOST_DEPTH} levels.")
    return SyntaxTreeNode(tokens)


class _Parser(MarkdownIt):
    def validateLink(self, url: str) -> bool:
        """Any other, such as a `javascript:` address, leaves its link as text."""
        return bool(_OUTSIDE.match(url)) or not _NOT_RELATIVE.match(url)


@cache
def _parser() -> MarkdownIt:
    parser = _Parser("js-default", {"html": False, "maxNesting": MOST_DEPTH + 2})
    parser.core.ruler.after("normalize", "marker_spaces", _marker_spaces)
    parser.inline.ruler.before("escape", "reference", _reference)
    parser.block.ruler.before("fence", "admonition", _admonition, {"alt": ["paragraph"]})
    return parser


def _marker_spaces(state: StateCore) -> None:
    """Some keyboards type a no-break space after `#`, which would leave a heading as a line of text."""
    state.src = _MARKER_AND_NO_BREAK_SPACE.sub(r"\1 ", state.src)


def _reference(state: StateInline, silent: bool) -> bool:
    if not (reference := reference_at(state.src, state.pos, state.posMax)):
        return False
    if not silent:
        token = state.push("reference", "", 0)
        token.content, token.meta = reference, {"line": state.src.count("\n", 0, state.pos)}
    state.pos += len(reference)
    return True


def _admonition(state: StateBlock, first: int, last: int, silent: bool) -> bool:
    """`!!! note "Title"`, or `???` for one that is folded, above an indented body."""
    opening = _ADMONITION.fullmatch(state.src, state.bMarks[first] + state.tShift[first], state.eMarks[first])
    if not opening or silent:
        return bool(opening)
    indent, end = state.blkIndent, first + 1
    while end < last and (state.isEmpty(end) or state.sCount[end] >= indent + 4):
        end += 1
    token = state.push("admonition_open", "div", 1)
    token.map, token.markup, token.info, token.meta = [first, end], opening[1], opening[2], {"title": opening[3]}
    line_max, state.lineMax, state.blkIndent = state.lineMax, end, indent + 4
    state.md.block.tokenize(state, first + 1, end)
    state.lineMax, state.blkIndent, state.line = line_max, indent, end
    state.push("admonition_close", "div", -1)
    return True


class _Writer:
    def __init__(self, around: Surroundings) -> None:
        self._around = around
        self.line = 0  # of the block that is being written

    def blocks(self, nodes: Sequence[SyntaxTreeNode]) -> list[Piece]:
        return [piece for node in nodes for piece in self._block(node) if piece.markdown]

    def sentence(self, nodes: Sequence[SyntaxTreeNode], in_link: bool = False) -> Piece:
        return _run([self._inline(node, in_link, in_sentence=True) for node in nodes])

    def _block(self, node: SyntaxTreeNode) -> list[Piece]:
        self.line = node.map[0] if node.map else self.line
        match node.type:
            case "paragraph":
                return self._paragraph(node.children[0].children)
            case "heading":
                return [self._heading(node)]
            case "fence" | "code_block":
                return [Piece(_code_block(node.content, node.info), node.content.strip(), True)]
            case "table":
                return [self._table(node)]
            case "hr":
                return [Piece(md.Md("<hr>"), "", True)]
            case "admonition":
                return [self._admonition(node)]
        return [self._container(node)]

    def _paragraph(self, nodes: Sequence[SyntaxTreeNode]) -> list[Piece]:
        """A chart or a table parts the paragraph in two."""
        pieces: list[Piece] = []
        words: list[Piece] = []
        for piece in (self._inline(node, in_link=False, in_sentence=False) for node in nodes):
            if piece.is_block:
                pieces, words = [*pieces, _trimmed(_run(words)), piece], []
            else:
                words.append(piece)
        return [*pieces, _trimmed(_run(words))]

    def _heading(self, node: SyntaxTreeNode) -> Piece:
        """The page's title is its only heading of the first level."""
        words = self.sentence(node.children[0].children)
        whose = " (by the author)" if slugify(words.plain, "-") in _GENERATED_SECTIONS else ""
        return Piece(md.Md(f"{'#' * max(2, int(node.tag[1]))} {words.markdown}{whose}"), words.plain, True)

    def _container(self, node: SyntaxTreeNode) -> Piece:
        """A quotation, a list or an item. Tags keep their bounds, which the site's Markdown would find otherwise."""
        line, inner = self.line, self.blocks(node.children)
        self.line = line
        is_tight = len(inner) == 1 and not inner[0].is_block and node.children[0].hidden
        start = f' start="{int(node.attrs["start"])}"' if "start" in node.attrs else ""
        body, opening = _stacked(inner), f'<{node.tag}{start} markdown="{"span" if is_tight else "block"}">'
        return Piece(md.Md(f"{opening}\n\n{body.markdown}\n\n</{node.tag}>"), body.plain, True)

    def _admonition(self, node: SyntaxTreeNode) -> Piece:
        title = convert_line(node.meta["title"] or node.info.capitalize(), self._around, self.line)
        body = _stacked(self.blocks(node.children))
        if node.markup == "!!!":
            tag, attributes, inner, style = "div", f'class="admonition {node.info}"', "p", ' class="admonition-title"'
        else:
            tag, attributes, inner, style = "details", f'class="{node.info}"', "summary", ""
            attributes += ' open="open"' if node.markup.endswith("+") else ""
        head = f'<{tag} {attributes} markdown="block">\n<{inner}{style} markdown="span">{title.markdown}</{inner}>'
        return Piece(md.Md(f"{head}\n\n{body.markdown}\n\n</{tag}>"), f"{title.plain}\n\n{body.plain}", True)

    def _table(self, node: SyntaxTreeNode) -> Piece:
        nodes, rows = [row for part in node.children for row in part.children], []
        for row in nodes:
            self.line = row.map[0] if row.map else self.line
            rows.append([self.sentence(cell.children[0].children) for cell in row.children])
        rule = [_ALIGNMENTS.get(str(cell.attrs.get("style")), ":--") for cell in nodes[0].children]
        head, *body = ([str(cell.markdown) for cell in row] for row in rows)
        lines = (f"| {' | '.join(row)} |" for row in (head, rule, *body))
        return Piece(md.Md("\n".join(lines)), "\n".join(", ".join(cell.plain for cell in row) for row in rows), True)

    def _inline(self, node: SyntaxTreeNode, in_link: bool, in_sentence: bool) -> Piece:
        match node.type:
            case "reference":
                piece = self._around.fill(node.content, self.line + node.meta["line"], in_sentence)
                return _words(piece.plain) if in_link else piece
            case "softbreak":
                return _words(" ")
            case "hardbreak":
                return Piece(md.Md("<br>"), " ")
            case "code_inline":
                return Piece(md.code(node.content), node.content)
            case "link":
                return self._link(str(node.attrs["href"]), self.sentence(node.children, in_link=True))
            case "image":
                return self._image(str(node.attrs["src"]), self.sentence(node.children, in_link=True), in_link)
        if tag := _INLINE_TAGS.get(node.type):
            inner = self.sentence(node.children, in_link)
            return Piece(md.Md(f"<{tag}>{inner.markdown}</{tag}>"), inner.plain)
        return _words(node.content)

    def _link(self, address: str, label: Piece) -> Piece:
        if _OUTSIDE.match(address):
            target = quote(address, safe="/:?=&%#+,;@~")
        else:
            target = _relative(self._around.address(address, self.line, is_image=False))
        return Piece(md.link(label.markdown, target), label.plain) if target else label

    def _image(self, address: str, label: Piece, in_link: bool) -> Piece:
        """A page makes no outside request, so a picture on another site is a link to it."""
        if _OUTSIDE.match(address):
            label = label if label.plain else _words(address)
            return label if in_link else self._link(address, label)
        target = _relative(self._around.address(address, self.line, is_image=True))
        return Piece(md.Md(f"![{md.text(label.plain)}]({target})"), label.plain)


def _relative(address: str) -> str:
    """With no `&` or `:`, so that no character reference can spell a scheme."""
    return quote(address, safe="/#%?=")


def _words(text: str) -> Piece:
    """It keeps the spaces at its ends. A `!` there would make a picture of a link that follows."""
    before, after = (" " if end.isspace() else "" for end in (text[:1], text[-1:]))
    inner = re.sub("!$", "&#33;", md.text(text))
    return Piece(md.Md(f"{before}{inner}{after}" if inner else before), text)


def _run(pieces: Sequence[Piece]) -> Piece:
    return Piece(md.Md("".join(piece.markdown for piece in pieces)), "".join(piece.plain for piece in pieces))


def _trimmed(piece: Piece) -> Piece:
    return Piece(md.Md(piece.markdown.strip()), piece.plain.strip())


def _stacked(pieces: Sequence[Piece]) -> Piece:
    plain = "\n\n".join(piece.plain for piece in pieces if piece.plain)
    return Piece(md.join("\n\n", (piece.markdown for piece in pieces)), plain, True)


def _code_block(code: str, info: str) -> md.Md:
    """One line of HTML. The site's Markdown would include a file even from inside a fence."""
    try:
        lexer = get_lexer_by_name(info.split()[0]) if info.split() else TextLexer()
    except ClassNotFound:
        lexer = TextLexer()
    spans = []
    for kind, text in lexer.get_tokens(code):
        escaped = re.sub(r"[^\w ,.()/:=-]|_", lambda match: f"&#{ord(match[0])};", text)
        style = STANDARD_TYPES.get(kind)
        spans.append(f'<span class="{style}">{escaped}</span>' if style else escaped)
    return md.Md(f'<div class="highlight"><pre><code>{"".join(spans)}</code></pre></div>')
