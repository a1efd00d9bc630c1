"""A replication's fields in the export."""

from typing import Any

from msgspec import to_builtins

from benchproof.analysis.conclusions.replication import Replication, Retest

_OF_THE_ORIGINAL = ("report", "title", "source", "commit", "is_uncommitted", "author", "credits", "spec_sha256", "runs")


def replication_facts(conclusion: Replication) -> dict[str, Any]:
    return {
        "replicated": conclusion.replicated,
        "original": {key: getattr(conclusion.original, key) for key in _OF_THE_ORIGINAL},
        "retests": [*map(_retest, conclusion.retests)],
        "differences": [difference._asdict() for difference in conclusion.differences],
    }


def _retest(retest: Retest) -> dict[str, Any]:
    return {
        "finding": to_builtins(retest.finding),
        "replicated": retest.replicated,
        "why": retest.why,
        "counts": retest.counts,
        "theirs": retest.theirs,
        "ours": retest.ours,
        "certainty": retest.support.certainty,
    }
