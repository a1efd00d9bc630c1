"""How a report's runs follow one another. Clones that measured side by side, and were merged, leave several ends."""

from collections.abc import Collection, Sequence

from benchproof.record.types import Manifest

RECENT_RUNS = 10
TYPED_BY_HAND = ("table", "map")  # the formats of imported files in which a person may have made a slip


def latest_measured(manifests: Sequence[Manifest]) -> list[str]:
    """The measured runs that no other was begun after, in the order given. Only these can be continued."""
    measured = [manifest for manifest in manifests if manifest.kind == "measured"]
    followed = {earlier for manifest in measured for earlier in manifest.earlier_runs}
    return [manifest.run for manifest in measured if manifest.run not in followed]


def to_list(manifests: Sequence[Manifest], digests: dict[str, str | None]) -> dict[str, str | None]:
    """What a new run lists of the earlier runs' `digests`: the recent ones, and any that no other run holds.

    To list them all would make a project grow with the square of its runs.
    """
    held = {(earlier, digest) for manifest in manifests for earlier, digest in manifest.earlier_runs.items()}
    wanted = {*(manifest.run for manifest in manifests[-RECENT_RUNS:]), *latest_measured(manifests)}
    return {run: digest for run, digest in digests.items() if run in wanted or (run, digest) not in held}


def deleted_runs(manifests: Sequence[Manifest], excluded: Collection[str]) -> tuple[list[str], int]:
    """The runs that are gone, and how many more are that only the later runs' counts show. `manifests` are in order.

    Where the counts show that some are, the spec may name them among the `excluded`.
    """
    present = {manifest.run for manifest in manifests}

    def unnamed(named: list[str]) -> int:
        return max([0, *(one.earlier_count - place - len(named) for place, one in enumerate(manifests))])

    listed = sorted({earlier for manifest in manifests for earlier in manifest.earlier_runs} - present)
    named = sorted({*listed, *excluded} - present) if unnamed(listed) else listed
    return named, unnamed(named)
