"""Loads the templates. All run in Jinja's sandbox, since a project can bring its own for optional sections."""

import re
from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from typing import Any, get_args

from jinja2 import PackageLoader, StrictUndefined, TemplateError, UndefinedError
from jinja2.sandbox import ImmutableSandboxedEnvironment

from benchproof.errors import InputError, suggest
from benchproof.project import Project
from benchproof.record.hashes import sha256
from benchproof.report import markdown as md
from benchproof.report.pages.pictures import Picture
from benchproof.report.words.verdicts import certainty_words, effect
from benchproof.spec.page import SectionName
from benchproof.text import textfile, wording

SUFFIX = ".md.j2"
SECTIONS: tuple[SectionName, ...] = get_args(SectionName)

_TAG = re.compile(r"<(/?)([^\s>/]*)([^<>]*>)?")
_SAFE_ATTRIBUTES = re.compile(r'( class="[\w -]*")?( markdown(="span")?)?( value="[\w.+-]*")?>')
_SAFE_TAGS = frozenset({"br", "code", "data", "div", "figcaption", "figure", "small", "span", "sup"})


@dataclass(frozen=True)
class OwnContext:
    """All that a project's own template gets. The manual lists these names, so they must stay."""

    title: str
    about: str
    stock: md.Md  # the section as benchproof would have written it
    pictures: list[Picture]  # the charts in that
    report: dict[str, Any]  # the export


class Templates:
    """`overrides` maps the name of each of the project's own templates to its hash."""

    def __init__(self, project: Project | None = None) -> None:
        self._jinja = ImmutableSandboxedEnvironment(
            loader=PackageLoader("benchproof.report"),
            undefined=StrictUndefined,
            finalize=md.text,
            trim_blocks=True,
            lstrip_blocks=True,
        )
        self._jinja.filters |= {"block": md.Md, "indented": md.indent, "paragraphs": md.paragraphs}
        self._jinja.filters |= {"certainty_words": certainty_words, "effect": effect, "code": md.code}
        self.overrides: dict[str, str] = {}
        self._own: dict[str, tuple[str, str]] = {}
        for path in sorted((project.specs / "templates").glob(f"[!.]*{SUFFIX}")) if project else ():
            assert project
            section, name = path.name.removesuffix(SUFFIX), project.show(project.inside(path))
            if section not in SECTIONS:
                raise InputError(f"{name}: only an optional section can be overridden. {suggest(section, SECTIONS)}")
            data = textfile.read_bytes(path, name, 1)
            self.overrides[name] = sha256(data)
            self._own[section] = (name, textfile.decode(data, name))

    def render(self, template: str, **values: Any) -> md.Md:
        return _tidy(self._jinja.get_template(template + SUFFIX).render(values))

    @cached_property
    def stock_sha256(self) -> str:
        loader, names = self._jinja.loader, self._jinja.list_templates()
        assert loader
        return sha256("".join(loader.get_source(self._jinja, name)[0] for name in names).encode())

    def replaces(self, section: str) -> bool:
        return section in self._own

    def render_own(self, section: str, context: OwnContext) -> md.Md:
        name, source = self._own[section]
        try:
            rendered = self._jinja.from_string(source).render(vars(context))
        except UndefinedError as error:
            raise InputError(f"{name}: {error}. A template has {wording.listing(vars(context), 10)}.") from None
        except (TemplateError, ArithmeticError, LookupError, TypeError, ValueError) as error:
            line = f":{error.lineno}" if hasattr(error, "lineno") else ""
            raise InputError(f"{name}{line}: {error}.") from None
        _refuse_html(rendered, name)
        return _tidy(rendered)


def _tidy(text: str) -> md.Md:
    return md.Md(re.sub(r"\n{3,}", "\n\n", text).strip() + "\n")


def _refuse_html(text: str, name: str) -> None:
    """An open comment, a style or an unclosed element could hide the sections that follow."""
    depth: Counter[str] = Counter()
    for closing, tag, rest in _TAG.findall(text):
        if tag and (tag not in _SAFE_TAGS or not _SAFE_ATTRIBUTES.fullmatch(rest)):
            raise InputError(f"{name}: it writes `<{tag}{rest[:20]}`, which could hide Limitations. Use Markdown.")
        depth[tag] += 0 if tag in ("", "br") else -1 if closing else 1
    if unclosed := [tag for tag, count in depth.items() if count]:
        raise InputError(f"{name}: its `<{unclosed[0]}>` tags don't pair up, which could hide Limitations.")
    if re.search(r"^\s*(```|~~~)", text, re.MULTILINE) and len(re.findall(r"^\s*(```|~~~)", text, re.MULTILINE)) % 2:
        raise InputError(f"{name}: a code fence is left open, which could hide Limitations.")
    if "-8<-" in text:  # the mark of a snippet
        raise InputError(f"{name}: it includes another file, which could hide Limitations.")
    if re.search(r"\{[^}\n]*\b(style|on\w+)\s*=", text):
        raise InputError(f"{name}: it sets a style or a script on an element, which could hide Limitations.")
