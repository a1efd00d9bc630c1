"""What follows the findings: where the time went, and what limits each set-up."""

from dataclasses import dataclass

from benchproof.analysis.assessment import lowest
from benchproof.report.charts.time_split import time_split_chart
from benchproof.report.pages.folder import ReportFolder
from benchproof.report.pages.pictures import Picture
from benchproof.report.words.experiments import Trial
from benchproof.report.words.report import Finding
from benchproof.report.words.verdicts import certainty_words


@dataclass(frozen=True)
class Diagnosis:
    pictures: list[Picture]
    is_in_opening: bool  # the opening names a cause, so its picture stands before the findings
    limits: list[tuple[Finding, Trial | None]]


def diagnosis_section(folder: ReportFolder) -> Diagnosis:
    report, pictures = folder.report, []
    is_lead = report.headline and report.headline.picture.view == "split"
    if not is_lead and (chart := time_split_chart(report)):
        grade = lowest(conclusion.support.certainty for conclusion in report.conclusions if conclusion.kind == "cause")
        pictures.append(folder.pictures.add(chart, "why_", f"{certainty_words(grade)}, for the least certain cause."))
    also = report.headline.also if report.headline else ()
    return Diagnosis(pictures, any(conclusion.kind == "cause" for conclusion in also), report.limits)
