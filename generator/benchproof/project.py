"""Where things are in a report project."""

import os
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from benchproof.errors import InputError, suggest

SPEC_SUFFIXES = (".yml", ".yaml")


def is_litter(name: str) -> bool:
    """What macOS and Windows leave beside files that they show, copy or pack."""
    return name in (".DS_Store", "Thumbs.db", "desktop.ini", "__MACOSX") or name.startswith("._")


@dataclass(frozen=True)
class Project:
    root: Path

    @classmethod
    def here(cls, folder: str | os.PathLike[str] = ".") -> "Project":
        """Refuses a folder within a project, where a command would find nothing or start a second project."""
        here = cls(Path(folder).expanduser().resolve())
        if not here.root.is_dir():
            raise InputError(f"{folder}: there is no such folder.")
        if not here.specs.is_dir() and not here.config.exists():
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

    @property
    def docs(self) -> Path:
        return self.root / "docs"

    @property
    def config(self) -> Path:
        return self.root / "mkdocs.yml"

    @property
    def site(self) -> Path:
        return self.root / "site"

    def reports(self) -> dict[str, Path]:
        """Every report's name and spec file, in order of name."""
        found: dict[str, Path] = {}
        for path in sorted(self.specs.glob("*")):
            if path.suffix in SPEC_SUFFIXES and not path.name.startswith(".") and not path.is_dir():
                if path.stem in found:
                    raise InputError(f"specs/ has both {found[path.stem].name} and {path.name}. Rename one.")
                found[path.stem] = self.inside(path)
        return found

    def spec_path(self, report: str) -> Path:
        """The spec that a command line names, by its stem or by its path."""
        reports = self.reports()
        if report in reports:
            return reports[report]
        given = self.root / report
        for path in reports.values():
            if path.resolve() == given.resolve():
                return path
        if given.is_file():
            raise InputError(f"{report} is not in specs/. Move it there, or change to its project's folder.")
        if not reports:
            raise InputError("There is no spec in specs/. Start a project with `benchproof init`.")
        raise InputError(f"specs/ has no report '{report}'. {suggest(Path(report).stem, reports)}")

    def inside(self, path: Path) -> Path:
        """The same path, once it is known not to lead out of the project through a link."""
        if not path.resolve().is_relative_to(self.root.resolve()):
            raise InputError(f"{self.show(path)} leads outside the project. Put the file itself there.")
        return path

    def show(self, path: Path) -> str:
        """The path as messages and pages give it."""
        return (path.relative_to(self.root) if path.is_relative_to(self.root) else path).as_posix()
