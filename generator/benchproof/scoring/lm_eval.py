"""Reads the results and samples files of lm-evaluation-harness, whether benchproof ran it or imports them.

lm-eval scores a task by each of its metrics, after each of its filters. One that passes or fails each case becomes a
check. Any other stays a figure, as lm-eval reported it.
"""

import math
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import msgspec
from msgspec import Struct, structs

from benchproof.errors import InputError
from benchproof.record.hashes import sha256
from benchproof.record.types import MOST_QUESTION_CHARS, Case, Check, Expected, Figure, Findings
from benchproof.text import wording
from benchproof.text.terminal import shortened

SUITE = "lm_eval"
SCORER = "lm-eval"

# Going by the name keeps a metric such as f1 from being a check only for a variant that happens to score 0 or 1.
_PASS_OR_FAIL = re.compile(r"(?!inst_level)(.*_)?(acc|accuracy|exact_match|em|math_verify|pass@1|pass_at_1)(_.*)?")
_STAMP = r"_(\d{4}-\d\d-\d\dT\d\d[-:_]\d\d[-:_]\d\d(?:\.\d+)?)"
_SAMPLES_NAME = re.compile(rf"samples_(.+?)(?:{_STAMP})?(?: \(\d+\))?\.(?:jsonl|json|ndjson)(?:\.gz)?")
_QUOTED_CHARS = 80


class Score(NamedTuple):
    task: str
    metric: str
    filter: str


Samples = dict[Score, list[Case]]  # with no cases for a score that is not pass or fail


class _Sample(Struct):
    doc_id: int
    doc: Any
    target: Any
    arguments: Any
    resps: list[Any]
    filtered_resps: list[Any]
    filter: str | None = None  # older releases log one filter's scores, and name neither it nor the metrics
    metrics: list[str] | None = None


class _TaskSize(Struct):
    original: int
    effective: int


class ResultsFile(Struct, rename={"sizes": "n-samples", "shots": "n-shot", "version": "lm_eval_version"}):
    results: dict[str, dict[str, Any]]
    sizes: dict[str, _TaskSize] = {}
    shots: dict[str, int | None] = {}
    group_subtasks: dict[str, list[str]] = {}
    model_name: str | None = None
    version: str | None = None

    @property
    def values(self) -> dict[Score, float]:
        return {
            Score(task, *key.split(",", 1)): value
            for task, own in self.results.items()
            for key, value in own.items()
            if "," in key and "_stderr," not in key and isinstance(value, int | float) and math.isfinite(value)
        }

    def tasks_in(self, name: str, within: tuple[str, ...] = ()) -> list[str]:
        """A group's tasks at any depth, or the task itself."""
        parts = [part for part in self.group_subtasks.get(name, ()) if part not in (name, *within)]
        return list(dict.fromkeys(task for part in parts for task in self.tasks_in(part, (name, *within)))) or [name]


def read_results(value: Any, name: str) -> ResultsFile:
    try:
        return msgspec.convert(value, ResultsFile, strict=False)
    except msgspec.ValidationError as error:
        raise InputError(f"{name}: not a results file of lm-eval ({error}).") from None


def task_of(name: str) -> str:
    """Only a samples file's name tells its task."""
    if not (match := _SAMPLES_NAME.fullmatch(name.rpartition("/")[2])):
        raise InputError(f"{name}: only its name can tell lm-eval's task. Call it samples_TASK.jsonl.")
    return match[1]


def stamp_of(name: str) -> str | None:
    """The time in a file's name, which the files of one evaluation share."""
    return next(iter(re.findall(_STAMP, name.rpartition("/")[2])), None)


def read_samples(task: str, lines: Iterable[tuple[str, Any]]) -> Samples:
    """`lines` are each a place in the file, and its object."""
    found: dict[Score, dict[int, Case | None]] = {}
    for where, line in lines:
        try:
            sample = msgspec.convert(line, _Sample, strict=False)
        except msgspec.ValidationError as error:
            raise InputError(f"{where}: not a sample of lm-eval ({error}).") from None
        own = [key for key in line if key not in _Sample.__struct_fields__ and not key.endswith("_hash")]
        for metric in own if sample.metrics is None else sample.metrics:
            cases = found.setdefault(Score(task, metric, sample.filter or "none"), {})
            if sample.doc_id in cases or metric not in line:
                fault = f"is scored twice by {metric}" if metric in line else f"lacks its {metric}"
                raise InputError(f"{where}: case {sample.doc_id} {fault}. Use the file as lm-eval wrote it.")
            counts = _PASS_OR_FAIL.fullmatch(metric) and line[metric] in (0, 1, "0", "1", "0.0", "1.0")
            cases[sample.doc_id] = _case(task, sample, float(line[metric]) == 1) if counts else None
    return {
        score: [case for _, case in sorted(cases.items()) if case] if all(cases.values()) else []
        for score, cases in found.items()
    }


def _case(task: str, sample: _Sample, passed: bool) -> Case:
    asked = msgspec.json.encode([sample.doc, str(sample.target), sample.arguments], order="sorted")
    said = sample.resps[0] if len(sample.resps) == 1 else None
    generated = isinstance(said, list) and len(said) == 1 and isinstance(said[0], str)
    if generated and said == [""]:
        reply, reason = None, "the reply was empty, or lm-eval could not parse it"
    elif isinstance(said, list) and generated:
        reply, target = said[0], str(sample.target).strip().rpartition("\n")[2]
        read = sample.filtered_resps[0] if len(sample.filtered_resps) == 1 else sample.filtered_resps
        reason = f"lm-eval read {_quoted(read)}" + (f", and the target is {_quoted(target)}" if not passed else "")
    else:
        reply = msgspec.json.encode(sample.resps).decode()
        reason = f"lm-eval scored it as {'right' if passed else 'wrong'}; the target is {_quoted(sample.target)}"
    return Case(
        name=f"{task} {sample.doc_id}",
        passed=passed,
        reason=reason,
        reply=reply,
        expected=Expected(rule=SCORER, values={"target": str(sample.target)}),
        fingerprint=sha256(asked)[:16],
        question=shortened(msgspec.json.encode(sample.doc).decode(), MOST_QUESTION_CHARS),
    )


def _quoted(value: Any) -> str:
    return repr(shortened(str(value).strip(), _QUOTED_CHARS))


@dataclass
class Evaluation:
    """One run of lm-eval on one variant. It may have only its results file, or only its samples."""

    name: str  # for messages
    results: ResultsFile = field(default_factory=lambda: ResultsFile({}))
    samples: Samples = field(default_factory=dict)

    def findings(self) -> Findings:
        """With no variant named yet. A group that lm-eval averages over all its cases stands for its tasks."""
        values = self.results.values
        scores = list(dict.fromkeys((*values, *self.samples)))
        checks = {score: check for score in scores if (check := self._check(score, values.get(score)))}
        inner = {part for group, parts in self.results.group_subtasks.items() for part in parts if part != group}
        left = [score for score in scores if score.task not in inner or score.task not in self._groups]
        for score in (score for score in left.copy() if score.task in self._groups):
            parts = [score._replace(task=task) for task in self.results.tasks_in(score.task)]
            if pooled := _pooled([checks.get(part) for part in parts], values[score]):
                checks[score], left = pooled, [one for one in left if one not in parts]
        names = dict(_names(scores))
        return Findings(
            checks=[
                structs.replace(checks[s], name=names[s], note=self._note(s, checks[s])) for s in left if s in checks
            ],
            figures=[self._figure(score, values[score]) for score in left if score not in checks and score in values],
        )

    @property
    def _groups(self) -> set[str]:
        return {group for group, parts in self.results.group_subtasks.items() if set(parts) - {group}}

    def _check(self, score: Score, value: float | None) -> Check | None:
        size = self.results.sizes.get(score.task)
        if cases := self.samples.get(score):
            passed = sum(case.passed for case in cases)
            if (size and size.effective != len(cases)) or (value is not None and not _near(passed / len(cases), value)):
                raise InputError(
                    f"{self.name}: the samples of {score.task} give {passed}/{len(cases)} in {score.metric}, and the "
                    f"results say {value} of {size.effective if size else 'them'}. A file is cut short, or was edited."
                )
            return Check(name="", variant="", suite=SUITE, passed=passed, total=len(cases), cases=cases)
        if score in self.samples or value is None or not (size and size.effective) or score.task in self._groups:
            return None
        passed = round(value * size.effective)
        if not (_PASS_OR_FAIL.fullmatch(score.metric) and 0 <= value <= 1 and _near(passed / size.effective, value)):
            return None
        return Check(name="", variant="", suite=SUITE, passed=passed, total=size.effective, evidence="summary")

    def _note(self, score: Score, check: Check) -> str:
        tasks, shots = self.results.tasks_in(score.task), self.results.shots.get(score.task)
        whole = sum(self.results.sizes[task].original for task in tasks if task in self.results.sizes)
        parts = (
            f"{score.metric}{f' after the filter {score.filter}' if score.filter != 'none' else ''}",
            len(tasks) > 1 and f"over {len(tasks)} tasks",
            shots is not None and f"{shots}-shot",
            f"as scored by lm-eval {self.results.version or ''}".strip(),
        )
        note = ", ".join(part for part in parts if part) + "."
        if not self.results.results:
            return f"{note} Without its results file, it can't be told whether these are all its cases."
        return note + (f" Only {check.total} of its {whole:,} cases were asked." if whole > (check.total or 0) else "")

    def _figure(self, score: Score, value: float) -> Figure:
        size = self.results.sizes.get(score.task)
        return Figure(
            metric=f"{SUITE}_{score.metric}",
            title=f"{score.metric} in lm-eval",
            label=score.task + (f"/{score.filter}" if score.filter != "none" else ""),
            value=value,
            samples=size.effective if size else None,
        )


def _pooled(parts: list[Check | None], value: float) -> Check | None:
    checks = [check for check in parts if check]
    passed, total = sum(check.passed or 0 for check in checks), sum(check.total or 0 for check in checks)
    if len(checks) < len(parts) or not _near(passed / total, value) or len({check.evidence for check in checks}) > 1:
        return None
    return structs.replace(
        checks[0], passed=passed, total=total, cases=[case for check in checks for case in check.cases]
    )


def _names(scores: list[Score]) -> Iterator[tuple[Score, str]]:
    """The task's name, with the metric and the filter where it has several."""
    for score in scores:
        own = [other for other in scores if other.task == score.task]
        metrics, filters = {other.metric for other in own}, {other.filter for other in own}
        yield (
            score,
            score.task
            + (f"/{score.metric}" if len(metrics) > 1 else "")
            + (f"/{score.filter}" if len(filters) > 1 else ""),
        )


def _near(counted: float, reported: float) -> bool:
    return abs(counted - reported) < 1e-6


def outcome(findings: Findings) -> str:
    counts = [f"{check.name} {check.passed}/{check.total}" for check in findings.checks]
    return wording.listing([*counts, *(f"{figure.label} {figure.value:.4g}" for figure in findings.figures)], 6)
