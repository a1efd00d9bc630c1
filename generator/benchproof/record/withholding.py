"""Shows a sealed run that holds more than its spec discloses today, as a run of an earlier release does.

A sealed run is never rewritten. So the analysis gets its records without the private text, and the site leaves out each
file that has some and keeps its hash.
"""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import TypeVar, get_args

from msgspec import structs

from benchproof.record import layout
from benchproof.record.disclosure import WARM_UP_FAILURE, Disclosure, log_kind, without_log_tails
from benchproof.record.homes import without_homes
from benchproof.record.masking import has_guessable_id, leaves
from benchproof.record.reader import StoredRun
from benchproof.record.secrets import MASK
from benchproof.record.tags import Numberer
from benchproof.record.types import BUILTIN, Findings, Host, Launch, Manifest, Request, Round, TextKind

T = TypeVar("T")


class Withholder:
    """One for all the runs of a report, oldest first, so that hidden values that are equal stay so."""

    def __init__(self, report: str, allowed: Disclosure) -> None:
        self._allowed = allowed
        self._numberer = Numberer(report)

    def disclosure_for(self, manifest: Manifest) -> Disclosure:
        """A kind of text that the run did not keep has been hidden already, and is left as it stands."""
        kinds: set[TextKind] = set(get_args(TextKind))
        absent = set() if manifest.disclosed is None else kinds.difference(manifest.disclosed)
        return replace(self._allowed, kinds=self._allowed.kinds | absent)

    def manifest(self, manifest: Manifest, public_override: Callable[[str, Disclosure], str]) -> Manifest:
        disclosure = self.disclosure_for(manifest)
        manifest = _public_import(manifest, manifest)
        return structs.replace(
            manifest,
            client=structs.replace(manifest.client, host=self._host(manifest.client.host)),
            launches=[self._launch(launch, manifest, disclosure) for launch in manifest.launches],
            overrides=[public_override(override, disclosure) for override in manifest.overrides],
        )

    def findings(self, findings: Findings, manifest: Manifest) -> Findings:
        findings = _public_import(findings, manifest)
        return structs.replace(findings, checks=[*map(self.disclosure_for(manifest).check, findings.checks)])

    def whole_files(self, run: StoredRun) -> Iterator[str]:
        """The logs, imported files and the like that are private from end to end."""
        manifest, disclosure = run.manifest, self.disclosure_for(run.manifest)
        launches = {log: launch for launch in manifest.launches for log in launch.logs}
        for log in run.files(layout.LOGS):
            if log in launches:
                is_private = _may_have_printed_private_text(launches[log], manifest, disclosure)
            else:  # a check's own program wrote it
                is_private = "questions" not in disclosure.kinds
            if is_private:
                yield log
        if "imported-files" not in disclosure.kinds:
            yield from (source.stored for source in manifest.sources if source.stored)
            yield layout.IMPORT_INDEX

    def _launch(self, launch: Launch, manifest: Manifest, disclosure: Disclosure) -> Launch:
        public = disclosure.launch(launch)
        if _may_have_printed_private_text(launch, manifest, disclosure):
            public = without_log_tails(public)
        shown = dict(leaves(public.settings))
        tags = {path: self._numberer.tag(text) for path, text in leaves(launch.settings) if shown.get(path) != text}
        processes = [structs.replace(process, host=self._host(process.host)) for process in public.processes]
        public = structs.replace(public, files=dict(self._files(launch)), processes=processes)
        return structs.replace(public, masked=tags | launch.masked, host=self._host(launch.host))

    def _files(self, launch: Launch) -> Iterator[tuple[str, str]]:
        """An older run has the path and the hash of what `up` names outside the project, such as a password file."""
        for path, digest in launch.files.items():
            if path not in launch.named_by and path.startswith(("/", "~", "../")):
                yield f"{MASK}-{self._numberer.tag(path)}", self._numberer.tag(digest)
            else:
                yield path, digest

    def _host(self, host: Host | None) -> Host | None:
        if host is None or not has_guessable_id(host):
            return host
        return structs.replace(host, id=self._numberer.tag(host.id))


def _public_import(record: T, manifest: Manifest) -> T:
    """An earlier release kept the home folders that an imported file named."""
    return without_homes(record) if manifest.kind == "imported" else record


def _may_have_printed_private_text(launch: Launch, manifest: Manifest, disclosure: Disclosure) -> bool:
    """An engine can print its variables and its prompts. The writer took out only those that were private then."""
    if kind := log_kind(launch):
        return kind not in disclosure.kinds
    own_files = (source for source in manifest.sources if not source.name.startswith(BUILTIN))
    has_own_prompts = any(source.kind == "dataset" for source in own_files)
    if has_own_prompts and not disclosure.kinds >= {"errors", "questions"}:
        return True
    return any(disclosure.hides(key, value) for key, value in launch.settings.items())


def public_round(round_: Round, manifest: Manifest, disclosure: Disclosure) -> Round:
    """The round itself, if it has nothing to hide. Otherwise a copy without servers' words, workers' ids and homes."""
    workers = [
        structs.replace(worker, host=structs.replace(worker.host, id="")) if has_guessable_id(worker.host) else worker
        for worker in round_.workers
    ]
    notes, requests = round_.notes, round_.requests
    if "errors" not in disclosure.kinds:
        notes = ["".join(note.partition(WARM_UP_FAILURE)[:2]) for note in notes]
    if not disclosure.keeps_prompts:
        requests = [_public_request(request, manifest, disclosure) for request in requests]
    header = _public_import(structs.replace(round_, workers=workers, notes=notes, requests=[]), manifest)
    public = structs.replace(header, requests=requests)
    return round_ if public == round_ else public


def _public_request(request: Request, manifest: Manifest, disclosure: Disclosure) -> Request:
    if request.error is None and request.prompt is None and request.text is None:
        return request
    # Every word of an imported error is its source's.
    error = disclosure.error(request) if manifest.kind == "measured" or "errors" in disclosure.kinds else None
    return structs.replace(request, error=error, prompt=None, text=None)
