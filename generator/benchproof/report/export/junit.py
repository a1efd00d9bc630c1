"""The gate's outcome as JUnit XML, which CI systems show as tests."""

import re
from xml.etree import ElementTree
from xml.etree.ElementTree import Element, SubElement

from benchproof.analysis.assessment import Certainty
from benchproof.analysis.claims.gate import Gate, can_be_extended, decide_case
from benchproof.report.words import claims
from benchproof.report.words.report import Report
from benchproof.report.words.sentences import joined
from benchproof.text.terminal import escaped

_NOT_IN_XML = re.compile("[\ud800-\udfff\ufffe\uffff]")
_COUNTS = {"failures": "failure", "errors": "error", "skipped": "skipped"}


def gate_junit(report: Report, gate: Gate, allow_not_shown: bool, certainty: Certainty | None) -> str:
    """Each case of each claim goes through the gate alone, so the tests fail exactly when the gate does.

    What would exit with 1 is a failure, and with 3 an error. What is forgiven is skipped.
    """
    run, name = report.selection.judged, report.file.report
    assert run is not None
    title = f"{name} (simulated)" if report.simulated else name
    suite = Element("testsuite", name=title, timestamp=run.manifest.started[:19])
    properties, outcome = SubElement(suite, "properties"), claims.gate_outcome(gate, can_be_extended(report.selection))
    for key, value in {"run": run.id, "outcome": outcome.subject, "reason": outcome.text}.items():
        SubElement(properties, "property", name=key, value=value)
    for result in report.claims:
        for case in result.judgements:
            subject, evidence = claims.subject(result.claim, case), claims.case_evidence(result.claim, case)
            title = joined(claims.statement(report.spec, result.claim), subject and f"[{subject}]")
            test = SubElement(suite, "testcase", classname=f"benchproof.{name}", name=title)
            alone = decide_case(result, case, allow_not_shown, certainty)
            if alone.exit_code or case.status != "holds":
                tag = {0: "skipped", 1: "failure", 3: "error"}[alone.exit_code]
                SubElement(test, tag, message=f"{claims.gate_outcome(alone).subject}: {evidence}")
            SubElement(test, "system-out").text = f"{evidence}. Certainty: {case.support.certainty}."
    serious = (limitation.as_a_whole for limitation in report.limitations if limitation.severity != "note")
    SubElement(suite, "system-out").text = "\n".join(f"{issue.code}: {issue.text}" for issue in serious)
    counts = {"tests": len(suite.findall("testcase"))} | {
        key: len(suite.findall(f"*/{tag}")) for key, tag in _COUNTS.items()
    }
    suite.attrib |= {key: str(count) for key, count in counts.items()}
    root = Element("testsuites", {key: str(count) for key, count in counts.items()})
    root.append(suite)
    ElementTree.indent(root)
    text = _NOT_IN_XML.sub(" ", escaped(ElementTree.tostring(root, encoding="unicode")))
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{text}\n'
