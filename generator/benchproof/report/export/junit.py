"""The gate's outcome as JUnit XML, which CI systems show as tests."""

import re
from dataclasses import replace
from xml.etree import ElementTree
from xml.etree.ElementTree import Element, SubElement

from benchproof.analysis.conclusions.conclusion import Certainty
from benchproof.analysis.conclusions.gate import Gate, decide
from benchproof.analysis.report import Report
from benchproof.text.terminal import escaped

_NOT_IN_XML = re.compile("[\ud800-\udfff\ufffe\uffff]")
_COUNTS = {"failures": "failure", "errors": "error", "skipped": "skipped"}


def gate_junit(report: Report, gate: Gate, allow_not_shown: bool, certainty: Certainty | None) -> str:
    """Each case of each claim goes through the gate alone, so the tests fail exactly when the gate does.

    What would exit with 1 is a failure, and with 3 an error. What is forgiven is skipped.
    """
    run, name = report.selection.judged, report.file.report
    assert run is not None
    suite = Element("testsuite", name=name + " (simulated)" * report.simulated, timestamp=run.manifest.started[:19])
    properties = SubElement(suite, "properties")
    for key, value in {"run": run.id, "outcome": gate.word, "reason": gate.reason}.items():
        SubElement(properties, "property", name=key, value=value)
    for result in report.claims:
        for one in result.judgements:
            title = result.text + f" [{one.subject}]" * bool(one.subject)
            case = SubElement(suite, "testcase", classname=f"benchproof.{name}", name=title)
            own = decide([replace(result, judgements=[one])], allow_not_shown, certainty)
            if own.exit_code or one.status != "holds":
                tag = {0: "skipped", 1: "failure", 3: "error"}[own.exit_code]
                SubElement(case, tag, message=f"{own.word}: {one.evidence}")
            SubElement(case, "system-out").text = f"{one.evidence}. Certainty: {one.certainty}."
    serious = (f"{one.rule.code}: {one.summary}" for one in report.limitations if one.rule.severity != "note")
    SubElement(suite, "system-out").text = "\n".join(serious)
    counts = {"tests": len(suite.findall("testcase"))} | {
        key: len(suite.findall(f"*/{tag}")) for key, tag in _COUNTS.items()
    }
    suite.attrib |= {key: str(count) for key, count in counts.items()}
    root = Element("testsuites", {key: str(count) for key, count in counts.items()})
    root.append(suite)
    ElementTree.indent(root)
    text = _NOT_IN_XML.sub(" ", escaped(ElementTree.tostring(root, encoding="unicode")))
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{text}\n'
