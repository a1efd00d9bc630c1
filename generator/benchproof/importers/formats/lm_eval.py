"""The results and samples files of lm-evaluation-harness. They give a variant's checks, and no speeds."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import msgspec

from benchproof.errors import InputError
from benchproof.importers import Entry, Importer, Row, SourceFile
from benchproof.importers.facts import identity
from benchproof.importers.grouping.names import brief
from benchproof.importers.parsing.noted import unnoted
from benchproof.record.hashes import sha256
from benchproof.record.homes import with_leaves
from benchproof.record.secrets import MASK
from benchproof.record.types import Check
from benchproof.scoring import lm_eval
from benchproof.scoring.lm_eval import Evaluation

_UNSCORED = "no metric in it passes or fails each case. Import its results file too."


@dataclass(frozen=True, kw_only=True)
class _EvaluationFile(Row):
    """One file of an evaluation, until `combine` joins it to the others."""

    evaluation: Evaluation


class LmEvalImporter(Importer):
    def recognises(self, file: SourceFile) -> bool:
        return bool(file.json) and ({"results", "n_shot"} <= file.keys or {"doc_id", "filtered_resps"} <= file.keys)

    def read(self, file: SourceFile) -> Iterator[Row]:
        entries = file.entries
        if "doc_id" in file.keys:
            task = lm_eval.task_of(file.name)
            part = Evaluation(
                file.name, samples=lm_eval.read_samples(task, ((e.where, unnoted(e.data)) for e in entries))
            )
            scored = {score.metric for score, cases in part.samples.items() if cases}
            for entry in entries:
                _keep_verdicts(entry, scored, {score.metric for score in part.samples} - scored)
            unscored = [Check(name=task, variant="", suite=lm_eval.SUITE, unsupported=_UNSCORED)]
        elif len(entries) == 1:
            part, unscored = Evaluation(file.name, lm_eval.read_results(_results(entries[0]), file.name)), []
        else:
            raise InputError(f"{file.name}: it holds several of lm-eval's results. Keep one in each file.")
        # lm-eval names a folder for the model, with `__` for each `/`.
        model = part.results.model_name or file.name.rpartition("/")[0].rpartition("/")[2].replace("__", "/")
        found = part.findings()
        yield _EvaluationFile(
            scope="variant",
            facts={"variant": brief(model) or "default"},
            checks=found.checks or unscored,
            figures=found.figures,
            evaluation=part,
        )

    def combine(self, rows: list[Row]) -> list[Row]:
        """A results file's row takes the cases of the samples files beside it."""
        parts = [row for row in rows if isinstance(row, _EvaluationFile)]
        heads = [part for part in parts if not part.evaluation.samples]
        taken: dict[str, list[_EvaluationFile]] = {head.file: [] for head in heads}
        for part in parts:
            if part.evaluation.samples and len(own := [head for head in heads if _belongs(part, head)]) == 1:
                taken[own[0].file].append(part)
        joined = {part.file for own in taken.values() for part in own}
        return [_with_samples(part, taken.get(part.file, [])) for part in parts if part.file not in joined]


def _results(entry: Entry) -> dict[str, Any]:
    """Its scores, without the tasks' configuration and the account of the machine."""
    keys = (field.encode_name for field in msgspec.structs.fields(lm_eval.ResultsFile))
    return {key: with_leaves(entry.get(key), lambda leaf: leaf) for key in keys if key in entry.data}


def _keep_verdicts(sample: Entry, scored: set[str], others: set[str]) -> None:
    """An extract has a hash of each question, by which its cases can still be paired, and whether it got a reply."""
    values = unnoted(sample.data)
    stand_ins = {key: values.get(key) for key in ("doc_id", "filter", "metrics", *scored)} | dict.fromkeys(others)
    stand_ins |= {
        "doc": sha256(identity([values["doc"], str(values["target"]), values["arguments"]]).encode())[:16],
        "target": None,
        "arguments": None,
        "resps": [[""]] if values["resps"] == [[""]] else [[MASK]],
        "filtered_resps": [],
    }
    for key, value in stand_ins.items():
        sample.keep_instead(key, value)


def _belongs(samples: _EvaluationFile, head: _EvaluationFile) -> bool:
    stamps = {lm_eval.stamp_of(part.file) for part in (samples, head)} - {None}
    tasks = {score.task for score in samples.evaluation.samples}
    beside = samples.file.rpartition("/")[0] == head.file.rpartition("/")[0]
    return beside and len(stamps) <= 1 and tasks <= head.evaluation.results.results.keys()


def _with_samples(head: _EvaluationFile, parts: list[_EvaluationFile]) -> Row:
    if not parts:
        return head
    samples = {score: cases for part in parts for score, cases in part.evaluation.samples.items()}
    found = replace(head.evaluation, samples=samples).findings()
    return replace(head, checks=found.checks, figures=found.figures)
