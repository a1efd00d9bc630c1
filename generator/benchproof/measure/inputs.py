"""Keeps the hashes of the files that a measurement reads, and says which have changed since an earlier launch or run.

A spec doesn't say whether a file that it names is read or written, so that is judged by what happens to the file:

- One that appears or goes during a launch is an output, and stays one. So is a folder that gains or loses a file.
- One that is rewritten while the servers come up, as a file of process ids is, is left out of that launch's record.
- Any other is an input. To edit it, even while an engine runs, makes another measurement.
"""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from msgspec import structs

from benchproof.engines.deploy.named_files import NamedFile
from benchproof.errors import BenchproofError
from benchproof.measure.prompts.images import Marks
from benchproof.record.masking import Masker
from benchproof.record.reader import StoredRun, open_runs
from benchproof.record.secrets import MASK
from benchproof.record.tags import Tagger, same_value
from benchproof.record.types import Launch, Source

Found = dict[str, NamedFile]  # by name


class LaunchFiles:
    """One for a run. A private file is recorded under a tag of its name, with a tag of its hash."""

    def __init__(self, report_folder: Path) -> None:
        self._tagger = Tagger()
        self._outputs: set[str] = set()  # under the names that a record has for them
        with suppress(BenchproofError):  # a damaged run is for `verify` to report
            measured = [run.manifest for run in open_runs(report_folder) if run.manifest.kind == "measured"]
            # What the last run's launches made is still there, and would now pass for an input.
            latest = {name for last in measured[-1:] for name in (last.run, *last.extends)}
            launches = (launch for manifest in measured if manifest.run in latest for launch in manifest.launches)
            self._outputs = {name for launch in launches for name in launch.outputs}

    def with_outputs(self, launch: Launch, before: Found, after: Found, masker: Masker) -> Launch:
        """Adds what was written between two looks at the launch's files. Attached servers are not ours to watch."""
        written = []
        for name, file in (before | after).items() if launch.mode == "launched" else ():
            was, is_now = (found[name].members if name in found else {} for found in (before, after))
            stored = self._stored_name(file, masker)
            if was.keys() != is_now.keys() or (was != is_now and stored in self._outputs):
                written.append(stored)
        self._outputs.update(written)
        files = {name: digest for name, digest in launch.files.items() if name not in written}
        named_by = {name: key for name, key in launch.named_by.items() if name in files}
        return structs.replace(launch, files=files, named_by=named_by, outputs=written)

    def with_inputs(self, launch: Launch, before: Found, ready: Found, masker: Masker) -> Launch:
        """Adds the hashes of the files that its start left as they were."""
        files, named_by = {}, {}
        for name, file in ready.items():
            stored = self._stored_name(file, masker)
            if before.get(name) == file and stored not in self._outputs and (digest := _digest(file)):
                files[stored] = self._tagger.tag(digest) if file.is_private else digest
                named_by[stored] = file.key
        return structs.replace(launch, files=files, named_by=named_by)

    def changes(
        self, earlier: Sequence[Launch], variant: str, found: Found, masker: Masker, will_be_stored: bool
    ) -> list[str]:
        """How the variant's files differ from those of its earlier launches. Stored words name no private file."""
        recorded = dict.fromkeys(
            (name, digest, name in launch.named_by)
            for launch in earlier
            if launch.variant == variant
            for name, digest in launch.files.items()
            if name not in self._outputs and _is_reliable(launch, name)
        )
        # An earlier release recorded a private file as it did any other.
        files = {name: file for file in found.values() for name in (masker.label(file.name), self._tagged(file))}
        changes = []
        for name, was, knows_outputs in recorded:
            is_tagged, file = name.startswith(f"{MASK}-"), files.get(name)
            if is_tagged and same_value(was, self._tagger.tag("")) is None:
                changes.append(f"a private file of {variant} can't be compared, as it was tagged under another key")
            elif file is None or (digest := _digest(file)) is None:
                if knows_outputs:
                    changes.append(f"{'a private file' if is_tagged else f'the file {name}'} of {variant} is gone")
            elif was != (self._tagger.tag(digest) if is_tagged else digest):
                if not file.is_private:
                    changes.append(f"the file {name} of {variant} was {_short(was)}, and is {_short(digest)}")
                elif will_be_stored:
                    changes.append(f"a private file that `{file.key}` of {variant} names has other contents")
                else:
                    changes.append(f"the file {file.name} of {variant} has other contents")
        return list(dict.fromkeys(changes))

    def unhashed(self, earlier: Sequence[Launch], variant: str, found: Found, masker: Masker) -> list[str]:
        """For a run of an earlier release, which hashed only what `up` names: the files that may have changed."""
        recorded = {name for launch in earlier if launch.variant == variant for name in launch.files}
        unknown = (file for file in found.values() if file.key not in ("up", "down") and _digest(file))
        return [
            f"the file {file.name} of {variant} may have other contents, as an earlier release kept no hash of it"
            for file in unknown
            if recorded.isdisjoint((masker.label(file.name), self._tagged(file)))
        ]

    def _stored_name(self, file: NamedFile, masker: Masker) -> str:
        return self._tagged(file) if file.is_private else masker.label(file.name)

    def _tagged(self, file: NamedFile) -> str:
        return f"{MASK}-{self._tagger.tag(file.name)}"


def changed_data(run: StoredRun, sources: Sequence[Source], images: Mapping[str, Marks], masker: Masker) -> list[str]:
    """The datasets, and the images of each, that differ from the run's. An earlier release recorded no images."""
    # Two revisions of a tokenizer have one name.
    then = {(source.name, source.sha256) for source in run.manifest.sources}
    now = {(masker.label(source.name), source.sha256) for source in sources}
    changed = sorted({name for name, _ in now - then} & {name for name, _ in then})
    for dataset, marks in images.items():
        if (recorded := run.manifest.image_marks.get(masker.label(dataset))) and dataset not in changed:
            pairs = zip(marks.items(), recorded.split(), strict=False)
            changed += [f"the image {name} of {dataset}" for (name, mark), was in pairs if mark != was]
    return [f"{name} has other contents" for name in changed]


def _is_reliable(launch: Launch, name: str) -> bool:
    """An earlier release also recorded the files of a launch that never served, outputs among them."""
    return name in launch.named_by or (launch.error is None and launch.startup_s is not None)


def _digest(file: NamedFile) -> str | None:
    with suppress(OSError):
        return file.digest()
    return None


def _short(digest: str) -> str:
    return digest.removeprefix("sampled:")[:12]
