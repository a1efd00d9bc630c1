"""Stores made-up runs whose figures follow from arithmetic.

At speed 1 a request takes 100 ms to its first token and 25 ms to each of 4 more, so a stream gives 25 tokens a second.
"""

import msgspec

from benchproof.record.types import Figure, Findings, Host, Launch, Request, Round
from benchproof.record.writer import RunWriter
from benchproof.report.load import load_report
from benchproof.report.pages.sections.overview import overview
from benchproof.spec.load import load_spec
from benchproof.spec.secrets import masked_text, spec_masker

HOST = Host(id="0123456789ab", cpu="Test CPU", cores=4)
WORKLOAD = {
    "api": "completions",
    "input_tokens": 100,
    "output_tokens": 5,
    "ignore_eos": True,
    "concurrency": [4],
    "requests": 8,
}
DESIGN = {
    "engine": {"driver": "command", "command": ["serve", "{port}"], "model": "m"},
    "variants": {"a": {"max_num_seqs": 32}, "b": {"max_num_seqs": 64}},
    "baseline": "a",
    "varies": ["max_num_seqs"],
    "rounds": 3,
}


class Lab:
    def __init__(self, workspace, report="r"):
        self.workspace = workspace
        self.report = report
        self.spec()

    def spec(self, workload=(), **keys):
        """Writes the spec: variants a and b on the workload w. A key set to None is left out."""
        workloads = {"w": _present(WORKLOAD | dict(workload))}
        self.workspace.spec(self.report, **_present(DESIGN | {"workloads": workloads} | keys))
        return self

    def run(self, kind="measured", stop=None, findings=None, manifest=(), **changes):
        """Stores a run of the spec, and returns its id.

        Each further keyword is a variant, with any of: `speed`, a number or one for each round; `skip`, the cells
        that are left out; `redo`; `summary`, figures in place of requests; and fields for its `launch`, `round`,
        every `request`, or the `first` request, which may be `only_in_round`. Or `requests`, which gives a round's
        own from its number.
        """
        file = load_spec(self.workspace.project, self.report)
        spec = file.spec
        variants = spec.measured_variants
        fields = {
            "design": spec.design(),
            "planned": [cell for name in variants for cell in spec.cells(name)],
            "planned_rounds": spec.rounds,
            "interleaved": True,
            "workloads": msgspec.to_builtins(spec.workloads),
        }
        folder = self.workspace.project.runs / self.report
        masker = spec_masker(file, self.workspace.root)
        writer = RunWriter.create(folder, kind, masked_text(file.text, masker), masker, HOST, **fields | dict(manifest))
        launches = {}
        for number in range(1, spec.rounds + 1):
            for name in variants:
                change = changes.get(name, {})
                launch = _launch(spec, name, number, kind, change)
                launches[launch.id] = launch
                for cell in spec.cells(name):
                    if not change.get("skip", lambda cell, number: False)(cell, number):
                        for _ in range(1 + change.get("redo", 0)):
                            writer.begin_round(cell, number)
                        writer.add_round(_round(spec, cell, number, launch, change))
        writer.update(launches=list(launches.values()))
        if findings:
            writer.add_findings(Findings(**findings))
        writer.close(stop)
        return writer.manifest.run

    def export(self):
        return self.workspace.export(self.report)

    def findings(self):
        """The sentences of what the data say, apart from the author's claims."""
        return [conclusion["text"] for conclusion in self.export()["conclusions"] if conclusion["kind"] != "claim"]

    def alerts(self):
        """The line under the answer."""
        return " ".join(overview(load_report(self.workspace.project, self.report)).alerts)

    def limitations(self):
        return {found["code"]: found for found in self.export()["limitations"]}

    def comparison(self, metric="output_tok_s"):
        (found,) = (row for row in self.export()["comparisons"] if row["metric"] == metric)
        return found


def summary(**values):
    return [Figure(metric=metric, value=value) for metric, value in values.items()]


def _launch(spec, name, number, kind, change):
    fields = {
        "id": f"{name}-{number}",
        "variant": name,
        "mode": "launched" if kind == "measured" else "imported",
        "settings": msgspec.to_builtins(spec.variants[name].engine),
        "host": HOST if kind == "measured" else None,
    }
    return Launch(**fields | change.get("launch", {}))


def _round(spec, cell, number, launch, change):
    fields = {"cell": cell, "number": number, "launch": launch.id, "fingerprint": f"{number:064x}"}
    if "summary" in change:
        fields["figures"] = summary(**change["summary"])
    else:
        speed = change.get("speed", 1)
        speed = speed(cell) if callable(speed) else speed[number - 1] if isinstance(speed, list) else speed
        count = spec.workloads[cell.workload].requests
        change = change | {"first": {}} if change.get("only_in_round", number) != number else change
        fields["requests"] = change.get("requests", lambda number: None)(number) or [
            _request(index, cell.concurrency, speed, change) for index in range(count)
        ]
    return Round(**fields | change.get("round", {}))


def _request(index, streams, speed, change):
    gap = round(25_000 / speed)
    fields = {
        "start_us": index // streams * 8 * gap,
        "end_us": (index // streams + 1) * 8 * gap,
        "status": 200,
        "ttft_us": 4 * gap,
        "e2e_us": 8 * gap,
        "events": 5,
        "gaps_us": [gap] * 4,
        "chars": [4] * 5,
        "prompt_tokens": 100,
        "asked_prompt_tokens": 100,
        "output_tokens": 5,
        "tokens_from": "usage",
    }
    return Request(**fields | change.get("request", {}) | (change.get("first", {}) if index == 0 else {}))


def _present(keys):
    return {key: value for key, value in keys.items() if value is not None}
