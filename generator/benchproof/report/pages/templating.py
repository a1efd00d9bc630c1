"""Loads the templates. All run in Jinja's sandbox, since a project can bring its own for optional sections."""

import re
from functools import cached_property
from typing import Any, get_args

from jinja2 import PackageLoader, StrictUndefined
from jinja2.sandbox import ImmutableSandboxedEnvironment

from benchproof.errors import InputError, suggest
from benchproof.project import Project
from benchproof.record.hashes import sha256
from benchproof.report import markdown as md
from benchproof.report.pages.folder import ReportFolder
from benchproof.report.pages.own_template import OwnTemplate
from benchproof.report.pages.pictures import Picture
from benchproof.report.words.verdicts import certainty_words, effect
from benchproof.spec.page import SectionName
from benchproof.text import textfile

SUFFIX = ".md.j2"
SECTIONS: tuple[SectionName, ...] = get_args(SectionName)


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

    def render_own(self, section: str, folder: ReportFolder, stock: md.Md, pictures: list[Picture]) -> md.Md:
        """`stock` is the section as benchproof would have written it, and `pictures` are the charts in that."""
        return _tidy(OwnTemplate(*self._own[section], folder).render(self._jinja, stock, pictures))


def _tidy(text: str) -> md.Md:
    return md.Md(re.sub(r"\n{3,}", "\n\n", text).strip() + "\n")
