"""Where things are in a report project."""

import os
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from benchproof.errors import InputError, suggest

SPEC_SUFFIXES = (".yml", ".yaml")
FOLDER = "reports"  # of the generated pages, inside docs/ and the site
ARTICLES = "articles"  # of their sources, inside specs/, and of their pages, inside FOLDER
STAMP = "build.json"  # inside FOLDER
APART = "benchproof-site"  # holds mkdocs.yml, docs/ and site/, where the project's root has others of those names
_STAMP_MARK = b'"benchproof source"'


def is_litter(name: str) -> bool:
    """What macOS and Windows leave beside files that they show, copy or pack."""
    return name in (".DS_Store", "Thumbs.db", "desktop.ini", "__MACOSX") or name.startswith("._")


def is_generated(folder: Path, stamp: Path) -> bool:
    """True if benchproof's stamp is in the folder, or if there is nothing at that place to lose."""
    if folder.is_symlink() or not folder.is_dir():
        return not os.path.lexists(folder)
    if stamp.is_file():
        return not (content := stamp.read_bytes()) or _STAMP_MARK in content  # a full disk leaves it empty
    return all(is_litter(path.name) or path.match(".*.tmp") for path in folder.iterdir())


def _content(path: Path) -> bytes:
    return path.read_bytes() if path.is_file() else b""


@dataclass(frozen=True)
class Project:
    root: Path

    @classmethod
    def here(cls, folder: str | os.PathLike[str] = ".") -> "Project":
        """Refuses a folder within a project, where a command would find nothing or start a second project."""
        here = cls(Path(folder).expanduser().resolve())
        if not here.root.is_dir():
            raise InputError(f"{folder}: there is no such folder.")
        if not here.specs.is_dir() and (here.root.name == APART or not (here.root / "mkdocs.yml").exists()):
            for above in map(cls, here.root.parents):
                if above._encloses(here.root):
                    raise InputError(f"This folder is inside the project {above.root}. Run the command there.")
        return here

    def _encloses(self, folder: Path) -> bool:
        """Other software has folders called `specs` too, so that alone doesn't make a project."""
        with suppress(OSError):
            if any(path.suffix in SPEC_SUFFIXES for path in self.specs.iterdir()):
                is_own = any(map(folder.is_relative_to, (self.specs, self.runs)))
                return is_own or b"benchproof" in self.config.read_bytes()
        return False

    @property
    def specs(self) -> Path:
        return self.root / "specs"

    @property
    def runs(self) -> Path:
        return self.root / "runs"

    @cached_property
    def site_home(self) -> Path:
        """The folder of mkdocs.yml, docs/ and site/. It is the root, unless something else has those names there."""
        apart = self.root / APART
        return apart if (apart / "mkdocs.yml").exists() or self._has_another_site() else self.root

    def _has_another_site(self) -> bool:
        """A site is benchproof's if it loads the reports' stylesheet, has their pages, or lists them on a page."""
        config, docs, site = _content(self.root / "mkdocs.yml"), self.root / "docs", self.root / "site"
        if b"benchproof.css" in config or (config and _STAMP_MARK in _content(docs / FOLDER / STAMP)):
            return False
        if any(f'"{FOLDER}/.list"'.encode() in _content(page) for page in docs.rglob("*.md")):
            return False
        entries = (path for path in docs.glob("*") if path.name != FOLDER and not is_litter(path.name))
        return (
            any(not path.is_file() or path.stat().st_size for path in entries)
            or docs.is_file()
            or b"docs_dir" in config
            or (self.root / "mkdocs.yaml").exists()
            or not is_generated(docs / FOLDER, docs / FOLDER / STAMP)
            or not is_generated(site, site / FOLDER / STAMP)
        )

    @property
    def docs(self) -> Path:
        return self.site_home / "docs"

    @property
    def pages(self) -> Path:
        return self.docs / FOLDER

    @property
    def config(self) -> Path:
        return self.site_home / "mkdocs.yml"

    @property
    def site(self) -> Path:
        return self.site_home / "site"

    def reports(self) -> dict[str, Path]:
        """Every report's name and spec file, in order of name."""
        found: dict[str, Path] = {}
        for path in sorted(self.specs.iterdir()) if self._reachable(self.specs).is_dir() else ():
            if path.suffix in SPEC_SUFFIXES and not path.name.startswith(".") and not path.is_dir():
                if path.stem in found:
                    raise InputError(f"specs/ has both {found[path.stem].name} and {path.name}. Rename one.")
                found[path.stem] = self.inside(path)
        return found

    def articles(self) -> dict[str, Path]:
        """Every article's name and file, in order of name. A README is about the folder, and is no article."""
        folder, found = self._reachable(self.specs / ARTICLES), dict[str, Path]()
        for path in sorted(folder.iterdir()) if folder.is_dir() else ():
            is_markdown = path.suffix.lower() in (".md", ".markdown") and not path.is_dir()
            if is_markdown and not path.name.startswith(".") and path.stem.lower() != "readme":
                if path.stem in found:
                    raise InputError(f"specs/articles/ has both {found[path.stem].name} and {path.name}. Rename one.")
                found[path.stem] = self.inside(path)
        return found

    def article_path(self, given: str) -> Path | None:
        """The article that a command line names, as NAME, articles/NAME or by its path. A report has first claim."""
        for name, path in () if given in self.reports() else self.articles().items():
            if given in (name, f"{ARTICLES}/{name}") or path.resolve() == (self.root / given).resolve():
                return path
        return None

    def spec_path(self, report: str) -> Path:
        """The spec that a command line names, by its stem or by its path."""
        reports = self.reports()
        if report in reports:
            return reports[report]
        given = self.root / report
        for path in reports.values():
            if path.resolve() == self._reachable(given).resolve():
                return path
        if given.is_file():
            raise InputError(f"{report} is not in specs/. Move it there, or change to its project's folder.")
        if not reports:
            raise InputError("There is no spec in specs/. Start a project with `benchproof init`.")
        raise InputError(f"specs/ has no report '{report}'. {suggest(Path(report).stem, reports)}")

    def inside(self, path: Path) -> Path:
        """The same path, once it is known not to lead out of the project through a link."""
        if not self._reachable(path).resolve().is_relative_to(self.root.resolve()):
            raise InputError(f"{self.show(path)} leads outside the project. Put the file itself there.")
        return path

    def _reachable(self, path: Path) -> Path:
        """The same path, once it is known that no link on the way to it dangles or loops."""
        for step in (path, *path.parents):
            if step.exists():
                break
            if step.is_symlink():
                raise InputError(f"{self.show(step)} is a link that leads nowhere. Mend it, or delete it.")
        return path

    def show(self, path: Path) -> str:
        """The path as messages and pages give it."""
        return (path.relative_to(self.root) if path.is_relative_to(self.root) else path).as_posix()
