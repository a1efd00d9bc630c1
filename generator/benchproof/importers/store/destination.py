"""The report that an import goes to, which may have no spec yet."""

from contextlib import nullcontext
from dataclasses import dataclass, replace
from pathlib import Path
from typing import get_args

from benchproof.engines.hosts.occupancy import taking_turn
from benchproof.errors import InputError
from benchproof.importers.facts import Facts
from benchproof.importers.privacy import Privacy
from benchproof.importers.store.draft import Draft, Options, draft_import
from benchproof.importers.store.index import earlier_files
from benchproof.importers.store.minimal_spec import is_unedited, minimal_spec
from benchproof.importers.store.rooflines import Rooflines
from benchproof.importers.store.writer import store_import
from benchproof.project import SPEC_SUFFIXES, Project
from benchproof.record.disclosure import Disclosure
from benchproof.record.masking import Masker
from benchproof.record.reader import run_folders
from benchproof.record.writer import exclusive
from benchproof.spec.engine import CEILING_KEYS
from benchproof.spec.file import SpecFile
from benchproof.spec.load import load_spec
from benchproof.spec.model import Masking
from benchproof.spec.secrets import masked_text, secret_finder, spec_masker
from benchproof.text.dates import DateOrder
from benchproof.text.whole_files import is_unwritten, write_whole

_LONGEST_NAME = 100


@dataclass(frozen=True)
class Destination:
    project: Project
    report: str
    spec_path: Path
    file: SpecFile | None

    @classmethod
    def find(cls, project: Project, report: str) -> "Destination":
        path = project.root / report
        if path.suffix in SPEC_SUFFIXES and (path.parent.resolve() == project.specs.resolve() or "/" not in report):
            report = path.stem
        if report in project.reports():
            path = project.spec_path(report)
            return cls(project, report, path, None if is_unwritten(path) else load_spec(project, report))
        if not (
            report[:1].isalnum() and len(report) <= _LONGEST_NAME and all(c.isalnum() or c in " ._-" for c in report)
        ):
            raise InputError(f"--report: '{report}' can't name a new report. Use letters, digits, `.`, `_` and `-`.")
        return cls(project, report, project.inside(project.specs / f"{report}.yml"), None)

    @property
    def folder(self) -> Path:
        return self.project.inside(self.project.runs / self.report)

    def run_ids(self) -> list[str]:
        return [folder.name for folder in run_folders(self.folder)]

    def take(self, options: Options, dry_run: bool) -> tuple[Draft, str | None, str | None]:
        """Returns the draft, the new run's id and the new spec. Either may be None."""
        if options.date_order not in (None, *get_args(DateOrder)):
            raise InputError(f"date_order: expected 'day-first' or 'month-first', but found {options.date_order!r}.")
        with taking_turn(f"an import into {self.report}"):
            seen, draft = self.run_ids(), self.draft(options)
            if dry_run:
                return draft, None, None
            with nullcontext() if draft.unchanged else exclusive(self.project.inside(self.project.runs)):
                if self.run_ids() != seen:  # another import ended while this one read its files
                    draft = self.draft(options)
                new_spec = self.new_spec(draft, options)
                return draft, self.store(draft, new_spec), new_spec

    def draft(self, options: Options) -> Draft:
        excluded = self.file.spec.runs.exclude if self.file else []
        finder = secret_finder(self.file.spec.masking if self.file else Masking(), options.mask, options.show)
        root = self.project.root
        masker = spec_masker(self.file, root, finder) if self.file else Masker(root, finder=finder)
        shown = Disclosure.of((), options.show).shown_names | masker.disclosure.shown_names
        masker.disclosure = replace(masker.disclosure, shown_names=shown)
        privacy = Privacy(masker.disclosure)
        earlier = earlier_files(self.folder, excluded, privacy)
        return draft_import(self.project, options, earlier, masker, privacy, Rooflines(root, self._ceiling_keys()))

    def _ceiling_keys(self) -> dict[str | None, Facts]:
        if self.file is None:
            return {}
        engines: dict[str | None, Facts] = {None: self.file.document.data.get("engine") or {}}
        engines |= {name: variant.engine.settings() for name, variant in self.file.spec.variants.items()}
        return {name: {key: keys[key] for key in CEILING_KEYS if key in keys} for name, keys in engines.items()}

    def new_spec(self, draft: Draft, options: Options) -> str | None:
        """The spec to write, unless the report has one that is up to date or is the user's own."""
        if self.file and not is_unedited(self.file.text):
            return None
        chosen = [*options.author.variant_keys, *(self.file.spec.varies if self.file else [])]
        text = minimal_spec(self.report, draft.placements, chosen, draft.checked)
        return None if self.file and (draft.unchanged or text == self.file.text) else text

    def store(self, draft: Draft, new_spec: str | None) -> str | None:
        """Returns the new run's id, if there was anything to store. The caller holds the lock on runs/."""
        run = None
        if not draft.unchanged:
            text = new_spec or (self.file.text if self.file else "")
            run = store_import(self.folder, draft, masked_text(text, draft.masker))
        if new_spec:
            write_whole(self.spec_path, new_spec.encode())
        return run
