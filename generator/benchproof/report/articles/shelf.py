"""The reports that articles cite, each analysed when it is first asked for."""

from benchproof.errors import suggest
from benchproof.project import Project
from benchproof.report.load import Loader
from benchproof.report.words.report import Report
from benchproof.spec.load import load_spec


class Shelf:
    def __init__(self, project: Project, loader: Loader) -> None:
        self.project, self._loader = project, loader
        self.analysed: dict[str, Report] = {}

    def report(self, name: str) -> Report:
        """Raises LookupError if there is none of that name."""
        if name not in self.analysed:
            if name not in (reports := self.project.reports()):
                raise LookupError(f"there is no report '{name}'. {suggest(name, reports)}")
            self.analysed[name] = self._loader.report(load_spec(self.project, name))
        return self.analysed[name]
