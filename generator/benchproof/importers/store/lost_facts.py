"""Finds the facts that a file's earlier import had, and that importing it again would lose."""

from collections.abc import Iterator

from benchproof.errors import InputError
from benchproof.importers.facts import NAMES, WORKLOAD
from benchproof.importers.store.index import FileEntry
from benchproof.importers.store.mending import shown_fact
from benchproof.record.secrets import MASK
from benchproof.record.tags import TAGGED
from benchproof.text import wording


def refuse_to_undo_corrections(earlier: FileEntry, new: FileEntry) -> None:
    """The command that adds this week's results is often last week's, which knows nothing of a correction since."""
    if undone := [*_changes(earlier, new, earlier.corrected)]:
        raise InputError(
            f"{new.path}: this import would undo a correction: {'; '.join(undone)}. Leave the file out if it "
            "has nothing new, give the corrected facts with --set, or add --replace. Nothing was imported."
        )


def dropped_facts(earlier: FileEntry, new: FileEntry) -> Iterator[str]:
    """What the author had declared with `--set`, and has not declared again."""
    declared = dict.fromkeys(key for launch in earlier.launches for key in launch.declared)
    dropped = [key for key in declared if not _values(new, key)]
    return (f"{change}. To keep it, give it with --set again." for change in _changes(earlier, new, dropped))


def _changes(earlier: FileEntry, new: FileEntry, keys: list[str]) -> Iterator[str]:
    for key in keys:
        now = _values(new, key)
        if lost := [value for value in _values(earlier, key) if value not in now]:
            was, becomes = wording.listing(lost, 3), wording.listing(now, 3) or "not stated"
            yield f"{key.removeprefix(WORKLOAD)} goes from {was} to {becomes}"


def _values(entry: FileEntry, key: str) -> list[str]:
    """A private value's tag differs between machines, so all tags count as alike."""
    facts = [one.facts | {name: getattr(one.cell, name) for name in NAMES} for one in entry.placements]
    values = (own[key] for own in (*facts, *entry.of_run) if own.get(key) is not None)
    return list(dict.fromkeys(TAGGED.sub(MASK, shown_fact(value)) for value in values))
